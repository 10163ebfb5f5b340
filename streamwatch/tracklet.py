"""What a camera worker tells the matcher about one face."""

import io
import math
from functools import cached_property
from typing import Annotated, Final, Literal

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace
from PIL.JpegImagePlugin import JpegImageFile

from streamwatch.arrays import Image, Shot

MAX_VIEWS = 8
MASTER: Final = 0
SLAVE: Final = 1
NO_NUL = r"^[^\x00]*$"
"""For text that is stored, as PostgreSQL takes none."""
LATEST_TIME = 1e11
MAX_CROP_SIDE = 192
RAW_PIXELS, FINE_PIXELS = 50 * 50, 96 * 96
"""A crop up to the first size is sent as it is, as each of its pixels counts, and up to the second as a fine JPEG."""
FINE = cv2.IMWRITE_JPEG_QUALITY, 98, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
ORDINARY = cv2.IMWRITE_JPEG_QUALITY, 95
MAX_CLIP_BYTES = 7_000_000
Coordinate = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
Point = tuple[Coordinate, Coordinate]
Source = Annotated[str, msgspec.Meta(max_length=4096, pattern=NO_NUL)]
Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_CROP_SIDE)]


def _size_of(jpeg: bytes) -> tuple[int, int] | None:
    """From its header, so that a huge picture is never unpacked."""
    try:
        return JpegImageFile(io.BytesIO(jpeg)).size
    except OSError, SyntaxError:
        return None


class View(msgspec.Struct, frozen=True, dict=True):
    """One face in one frame: the pixels around it, at the camera's resolution unless they exceed `MAX_CROP_SIDE`."""

    number: int
    """Its place among the detections of its track."""
    time: float
    box: Box
    """x, y, width and height in the source picture."""
    eye_distance: Coordinate
    """In source pixels."""
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)]
    """That this is a face, seen from the front."""
    points: tuple[Point, Point, Point, Point, Point]
    """The landmarks, in the crop."""
    width: Side
    height: Side
    bgr: bytes
    camera: Literal[0, 1] = MASTER
    """In a pair, whose pixels and eye distance these are. The box is always in the master's picture."""
    jpeg: bytes = b""
    """The pixels, if `bgr` is empty."""

    def __post_init__(self) -> None:
        if len(self.bgr) != self.width * self.height * 3 and (self.bgr or _size_of(self.jpeg) != self.size):
            raise ValueError("the pixels do not fill the crop")
        if not math.isfinite(self.time):
            raise ValueError("the time is not a number")

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @cached_property
    def image(self) -> Image:
        if self.bgr:
            return np.frombuffer(self.bgr, np.uint8).reshape(self.height, self.width, 3)
        image = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        if image is None:
            raise ValueError("the picture is damaged")
        image.flags.writeable = False
        return image

    def compressed(self) -> View:
        """As a worker gives it out, in replay too, so that both judge the same pixels."""
        if (pixels := self.width * self.height) <= RAW_PIXELS:
            return self
        jpeg = cv2.imencode(".jpg", self.image, FINE if pixels <= FINE_PIXELS else ORDINARY)[1]
        return replace(self, bgr=b"", jpeg=jpeg.tobytes())

    @property
    def shot(self) -> Shot:
        return self.image, np.array(self.points)


class Tracklet(msgspec.Struct, frozen=True, tag=True):
    """The best views of a track so far. Each update can be judged without the ones before it."""

    source: Source
    track: int
    update: Annotated[int, msgspec.Meta(ge=1)] = msgspec.field(name="look")
    """1 for the track's first update, 2 for the next, and so on."""
    final: bool
    start: float
    end: float
    views: Annotated[tuple[View, ...], msgspec.Meta(min_length=1, max_length=MAX_VIEWS)]
    paused: bool = False
    """The face has just gone out of sight, perhaps for good. A track says so only once."""
    zones: tuple[Source, ...] | None = None
    """The camera's named zones that the face has been in so far. A 0.2.0 worker does not say."""
    clock_offset: Annotated[float, msgspec.Meta(ge=-LATEST_TIME, le=LATEST_TIME)] = 0
    """What was added to the worker's monotonic clock to make these times. It changes when the wall clock is stepped."""

    @property
    def early_update(self) -> int | None:
        """None for the two updates that may be the track's last."""
        return None if self.final or self.paused else self.update

    def later_by(self, seconds: float) -> Tracklet:
        views = tuple(replace(view, time=view.time + seconds) for view in self.views)
        start, end, offset = (each + seconds for each in (self.start, self.end, self.clock_offset))
        return replace(self, start=start, end=end, clock_offset=offset, views=views)

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end < LATEST_TIME:
            raise ValueError("the track's times are out of order")


class Scene(msgspec.Struct, frozen=True, tag=True):
    """The camera's whole picture around a matched track, with all but that person softened. The latest counts."""

    source: Source
    track: int
    jpeg: bytes


class Clip(msgspec.Struct, frozen=True, tag=True):
    """The camera's own video from a few seconds around a match, bystanders and all."""

    source: Source
    track: int
    mp4: Annotated[bytes, msgspec.Meta(max_length=MAX_CLIP_BYTES)]


class Snapshot(msgspec.Struct, frozen=True, tag=True):
    """A camera's current picture, softened throughout. The zones' corners are fractions of its width and height."""

    source: Source
    jpeg: bytes
    ignore: list[list[Point]]
    zones: dict[Source, list[Point]]
