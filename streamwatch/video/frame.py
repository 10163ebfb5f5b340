"""A decoded frame, upright and with square pixels, that converts only the parts asked for."""

from fractions import Fraction
from functools import cache, cached_property

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from streamwatch.arrays import Floats, Image
from streamwatch.faces.picture import Region, resize

PLANAR_FORMATS = ("yuv420p", "yuvj420p")
BT709 = 1
MIN_SIDE = 2


class Frame:
    def __init__(
        self, decoded: av.VideoFrame, time: float, pixel_shape: Fraction | None = None, rotation: int | None = None
    ) -> None:
        self.time = time
        self._rotation = decoded.rotation if rotation is None else rotation
        self._decoded = decoded
        self._pixel_shape = pixel_shape or 1

    @cached_property
    def bounds(self) -> Region:
        return Region(0, 0, self.luma.shape[1], self.luma.shape[0])

    @property
    def luma(self) -> Image:
        return self._planes[0]

    def cut(self, region: Region, size: tuple[int, int]) -> Image:
        halved = Region(region.left // 2, region.top // 2, (region.right + 1) // 2, (region.bottom + 1) // 2)
        parts = zip((region, halved, halved), self._planes, strict=True)
        yuv = cv2.merge([resize(part.of(plane), size) for part, plane in parts])
        return cv2.transform(yuv, self._colours)

    @cached_property
    def _colours(self) -> Floats:
        frame = self._planar
        return _to_bgr(
            frame.colorspace == BT709, frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
        )

    @cached_property
    def _planar(self) -> av.VideoFrame:
        frame = self._decoded
        width, height = max(round(frame.width * self._pixel_shape), MIN_SIDE), max(frame.height, MIN_SIDE)
        if frame.format.name in PLANAR_FORMATS and (width, height) == (frame.width, frame.height):
            return frame
        return frame.reformat(width, height, "yuv420p", dst_colorspace="itu601", dst_color_range="MPEG")

    @cached_property
    def _planes(self) -> list[Image]:
        planes = [
            np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
            for plane in self._planar.planes
        ]
        if turns := round(self._rotation / 90) % 4:
            rotation = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)[turns - 1]
            return [cv2.rotate(plane, rotation) for plane in planes]
        return planes


@cache
def _to_bgr(bt709: bool, full_range: bool) -> Floats:
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    luma = np.array([blue, 1 - red - blue, red])
    to_yuv = np.array([luma, ((1, 0, 0) - luma) / (2 - 2 * blue), ((0, 0, 1) - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(to_yuv) * (1 if full_range else 255 / np.array([219, 224, 224]))
    return np.column_stack([matrix, -matrix @ (0 if full_range else 16, 128, 128)])
