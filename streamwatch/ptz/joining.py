"""Says which of the master's faces each of the slave's is, where the layout of the faces leaves no doubt.

Cameras that are mounted apart see a person against different backgrounds, so all of the slave's faces lie off their
calibrated places by about the same unknown shift. The nearest face may well be the neighbour's.
"""

from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.ptz.geometry import Sight

EYE_DISTANCE_METRES = 0.063
SLACK_METRES = 0.35
"""What a walker moves while one camera's video lags the other's, and what the motors miss by."""
SAME_PLACE_METRES, EDGE_METRES = 0.22, 0.25
SIZE_RATIO = 1.7


@dataclass(frozen=True, eq=False)
class Spot:
    """A face, in widths of the master's picture."""

    track: int
    centre: Floats
    eye_distance: float
    velocity: Floats

    @property
    def metre(self) -> float:
        return self.eye_distance / EYE_DISTANCE_METRES

    def reach(self, apart_metres: float, error: float) -> float:
        """The most that the slave's picture of it can be off. Parallax is under the cameras' own distance."""
        return (apart_metres + SLACK_METRES) * self.metre + 2 * error


def join(seen: list[Spot], known: list[Spot], sight: Sight, apart_metres: float, error: float) -> dict[Spot, Spot]:
    """For each of the slave's `seen` faces that is beyond doubt, its `known` face in the master."""
    doubts = {
        (face, candidate): _unexplained(seen, known, candidate.centre - face.centre, sight)
        for face in seen
        for candidate in known
        if np.hypot(*(candidate.centre - face.centre)) <= face.reach(apart_metres, error)
        and 1 / SIZE_RATIO < face.eye_distance / candidate.eye_distance < SIZE_RATIO
    }
    return {
        face: candidate
        for (face, candidate), doubt in doubts.items()
        if all(doubt < other for (f, c), other in doubts.items() if (f is face) != (c is candidate))
    }


def _unexplained(seen: list[Spot], known: list[Spot], shift: Floats, sight: Sight) -> int:
    """How many faces one camera would see and the other miss, were `shift` the true one."""
    shifted, expected = np.array([face.centre for face in seen]) + shift, np.array([face.centre for face in known])
    metres = np.array([face.metre for face in known])
    together = np.linalg.norm(shifted[:, None] - expected, axis=2) < SAME_PLACE_METRES * metres
    in_sight = sight.room(expected - shift) > EDGE_METRES * metres
    return int((~together.any(1)).sum() + (in_sight & ~together.any(0)).sum())
