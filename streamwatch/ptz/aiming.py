"""Chooses whom the slave aims at next, and where it must point to have them in view once it gets there."""

import math
from collections import Counter

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.config.cameras import Pair
from streamwatch.ptz.geometry import Calibration, Sight
from streamwatch.ptz.joining import Spot

WORTH_GROWING = 1.5
"""A face is worth a close-up if the wanted eye distance is this many times its own."""
DWELL_SECONDS = 0.9
"""The least time from one move's end to the next, which is also what a good set of views takes."""
MAX_ATTEMPTS = 3
NEIGHBOUR_METRES, MARGIN_METRES = 1.1, 0.3
DEAD_ZONE_ZOOM = 1.4
WIDEST = 1.6
"""How much wider than wanted the view may be, to take in neighbours."""


class Aiming:
    def __init__(self, pair: Pair, calibration: Calibration) -> None:
        self._pair, self._calibration = pair, calibration
        self._lateness = 0.0
        self.attempts: Counter[int] = Counter()
        self.captured: set[int] = set()
        self._shift = np.zeros(2)

    def delay(self, origin: Sight | None, destination: Sight | None) -> float:
        return self._calibration.travel(origin, destination) + self._lateness

    def late_by(self, seconds: float) -> None:
        self._lateness += seconds / 3

    def found(self, shift: Floats) -> None:
        """Learn how far the slave's faces lie off their places, through parallax and drift."""
        self._shift += (shift - self._shift) / 10

    def forget(self, track: int) -> None:
        del self.attempts[track]
        self.captured.discard(track)

    def wanted(self, faces: list[Spot], master_width: int) -> list[Spot]:
        return [
            face
            for face in faces
            if face.track not in self.captured
            and self.attempts[face.track] < MAX_ATTEMPTS
            and face.eye_distance * master_width * WORTH_GROWING < self._pair.eye_distance
        ]

    def choose(
        self, wanted: list[Spot], faces: list[Spot], master_height: float, slave_width: int, current: Sight | None
    ) -> Sight | None:
        """Those who have not had a close-up come first, and among them whoever is about to leave."""

        def urgency(face: Spot) -> tuple[bool, int, float]:
            left = _seconds_left(face, master_height)
            return left < self.delay(None, None), self.attempts[face.track], left

        sight: Sight | None
        for face in sorted(wanted, key=urgency):
            group = [each for each in faces if np.hypot(*(each.centre - face.centre)) < NEIGHBOUR_METRES * face.metre]
            span = face.eye_distance * slave_width / self._pair.eye_distance
            # Staying put spares the motor, and loses no frames to a move.
            if current and current.span < DEAD_ZONE_ZOOM * span and self._holds(current, [face], 0):
                sight, delay = current, 0.0
            else:
                sight = None
                for _ in range(3):  # How far to lead and how long the move takes depend on each other.
                    delay = self.delay(current, sight)
                    sight = self._sight(face, group, span, delay)
            if sight:
                self.attempts.update(each.track for each in group if each is face or self._holds(sight, [each], delay))
                return sight
        return None

    def _sight(self, face: Spot, group: list[Spot], span: float, delay: float) -> Sight | None:
        # Neighbours are kept in view, as it takes both of them to tell which is which.
        path = self._path(group, delay)
        low, high = path.min(0), path.max(0)
        needed = (high - low + 2 * MARGIN_METRES * face.metre) / (1, self._calibration.slave_height)
        if needed.max() > WIDEST * span and len(group) > 1:
            return self._sight(face, [face], span, delay)
        sights = self._calibration.sights((low + high) / 2, max(span, *needed))
        middle = self._path([face], delay).mean(0, keepdims=True)
        able = [sight for sight in sights if sight.room(middle)[0] > 0]
        return min(
            able,
            key=lambda sight: (not self._holds(sight, [face], delay), abs(math.log(sight.span / span))),
            default=None,
        )

    def _holds(self, sight: Sight, faces: list[Spot], delay: float) -> bool:
        return bool(sight.room(self._path(faces, delay)).min() > MARGIN_METRES / 2 * faces[0].metre)

    def _path(self, faces: list[Spot], delay: float) -> Floats:
        """Where the slave will see each face at the start and the end of its stay."""
        places = [face.centre + face.velocity * seconds for face in faces for seconds in (delay, delay + DWELL_SECONDS)]
        path: Floats = np.array(places) + self._shift
        return path


def _seconds_left(face: Spot, height: float) -> float:
    ahead = np.where(face.velocity > 0, (1, height) - face.centre, face.centre)
    return float((ahead / np.maximum(abs(face.velocity), 1e-6)).min())
