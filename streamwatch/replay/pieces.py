"""Cuts a file into its video tracks and those at keyframes, and puts its pieces' results together again.

Where the cuts lie depends on the file alone, so the result does not depend on how many cores or machines share it.
A piece follows its own tracks on past its end. The next piece finds those faces too, and its copies are dropped.
"""

import math
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamwatch.alerts import visits
from streamwatch.config import Visits
from streamwatch.errors import InputError
from streamwatch.faces.detector import overlaps
from streamwatch.replay.results import FileResult, Finished, Keep, in_track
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
    overrun: "list[array[float]]" = field(default_factory=list)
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


def joined(pieces: Sequence[PieceResult], keep: Keep, timing: Visits | None = None) -> FileResult:
    readable = [each for each in pieces if each.piece.since is None and not each.body.error]
    if len(pieces) == 1 or not readable:
        return pieces[0].body
    first, repository, offset = readable[0].body, visits.AlertsInMemory(timing=timing), 0
    result = FileResult(first.path, started=first.started, times_estimated=first.times_estimated)
    result.video_tracks = [each.piece.video_track for each in readable if each.piece.video_track]
    matches = []
    for before, each in pairwise([pieces[0], *pieces]):
        body, (since, until, video_track) = each.body, (each.piece.since, each.piece.until, each.piece.video_track)
        found = [alert.best for alert in body.alerts]
        for track in each.opening:
            if not any(_same_face(track.trail, trail) for trail in before.overrun):
                body.count(track, keep)
                found += [verdict for verdict in track.verdicts if verdict.person]
        matches += [replace(verdict, track=verdict.track + offset) for verdict in found]
        result.tracks += [replace(verdict, track=verdict.track + offset) for verdict in body.tracks]
        result.trails |= {track + offset: trail for track, trail in body.trails.items()}
        result.counts = {outcome: count + body.counts[outcome] for outcome, count in result.counts.items()}
        result.stranger_scores += body.stranger_scores
        result.assumed += [said for said in body.assumed if said not in result.assumed]
        if body.error and since:
            body.gaps = [Gap(since.time, min(until, since.time + PIECE_SECONDS), "damaged", video_track)]
        elif body.error:
            result.unread_tracks.append(in_track(video_track, body.error))
        result.gaps += body.gaps
        result.seconds, offset = max(result.seconds, body.seconds), offset + each.last_track
    for match in sorted(matches, key=lambda match: match.start):
        visits.record(match, repository)
    result.close(repository)
    return result


def _same_face(first: "array[float]", second: "array[float]") -> bool:
    mine, theirs = (np.frombuffer(trail).reshape(-1, 5) for trail in (first, second))
    gaps = np.abs(mine[:, :1] - theirs[:, 0])
    row, column = np.unravel_index(gaps.argmin(), gaps.shape)
    # The copy is kept if it saw more of the face, as the original may have been lost or cut off.
    outlasted = mine[-1, 0] > theirs[-1, 0] + SEAM_SECONDS / 2
    return bool(gaps[row, column] < SAME_MOMENT and overlaps(mine[row, 1:], theirs[column, 1:]) and not outlasted)
