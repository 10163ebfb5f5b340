"""Links detections into tracks. It would rather cut a track in two than carry it over to another person."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from streamwatch.arrays import Floats
from streamwatch.faces.detector import Face

MAX_GAP = 1.5
"""Seconds for which a hidden face is waited for."""
MAX_COAST = 0.7
"""Seconds for which a hidden face is taken to keep moving."""
PACE_SECONDS = 0.7
NEW_TRACK_SCORE = 0.5
DOUBT = 0.3
"""Two explanations whose costs are closer than this cannot be told apart."""
OUT_OF_REACH = 1e3


@dataclass(eq=False)
class Track:
    id: int
    face: Face
    start: float
    end: float
    detections: int = 1
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    pace: Floats = field(default_factory=lambda: np.zeros(2))
    """The velocity over about the last second, for predicting further ahead."""

    @property
    def has_moved(self) -> bool:
        """Of late, and by more than the detector wavers."""
        return self.detections > 3 and float(np.hypot(*self.pace)) > 0.2 * self.face.size

    def expected_box(self, time: float) -> Floats:
        box = self.face.box.copy()
        box[:2] += self.velocity * min(time - self.end, MAX_COAST)
        return box

    def costs(self, centres: Floats, sizes: Floats, time: float) -> Floats:
        """How badly each detection continues this track. Over 1, it cannot."""
        box, gap = self.expected_box(time), time - self.end
        # A walker covers eight face sizes a second, and a new track does not know which way.
        reach = self.face.size * min(0.7 + (7 if self.detections == 1 else 2) * gap, 2)
        distances = np.linalg.norm(centres - box[:2] - box[2:] / 2, axis=1) / reach
        costs: Floats = np.hypot(distances, np.log(sizes / self.face.size) / (0.4 + 0.15 * gap))
        return costs

    def extend(self, face: Face, time: float) -> None:
        velocity = (face.centre - self.face.centre) / max(time - self.end, 1e-3)
        self.velocity += (velocity - self.velocity) * (1 if self.detections == 1 else 0.5)
        self.pace += (velocity - self.pace) * min(
            (time - self.end) / max(min(time - self.start, PACE_SECONDS), 1e-3), 1
        )
        self.face, self.end = face, time
        self.detections += 1

    def lost(self, time: float) -> bool:
        return time - self.end > (MAX_GAP if self.detections > 1 else MAX_GAP / 2)


class Tracker:
    def __init__(self, ids: Iterator[int] | None = None) -> None:
        self.tracks: list[Track] = []
        self._ids = ids or count(1)

    def update(self, faces: list[Face], time: float, begin: bool = True) -> tuple[list[Track], list[Track]]:
        """Take one frame's faces. Returns the tracks that were seen in it, and those that have ended."""
        pairs, confused = self._assign(faces, time)
        for face_index, track in pairs.items():
            track.extend(faces[face_index], time)
        begun = [
            Track(next(self._ids), face, time, time)
            for index, face in enumerate(faces)
            if begin and index not in pairs and face.score >= NEW_TRACK_SCORE
        ]
        ended = [track for track in self.tracks if track in confused or track.lost(time)]
        self.tracks = [track for track in self.tracks if track not in ended] + begun
        return [*pairs.values(), *begun], ended

    def end_all(self) -> list[Track]:
        ended, self.tracks = self.tracks, []
        return ended

    def _assign(self, faces: list[Face], time: float) -> tuple[dict[int, Track], set[Track]]:
        if not faces or not self.tracks:
            return {}, set()
        centres, sizes = np.array([face.centre for face in faces]), np.array([face.size for face in faces])
        costs = np.array([track.costs(centres, sizes, time) for track in self.tracks])
        costs[costs > 1] = OUT_OF_REACH
        chosen = {int(row): int(column) for row, column in zip(*linear_sum_assignment(costs), strict=True)}
        chosen = {row: column for row, column in chosen.items() if costs[row, column] <= 1}
        confused = set()
        for row, column in chosen.items():
            for rival in np.flatnonzero(costs[:, column] <= 1).tolist():
                extra = costs[rival, column] - costs[row, column]
                if rival in chosen:
                    extra += costs[row, chosen[rival]] - costs[rival, chosen[rival]]
                if rival != row and extra < DOUBT and self.tracks[rival].detections > 1:
                    confused |= {self.tracks[row], self.tracks[rival]}
        pairs = {column: self.tracks[row] for row, column in chosen.items() if self.tracks[row] not in confused}
        return pairs, confused
