"""Takes the slave where it is wanted with the moves that it has, and notices when someone else moves it.

An axis with absolute moves is placed by ONVIF's position. The others are reckoned from home: in ONVIF's units with
relative moves, and in seconds of turning with continuous ones.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.config.cameras import CameraLogin, Pair
from streamwatch.ptz.errors import WRONG_LOGIN, PtzError
from streamwatch.ptz.onvif import Mode, Modes, Onvif, Status

SPEEDS = np.array([0.5, 0.5, 1.0])
"""Of continuous moves. They never vary, as a camera's speed need not be in proportion to the number."""
LOWEST, HIGHEST = (-1, -1, 0), (1, 1, 1)
POLL_MOVING, POLL_RESTING, TICK = 0.1, 0.5, 0.02
RETRY_SECONDS, LOGIN_RETRY_SECONDS = 2, 60
DISPLACED = np.array([0.004, 0.004, 0.02])
LONGEST_MOVE = 10
"""Some cameras say for ever that they are moving."""


@dataclass(frozen=True, eq=False)
class Goal:
    """A position, a preset's token, or with neither, home."""

    position: Floats | None = None
    preset: str | None = None


HOME = Goal()


class Mount:
    """`step` talks to the camera and may block. Everything else may be called from another thread."""

    def __init__(self, pair: Pair, slave: CameraLogin, modes: Modes | None = None) -> None:
        """With `modes`, the camera is moved as it was calibrated, and refused if it no longer can be."""
        self._pair, self._login, self._calibrated_for = pair, slave, modes
        self.camera: Onvif | None = None
        self.trouble: str | None = "connecting"
        self.status = Status(None, None)
        self.moves = self.failures = self.homecomings = 0
        self.operated = False
        """An operator has the controls."""
        self._goal: Goal | None = None
        self._reckoned, self._remaining = np.zeros(3), np.zeros(3)
        self._rest: Floats | None = None
        self._ours = self._under_way = self._disturbed = self._status_stuck = self._ever_moving = False
        self._commanded = self._turning_since = self._disturbed_at = self._due = -math.inf

    @property
    def available(self) -> bool:
        return self.trouble is None and not self.operated

    @property
    def busy(self) -> bool:
        return self._goal is not None or bool(self._remaining.any() or self.status.moving or self._under_way)

    def go(self, goal: Goal) -> None:
        self._goal = goal

    def arrived(self) -> None:
        """From now on, any movement is someone else's."""
        self._rest, self._ours = None, False

    def disturb(self) -> None:
        """The picture shows that someone else is moving the camera."""
        self._disturbed = True

    def step(self, now: float) -> float:
        """Returns when to be called again at the latest."""
        if now >= self._due or (self._goal is not None and self.available):
            try:
                self._due = now + self._work(now)
            except PtzError as error:
                # A camera that ignores time-outs turns until it is connected to again.
                wait = (
                    LOGIN_RETRY_SECONDS if str(error) == WRONG_LOGIN else 0 if self._remaining.any() else RETRY_SECONDS
                )
                self._fail(error)
                self._due = now + wait
        return self._due

    def park(self) -> None:
        if self.camera:
            with suppress(PtzError):
                if not self.operated:
                    self.camera.stop()
                    self._go_home(self.camera)
            self.camera.close()

    @contextmanager
    def running(self) -> Iterator[threading.Thread]:
        """Steps in a thread, so that a camera that does not answer holds nothing up."""
        stopping = threading.Event()

        def run() -> None:
            try:
                while not stopping.wait(min(self.step(time.monotonic()) - time.monotonic(), TICK)):
                    pass
                self.park()
            finally:
                self.trouble = "steering has stopped"

        thread = threading.Thread(target=run, name="mount", daemon=True)
        thread.start()
        try:
            yield thread
        finally:
            stopping.set()
            thread.join(2)

    def _work(self, now: float) -> float:
        camera = self.camera or self._connect(now)
        if self._remaining.any():
            return self._turn(camera, now)
        if (goal := self._goal) is not None and not self.operated:
            self._begin(camera, goal, now)
            wait = self._turn(camera, now) if self._remaining.any() else POLL_MOVING
            self._goal = None
            return wait
        self._goal = None
        self._watch(camera, now)
        return POLL_MOVING if self._ours else POLL_RESTING

    def _connect(self, now: float) -> Onvif:
        self.camera = camera = Onvif(self._pair, self._login, self._calibrated_for)
        self.status = self._believed(camera.status())
        if not self.operated:
            camera.stop()  # A process before this one may have left it turning.
            self._come_home(camera, now)
        self.trouble = None
        return camera

    def _fail(self, error: PtzError) -> None:
        if self.camera:
            self.camera.close()
        self.camera, self.trouble, self._goal, self._remaining = None, str(error), None, np.zeros(3)
        self.failures += 1

    def _begin(self, camera: Onvif, goal: Goal, now: float) -> None:
        self._expect_movement(now)
        self.moves += 1
        if goal.preset is not None:
            camera.go_to_preset(goal.preset)
        elif goal.position is None:
            self._go_home(camera)
        else:
            distance = goal.position - self._reckoned
            if "Absolute" in camera.modes:
                camera.move("Absolute", goal.position.clip(LOWEST, HIGHEST))
            if "Relative" in camera.modes:
                step = np.where(_axes(camera, "Relative"), distance.clip(-1, 1), 0)
                camera.move("Relative", step)
                self._reckoned = self._reckoned + step
            self._remaining = np.where(_axes(camera, "Continuous") & (np.abs(distance) > TICK), distance, 0)
            self._turning_since = now

    def _turn(self, camera: Onvif, now: float) -> float:
        """Keeps each axis of a continuous move turning until its time is up."""
        turned = np.sign(self._remaining) * (now - self._turning_since)
        left = np.where(np.abs(turned) < np.abs(self._remaining) - TICK / 4, self._remaining - turned, 0)
        self._reckoned, self._turning_since = self._reckoned + turned, now
        if left.any():
            camera.move("Continuous", np.sign(left) * SPEEDS, float(np.abs(left).max()))
        else:
            camera.stop_turning()
        self._remaining = left
        return min(np.abs(left[left != 0]).min(initial=np.inf), camera.timeouts[1] / 2) if left.any() else POLL_MOVING

    def _go_home(self, camera: Onvif) -> None:
        if (token := camera.home_preset(self._pair.home_preset)) is None:
            camera.go_home()
        else:
            camera.go_to_preset(token)
        self._reckoned = np.zeros(3)

    def _come_home(self, camera: Onvif, now: float) -> None:
        self._expect_movement(now)
        self._go_home(camera)
        self.homecomings += 1

    def _expect_movement(self, now: float) -> None:
        self._ours, self._commanded = True, now
        self.status = self.status._replace(moving=None if self.status.moving is None else True)

    def _believed(self, status: Status) -> Status:
        """Some cameras say for ever that they are idle. One is believed once it has said otherwise."""
        self._ever_moving |= bool(status.moving)
        return status if self._ever_moving else status._replace(moving=None)

    def _watch(self, camera: Onvif, now: float) -> None:
        before, status = self.status, self._believed(camera.status())
        if status.moving and self._ours and now - self._commanded > LONGEST_MOVE:
            self._status_stuck = before.position is None or np.array_equal(before.position, status.position)  # type: ignore[arg-type]
        self.status = status = status._replace(moving=None) if self._status_stuck else status
        self._ours &= now - self._commanded <= LONGEST_MOVE
        self._under_way = self._ours and _displaced(before.position, status.position)
        if self._ours:
            return
        rest, self._rest = self._rest, status.position
        if _displaced(rest, status.position) or status.moving or self._disturbed:
            self.operated, self._disturbed, self._disturbed_at = True, False, now
        elif self.operated and now - self._disturbed_at > self._pair.operator_seconds:
            self._come_home(camera, now)
            self.operated = False


def _axes(camera: Onvif, mode: Mode) -> Floats:
    return np.array([camera.modes[0] == mode] * 2 + [camera.modes[1] == mode])


def _displaced(before: Floats | None, after: Floats | None) -> bool:
    return before is not None and after is not None and bool((abs(after - before) > DISPLACED).any())
