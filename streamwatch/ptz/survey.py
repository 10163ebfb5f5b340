"""`ptz calibrate`: moves the slave about, and finds each of its pictures in the master's."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats, Image
from streamwatch.config.cameras import Point
from streamwatch.errors import InputError
from streamwatch.faces.alignment import transform
from streamwatch.ptz.errors import PtzError
from streamwatch.ptz.geometry import Calibration, Motors, Window, position_of
from streamwatch.ptz.locating import Landmarks
from streamwatch.ptz.mount import HOME, Goal, Mount
from streamwatch.ptz.settling import Move, Steadiness

REACTION, PATIENCE = 2.0, 6.0
COLUMNS, ROWS = (0.08, 0.29, 0.5, 0.71, 0.92), (0.5, 0.15, 0.85)
GRID_SPAN, NARROWEST_SPAN = 0.45, 0.02
NOTICEABLE = 0.05
ZOOM_STEPS = {"Absolute": 0.1, "Relative": 0.1, "Continuous": 0.3}
FEWEST_PLACES = 5
ADVICE = "point the slave's home at the master's scene or, if the scene is too plain, give [[pair.point]] entries"


class Findings(NamedTuple):
    calibration: Calibration
    placed: int
    tried: int


class Survey:
    def __init__(self, master: Image, slave: Iterator[tuple[float, Image]], mount: Mount | None) -> None:
        """`slave` gives the time and the brightness of each of its frames as it comes."""
        self._master, self._slave, self._mount = Landmarks(master), slave, mount
        self._steadiness = Steadiness()
        self._reactions: list[float] = []
        self._delays: list[float] = []
        self._distances: list[Floats] = []
        self._home = self._position = np.zeros(3)

    def run(self, say: Callable[[str], None]) -> Findings:
        if self._mount is None:
            picture = Landmarks(next(self._slave)[1])
            if (matrix := picture.within(self._master)) is None:
                raise InputError("the two cameras do not seem to show one scene; if they do, give one [[pair.point]]")
            return Findings(Calibration(windows=[_window(None, matrix)], slave_height=picture.height), 1, 1)
        while self._mount.trouble == "connecting":
            next(self._slave)
        home = self._view(HOME)
        assert self._mount.camera is not None
        findings = self._motors(home, say) if self._mount.camera.modes[0] else self._presets(home)
        modes = self._mount.camera.modes
        say(f"Pan and tilt: {(modes[0] or 'preset').lower()} moves. Zoom: {(modes[1] or 'preset').lower()} moves.")
        self._view(HOME)
        return findings._replace(calibration=self._timed(replace(findings.calibration, modes=modes)))

    def _timed(self, calibration: Calibration) -> Calibration:
        if not self._delays:
            return calibration
        delays, paces = np.array(self._delays), np.zeros(3)
        delay = float(np.quantile(delays, 0.1))
        # A move takes as long as its slowest axis, so each axis is at least as fast as in its quickest long move.
        for axis, distances in enumerate(np.transpose(self._distances)):
            if (far := distances > distances.max() / 2).any():
                paces[axis] = max(((delays[far] - delay) / distances[far]).min(), 0)
        reaction, home = max(self._reactions) + 0.1, tuple(self._home.tolist())
        return replace(calibration, reaction=reaction, delay=delay, paces=tuple(paces.tolist()), home=home)

    def _presets(self, home: Landmarks) -> Findings:
        assert self._mount is not None and self._mount.camera is not None
        tokens = list(self._mount.camera.presets())
        found = ((token, self._view(Goal(preset=token)).within(self._master)) for token in tokens)
        windows = [_window(token, matrix) for token, matrix in found if matrix is not None]
        if not windows:
            raise InputError("the camera moves only to presets, and none of them was found in the master's picture")
        return Findings(Calibration(windows=windows, slave_height=home.height), len(windows), len(tokens))

    def _motors(self, home: Landmarks, say: Callable[[str], None]) -> Findings:
        while True:
            origin = self._home = self._position = self._origin()
            nudges = [self._nudge(origin, axis) for axis in (None, 0, 1)]
            if all(nudges):
                break
            if not self._try_other_moves(0, say):
                raise InputError("the slave's picture does not follow its pan and tilt; is onvif the same camera?")
        places, turns = map(list, zip(*filter(None, nudges), strict=True))
        middle = self._master.middle

        def motors(zooms: list[tuple[float, float]]) -> Motors:
            return Motors(Motors.fit(np.array(places), np.array(turns)), zooms, tuple(middle.tolist()))

        zooms = self._zooms(centred := np.append(motors([]).turn(middle), origin[2]))
        while len(zooms) == 1 and self._try_other_moves(1, say):
            zooms = self._zooms(centred)
        zoom = min(zooms, key=lambda each: abs(np.log(each[0] / GRID_SPAN)))[1]
        for row in ROWS:
            self._view(HOME)  # Reckoned positions drift.
            for column in COLUMNS:
                turn = motors(zooms).turn(np.array([column, row * self._master.height]))
                if (place := self._place(np.append(turn, zoom))) is not None:
                    places.append(place)
                    turns.append(turn)
        if len(places) < FEWEST_PLACES:
            raise InputError(f"only {len(places)} of the slave's pictures were found in the master's; {ADVICE}")
        fitted = motors(zooms)
        calibration = Calibration(
            motors=fitted, slave_height=home.height, error=_held_out_error(fitted, np.array(places), np.array(turns))
        )
        return Findings(calibration, len(places), 3 + len(ROWS) * len(COLUMNS))

    def _try_other_moves(self, group: int, say: Callable[[str], None]) -> bool:
        """Some cameras offer and accept a kind of move, and then do nothing."""
        assert self._mount is not None and self._mount.camera is not None
        camera = self._mount.camera
        useless = camera.modes[group]
        if not camera.give_up_mode(group):
            return False
        say(f"{useless} moves do not {('turn', 'zoom')[group]} the picture, so another kind is tried.")
        self._view(HOME)
        return True

    def _origin(self) -> Floats:
        """Home's pan and tilt, at the widest zoom that can be asked for."""
        assert self._mount is not None and self._mount.camera is not None
        position = self._mount.status.position
        absolute = self._mount.camera.modes[0] == "Absolute"
        return np.append(position[:2], 0) if absolute and position is not None else np.zeros(3)

    def _nudge(self, origin: Floats, axis: int | None) -> tuple[Floats, Floats] | None:
        """A place and its turn: the origin's, or those of the first step along `axis` that shows, if any does."""
        start = self._place(origin)
        if start is None:
            raise InputError(f"the slave's picture at home was not found in the master's; {ADVICE}")
        if axis is None:
            return start, origin[:2]
        for size in 0.01 * 2 ** np.arange(8):
            position = origin + np.eye(3)[axis] * size * (-1 if origin[axis] > 0 else 1)
            place = self._place(position)
            if place is not None and np.hypot(*(place - start)) > NOTICEABLE:
                return place, position[:2]
        return None

    def _zooms(self, position: Floats) -> list[tuple[float, float]]:
        """Each zoom is measured against the one before, as the master sees too little of a close view."""
        assert self._mount is not None and self._mount.camera is not None
        mode, before = self._mount.camera.modes[1], self._view(Goal(position))
        if (matrix := before.within(self._master)) is None:
            raise InputError(f"the middle of the master's picture was not found in the slave's; {ADVICE}")
        zooms = [(_span(matrix), 0.0)]
        while mode and zooms[0][0] > NARROWEST_SPAN and (mode == "Continuous" or zooms[0][1] < 0.99):
            zoom = zooms[0][1] + ZOOM_STEPS[mode]
            closer = self._view(Goal(np.append(position[:2], zoom)))
            if (matrix := closer.within(before)) is None:
                break
            if _span(matrix) > 0.99:  # The lens is at its end, which it may have met within the step before.
                return zooms[1:] or zooms
            zooms.insert(0, (zooms[0][0] * _span(matrix), zoom))
            before = closer
        return zooms

    def _place(self, position: Floats) -> Floats | None:
        picture = self._view(Goal(position))
        matrix = picture.within(self._master)
        return None if matrix is None else transform(picture.middle, matrix)

    def _view(self, goal: Goal) -> Landmarks:
        mount = self._mount
        assert mount is not None
        time, luma = next(self._slave)
        self._steadiness.camera_moved(luma)
        move = Move(time, 1.5 * max(self._reactions) if len(self._reactions) > 2 else REACTION, PATIENCE)
        mount.go(goal)
        while True:
            time, luma = next(self._slave)
            if mount.trouble:
                raise PtzError(mount.trouble)
            if mount.operated:
                raise PtzError("someone else is moving the camera")
            if move.over(time, self._steadiness.camera_moved(luma), mount.busy, mount.status.moving is not None):
                break
        before, self._position = self._position, position_of(goal, self._home)
        if move.shown is not None:
            self._distances.append(np.abs(self._position - before))
            self._reactions.append(move.shown)
            self._delays.append(time - move.start)
        return Landmarks(luma)


def by_hand(points: list[Point], master_width: int, slave_height: float, steered: bool) -> Findings:
    places = np.array([(point.x, point.y) for point in points]) / master_width
    spans = np.array([point.width for point in points]) / master_width
    if all(point.pan is None for point in points):
        if any((point.preset is not None) != steered for point in points) or not (steered or len(points) == 1):
            raise InputError("pair.point: each needs a preset, or pan and tilt; a fixed slave has one, with neither")
        windows = [
            _window(point.preset, np.c_[span * np.eye(2), place - span * np.array([0.5, slave_height / 2])])
            for point, place, span in zip(points, places, spans, strict=True)
        ]
        return Findings(Calibration(windows=windows, slave_height=slave_height), len(points), len(points))
    turns = np.array([(point.pan, point.tilt) for point in points], float)
    if not steered or np.isnan(turns).any() or np.linalg.matrix_rank(places - places.mean(0), 0.02) < 2:
        raise InputError("pair.point: give onvif, and three or more points with pan and tilt that are not on one line")
    zooms = np.array([point.zoom for point in points])
    table = sorted((float(spans[zooms == zoom].mean()), float(zoom)) for zoom in set(zooms))
    motors = Motors(Motors.fit(places, turns), table, tuple(places.mean(0).tolist()))
    error = _held_out_error(motors, places, turns) if len(points) > 3 else 0
    return Findings(Calibration(motors=motors, slave_height=slave_height, error=error), len(points), len(points))


def _held_out_error(motors: Motors, places: Floats, turns: Floats) -> float:
    """The root mean square miss at each place, of a map that was fitted to the others."""
    misses = []
    for index, place in enumerate(places):
        without = replace(motors, coefficients=Motors.fit(np.delete(places, index, 0), np.delete(turns, index, 0)))
        misses.append(np.linalg.lstsq(motors.slope(place), without.turn(place) - turns[index], rcond=None)[0])
    return float(np.sqrt(np.square(misses).sum(1).mean()))


def _span(matrix: Floats) -> float:
    return float(np.sqrt(np.linalg.det(matrix[:, :2])))


def _window(preset: str | None, matrix: Floats) -> Window:
    first, second = matrix.tolist()
    return Window(preset, (tuple(first), tuple(second)))
