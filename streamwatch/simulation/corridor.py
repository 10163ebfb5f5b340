"""Draws people with real faces walking down a corridor, in perspective."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image, Shot
from streamwatch.faces.alignment import align, eye_distance, framed
from streamwatch.simulation.filming import OVERSAMPLE, Camera, expose

EYE_DISTANCE_METRES = 0.063
EYE_HEIGHT, CAMERA_HEIGHT, CEILING, HALF_WIDTH, LENGTH = 1.6, 1.75, 2.6, 1.9, 9.0
HEAD_SIZE = 128
HEAD_POINTS = framed(HEAD_SIZE, span=1.5) + np.array([0, 12])


@dataclass(frozen=True)
class Walker:
    face: Shot
    start: float
    end: float
    sideways: tuple[float, float]
    """Metres right of the camera, at the start and the end."""
    depth: tuple[float, float]
    """Metres from the camera, at the start and the end."""
    clothes: tuple[int, int, int] = (90, 70, 60)

    def place(self, time: float) -> tuple[float, float]:
        x, depth = (float(np.interp(time, (self.start, self.end), ends)) for ends in (self.sideways, self.depth))
        return x, depth

    @cached_property
    def head(self) -> Image:
        """BGR and an oval of opacity."""
        opacity = np.zeros((HEAD_SIZE, HEAD_SIZE), np.uint8)
        cv2.ellipse(opacity, (64, 62), (36, 51), 0, 0, 360, (255,), cv2.FILLED)
        return np.dstack([align(*self.face, HEAD_POINTS, HEAD_SIZE), cv2.GaussianBlur(opacity, (0, 0), 1.5)])


@dataclass(frozen=True)
class Lens:
    """A pinhole. Unless it is turned, it looks down the corridor."""

    size: tuple[int, int]
    focal_length: float
    axis_height: float = 0.36
    """Where its axis meets the picture, as a share from the top."""
    position: tuple[float, float, float] = (0, CAMERA_HEIGHT, 0)
    pan: float = 0
    tilt: float = 0
    """In radians, to the right and upwards."""

    @cached_property
    def matrix(self) -> Floats:
        """From metres right of, above and ahead of the pinhole, to homogeneous pixels."""
        ahead = np.array(
            [np.sin(self.pan) * np.cos(self.tilt), np.sin(self.tilt), np.cos(self.pan) * np.cos(self.tilt)]
        )
        right = np.array([np.cos(self.pan), 0, -np.sin(self.pan)])
        x, y = np.multiply(self.size, (0.5, self.axis_height))
        return np.array(
            [self.focal_length * right + x * ahead, self.focal_length * np.cross(right, ahead) + y * ahead, ahead]
        )

    def distance(self, x: float, height: float, depth: float) -> float:
        """Along its axis."""
        return float(self.matrix[2] @ np.subtract((x, height, depth), self.position))

    def project(self, x: float, height: float, depth: float) -> Floats:
        point = self.matrix @ np.subtract((x, height, depth), self.position)
        return np.divide(point[:2], point[2])  # type: ignore[no-any-return]


def film(walkers: Sequence[Walker], lens: Lens, camera: Camera, rate: int, seed: int = 0) -> Iterator[Image]:
    fine = Lens((lens.size[0] * OVERSAMPLE, lens.size[1] * OVERSAMPLE), lens.focal_length * OVERSAMPLE)
    background, random = empty_corridor(fine), np.random.default_rng(seed)
    for number in range(round(camera.seconds * rate)):
        yield expose(draw(background, walkers, fine, number / rate), camera, random)


def draw(background: Image, walkers: Sequence[Walker], lens: Lens, time: float) -> Image:
    scene = background.copy()
    present = [walker for walker in walkers if walker.start <= time <= walker.end]
    for walker in sorted(present, key=lambda walker: -walker.place(time)[1]):
        _draw_walker(scene, walker, lens, time)
    return scene


def empty_corridor(lens: Lens) -> Image:
    scene = np.full((lens.size[1], lens.size[0], 3), (186, 190, 190), np.uint8)
    near, left, right = 0.5, -HALF_WIDTH, HALF_WIDTH
    for number, depth in enumerate(np.arange(near, LENGTH, 0.5)):
        for column, x in enumerate(np.arange(left, right, 0.475)):
            tile = [(x, 0, depth), (x + 0.475, 0, depth), (x + 0.475, 0, depth + 0.5), (x, 0, depth + 0.5)]
            _fill(scene, lens, tile, (112, 118, 122) if (number + column) % 2 else (128, 134, 138))
    for x, shade in (left, (150, 162, 168)), (right, (164, 176, 182)):
        _fill(scene, lens, [(x, 0, near), (x, CEILING, near), (x, CEILING, LENGTH), (x, 0, LENGTH)], shade)
        for depth in 3.2, 5, 7:
            _fill(
                scene,
                lens,
                [(x, 0, depth), (x, 2.05, depth), (x, 2.05, depth + 0.9), (x, 0, depth + 0.9)],
                (70, 96, 124),
            )
    for half, top, shade in (right, CEILING, (140, 150, 156)), (0.8, 2.1, (104, 92, 80)):
        _fill(scene, lens, [(-half, 0, LENGTH), (-half, top, LENGTH), (half, top, LENGTH), (half, 0, LENGTH)], shade)
    return scene


def _fill(scene: Image, lens: Lens, corners: Sequence[tuple[float, float, float]], colour: Sequence[float]) -> None:
    points = np.array([lens.project(*corner) for corner in corners]).clip(-2e4, 2e4)
    cv2.fillPoly(scene, [(points * 16).round().astype(np.int32)], colour, cv2.LINE_AA, shift=4)


def _draw_walker(scene: Image, walker: Walker, lens: Lens, time: float) -> None:
    x, depth = walker.place(time)
    if lens.distance(x, EYE_HEIGHT, depth) < 0.3:
        return
    standing = len(set(walker.sideways)) == len(set(walker.depth)) == 1
    swing = 0 if standing else np.sin((time - walker.start) * 6)
    bob = 0.008 * swing**2

    def limb(outline: Sequence[tuple[float, float]], colour: Sequence[float]) -> None:
        _fill(scene, lens, [(x + dx, height + bob, depth) for dx, height in outline], colour)

    for side in -1, 1:
        lift = 0.08 * max(side * swing, 0)
        limb([(0, 0.9), (side * 0.18, 0.9), (side * 0.15, lift), (side * 0.03, lift)], (52, 46, 44))
        arm = [(side * 0.2, 1.41), (side * 0.26, 1.33), (side * 0.29, 0.82 + lift), (side * 0.21, 0.82 + lift)]
        limb(arm, np.multiply(walker.clothes, 0.8).tolist())
    limb(
        [(-0.045, 1.55), (0.045, 1.55), (0.05, 1.4), (-0.05, 1.4)],
        (walker.head[84:100, 56:72, :3].mean((0, 1)) * 0.8).tolist(),
    )
    limb(
        [(-0.06, 1.45), (0, 1.42), (0.06, 1.45), (0.21, 1.41), (0.19, 0.86), (-0.19, 0.86), (-0.21, 1.41)],
        walker.clothes,
    )

    scale = EYE_DISTANCE_METRES * lens.focal_length / lens.distance(x, EYE_HEIGHT, depth) / eye_distance(HEAD_POINTS)
    corner = lens.project(x, EYE_HEIGHT + bob, depth) - HEAD_POINTS[:2].mean(0) * scale
    left, top = np.clip(np.floor(corner), 0, lens.size).astype(int)
    right, bottom = np.clip(np.ceil(corner + HEAD_SIZE * scale), 0, lens.size).astype(int)
    if right > left and bottom > top:
        head = cv2.GaussianBlur(walker.head, (0, 0), 0.35 / scale) if scale < 0.8 else walker.head
        motion = np.c_[np.eye(2) * scale, corner - (left, top)]
        head = cv2.warpAffine(head, motion, (right - left, bottom - top), flags=cv2.INTER_CUBIC)
        opacity, behind = head[..., 3:] / np.float32(255), scene[top:bottom, left:right]
        behind[:] = behind * (1 - opacity) + head[..., :3] * opacity
