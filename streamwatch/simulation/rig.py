"""Runs the real pair worker and ONVIF client against the simulated cameras, on a clock that need not wait."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Self

import av

from streamwatch.arrays import Image
from streamwatch.config.cameras import Pair
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.ptz.geometry import Calibration
from streamwatch.ptz.mount import Mount
from streamwatch.ptz.onvif import Modes
from streamwatch.ptz.pair import PairWorker
from streamwatch.ptz.survey import Findings, Survey
from streamwatch.simulation.cameras import RATE, SimulatedCameras
from streamwatch.simulation.corridor import Walker
from streamwatch.simulation.dome import Build
from streamwatch.simulation.onvif_device import PASSWORD, USERNAME, Abilities
from streamwatch.tracklet import Tracklet
from streamwatch.video.frame import Frame
from streamwatch.video.skipping import Need


class _Channel:
    """H.264 there and back, a frame at a time."""

    def __init__(self) -> None:
        self._encoder, self._decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
        self._encoder.options = {"crf": "20", "preset": "superfast", "tune": "zerolatency"}
        self._encoder.thread_count = self._decoder.thread_count = 1
        self._encoder.pix_fmt, self._encoder.time_base = "yuv420p", Fraction(1, RATE)
        self._numbers = count()

    def carry(self, picture: Image, time: float) -> Frame:
        if not self._encoder.is_open:
            self._encoder.height, self._encoder.width = picture.shape[:2]
        frame = av.VideoFrame.from_ndarray(picture, "bgr24")
        frame.pts = next(self._numbers)
        [packet] = self._encoder.encode(frame)
        return Frame(self._decoder.decode(packet)[0], time)


class Rig:
    def __init__(self, abilities: Abilities, build: Build | None = None) -> None:
        self.time = 0.0
        self.cameras = SimulatedCameras(abilities, lambda: self.time, build)
        self.pair = Pair(
            master="hall",
            slave="dome",
            calibration=Path(),
            onvif=self.cameras.url,
            username=USERNAME,
            password=PASSWORD,
            apart_metres=abs(self.cameras.dome.build.sideways),
        )
        self._master, self._slave, self._frames = _Channel(), _Channel(), count(1)
        self._mounts: list[Mount] = []

    def __enter__(self) -> Self:
        self.cameras.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        for mount in self._mounts:
            if mount.camera:
                mount.camera.close()
        self.cameras.__exit__()

    def mount(self, pair: Pair | None = None, modes: Modes | None = None) -> Mount:
        self._mounts.append(Mount(pair or self.pair, pair or self.pair, modes))
        return self._mounts[-1]

    def calibrate(self) -> Findings:
        mount = self.mount() if self.pair.onvif else None

        def slave() -> Iterator[tuple[float, Image]]:
            while True:
                self.advance(mount)
                yield self.time, self.slave_frame().luma

        return Survey(self.master_frame().luma, slave(), mount).run(lambda _: None)

    def worker(self, calibration: Calibration) -> PairWorker:
        mount = self.mount(modes=calibration.modes) if self.pair.onvif else None
        return PairWorker(self.pair, calibration, mount, FaceFinder(), Aligner())

    def watch(
        self, worker: PairWorker, walkers: Sequence[Walker], until: float
    ) -> Iterator[tuple[Frame, list[Tracklet]]]:
        """Each of the master's frames, with the tracklets that the pair sent at that time."""
        self.cameras.walkers = walkers
        while self.time < until:
            self.advance(worker.steering.mount)
            tracklets = worker.process_master(frame := self.master_frame()) + worker.steer(self.time)
            if worker.slave_need() is not Need.NOTHING:
                tracklets += worker.process_slave(self.slave_frame())
            yield frame, tracklets

    def master_frame(self) -> Frame:
        return self._master.carry(self.cameras.master_picture(), self.time)

    def slave_frame(self) -> Frame:
        return self._slave.carry(self.cameras.slave_picture(), self.time)

    def advance(self, mount: Mount | None) -> None:
        """To the next frame, with the mount stepped whenever it asks to be."""
        frame_time = next(self._frames) / RATE
        while self.time < frame_time:
            self.time = min(mount.step(self.time), frame_time) if mount else frame_time
