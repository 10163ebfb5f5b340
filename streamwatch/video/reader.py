"""Reads and decodes one camera in a thread, and connects again whenever it is lost."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from streamwatch.config.cameras import Camera, Speed
from streamwatch.video import live
from streamwatch.video.connecting import OPEN_SECONDS, READ_SECONDS, SourceError
from streamwatch.video.faults import FAULTS, PATIENCE_SECONDS
from streamwatch.video.frame import Frame
from streamwatch.video.skipping import Need

WAITING_FRAMES = 3
RETRY_SECONDS = 1.0
LOGIN_RETRY_SECONDS = 15.0
"""Cameras lock an account that keeps failing."""
STUCK_SECONDS = 4 * (OPEN_SECONDS + READ_SECONDS)


class Delivery(NamedTuple):
    reader: Reader
    frame: Frame


class Reader(threading.Thread):
    def __init__(
        self, camera: Camera, speed: Speed, need: Callable[[], Need], deliver: Callable[[Delivery], None]
    ) -> None:
        super().__init__(daemon=True)
        self._waiting: queue.Queue[None] = queue.Queue(WAITING_FRAMES)
        self.feed = live.Feed(camera, speed, need=need, busy=self._waiting.full)
        self.trouble: str | None = "connecting"
        self._deliver, self._active = deliver, time.monotonic()

    @property
    def stuck(self) -> bool:
        camera = self.feed.camera
        waits_for_a_camera = bool(camera.scheme) or camera.source.startswith("/dev/")
        return not self.is_alive() or (waits_for_a_camera and time.monotonic() - self._active > STUCK_SECONDS)

    @property
    def blind(self) -> bool:
        """Whether packets have long been coming without giving a picture in time."""
        return (since := self.feed.blind_since) is not None and self._active - since > PATIENCE_SECONDS

    def taken(self) -> None:
        """Call for each delivered frame when its turn comes."""
        self._waiting.get()

    def run(self) -> None:
        while True:
            self._active = time.monotonic()
            try:
                for frame in live.frames(self.feed):
                    self._active = time.monotonic()
                    if frame or self.feed.blind_since is None:
                        self.trouble = None
                    if frame:
                        self._waiting.put(None)
                        self._deliver(Delivery(self, frame))
            except SourceError as error:
                self.trouble = str(error)
                time.sleep(LOGIN_RETRY_SECONDS if error.refused_login else RETRY_SECONDS)
                continue
            if not self.feed.camera.loop:
                self.trouble = "the file has ended"
                threading.Event().wait()


def fresh_frames(camera: Camera, speed: Speed) -> Iterator[Frame]:
    """Frames that were captured a moment ago, however long each is dwelt on. Raises if the camera is lost."""
    inbox: queue.SimpleQueue[Delivery] = queue.SimpleQueue()
    reader = Reader(camera, speed, lambda: Need.EVERY_FRAME, inbox.put)
    reader.start()
    while True:
        asked = time.monotonic()
        while True:
            try:
                _, frame = inbox.get(timeout=0.5)
            except queue.Empty:
                if (trouble := FAULTS["unanalysed"] if reader.blind else reader.trouble) not in (None, "connecting"):
                    raise SourceError(f"camera {camera.name}: {trouble}") from None
                continue
            reader.taken()
            if frame.time > asked - 0.1:
                break
        yield frame
