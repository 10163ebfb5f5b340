"""Puts a face in the standard position. Points are (x, y), with the first pixel's centre at (0, 0)."""

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image, Shot

CHIP_SIZE = 76
TEMPLATE = np.array([(24.35, 23.8), (50.65, 23.8), (37.5, 39.5), (26.3, 51.5), (48.7, 51.5)])
"""In a chip: the centre of the eye on the picture's left, the other eye's, the nose and the mouth corners."""
TEMPLATE_EYE_DISTANCE = 26.3
ARCFACE_SIZE = 112
ARCFACE_POINTS = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])
MIRRORED_ORDER = [1, 0, 2, 4, 3]


def eye_distance(points: Floats) -> float:
    return float(np.hypot(*(points[1] - points[0])))


def similarity(points: Floats, template: Floats) -> Floats:
    """The least-squares 2×3 rotation, scale and shift that takes `points` onto `template`."""
    # For five points, plain numbers are several times faster than arrays.
    source, target = ([complex(*point) for point in each.tolist()] for each in (points, template))
    middle, goal = sum(source) / len(source), sum(target) / len(target)
    spread = max(sum(abs(point - middle) ** 2 for point in source), 1e-9)
    turn = sum((point - middle).conjugate() * (aim - goal) for point, aim in zip(source, target, strict=True)) / spread
    shift = goal - turn * middle
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def transform(points: Floats, matrix: Floats) -> Floats:
    moved: Floats = points @ matrix[:, :2].T + matrix[:, 2]
    return moved


ARCFACE_TEMPLATE = transform(TEMPLATE, similarity(TEMPLATE, ARCFACE_POINTS))
"""Our own template, at the size and place that ArcFace networks expect."""


def mirrored(shot: Shot) -> Shot:
    image, points = shot
    return cv2.flip(image, 1), points[MIRRORED_ORDER] * (-1, 1) + (image.shape[1] - 1, 0)


def rescale(points: Floats, factor: float | Floats) -> Floats:
    """Where `points` lie once their picture is resized by `factor`."""
    moved: Floats = (points + 0.5) * factor - 0.5
    return moved


def framed(size: int, span: float = 1.0) -> Floats:
    """The template in a `size` pixel chip that shows `span` times the standard chip's width."""
    points: Floats = (TEMPLATE - (CHIP_SIZE - 1) / 2) * size / (CHIP_SIZE * span) + (size - 1) / 2
    return points


def align(image: Image, points: Floats, template: Floats = TEMPLATE, size: int = CHIP_SIZE) -> Image:
    """Cut a square chip whose landmarks lie on `template`: bicubic when enlarging, by area when shrinking."""
    matrix = similarity(points, template)
    scale = float(np.hypot(*matrix[0, :2]))
    oversample = min(int(np.ceil(0.8 / max(scale, 1e-3))), 16)
    matrix = matrix * oversample
    matrix[:, 2] += (oversample - 1) / 2
    side = size * oversample
    method = cv2.INTER_CUBIC if oversample == 1 else cv2.INTER_LINEAR
    chip = cv2.warpAffine(image, matrix, (side, side), flags=method, borderMode=cv2.BORDER_REPLICATE)
    return chip if oversample == 1 else cv2.resize(chip, (size, size), interpolation=cv2.INTER_AREA)
