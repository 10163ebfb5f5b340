"""A decoded frame, upright and with square pixels, that converts only the parts asked for."""

from collections.abc import Callable
from copy import copy
from functools import cache, cached_property

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from streamwatch.arrays import Floats, Image
from streamwatch.faces.picture import Region, resize, scaled_size, turn
from streamwatch.tracklet import Box
from streamwatch.video import geometry
from streamwatch.video.geometry import MIN_SIDE, Geometry

PLANAR_FORMATS = ("yuv420p", "yuvj420p")
BT709 = 1
THUMBNAIL_SIDE = 160


class Frame:
    def __init__(self, decoded: av.VideoFrame, time: float, declared: Geometry | None = None) -> None:
        self.time, self.decoded = time, decoded
        self.declared = self.geometry = declared or geometry.declared(decoded)

    def seen_as(self, other: Geometry) -> Frame:
        """The same frame with another geometry than the declared one."""
        if other == self.geometry:
            return self
        frame = copy(self)
        frame.geometry = other
        for derived in "bounds", "luma", "thumbnail", "_unturned":
            vars(frame).pop(derived, None)
        return frame

    @cached_property
    def bounds(self) -> Region:
        return self._unturned.turned(self.geometry.turns, self._unturned)

    @cached_property
    def luma(self) -> Image:
        return turn(resize(self._fields()[0], self._unturned[2:]), self.geometry.turns)

    @cached_property
    def planes(self) -> list[Image]:
        """Y, U and V as they are stored."""
        return [
            np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
            for plane in self._planar.planes
        ]

    @cached_property
    def thumbnail(self) -> Image:
        return self.sample(self.bounds, scaled_size(self.bounds, min(THUMBNAIL_SIDE / max(self.bounds), 1)))

    def cut(self, region: Region, size: tuple[int, int]) -> Image:
        stretches = self.geometry.pixel_shape != 1 or self.geometry.one_field
        return self._converted(region, size, _stretched if stretches else resize)

    def sample(self, region: Region, size: tuple[int, int]) -> Image:
        """As `cut`, but it reads few of the pixels and so aliases. For what will be shrunk further."""
        return self._converted(region, size, cv2.resize)

    def _converted(
        self, region: Region, size: tuple[int, int], resized: Callable[[Image, tuple[int, int]], Image]
    ) -> Image:
        turns, planes = self.geometry.turns, self._fields()
        luma = self.stored(region, planes[0].shape[0])
        chroma = Region(luma.left // 2, luma.top // 2, (luma.right + 1) // 2, (luma.bottom + 1) // 2)
        parts = zip((luma, chroma, chroma), planes, strict=True)
        yuv = cv2.merge([resized(part.of(plane), size[::-1] if turns % 2 else size) for part, plane in parts])
        return turn(cv2.transform(yuv, self._colours), turns)

    def stored(self, region: Region, lines: int) -> Region:
        """Where a region lies in the stored brightness, of which `lines` lines are used."""
        region, whole = region.turned(-self.geometry.turns, self.bounds), self._unturned
        if (self._planar.width, lines) == whole[2:]:
            return region
        across, down = self._planar.width / whole.width, lines / whole.height
        left, top = int(region.left * across), int(region.top * down)
        return Region(left, top, max(int(region.right * across), left + 1), max(int(region.bottom * down), top + 1))

    def as_shown(self, box: Floats) -> Box:
        """Where a box lies in the picture as a player shows it, once the settings are applied."""
        x, y, width, height = box.tolist()
        if self.geometry.pixel_shape == 1 and self.geometry[:2] == self.declared[:2]:
            return x, y, width, height
        x, width = x / self.bounds.width, width / self.bounds.width
        y, height = y / self.bounds.height, height / self.bounds.height
        for _ in range((self.declared.turns - self.geometry.turns) % 4):
            x, y, width, height = y, 1 - x - width, height, width
        across, down = self.shown_size
        return x * across, y * down, width * across, height * down

    @property
    def shown_size(self) -> tuple[int, int]:
        size = max(round(self.decoded.width * self.declared.pixel_shape), 1), self.decoded.height
        return size[::-1] if self.declared.turns % 2 else size

    @cached_property
    def _unturned(self) -> Region:
        return self.geometry.unturned(self.decoded.width, self.decoded.height)

    def _fields(self) -> list[Image]:
        return [plane[::2] for plane in self.planes] if self.geometry.one_field else self.planes

    @cached_property
    def _colours(self) -> Floats:
        frame = self._planar
        return _to_bgr(
            frame.colorspace == BT709, frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
        )

    @cached_property
    def _planar(self) -> av.VideoFrame:
        frame = self.decoded
        width, height = max(frame.width, MIN_SIDE), max(frame.height, MIN_SIDE)
        if frame.format.name in PLANAR_FORMATS and (width, height) == (frame.width, frame.height):
            return frame
        return frame.reformat(width, height, "yuv420p", dst_colorspace="itu601", dst_color_range="MPEG")


def _stretched(plane: Image, size: tuple[int, int]) -> Image:
    """Enlarges with a sharper filter than `resize`, as small faces then match better."""
    enlarges = size[0] >= plane.shape[1] and size[1] >= plane.shape[0]
    return cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) if enlarges else resize(plane, size)


@cache
def _to_bgr(bt709: bool, full_range: bool) -> Floats:
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    luma = np.array([blue, 1 - red - blue, red])
    to_yuv = np.array([luma, ((1, 0, 0) - luma) / (2 - 2 * blue), ((0, 0, 1) - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(to_yuv) * (1 if full_range else 255 / np.array([219, 224, 224]))
    return np.column_stack([matrix, -matrix @ (0 if full_range else 16, 128, 128)])
