"""Cuts a file into its video tracks and those at keyframes, and puts its pieces' results together again.

Where the cuts lie depends on the file alone, so the result does not depend on how many cores or machines share it.
A piece follows its own tracks on past its end. The next piece finds those faces too, and its copies are dropped.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamwatch.errors import InputError
from streamwatch.faces.detector import overlaps
from streamwatch.replay.chance import Compared
from streamwatch.replay.ranking import Illustration, Ranked
from streamwatch.replay.results import FileResult, Finished, Keep, in_track
from streamwatch.replay.tally import Grouping, Tally
from streamwatch.verdict import Verdict
from streamwatch.video.footage import Cut, Footage, Gap

PIECE_SECONDS = 60
SEAM_SECONDS = 1.0
"""A track that begins this soon after a cut may be one that the piece before has followed."""
LONGEST_OVERRUN = 10.0
SAME_MOMENT = 0.15


@dataclass(frozen=True)
class Piece:
    path: Path
    """As it was typed."""
    location: Path
    since: Cut | None = None
    until: float = math.inf
    video_track: int | None = None
    """In a file with several."""


@dataclass
class PieceResult:
    piece: Piece
    body: FileResult
    last_track: int = 0
    opening: list[Finished] = field(default_factory=list)
    """The tracks at the seam, which are not in `body`."""
    overrun: list[array[float]] = field(default_factory=list)
    """The trails of the tracks that were followed to their end in the next piece's time."""


def whole(path: Path) -> Piece:
    return Piece(path, path.absolute())


def cut_up(file: Piece, seconds: float = PIECE_SECONDS) -> list[Piece]:
    try:
        with Footage(file.location) as footage:
            if footage.video_tracks == [1]:
                return _between(footage.cuts(seconds), file)
            numbers = footage.video_tracks
    except InputError:
        return [file]
    pieces = []
    for number in numbers:
        cuts = []
        with suppress(InputError), Footage(file.location, video_track=number) as footage:
            cuts = footage.cuts(seconds)
        pieces += _between(cuts, Piece(file.path, file.location, video_track=number))
    return pieces


def _between(cuts: list[Cut], track: Piece) -> list[Piece]:
    spans = zip([None, *cuts], [*(cut.time for cut in cuts), math.inf], strict=True)
    return [Piece(track.path, track.location, since, until, track.video_track) for since, until in spans]


class Joining:
    """Takes a file's pieces in order, and holds no more of each than the whole result needs."""

    def __init__(self, path: Path, keep: Keep, grouping: Grouping) -> None:
        self._tally = Tally(FileResult(path), keep, grouping)
        self._first: FileResult | None = None
        self._pieces = self._offset = 0
        self._readable = False
        self._overrun: list[array[float]] = []

    def add(self, each: PieceResult) -> None:
        tally, result, body = self._tally, self._tally.result, each.body
        since, until, video_track = each.piece.since, each.piece.until, each.piece.video_track
        for track in each.opening:
            if not any(_same_face(track.trail, trail) for trail in self._overrun):
                tally.add(self._renumbered_track(track))
        shown = [alert.best for alert in body.alerts]
        tally.add_matches(map(self._renumbered, shown), self._rekeyed(body.illustrations, shown))
        tally.ranking.add(map(self._renumbered_entry, body.ranked))
        result.tracks += map(self._renumbered, body.tracks)
        result.trails |= {track + self._offset: trail for track, trail in body.trails.items()}
        result.counts = {outcome: count + body.counts[outcome] for outcome, count in result.counts.items()}
        result.sizes = dict(Counter(result.sizes) + Counter(body.sizes))
        result.too_poor_sizes = dict(Counter(result.too_poor_sizes) + Counter(body.too_poor_sizes))
        result.compared = Compared.together(result.compared, body.compared)
        result.stranger_scores += body.stranger_scores
        result.assumed += [said for said in body.assumed if said not in result.assumed]
        if body.error and since:
            body.gaps = [Gap(since.time, min(until, since.time + PIECE_SECONDS), "damaged", video_track)]
        elif body.error:
            result.unread_tracks.append(in_track(video_track, body.error))
        elif since is None:
            result.video_tracks += body.video_tracks
            if not self._readable:
                result.started, result.time_source, result.location = body.started, body.time_source, body.location
                result.times_estimated, self._readable = body.times_estimated, True
        result.gaps += body.gaps
        result.seconds = max(result.seconds, body.seconds)
        self._first, self._pieces = self._first or body, self._pieces + 1
        self._overrun, self._offset = each.overrun, self._offset + each.last_track

    def result(self) -> FileResult:
        assert self._first is not None
        return self._tally.close() if self._pieces > 1 and self._readable else self._first

    def _renumbered(self, verdict: Verdict) -> Verdict:
        return replace(verdict, track=verdict.track + self._offset)

    def _renumbered_entry(self, entry: Ranked) -> Ranked:
        return entry._replace(verdict=self._renumbered(entry.verdict))

    def _renumbered_track(self, track: Finished) -> Finished:
        return track._replace(
            verdicts=list(map(self._renumbered, track.verdicts)),
            ranked=list(map(self._renumbered_entry, track.ranked)),
            illustrations=self._rekeyed(track.illustrations, track.verdicts),
        )

    def _rekeyed(self, illustrations: dict[str, Illustration], verdicts: list[Verdict]) -> dict[str, Illustration]:
        return {self._renumbered(each).key: illustrations[each.key] for each in verdicts if each.key in illustrations}


def joined(pieces: Iterable[PieceResult], keep: Keep, grouping: Grouping | None = None) -> FileResult:
    joining = None
    for each in pieces:
        joining = joining or Joining(each.piece.path, keep, grouping or Grouping())
        joining.add(each)
    assert joining is not None
    return joining.result()


def _same_face(first: array[float], second: array[float]) -> bool:
    mine, theirs = (np.frombuffer(trail).reshape(-1, 5) for trail in (first, second))
    gaps = np.abs(mine[:, :1] - theirs[:, 0])
    row, column = np.unravel_index(gaps.argmin(), gaps.shape)
    # The copy is kept if it saw more of the face, as the original may have been lost or cut off.
    outlasted = mine[-1, 0] > theirs[-1, 0] + SEAM_SECONDS / 2
    return bool(gaps[row, column] < SAME_MOMENT and overlaps(mine[row, 1:], theirs[column, 1:]) and not outlasted)
