"""Runs the tracker and the decision over one file, or one piece of a file."""

import math
from array import array
from pathlib import Path

from msgspec.structs import replace

from streamwatch.alerts.decision import decide
from streamwatch.alerts.visits import AlertsInMemory
from streamwatch.config import Visits
from streamwatch.config.cameras import Framing, Speed
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery
from streamwatch.replay.pieces import SEAM_SECONDS, Piece, PieceResult, cut_up, joined, whole
from streamwatch.replay.results import FileResult, Finished, Keep
from streamwatch.replay.tracking import PieceTracking, Progress


class Replayer:
    def __init__(
        self,
        recogniser: Recogniser,
        gallery: Gallery,
        keep: Keep,
        speed: Speed | None = None,
        framing: Framing | None = None,
        visits: Visits | None = None,
    ) -> None:
        self._recogniser, self._keep, self._visits = recogniser, keep, visits
        self._speed, self._framing = speed or Speed(), framing or Framing()
        self._search = recogniser.search(gallery)
        self._finder, self._aligner = FaceFinder(self._speed.provider), Aligner()

    def replay(self, path: Path, on_progress: Progress = lambda _: None) -> FileResult:
        pieces = cut_up(whole(path), math.inf)
        return joined([self.replay_piece(piece, on_progress) for piece in pieces], self._keep, self._visits)

    def replay_piece(self, piece: Piece, on_progress: Progress = lambda _: None) -> PieceResult:
        tracking = PieceTracking(piece, self._finder, self._aligner, self._speed, self._framing)
        while True:
            result = self._judged(piece, tracking, on_progress)
            if not tracking.again:
                return result

    def _judged(self, piece: Piece, tracking: PieceTracking, on_progress: Progress) -> PieceResult:
        result, alerts = PieceResult(piece, FileResult(piece.path)), AlertsInMemory(self._keep.pictures, self._visits)
        at_seam = AlertsInMemory(pictures=False)  # Whether these count is known only when the pieces are joined.
        scores: list[float] = []
        matcher = self._recogniser.matcher(self._search)
        matcher.on_scored = lambda verdict, found: scores.extend([found.max()] * (verdict.verdict == "no_match"))
        for tracklet in tracking.tracklets(result.body, self._keep.trails, on_progress):
            opening = piece.since and tracklet.start < piece.since.time + SEAM_SECONDS
            verdicts = decide(tracklet, matcher, at_seam if opening else alerts)
            if not tracklet.final:
                continue
            tracking.matched |= any(verdict.person for verdict in verdicts)
            kept = [verdict if self._keep.pictures else replace(verdict, views=()) for verdict in verdicts]
            track = Finished(kept, scores.copy(), tracking.trails.pop(tracklet.track, array("d")))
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
