"""Steers the slave through its states: asleep at home, moving, holding a view, and back home."""

import math
from dataclasses import dataclass, field

import numpy as np

from streamwatch.arrays import Image
from streamwatch.config.cameras import Pair
from streamwatch.ptz.aiming import DWELL_SECONDS, Aiming
from streamwatch.ptz.geometry import Calibration, Sight
from streamwatch.ptz.joining import Spot
from streamwatch.ptz.mount import HOME, LONGEST_MOVE, Mount
from streamwatch.ptz.settling import Move, Steadiness

REST_SECONDS = 3
"""With nobody to aim at for this long, the slave goes home."""
OPERATOR_FRAMES = 4


@dataclass
class Tally:
    won: int = 0
    lost: int = 0
    aim_seconds: list[float] = field(default_factory=list)


class Steering:
    """Without a mount, the slave is a fixed camera that always has its one sight."""

    def __init__(self, pair: Pair, calibration: Calibration, mount: Mount | None) -> None:
        self._calibration, self.mount = calibration, mount
        self.aiming, self.tally = Aiming(pair, calibration), Tally()
        self.sight: Sight | None = None if mount else calibration.sights(np.zeros(2), 1)[0]
        """Where the slave points, while its frames are sharp."""
        self._steadiness = Steadiness()
        self._move: Move | None = None
        self._destination: Sight | None = None
        self._homecomings = self._unsteady_frames = 0
        self._held_since, self._expected = -math.inf, 0.0

    @property
    def awake(self) -> bool:
        return self._move is not None or self.sight is not None

    def direct(self, time: float, faces: list[Spot], master_size: tuple[int, int], slave_width: int) -> None:
        if (mount := self.mount) is None:
            return
        if not mount.available:
            self.sight = self._move = None
        elif mount.homecomings != self._homecomings:
            self._homecomings = mount.homecomings
            self._set_off(time, None)
        elif self._move and time - self._move.start > LONGEST_MOVE:  # The slave's video is away.
            self._move = None
            mount.go(HOME)
        elif not self._move and not mount.busy and time - self._held_since >= DWELL_SECONDS:
            wanted = self.aiming.wanted(faces, master_size[0])
            sight = self.aiming.choose(wanted, faces, master_size[1] / master_size[0], slave_width, self.sight)
            if sight is self.sight and sight:
                self._held_since = time
            elif sight or (self.sight and time - self._held_since > REST_SECONDS):
                mount.go(sight.goal if sight else HOME)
                self._set_off(time, sight)

    def watch(self, time: float, luma: Image) -> None:
        """Call with each of the slave's frames."""
        if (mount := self.mount) is None or not self.awake:
            return
        moved, reports = self._steadiness.camera_moved(luma), mount.status.moving is not None
        if self._move is None:
            self._unsteady_frames = self._unsteady_frames + 1 if moved else 0
            if self._unsteady_frames >= OPERATOR_FRAMES and mount.status.position is None and not reports:
                mount.disturb()
        elif time > self._move.start and self._move.over(time, moved, mount.busy, reports):
            mount.arrived()
            if self._destination:
                self.aiming.late_by(time - self._move.start - self._expected)
                self.tally.aim_seconds.append(time - self._move.start)
                self._held_since = time
            self.sight, self._move, self._unsteady_frames = self._destination, None, 0

    def capture(self, track: int) -> None:
        self.tally.won += track not in self.aiming.captured
        self.aiming.captured.add(track)

    def forget(self, track: int) -> None:
        self.tally.lost += bool(self.aiming.attempts[track]) and track not in self.aiming.captured
        self.aiming.forget(track)

    def _set_off(self, time: float, destination: Sight | None) -> None:
        self._expected = self.aiming.delay(self.sight, destination)
        self._move = Move(time, self._calibration.reaction, 1.5 * self._calibration.travel(self.sight, destination))
        self.sight, self._destination = None, destination
