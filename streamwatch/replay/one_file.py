"""Runs the tracker and the decision over one file, or one piece of a file."""

from array import array
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from streamwatch.alerts.decision import decide
from streamwatch.alerts.visits import AlertsInMemory
from streamwatch.config.cameras import Speed
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery
from streamwatch.replay.clock import start_time
from streamwatch.replay.pieces import LONGEST_OVERRUN, SEAM_SECONDS, Piece, PieceResult, whole
from streamwatch.replay.results import FileResult, Finished, Keep
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import Tracklet
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame

Progress = Callable[[float], None]


class Replayer:
    def __init__(self, recogniser: Recogniser, gallery: Gallery, keep: Keep, speed: Speed | None = None) -> None:
        self._recogniser, self._keep, self._speed = recogniser, keep, speed or Speed()
        self._search = recogniser.search(gallery)
        self._finder, self._aligner = FaceFinder(self._speed.provider), Aligner()

    def replay(self, path: Path, on_progress: Progress = lambda _: None) -> FileResult:
        return self.replay_piece(whole(path), on_progress).body

    def replay_piece(self, piece: Piece, on_progress: Progress = lambda _: None) -> PieceResult:
        result, alerts = PieceResult(piece, FileResult(piece.path)), AlertsInMemory(self._keep.pictures)
        at_seam = AlertsInMemory(pictures=False)  # Whether these count is known only when the pieces are joined.
        trails: dict[int, array[float]] = {}
        scores: list[float] = []
        matcher = self._recogniser.matcher(self._search, lambda found: scores.append(found.max()))
        for tracklet in self._tracklets(result, trails, on_progress):
            opening = piece.since and tracklet.start < piece.since.time + SEAM_SECONDS
            verdicts = decide(tracklet, matcher, at_seam if opening else alerts)
            if not tracklet.final:
                continue
            kept = [verdict if self._keep.pictures else replace(verdict, views=()) for verdict in verdicts]
            track = Finished(kept, scores.copy(), trails.pop(tracklet.track, array("d")))
            scores.clear()
            result.last_track = max(result.last_track, tracklet.track)
            if tracklet.end >= piece.until:
                result.overrun.append(track.trail)
            if opening:
                result.opening.append(track)
            else:
                result.body.count(track, self._keep)
        result.body.close(alerts)
        return result

    def _tracklets(
        self, result: PieceResult, trails: "dict[int, array[float]]", on_progress: Progress
    ) -> Iterator[Tracklet]:
        piece, body = result.piece, result.body
        worker = Worker(body.source, self._finder, self._aligner, until=piece.until)
        seam_ends = piece.since.time + SEAM_SECONDS if piece.since else 0
        try:
            with Footage(piece.location, self._speed) as footage:
                for moment in footage.moments(worker.need, since=piece.since):
                    time = moment.time if isinstance(moment, Frame) else moment
                    if time > piece.until + LONGEST_OVERRUN * bool(worker.tracks):
                        break
                    tracklets = worker.process(moment) if isinstance(moment, Frame) else []
                    for track in worker.seen if isinstance(moment, Frame) else ():
                        if self._keep.trails or track.start < seam_ends or time >= piece.until:
                            trails.setdefault(track.id, array("d")).extend([time, *track.face.box])
                    yield from tracklets
                    on_progress(footage.progress)
        except InputError as error:
            body.error = str(error)
        else:
            body.seconds, body.times_estimated = footage.seconds, footage.times_estimated
            body.gaps = [gap for gap in footage.gaps if gap.start < piece.until - 1e-3]
            body.started = start_time(body.path, footage.recorded)
        yield from worker.finish()
