"""Where the slave points, in the master's picture, and the file that keeps it.

Places and lengths are in widths of their picture, so that they outlast a change of resolution.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from streamwatch.arrays import Floats
from streamwatch.errors import InputError
from streamwatch.faces.alignment import transform
from streamwatch.files import write_atomically
from streamwatch.outputs import CALIBRATION
from streamwatch.ptz.mount import HOME, Goal
from streamwatch.ptz.onvif import Modes

Pair = tuple[float, float]
Row = tuple[float, float, float]
Positive = Annotated[float, msgspec.Meta(gt=0)]
POWERS = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1)])
MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Sight:
    """One place for the slave to point at."""

    goal: Goal
    matrix: Floats
    """2×3, from the slave's picture to the master's."""
    height: float
    """Of the slave's picture."""

    @property
    def span(self) -> float:
        """The width of the slave's picture, in the master's."""
        return float(np.sqrt(abs(np.linalg.det(self.matrix[:, :2]))))

    def to_master(self, points: Floats) -> Floats:
        return transform(points, self.matrix)

    def room(self, points: Floats) -> Floats:
        """How far inside the slave's picture each of the master's points lies, in the master's units."""
        seen = np.linalg.solve(self.matrix[:, :2], (points - self.matrix[:, 2]).T).T
        room: Floats = np.minimum(seen, (1, self.height) - seen).min(-1) * self.span
        return room


class Window(msgspec.Struct, frozen=True):
    """What a preset shows or, without one, a fixed camera."""

    preset: str | None
    matrix: tuple[Row, Row]


class Motors(msgspec.Struct, frozen=True):
    coefficients: Annotated[list[Pair], msgspec.Meta(min_length=3, max_length=len(POWERS))]
    """Pan and tilt, as a polynomial of the place."""
    zooms: Annotated[list[tuple[Positive, float]], msgspec.Meta(min_length=1)]
    """Spans, narrowest first, each with its zoom."""
    reference: Pair
    """Where the spans were measured."""

    @staticmethod
    def fit(places: Floats, positions: Floats) -> list[Pair]:
        terms = 3 if len(places) < 9 else 6 if len(places) < 12 else len(POWERS)
        return [tuple(row) for row in np.linalg.lstsq(_terms(places)[:, :terms], positions, rcond=1e-6)[0].tolist()]

    def turn(self, places: Floats) -> Floats:
        turned: Floats = _terms(places)[..., : len(self.coefficients)] @ np.array(self.coefficients)
        return turned

    def slope(self, place: Floats) -> Floats:
        slope: Floats = (self.turn(place + 1e-4 * np.eye(2)) - self.turn(place)).T / 1e-4
        return slope

    def sight(self, centre: Floats, span: float, height: float) -> Sight:
        # A wide lens stretches the edges of its picture, so one zoom spans more of it there.
        stretch = np.linalg.lstsq(self.slope(centre), self.slope(np.array(self.reference)), rcond=None)[0]
        spans, zooms = np.array(self.zooms).T
        span = float(np.clip(span / np.sqrt(abs(np.linalg.det(stretch))), spans[0], spans[-1]))
        position = np.append(self.turn(centre), np.interp(np.log(span), np.log(spans), zooms))
        return Sight(Goal(position), np.c_[span * stretch, centre - span * stretch @ (0.5, height / 2)], height)


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    modes: Modes = (None, None)
    motors: Motors | None = None
    windows: list[Window] = []
    slave_height: Positive
    error: float = 0
    """How far off the aim is, at the scene's background."""
    reaction: float = 0.6
    """Seconds from a command until the picture moves."""
    delay: float = 1.5
    """Seconds from a command until the picture is sharp again, for the shortest of moves."""
    paces: Row = (0, 0, 0)
    """The seconds that each unit of pan, tilt or zoom adds."""
    home: Row = (0, 0, 0)

    def __post_init__(self) -> None:
        if not (self.motors or self.windows):
            raise ValueError("neither motors nor windows")

    def travel(self, origin: Sight | None, destination: Sight | None) -> float:
        """The seconds that a move takes. None is home."""
        start, end = (position_of(each.goal if each else HOME, self.home) for each in (origin, destination))
        return self.delay + float((np.abs(end - start) * self.paces).max())

    def sights(self, centre: Floats, span: float) -> list[Sight]:
        """The ways to point at a place."""
        if self.motors:
            return [self.motors.sight(centre, span, self.slave_height)]
        return [Sight(Goal(preset=each.preset), np.array(each.matrix), self.slave_height) for each in self.windows]


def position_of(goal: Goal, home: Row | Floats) -> Floats:
    """For timing. Presets are taken to lie close together, and one unit of zoom from home."""
    if goal.position is not None:
        return goal.position
    return np.array(home if goal.preset is None else (0, 0, 1), float)


def save(calibration: Calibration, path: Path) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(calibration)) + b"\n", CALIBRATION)


def load(path: Path) -> Calibration:
    try:
        with path.open("rb") as file:
            return msgspec.json.decode(file.read(MAX_FILE_BYTES), type=Calibration)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; make it with `streamwatch ptz calibrate`") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: not a calibration of this release ({error})") from None


def _terms(places: Floats) -> Floats:
    terms: Floats = ((places - (0.5, 0.3))[..., None, :] ** POWERS).prod(-1)
    return terms
