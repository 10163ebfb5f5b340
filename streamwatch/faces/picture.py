"""A picture from which parts are cut on demand, so that the rest need never be converted."""

from typing import NamedTuple, Protocol

import cv2

from streamwatch.arrays import Floats, Image


class Region(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return self.width * self.height

    def of(self, pixels: Image) -> Image:
        return pixels[self.top : self.bottom, self.left : self.right]

    def around(self, centre: Floats, side: float) -> Region:
        """The part of this region in a square. Its corner is even, as colour is stored for every second pixel."""
        left = min(max(int(centre[0] - side / 2), self.left), self.right - 2) & ~1
        top = min(max(int(centre[1] - side / 2), self.top), self.bottom - 2) & ~1
        right = max(min(round(centre[0] + side / 2) & ~1, self.right), left + 2)
        bottom = max(min(round(centre[1] + side / 2) & ~1, self.bottom), top + 2)
        return Region(left, top, right, bottom)

    def turned(self, turns: int, within: Region) -> Region:
        """Where this part of a picture lies once the picture, `within`, is turned anticlockwise by quarters."""
        (left, top, right, bottom), width, height = self, within.width, within.height
        for _ in range(turns % 4):
            left, top, right, bottom, width, height = top, width - right, bottom, width - left, height, width
        return Region(left, top, right, bottom)


class Picture(Protocol):
    @property
    def bounds(self) -> Region: ...

    def cut(self, region: Region, size: tuple[int, int]) -> Image:
        """`region` in BGR, resized to a width and height."""
        ...


class Still:
    def __init__(self, image: Image) -> None:
        self._image = image
        self.bounds = Region(0, 0, image.shape[1], image.shape[0])

    def cut(self, region: Region, size: tuple[int, int]) -> Image:
        return resize(region.of(self._image), size)


class Turned:
    """A picture turned anticlockwise by quarters, and then perhaps mirrored."""

    def __init__(self, picture: Picture, turns: int, mirrored: bool = False) -> None:
        self._picture, self._turns, self._mirrored = picture, turns % 4, mirrored
        self.bounds = picture.bounds.turned(turns, picture.bounds)

    def cut(self, region: Region, size: tuple[int, int]) -> Image:
        if self._mirrored:
            region = region._replace(left=self.bounds.width - region.right, right=self.bounds.width - region.left)
        part = self._picture.cut(region.turned(-self._turns, self.bounds), size[::-1] if self._turns % 2 else size)
        return cv2.flip(turn(part, self._turns), 1) if self._mirrored else turn(part, self._turns)


def turn(image: Image, turns: int) -> Image:
    """Anticlockwise, by quarters."""
    codes = cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE
    return cv2.rotate(image, codes[turns % 4 - 1]) if turns % 4 else image


def scaled_size(region: Region, scale: float) -> tuple[int, int]:
    return max(round(region.width * scale), 1), max(round(region.height * scale), 1)


def resize(image: Image, size: tuple[int, int]) -> Image:
    # Halving is many times faster than OpenCV's general area average, and it aliases as little.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[1::-1] == size else cv2.resize(image, size)
