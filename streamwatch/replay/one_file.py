"""Runs the pipeline over one file or piece: a worker thread sends tracklets to the matcher over ZeroMQ."""

import threading
import uuid
from array import array
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from streamwatch.alerts import visits
from streamwatch.config import Speed
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.ingest.footage import Footage
from streamwatch.ingest.frame import Frame
from streamwatch.matching.search import Gallery
from streamwatch.pipeline.recogniser import Recogniser
from streamwatch.pipeline.worker import Worker
from streamwatch.replay.clock import start_time
from streamwatch.replay.pieces import LONGEST_OVERRUN, SEAM_SECONDS, Piece, PieceResult, whole
from streamwatch.replay.results import FileResult, Finished, Keep
from streamwatch.tracklet import Tracklet
from streamwatch.transport.link import Link
from streamwatch.transport.receiver import Receiver
from streamwatch.transport.sender import Sender
from streamwatch.transport.wire import Message

Progress = Callable[[float], None]


class Replayer:
    def __init__(self, recogniser: Recogniser, gallery: Gallery, keep: Keep, speed: Speed | None = None) -> None:
        self._recogniser, self._keep, self._speed = recogniser, keep, speed or Speed()
        self._search = recogniser.search(gallery)
        self._finder, self._aligner = FaceFinder(self._speed.provider), Aligner()

    def replay(self, path: Path, on_progress: Progress = lambda _: None) -> FileResult:
        return self.replay_piece(whole(path), on_progress).body

    def replay_piece(self, piece: Piece, on_progress: Progress = lambda _: None) -> PieceResult:
        result, ledger = PieceResult(piece, FileResult(piece.path)), visits.MemoryLedger()
        trails: dict[int, array[float]] = {}
        scores: list[float] = []
        matcher = self._recogniser.matcher(self._search, lambda found: scores.append(found.max()))

        def handle(message: Message) -> None:
            tracklet = message.body
            assert isinstance(tracklet, Tracklet)
            if not tracklet.final:  # The last look at a track replaces all before it.
                matcher.note(tracklet)
                return
            verdicts = matcher.judge(tracklet)
            kept = [verdict if self._keep.pictures else replace(verdict, views=()) for verdict in verdicts]
            track = Finished(kept, scores.copy(), trails.pop(tracklet.track, array("d")))
            scores.clear()
            result.last_track = max(result.last_track, tracklet.track)
            if tracklet.end >= piece.until:
                result.overrun.append(track.trail)
            if piece.since and tracklet.start < piece.since.time + SEAM_SECONDS:
                result.opening.append(track)
            else:
                result.body.count(track, self._keep)
                for verdict in kept:
                    visits.record(verdict, ledger)

        address, stop = f"inproc://{uuid.uuid4()}", threading.Event()
        with Receiver(address) as receiver, ThreadPoolExecutor(1) as pool, Sender(Link(address), "replay") as sender:
            work = pool.submit(self._work, result, trails, sender, stop, on_progress)
            try:
                while not work.done():
                    receiver.serve(handle, 0.02)
            finally:
                stop.set()
        work.result()
        result.body.close(ledger)
        return result

    def _work(
        self,
        result: PieceResult,
        trails: "dict[int, array[float]]",
        sender: Sender,
        stop: threading.Event,
        on_progress: Progress,
    ) -> None:
        piece, body = result.piece, result.body
        worker = Worker(body.source, self._finder, self._aligner, until=piece.until)
        seam_ends = piece.since.time + SEAM_SECONDS if piece.since else 0
        try:
            with Footage(piece.location, self._speed) as footage:
                for moment in footage.moments(worker.need, since=piece.since):
                    time = moment.time if isinstance(moment, Frame) else moment
                    if stop.is_set() or time > piece.until + LONGEST_OVERRUN * bool(worker.tracks):
                        break
                    tracklets = worker.process(moment) if isinstance(moment, Frame) else []
                    for track in worker.seen if isinstance(moment, Frame) else ():
                        if self._keep.trails or track.start < seam_ends or time >= piece.until:
                            trails.setdefault(track.id, array("d")).extend([time, *track.face.box])
                    for tracklet in tracklets:
                        sender.send(tracklet)
                    on_progress(footage.progress)
        except InputError as error:
            body.error = str(error)
        else:
            body.seconds, body.times_estimated = footage.seconds, footage.times_estimated
            body.gaps = [gap for gap in footage.gaps if gap.start < piece.until - 1e-3]
            body.started = start_time(body.path, footage.recorded)
        for tracklet in worker.finish():
            sender.send(tracklet)
        sender.flush()
