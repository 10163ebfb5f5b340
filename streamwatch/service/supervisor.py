"""Keeps the process of one camera or pair running."""

import logging
import multiprocessing
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from streamwatch import metrics
from streamwatch.service import camera
from streamwatch.service.illustrating import Missing
from streamwatch.service.meters import CameraMeter, SteeringMeter
from streamwatch.tracklet import Tracklet
from streamwatch.transport.wire import Body, CameraDetails

log = logging.getLogger(__name__)
HUNG_SECONDS, START_SECONDS = 8, 40
RESTART_SECONDS = 1

# Forked from one server that has loaded the libraries, all cameras share that memory.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([camera.__name__])


class Supervisor:
    def __init__(self, assignment: camera.Assignment, send: Callable[[Body], None]) -> None:
        self.assignment, self._send = assignment, send
        self.pipe: Connection | None = None
        self._process: BaseProcess | None = None
        self._deadline = 0.0
        self.meters = [CameraMeter(each) for each in assignment.cameras]
        self._steering = SteeringMeter(assignment.pair.slave) if assignment.pair else None

    def details(self) -> dict[str, CameraDetails]:
        states = None, self._steering.state if self._steering else None
        return {meter.name: meter.details(state) for meter, state in zip(self.meters, states, strict=False)}

    def tend(self) -> None:
        """Start the process when that is due, and end it if it hangs."""
        if time.monotonic() < self._deadline:
            return
        if self._process:
            self._lost("hung")
            return
        self.pipe, far_end = _PROCESSES.Pipe()
        self._process = _PROCESSES.Process(target=camera.run, args=(self.assignment, far_end))
        self._process.start()
        far_end.close()
        self._deadline = time.monotonic() + START_SECONDS

    def receive(self) -> None:
        """Call when `pipe` is readable."""
        if not self._take_one():
            self._lost("crashed")

    def ask(self, request: camera.Request) -> None:
        with suppress(OSError):
            if self.pipe:
                self.pipe.send(request)

    def stop(self, deadline: float) -> None:
        """Take the last tracklets, after it was asked to stop."""
        while self.pipe and self.pipe.poll(max(deadline - time.monotonic(), 0)) and self._take_one():
            pass
        self._end()
        for meter in filter(None, (*self.meters, self._steering)):
            meter.remove()

    def _take_one(self) -> bool:
        assert self.pipe is not None
        try:
            received = self.pipe.recv()
        except EOFError, OSError:
            return False
        self._deadline = time.monotonic() + HUNG_SECONDS
        if isinstance(received, camera.Report):
            for meter, report in zip(self.meters, received.cameras, strict=True):
                meter.count(report)
            if self._steering and received.steering:
                self._steering.count(received.steering)
        elif isinstance(received, Missing):
            metrics.SCENES_DROPPED.inc()
            log.warning("Camera %s: %s", self.meters[0].name, received.why)
        else:
            for number, meter in enumerate(self.meters) if isinstance(received, Tracklet) and received.final else ():
                if sizes := [view.eye_distance for view in received.views if view.camera == number]:
                    meter.track_ended(max(sizes))
            self._send(received)
        return True

    def _lost(self, how: str) -> None:
        log.error("Camera %s: its process %s, and is started again", self.meters[0].name, how)
        metrics.CAMERA_RESTARTS.labels(self.meters[0].name).inc()
        self._end()
        for meter in filter(None, (*self.meters, self._steering)):
            meter.reset()
        self._deadline = time.monotonic() + RESTART_SECONDS

    def _end(self) -> None:
        if self._process and self.pipe:
            self._process.kill()
            self._process.join(1)
            self.pipe.close()
        self._process = self.pipe = None
