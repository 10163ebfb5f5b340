"""Runs the tracker and the decision over one file, or one piece of a file."""

import math
from array import array
from pathlib import Path

from streamwatch.config import Visits
from streamwatch.config.cameras import Framing, Speed
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery
from streamwatch.replay.judging import Judge
from streamwatch.replay.pieces import SEAM_SECONDS, Piece, PieceResult, cut_up, joined, whole
from streamwatch.replay.results import FileResult, Keep
from streamwatch.replay.tally import Grouping, Tally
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
        self._recogniser, self._keep = recogniser, keep
        self._grouping = Grouping.for_gallery(len(gallery.names), visits)
        self._speed, self._framing = speed or Speed(), framing or Framing()
        self._search = recogniser.search(gallery)
        self._finder, self._aligner = FaceFinder(self._speed.provider), Aligner()

    def replay(self, path: Path, on_progress: Progress = lambda _: None) -> FileResult:
        return self.replay_pieces(cut_up(whole(path), math.inf), on_progress)

    def replay_pieces(self, pieces: list[Piece], on_progress: Progress) -> FileResult:
        return joined((self.replay_piece(piece, on_progress) for piece in pieces), self._keep, self._grouping)

    def replay_piece(self, piece: Piece, on_progress: Progress = lambda _: None) -> PieceResult:
        tracking = PieceTracking(piece, self._finder, self._aligner, self._speed, self._framing)
        while True:
            result = self._judged(piece, tracking, on_progress)
            if not tracking.again:
                return result

    def _judged(self, piece: Piece, tracking: PieceTracking, on_progress: Progress) -> PieceResult:
        result = PieceResult(piece, FileResult(piece.path))
        tally = Tally(result.body, self._keep, self._grouping)
        matcher = self._recogniser.matcher(self._search)
        judge = Judge(matcher, self._keep, tally.ranking)
        for tracklet in tracking.tracklets(result.body, self._keep, on_progress):
            verdicts = judge.judge(tracklet)
            if not tracklet.final:
                continue
            tracking.matched |= any(verdict.person for verdict in verdicts)
            tracking.mixed = matcher.last_template.mixes_people
            track = judge.finished(verdicts, tracking.trails.pop(tracklet.track, array("d")), tracking.scene)
            result.last_track = max(result.last_track, tracklet.track)
            if tracklet.end >= piece.until:
                result.overrun.append(track.trail)
            if piece.since and tracklet.start < piece.since.time + SEAM_SECONDS:
                result.opening.append(track)  # Whether it counts is known only when the pieces are joined.
            else:
                tally.add(track)
        tally.close()
        return result
