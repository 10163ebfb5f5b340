"""Turns what a camera's process reports into metrics, log lines and the status that the matcher is sent."""

import logging
import statistics
import time
from collections import deque

from streamwatch import metrics
from streamwatch.config.cameras import Camera
from streamwatch.service.camera import CameraReport, SteeringReport
from streamwatch.transport.wire import CameraDetails
from streamwatch.video.faults import FAULTS

log = logging.getLogger(__name__)
RATE_REPORTS, RECENT_TRACKS = 20, 200
LONGEST_TROUBLE = 500


class CameraMeter:
    def __init__(self, camera: Camera) -> None:
        name, self._zones = camera.name, tuple(camera.zones)
        self.name, self._last = name, CameraReport()
        self._newest_frame, self._delay = time.monotonic(), 0.0
        self._troubled_since: float | None = time.time()
        self._received: deque[tuple[float, int]] = deque(maxlen=RATE_REPORTS)
        self._eye_distances: deque[float] = deque(maxlen=RECENT_TRACKS)
        metrics.FRAME_AGE.labels(name).set_function(lambda: time.monotonic() - self._newest_frame)
        metrics.CAMERA_RESTARTS.labels(name)
        metrics.EYE_DISTANCE.labels(name)
        self.reset()

    def reset(self) -> None:
        self._last = CameraReport()
        self._received.clear()
        self.count(self._last)

    def remove(self) -> None:
        for gauge in metrics.CAMERA_UP, metrics.FRAME_AGE:
            gauge.remove(self.name)
        for fault in FAULTS:
            metrics.CAMERA_FAULT.remove(self.name, fault)

    def track_ended(self, eye_distance: float) -> None:
        metrics.EYE_DISTANCE.labels(self.name).observe(eye_distance)
        self._eye_distances.append(eye_distance)

    def count(self, report: CameraReport) -> None:
        name, last, counts = self.name, self._last, report.counts
        if report.trouble != last.trouble:
            log.log(logging.WARNING if report.trouble else logging.INFO, "Camera %s: %s", name, report.trouble or "up")
        if report.assumed and report.assumed != last.assumed:
            log.info("Camera %s: %s", name, report.assumed)
        self._troubled_since = (self._troubled_since or time.time()) if report.trouble else None
        metrics.CAMERA_UP.labels(name).set(report.trouble is None)
        for fault in FAULTS:
            metrics.CAMERA_FAULT.labels(name, fault).set(report.fault == fault)
        metrics.FRAMES_RECEIVED.labels(name).inc(counts.received - last.counts.received)
        metrics.FRAMES_DECODED.labels(name).inc(counts.decoded - last.counts.decoded)
        metrics.FRAMES_ANALYSED.labels(name).inc(report.analysed - last.analysed)
        metrics.FRAMES_DROPPED.labels(name, "damaged").inc(counts.damaged - last.counts.damaged)
        metrics.FRAMES_DROPPED.labels(name, "slow").inc(counts.slow - last.counts.slow)
        metrics.FACES.labels(name).inc(report.faces - last.faces)
        self._last, self._newest_frame = report, counts.newest or self._newest_frame
        self._delay = time.monotonic() - self._newest_frame
        self._received.append((time.monotonic(), counts.received))

    def details(self, steering: str | None) -> CameraDetails:
        (since, before), (until, after) = self._received[0], self._received[-1]
        sizes = list(self._eye_distances)
        low, middle, high = statistics.quantiles(sizes * 2, method="inclusive") if sizes else (0, 0, 0)
        rate = (after - before) / max(until - since, 1)
        trouble = self._last.trouble and self._last.trouble[:LONGEST_TROUBLE]
        state = self._last.fault, self._troubled_since, self._last.assumed, self._zones
        return CameraDetails(trouble, rate, self._delay, len(sizes), (low, middle, high), steering, *state)


class SteeringMeter:
    def __init__(self, name: str) -> None:
        self._name, self._last = name, SteeringReport()
        metrics.PTZ_AIM_TIME.labels(name)
        self.reset()

    @property
    def state(self) -> str:
        return self._last.trouble or ("an operator has the controls" if self._last.operated else "ready")

    def reset(self) -> None:
        self._last = SteeringReport()
        self.count(self._last)

    def remove(self) -> None:
        for gauge in metrics.PTZ_UP, metrics.PTZ_OPERATED:
            gauge.remove(self._name)

    def count(self, report: SteeringReport) -> None:
        name, last, before = self._name, self._last, self.state
        self._last = report
        if self.state != before:
            log.log(logging.WARNING if report.trouble else logging.INFO, "Steering of %s: %s", name, self.state)
        metrics.PTZ_UP.labels(name).set(report.trouble is None)
        metrics.PTZ_OPERATED.labels(name).set(report.operated)
        metrics.PTZ_MOVES.labels(name).inc(report.moves - last.moves)
        metrics.PTZ_FAILURES.labels(name).inc(report.failures - last.failures)
        metrics.PTZ_HANDOFFS.labels(name, "won").inc(report.tally.won)
        metrics.PTZ_HANDOFFS.labels(name, "lost").inc(report.tally.lost)
        for seconds in report.tally.aim_seconds:
            metrics.PTZ_AIM_TIME.labels(name).observe(seconds)
