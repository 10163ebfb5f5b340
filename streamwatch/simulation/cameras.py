"""A simulated master and slave in the hall. They answer on loopback: ONVIF, and MJPEG at /master and /slave."""

import copy
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.simulation import hall
from streamwatch.simulation.corridor import Lens, Walker
from streamwatch.simulation.dome import Build, Dome
from streamwatch.simulation.filming import OVERSAMPLE, Camera, expose
from streamwatch.simulation.onvif_device import NONCE, REALM, Abilities, Device

RATE = 10
MASTER = Lens((640, 360), 560, 0.42)
"""Faces have 4 px between the eyes at 8.8 m, and 6 px at 5.9 m."""
SENSOR = Camera(noise=2)
SHUTTER_SECONDS = 1 / 40


class SimulatedCameras(ThreadingHTTPServer):
    def __init__(
        self,
        abilities: Abilities,
        clock: Callable[[], float] = time.monotonic,
        build: Build | None = None,
        port: int = 0,
    ) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.clock, self.dome = clock, Dome(build or Build(), clock)
        self.device = Device(self.dome, copy.deepcopy(abilities))
        self.walkers: Sequence[Walker] = ()
        self.plain = self.closed = False
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._random = np.random.default_rng(0)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed = True
        self.shutdown()
        self.server_close()

    def master_picture(self) -> Image:
        fine = replace(
            MASTER,
            size=(MASTER.size[0] * OVERSAMPLE, MASTER.size[1] * OVERSAMPLE),
            focal_length=MASTER.focal_length * OVERSAMPLE,
        )
        return expose(hall.picture(self.walkers, fine, self.clock(), self.plain), SENSOR, self._random)

    def slave_picture(self) -> Image:
        delay = self.dome.build.video_delay
        lens, earlier = self.dome.lens(delay), self.dome.lens(delay + SHUTTER_SECONDS)
        sharp = cv2.GaussianBlur(hall.picture(self.walkers, lens, self.clock() - delay, self.plain), (0, 0), 0.7)
        zooming = abs(np.log(lens.focal_length / earlier.focal_length)) * lens.size[0] / 4
        smear = np.abs([lens.pan - earlier.pan, lens.tilt - earlier.tilt]) * lens.focal_length + zooming
        blurred = cv2.blur(sharp, tuple(2 * int(length / 2) + 1 for length in smear))
        first = int(self._random.integers(lens.size[1]))
        return cv2.add(blurred, _noise(lens.size)[first : first + lens.size[1]], dtype=cv2.CV_8U)


@cache
def _noise(size: tuple[int, int]) -> Image:
    return cv2.merge(
        [np.random.default_rng(0).normal(0, SENSOR.noise, (2 * size[1], size[0])).round().astype(np.int16)] * 3
    )


class _Handler(BaseHTTPRequestHandler):
    server: SimulatedCameras
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    _calls = 0

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.closed or self._calls == self.server.device.abilities.calls_per_connection:
            self.close_connection = True
            return
        self._calls += 1
        status, text = self.server.device.answer(request, self.headers.get("Authorization", ""), self.headers["Host"])
        self.send_response(status)
        if status == 401:
            self.send_header("WWW-Authenticate", f'Digest realm="{REALM}", nonce="{NONCE}", qop="auth"')
        self.send_header("Content-Type", "application/soap+xml; charset=utf-8")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self) -> None:
        film = self.server.slave_picture if self.path == "/slave" else self.server.master_picture
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.send_header("Connection", "close")
        self.end_headers()
        with suppress(OSError):
            while not self.server.closed:
                jpeg = cv2.imencode(".jpg", film(), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                )
                time.sleep(-time.monotonic() % (1 / RATE))

    def log_message(self, format: str, *args: object) -> None:
        pass
