"""The faces that the encoder learns from: each one sharp, for the teacher, and as poor cameras would show it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from streamwatch.arrays import Floats, Image, Ints, unit
from streamwatch.faces.alignment import ARCFACE_SIZE, ARCFACE_TEMPLATE, align
from streamwatch.faces.covering import cover
from streamwatch.machine import in_threads
from streamwatch.research.networks import augment
from streamwatch.research.networks.chips import Chips

SMALLEST, COMMONEST, LARGEST = np.log((4, 6.5, 24))
MORPHED_SHARE, COVERED_SHARE, TURNED_SHARE = 0.7, 0.07, 0.015
PARTNERS = 24
"""A face is morphed with the one of this many that is most like it in pose and light."""


class Lesson(NamedTuple):
    sharp: Image
    poor: Image
    sources: Ints
    """The sharp face that each poor view shows."""
    upright: Floats
    """0 for a view that is turned over, whose embedding should have no length."""


class Examples:
    def __init__(self, chips: Chips) -> None:
        self._draw, self._faces = chips.draw, np.array(in_threads(lambda index: chips[index][0], range(len(chips))))
        inner = [cv2.resize(face[24:96, 24:88], (8, 9), interpolation=cv2.INTER_AREA).ravel() for face in self._faces]
        self._thumbnails = unit(np.array(inner, np.float32) - np.mean(inner, axis=1, keepdims=True, dtype=np.float32))

    def lesson(self, faces: int, varied: int, poor: int, random: Generator) -> Lesson:
        """The first `varied` of the sharp faces are relit and misaligned a little."""
        drawn = [self._face(random) for _ in range(faces)]
        sharp = [_sharp(face, number < varied, random) for number, face in enumerate(drawn)]
        sources = faces - 1 - np.arange(poor) % faces
        views, upright = zip(*(_poor(drawn[source], random) for source in sources), strict=True)
        return Lesson(np.array(sharp), np.array(views), sources, np.array(upright, np.float32))

    def fair_views(self, count: int, random: Generator) -> Image:
        """Mostly sharp, for a new network."""
        faces = (self._face(random) for _ in range(count))
        views = [
            _sharp(face, True, random) if random.random() < 0.75 else _small(face, random.uniform(7, 24), random)
            for face in faces
        ]
        return np.array(views)

    def _face(self, random: Generator) -> Image:
        first, *partners = self._draw(1 + PARTNERS, random)
        face = self._faces[first]
        if random.random() < MORPHED_SHARE:
            partner = partners[np.argmax(self._thumbnails[partners] @ self._thumbnails[first])]
            face = augment.morph(face, self._faces[partner], random)
        return cv2.flip(face, 1) if random.random() < 0.5 else face


def _sharp(face: Image, varied: bool, random: Generator) -> Image:
    if varied and random.random() < 0.5:
        face = augment.relight(face, random)
    return align(face, augment.SOURCE_POINTS, augment.misplace(ARCFACE_TEMPLATE, 0.02 * varied, random), ARCFACE_SIZE)


def _small(face: Image, eye_distance: float, random: Generator) -> Image:
    template = augment.misplace(ARCFACE_TEMPLATE, (0.01 + 0.12 / eye_distance) * random.uniform(0.4, 1.3), random)
    return augment.degrade(face, eye_distance, template, ARCFACE_SIZE, random)


def _poor(face: Image, random: Generator) -> tuple[Image, bool]:
    if (luck := random.random()) < TURNED_SHARE:
        return _small(np.rot90(face, int(random.integers(1, 4))).copy(), random.uniform(5, 30), random), False
    if luck < TURNED_SHARE + COVERED_SHARE:
        return _small(cover((face, augment.SOURCE_POINTS), random), random.uniform(7, 33), random), True
    return _small(face, float(np.exp(random.triangular(SMALLEST, COMMONEST, LARGEST))), random), True
