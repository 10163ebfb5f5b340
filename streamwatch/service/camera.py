"""One camera's process: a thread reads and decodes, and the main one analyses the newest frames."""

import queue
import signal
import threading
import time
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from streamwatch.config import Camera
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.ingest import live
from streamwatch.ingest.frame import Frame
from streamwatch.ingest.zones import Zones
from streamwatch.pipeline.worker import Worker
from streamwatch.tracklet import Tracklet

WAITING_FRAMES = 8
STALE_SECONDS = 1.0
RETRY_SECONDS = 1.0
LOGIN_RETRY_SECONDS = 15.0
"""Cameras lock an account that keeps failing."""
REPORT_SECONDS = 0.5
CLOCK_STEP_SECONDS = 2.0
STUCK_SECONDS = 4 * (live.OPEN_SECONDS + live.READ_SECONDS)


@dataclass
class Report:
    """The counts are totals since the process began."""

    trouble: str | None = "connecting"
    counts: live.Counts = field(default_factory=live.Counts)
    overtaken: int = 0
    analysed: int = 0
    faces: int = 0
    newest_frame: float | None = None
    """On the monotonic clock, which all processes of a machine share."""


class Reader(threading.Thread):
    def __init__(self, camera: Camera, report: Report) -> None:
        super().__init__(daemon=True)
        self._camera, self._report = camera, report
        self.frames: queue.Queue[Frame] = queue.Queue(WAITING_FRAMES)
        self._active = time.monotonic()

    @property
    def stuck(self) -> bool:
        waits_for_a_camera = bool(self._camera.scheme) or self._camera.source.startswith("/dev/")
        return not self.is_alive() or (waits_for_a_camera and time.monotonic() - self._active > STUCK_SECONDS)

    def run(self) -> None:
        while True:
            self._active = time.monotonic()
            try:
                for frame in live.frames(self._camera, self._report.counts, self.frames.full):
                    self._report.trouble, self._active = None, time.monotonic()
                    self._put(frame)
            except live.SourceError as error:
                self._report.trouble = str(error)
                time.sleep(LOGIN_RETRY_SECONDS if str(error) == live.WRONG_LOGIN else RETRY_SECONDS)
                continue
            if not self._camera.loop:
                self._report.trouble = "the file has ended"
                threading.Event().wait()

    def _put(self, frame: Frame) -> None:
        try:
            if self.frames.full():
                self.frames.get_nowait()
                self._report.counts.slow += 1
        except queue.Empty:
            pass
        self.frames.put(frame)


def run(camera: Camera, pipe: Connection) -> None:
    """Sends tracklets and reports down `pipe`, until anything comes up it or it closes."""
    # The service stops its cameras itself, after they have sent their last tracklets.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    try:
        _watch(camera, pipe)
    except (BrokenPipeError, ConnectionResetError):
        return


def _watch(camera: Camera, pipe: Connection) -> None:
    report, finder, aligner = Report(), FaceFinder(), Aligner()
    reader = Reader(camera, report)
    reader.start()
    # Ids that start from the time are not those of an earlier run, whose alerts may still be open.
    worker = Worker(camera.name, finder, aligner, Zones(camera.ignore), first_track=time.time_ns() // 1_000_000)
    to_wall_clock, report_due = time.time() - time.monotonic(), 0.0

    def send(tracklets: list[Tracklet]) -> None:
        for tracklet in tracklets:
            pipe.send(tracklet)

    while not pipe.poll() and not reader.stuck:
        if abs(time.time() - time.monotonic() - to_wall_clock) > CLOCK_STEP_SECONDS:
            send(worker.finish())
            to_wall_clock = time.time() - time.monotonic()
        try:
            frame = reader.frames.get(timeout=REPORT_SECONDS)
        except queue.Empty:
            send(worker.finish() if report.trouble else [])
        else:
            if time.monotonic() - frame.time > STALE_SECONDS and not reader.frames.empty():
                report.overtaken += 1
            else:
                report.newest_frame = frame.time
                frame.time += to_wall_clock
                send(worker.process(frame))
                report.analysed, report.faces = worker.frames_analysed, report.faces + len(worker.seen)
        if time.monotonic() >= report_due:
            report_due = time.monotonic() + REPORT_SECONDS
            pipe.send(report)
    send(worker.finish())
