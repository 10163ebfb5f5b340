"""Runs the pipeline over one file: a worker thread sends tracklets to the matcher over ZeroMQ."""

import threading
import uuid
from array import array
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from streamwatch.alerts import visits
from streamwatch.arrays import Floats
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.ingest.footage import Footage
from streamwatch.matching.search import Gallery
from streamwatch.pipeline.recogniser import Recogniser
from streamwatch.pipeline.worker import Worker
from streamwatch.replay.clock import start_time
from streamwatch.replay.results import FileResult
from streamwatch.tracklet import Tracklet
from streamwatch.transport.link import Link
from streamwatch.transport.receiver import Receiver
from streamwatch.transport.sender import Sender
from streamwatch.transport.wire import Message
from streamwatch.verdict import Verdict


@dataclass(frozen=True)
class Keep:
    """What to keep besides the alerts. Each of these grows with the footage."""

    pictures: bool = False
    tracks: bool = False
    trails: bool = False
    stranger_scores: bool = False


class Replayer:
    def __init__(self, recogniser: Recogniser, gallery: Gallery, keep: Keep) -> None:
        self._recogniser, self._keep = recogniser, keep
        self._search = recogniser.search(gallery)
        self._finder, self._aligner = FaceFinder(), Aligner()

    def replay(self, path: Path, on_progress: Callable[[float], None] = lambda _: None) -> FileResult:
        result, ledger = FileResult(path), visits.MemoryLedger()

        def on_stranger(scores: Floats) -> None:
            result.stranger_scores.append(scores.max())

        matcher = self._recogniser.matcher(self._search, on_stranger if self._keep.stranger_scores else None)

        def handle(message: Message) -> None:
            assert isinstance(message.body, Tracklet)
            verdicts = matcher.judge(message.body)
            for verdict in verdicts:
                visits.record(verdict if self._keep.pictures else replace(verdict, views=()), ledger)
            if message.body.final:
                self._count(verdicts, result)

        address, stop = f"inproc://{uuid.uuid4()}", threading.Event()
        with Receiver(address) as receiver, ThreadPoolExecutor(1) as pool, Sender(Link(address), "replay") as sender:
            work = pool.submit(self._work, result, sender, stop, on_progress)
            try:
                while not work.done():
                    receiver.serve(handle, 0.02)
            finally:
                stop.set()
        work.result()
        result.alerts = ledger.standing()
        result.tracks.sort(key=lambda verdict: (verdict.start, verdict.track, verdict.part))
        return result

    def _work(
        self, result: FileResult, sender: Sender, stop: threading.Event, on_progress: Callable[[float], None]
    ) -> None:
        worker = Worker(result.source, self._finder, self._aligner)
        try:
            with Footage(result.path) as footage:
                for frame in footage.frames():
                    if stop.is_set():
                        return
                    for tracklet in worker.process(frame):
                        sender.send(tracklet)
                    for track in worker.seen if self._keep.trails else ():
                        result.trails.setdefault(track.id, array("d")).extend([frame.time, *track.face.box])
                    on_progress(footage.progress)
        except InputError as error:
            result.error = str(error)
        else:
            result.seconds, result.gaps, result.times_estimated = footage.seconds, footage.gaps, footage.times_estimated
            result.started = start_time(result.path, footage.recorded)
        for tracklet in worker.finish():
            sender.send(tracklet)
        sender.flush()

    def _count(self, verdicts: list[Verdict], result: FileResult) -> None:
        """A track is listed once, unless it passed from one enrolled person to another."""
        matches = {each.person: each for each in sorted(verdicts, key=lambda each: each.score) if each.person}
        for verdict in list(matches.values()) or [max(verdicts, key=lambda each: each.eye_distance)]:
            result.counts[verdict.verdict] += 1
            if self._keep.tracks:
                result.tracks.append(replace(verdict, views=()))
