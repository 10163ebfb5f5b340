"""Raises an underexposed face towards the exposure that the encoders know."""

import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.faces.alignment import ARCFACE_SIZE, CHIP_SIZE

LEAST_HIGHLIGHTS, MOST_GAIN = 170, 4
INNER_FACE = {CHIP_SIZE: np.s_[14:60:2, 18:58:2], ARCFACE_SIZE: np.s_[39:101:3, 30:84:3]}


def brightened(chip: Image) -> Image:
    face = chip[INNER_FACE[len(chip)]]
    levels = np.sort(np.maximum(np.maximum(face[..., 0], face[..., 1]), face[..., 2]), axis=None, kind="stable")
    highlights = float(levels[round(0.97 * (len(levels) - 1))])
    return cv2.convertScaleAbs(chip, alpha=min(max(LEAST_HIGHLIGHTS / max(highlights, 1), 1), MOST_GAIN))
