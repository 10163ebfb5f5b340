"""Masks and dark glasses: draws them on a face, and tells whether a face wears them."""

import cv2
import numpy as np
from numpy.random import Generator

from streamwatch.arrays import Floats, Image, Shot, unit
from streamwatch.faces.alignment import ARCFACE_SIZE, ARCFACE_TEMPLATE, align, framed, similarity, transform
from streamwatch.faces.embeddings import Embeddings
from streamwatch.faces.encoders import Encoders

MASK_SHARE = 0.7
UNCHANGED_BY_MASK, UNCHANGED_BY_GLASSES = 0.89, 0.91
"""Cosines that about one bare face in fifty reaches."""
POINTS = framed(112, span=1.25)
"""The shapes are drawn for a face with these points, and then moved onto the real one."""


def is_covered(shot: Shot, features: Floats, encoders: Encoders) -> bool:
    """Covering what is covered already leaves the embedding as it was."""
    chip, random = (align(*shot, ARCFACE_TEMPLATE, ARCFACE_SIZE), ARCFACE_TEMPLATE), np.random.default_rng(3)
    covered = encoders.bundled.encode([(draw(chip, random), ARCFACE_TEMPLATE) for draw in (_masked, _in_dark_glasses)])
    return bool((unit(covered) @ unit(Embeddings(features).bundled) >= (UNCHANGED_BY_MASK, UNCHANGED_BY_GLASSES)).any())


def cover(shot: Shot, random: Generator) -> Image:
    return (_masked if random.random() < MASK_SHARE else _in_dark_glasses)(shot, random)


def _masked(shot: Shot, random: Generator) -> Image:
    top, low = POINTS[2, 1] - random.uniform(-2, 13), random.uniform(92, 112)
    corners = [(56, top - 4), (86, top + 4), (84, low - 14), (68, low), (44, low), (28, low - 14), (26, top + 4)]
    colour = (random.uniform(0, 255) + random.normal(0, 25, 3)).clip(0, 255)
    folds = random.normal(1, random.uniform(0, 0.12), (8, 8))
    cloth = cv2.resize(folds, shot[0].shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None] * colour
    return _painted(shot, [corners + random.normal(0, 3, (7, 2))], cloth)


def _in_dark_glasses(shot: Shot, random: Generator) -> Image:
    angles = np.linspace(0, 2 * np.pi, 24)
    lens = np.column_stack([np.cos(angles), np.sin(angles)]) * random.uniform((11, 7), (15, 11)) + (0, 1)
    return _painted(shot, [eye + lens for eye in POINTS[:2]], np.full(3, random.uniform(0, 50)))


def _painted(shot: Shot, outlines: list[Floats], paint: Floats) -> Image:
    image, points = shot
    placed = [transform(outline, similarity(POINTS, points)).round().astype(np.int32) for outline in outlines]
    inside = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), placed, (1,)) > 0
    return np.where(inside[..., None], paint.clip(0, 255).astype(np.uint8), image)
