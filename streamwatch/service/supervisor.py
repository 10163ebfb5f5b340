"""Keeps one camera's process running, and turns what it reports into metrics."""

import logging
import multiprocessing
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from streamwatch import metrics
from streamwatch.config import Camera
from streamwatch.service import camera
from streamwatch.tracklet import Tracklet

log = logging.getLogger(__name__)
HUNG_SECONDS, START_SECONDS = 8, 40
RESTART_SECONDS = 1

# Forked from one server that has loaded the libraries, all cameras share that memory.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([camera.__name__])


class Supervisor:
    def __init__(self, settings: Camera, on_tracklet: Callable[[Tracklet], None]) -> None:
        self.settings, self._on_tracklet = settings, on_tracklet
        self._name = settings.name
        self.pipe: Connection | None = None
        self._process: BaseProcess | None = None
        self._deadline = 0.0
        self._newest_frame = time.monotonic()
        self._last = camera.Report()
        metrics.FRAME_AGE.labels(self._name).set_function(lambda: time.monotonic() - self._newest_frame)
        metrics.CAMERA_RESTARTS.labels(self._name)
        metrics.EYE_DISTANCE.labels(self._name)
        self._count(self._last)

    @property
    def up(self) -> bool:
        return self._last.trouble is None

    def tend(self) -> None:
        """Start the process when that is due, and end it if it hangs."""
        if time.monotonic() < self._deadline:
            return
        if self._process:
            self._lost("hung")
            return
        self.pipe, far_end = _PROCESSES.Pipe()
        self._process = _PROCESSES.Process(target=camera.run, args=(self.settings, far_end))
        self._process.start()
        far_end.close()
        self._deadline = time.monotonic() + START_SECONDS

    def receive(self) -> None:
        """Call when `pipe` is readable."""
        if not self._take_one():
            self._lost("crashed")

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            if self.pipe:
                self.pipe.send(None)

    def stop(self, deadline: float) -> None:
        """Take the last tracklets, after `ask_to_stop`."""
        while self.pipe and self.pipe.poll(max(deadline - time.monotonic(), 0)) and self._take_one():
            pass
        self._end()
        for gauge in metrics.CAMERA_UP, metrics.FRAME_AGE:
            gauge.remove(self._name)

    def _take_one(self) -> bool:
        assert self.pipe is not None
        try:
            received = self.pipe.recv()
        except (EOFError, OSError):
            return False
        self._deadline = time.monotonic() + HUNG_SECONDS
        if isinstance(received, camera.Report):
            self._count(received)
        else:
            if received.final:
                metrics.EYE_DISTANCE.labels(self._name).observe(max(view.eye_distance for view in received.views))
            self._on_tracklet(received)
        return True

    def _lost(self, how: str) -> None:
        log.error("Camera %s: its process %s, and is started again", self._name, how)
        metrics.CAMERA_RESTARTS.labels(self._name).inc()
        self._end()
        self._last = camera.Report()
        self._count(self._last)
        self._deadline = time.monotonic() + RESTART_SECONDS

    def _end(self) -> None:
        if self._process and self.pipe:
            self._process.kill()
            self._process.join(1)
            self.pipe.close()
        self._process = self.pipe = None

    def _count(self, report: camera.Report) -> None:
        name, last = self._name, self._last
        if report.trouble != last.trouble:
            log.log(logging.WARNING if report.trouble else logging.INFO, "Camera %s: %s", name, report.trouble or "up")
        metrics.CAMERA_UP.labels(name).set(report.trouble is None)
        metrics.FRAMES_DECODED.labels(name).inc(report.counts.decoded - last.counts.decoded)
        metrics.FRAMES_ANALYSED.labels(name).inc(report.analysed - last.analysed)
        metrics.FRAMES_DROPPED.labels(name, "damaged").inc(report.counts.damaged - last.counts.damaged)
        slow = report.counts.slow + report.overtaken - last.counts.slow - last.overtaken
        metrics.FRAMES_DROPPED.labels(name, "slow").inc(slow)
        metrics.FACES.labels(name).inc(report.faces - last.faces)
        self._last, self._newest_frame = report, report.newest_frame or self._newest_frame
