"""The process of one camera, or of one pair: threads read and decode, and the main one analyses."""

import queue
import signal
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import count
from multiprocessing.connection import Connection
from typing import Literal

from streamwatch.config import Config
from streamwatch.config.cameras import Camera, Pair, Speed
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.ptz import geometry
from streamwatch.ptz.mount import Mount
from streamwatch.ptz.pair import PairWorker
from streamwatch.ptz.steering import Steering, Tally
from streamwatch.service.illustrating import Answer, Illustrator
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import Tracklet
from streamwatch.video import live
from streamwatch.video.faults import FAULTS, Fault, PictureCheck
from streamwatch.video.frame import Frame
from streamwatch.video.reader import Delivery, Reader
from streamwatch.video.skipping import Need
from streamwatch.video.zones import NamedZones, Zones

REPORT_SECONDS = 0.5
CLOCK_STEP_SECONDS = 2.0


@dataclass(frozen=True)
class Assignment:
    cameras: list[Camera]
    """One, or a master and its slave."""
    speed: Speed
    pair: Pair | None = None
    calibration: geometry.Calibration | None = None


def assignments(config: Config) -> list[Assignment]:
    """Reads the files that the settings name, so that a changed file is a changed assignment."""
    cameras = {camera.name: camera.with_secret_read() for camera in config.cameras}
    paired = [
        Assignment(
            [cameras.pop(pair.master), cameras.pop(pair.slave)],
            config.speed,
            pair.with_secret_read(),
            geometry.load(pair.calibration),
        )
        for pair in config.pairs
    ]
    return [*(Assignment([camera], config.speed) for camera in cameras.values()), *paired]


def assumptions(feed: live.Feed, worker: Worker) -> list[str]:
    """What is done to a camera's picture although nobody asked for it."""
    said = worker.straightener.assumptions if worker.straightener else []
    if feed.video_tracks > 1 and feed.camera.video_track is None:
        said.append(f"only the first of its {feed.video_tracks} video tracks is watched; see video_track")
    return said


@dataclass
class CameraReport:
    """The counts are totals since the process began."""

    trouble: str | None = "connecting"
    counts: live.Counts = field(default_factory=live.Counts)
    analysed: int = 0
    faces: int = 0
    fault: Fault | None = None
    assumed: str | None = None


@dataclass
class SteeringReport:
    trouble: str | None = "connecting"
    operated: bool = False
    moves: int = 0
    failures: int = 0
    tally: Tally = field(default_factory=Tally)
    """Since the last report."""


@dataclass
class Report:
    cameras: list[CameraReport]
    steering: SteeringReport | None = None


Request = Answer | Literal["snapshots", "stop"]
"""What comes up the pipe."""


def run(assignment: Assignment, pipe: Connection) -> None:
    """Sends tracklets and reports down `pipe`, and the pictures that are asked for, until told to stop."""
    # The service stops its cameras itself, after they have sent their last tracklets.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    try:
        with ExitStack() as running:
            _Watch(assignment, pipe, running).run()
    except BrokenPipeError, ConnectionResetError:
        return


class _Watch:
    def __init__(self, assignment: Assignment, pipe: Connection, running: ExitStack) -> None:
        self._pipe, self._to_wall_clock = pipe, time.time() - time.monotonic()
        self._inbox: queue.SimpleQueue[Delivery | Request] = queue.SimpleQueue()
        self._pair: PairWorker | None = None
        self._mount_thread = None
        cameras, finder = assignment.cameras, FaceFinder(assignment.speed.provider)
        zones = [Zones(camera.ignore) for camera in cameras]
        # Ids that start from the time are not those of an earlier run, whose alerts may still be open.
        track_ids = count(time.time_ns() // 1_000_000)
        if (pair := assignment.pair) and (calibration := assignment.calibration):
            mount = Mount(pair, cameras[1], calibration.modes) if pair.onvif else None
            self._mount_thread = running.enter_context(mount.running()) if mount else None
            self._pair = PairWorker(pair, calibration, mount, finder, Aligner(), (zones[0], zones[1]), track_ids)
            self._workers, needs = (
                [self._pair.master, self._pair.slave],
                [self._pair.master_need, self._pair.slave_need],
            )
        else:
            straightener = Straightener.within(cameras[0].framing, finder)
            self._workers = [Worker(cameras[0].name, finder, Aligner(), zones[0], track_ids, straightener=straightener)]
            needs = [self._workers[0].need]
        self._readers = [
            Reader(each, assignment.speed, need, self._inbox.put) for each, need in zip(cameras, needs, strict=True)
        ]
        self._checks = [PictureCheck() for _ in cameras]
        self._illustrator, self._stopping = Illustrator(cameras[0], finder), False
        self._readers[0].feed.recorder = self._illustrator.recorder
        self._workers[0].named_zones = NamedZones(cameras[0].zones)
        for worker in self._workers:
            worker.moments = self._illustrator.moments

    def run(self) -> None:
        for reader in self._readers:
            reader.start()
        threading.Thread(target=self._listen, name="requests", daemon=True).start()
        report_due = 0.0
        while not self._stopping:
            self._step()
            if time.monotonic() >= report_due:
                if self._broken:
                    break
                report_due = time.monotonic() + REPORT_SECONDS
                for each in self._report(), *self._illustrator.clips():
                    self._pipe.send(each)
                stepped = abs(time.time() - time.monotonic() - self._to_wall_clock) > CLOCK_STEP_SECONDS
                if stepped or (self._readers[0].trouble and self._inbox.empty()):
                    self._finish()
                    self._to_wall_clock = time.time() - time.monotonic()
                    if straightener := self._workers[0].straightener:
                        straightener.reconsider()
        self._finish()

    @property
    def _broken(self) -> bool:
        return any(reader.stuck for reader in self._readers) or bool(
            self._mount_thread and not self._mount_thread.is_alive()
        )

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._inbox.put(self._pipe.recv())
        self._inbox.put("stop")

    def _step(self) -> None:
        try:
            item = self._inbox.get(timeout=REPORT_SECONDS)
        except queue.Empty:
            item = None
        if isinstance(item, Delivery):
            self._analyse(*item)
        elif isinstance(item, Answer):
            frame = self._workers[0].frame
            for picture in self._illustrator.hear(item, frame.geometry.turns if frame else 0):
                self._pipe.send(picture)
        elif item == "snapshots":
            for reader, worker in zip(self._readers, self._workers, strict=True):
                if worker.frame and not reader.trouble:
                    self._pipe.send(self._illustrator.snapshot(reader.feed.camera, worker.frame))
        self._stopping = item == "stop"
        if self._pair:
            self._send(self._pair.steer(time.monotonic()))

    def _analyse(self, reader: Reader, frame: Frame) -> None:
        reader.taken()
        number = self._readers.index(reader)
        if self._pair is None:
            self._send(self._workers[0].process(frame))
        else:
            self._send((self._pair.process_master, self._pair.process_slave)[number](frame))
        self._checks[number].see(frame)
        if any(track.has_moved for track in self._workers[number].seen):
            self._checks[number].clear()

    def _finish(self) -> None:
        self._send((self._pair or self._workers[0]).finish())

    def _send(self, tracklets: list[Tracklet]) -> None:
        for tracklet in tracklets:
            self._pipe.send(tracklet.later_by(self._to_wall_clock))

    def _report(self) -> Report:
        cameras = []
        for reader, worker, check in zip(self._readers, self._workers, self._checks, strict=True):
            if reader.trouble or reader.feed.need() is Need.NOTHING:
                check.clear()
            fault: Fault | None = "unanalysed" if reader.blind else check.fault
            trouble, assumed = FAULTS[fault] if fault else reader.trouble, "; ".join(assumptions(reader.feed, worker))
            cameras.append(
                CameraReport(
                    trouble, reader.feed.counts, worker.frames_analysed, worker.faces_seen, fault, assumed or None
                )
            )
        return Report(cameras, _steering_report(self._pair.steering) if self._pair else None)


def _steering_report(steering: Steering) -> SteeringReport:
    tally, steering.tally = steering.tally, Tally()
    if mount := steering.mount:
        return SteeringReport(mount.trouble, mount.operated, mount.moves, mount.failures, tally)
    return SteeringReport(None, tally=tally)
