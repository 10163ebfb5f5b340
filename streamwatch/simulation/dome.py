"""A PTZ camera's motors and lens. Positions are ONVIF's: pan and tilt from -1 to 1, zoom from 0 to 1."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.simulation.corridor import Lens

LOWEST, HIGHEST = (-1, -1, 0), (1, 1, 1)
HALF_TRAVEL_DEGREES = np.array([170, 60])
HOME = (0.01, -0.02, 0.0)


@dataclass(frozen=True)
class Build:
    size: tuple[int, int] = (960, 540)
    widest_focal_length: float = 800
    magnification: float = 12
    degrees_per_second: float = 80
    zoom_seconds: float = 2.5
    """From one end to the other."""
    command_delay: float = 0.12
    video_delay: float = 0.15
    sideways: float = 0.6
    """Metres right of the master."""
    height: float = 2.0


class _Stretch(NamedTuple):
    start: float
    origin: float
    speed: float
    seconds: float


class Dome:
    def __init__(self, build: Build, clock: Callable[[], float]) -> None:
        self.build, self._clock = build, clock
        self._speeds = np.append(build.degrees_per_second / HALF_TRAVEL_DEGREES, 1 / build.zoom_seconds)
        self._history = [deque([_Stretch(-1e9, home, 0, 0)], 64) for home in HOME]

    def position(self, ago: float = 0) -> Floats:
        return np.array([self._at(axis, self._clock() - ago) for axis in range(3)])

    @property
    def moving(self) -> bool:
        return any(self._clock() < axis[-1].start + axis[-1].seconds for axis in self._history)

    def move_to(self, axis: int, target: float, relative: bool = False) -> None:
        start = self._clock() + self.build.command_delay
        origin = self._at(axis, start)
        distance = np.clip(target + relative * origin, LOWEST[axis], HIGHEST[axis]) - origin
        speed = self._speeds[axis]
        self._history[axis].append(_Stretch(start, origin, math.copysign(speed, distance), abs(distance) / speed))

    def turn(self, axis: int, velocity: float, seconds: float) -> None:
        start = self._clock() + self.build.command_delay
        # Real motors are not linear in the number that they are given.
        speed = velocity * abs(velocity) ** 0.3 * self._speeds[axis]
        self._history[axis].append(_Stretch(start, self._at(axis, start), speed, seconds if velocity else 0))

    def lens(self, ago: float) -> Lens:
        build, position = self.build, self.position(ago)
        pan, tilt = np.radians(position[:2] * HALF_TRAVEL_DEGREES).tolist()
        focal_length = build.widest_focal_length * build.magnification ** (position[2] ** 1.2)
        return Lens(build.size, focal_length, 0.5, (build.sideways, build.height, 0), pan, tilt)

    def _at(self, axis: int, time: float) -> float:
        history = list(self._history[axis])
        stretch = next((each for each in reversed(history) if each.start <= time), history[0])
        travelled = stretch.speed * min(max(time - stretch.start, 0), stretch.seconds)
        return float(np.clip(stretch.origin + travelled, LOWEST[axis], HIGHEST[axis]))
