"""Finds faces of any size: a quick search proposes them, and a second pass over each confirms and places it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.detector import LARGEST_FACE, Detector, Face, Window, distinct, overlaps
from streamwatch.faces.picture import Picture, Region, Still, scaled_size, turn
from streamwatch.faces.runtime import CPU

PROPOSAL_SCORE = 0.25
CONFIRMED_SCORE = 0.45
WEAKEST = 0.15
SMALL_WINDOW, LARGE_WINDOW = (32, 96), (48, 128)
"""The sizes of the face and of its window in the second pass."""
MAX_ENLARGEMENT = 2.5


class FaceFinder:
    def __init__(self, provider: str = CPU, thorough: bool = False) -> None:
        """A `thorough` search windows at twice as many scales, and never in 8 bits."""
        self._pyramid_step = 2 if thorough else 4
        self._exact = Detector(provider=provider, exact=True)  # A second pass in 8 bits finds fewer faces.
        self._quick = self._exact if thorough else Detector(provider=provider)

    def find(
        self,
        picture: Picture,
        regions: Iterable[Region],
        expected: Iterable[Floats] = (),
        min_score: float = CONFIRMED_SCORE,
    ) -> list[Face]:
        """The faces at or near the `expected` boxes, and any others in `regions`."""
        return self.find_with_doubts(picture, regions, expected, min_score)[0]

    def find_with_doubts(
        self,
        picture: Picture,
        regions: Iterable[Region],
        expected: Iterable[Floats] = (),
        min_score: float = CONFIRMED_SCORE,
    ) -> tuple[list[Face], list[Face]]:
        """The same, and the proposals that were not confirmed, as those of turned faces mostly are not."""
        doubts = []
        faces = [face for found in self._confirm(picture, list(expected), min_score) for face in found]
        windows = [window for region in regions for window in self._pyramid(region)]
        proposals = distinct([face for found in self._quick.detect(picture, windows, PROPOSAL_SCORE) for face in found])
        fresh = [each for each in proposals if not any(overlaps(each.box, face.box) for face in faces)]
        for proposal, found in zip(fresh, self._confirm(picture, [each.box for each in fresh], WEAKEST), strict=True):
            # The two passes see the face at different sizes, and their mean score errs less than either.
            closer = next((face for face in found if overlaps(face.box, proposal.box)), None)
            if (score := (proposal.score + (closer.score if closer else 0)) / 2) >= min_score:
                faces.append(replace(closer or proposal, score=score))
            else:
                doubts.append(proposal)
        return distinct(faces), doubts

    def confidences(self, picture: Picture, face: Face, changes: Sequence[tuple[int, float]]) -> list[float]:
        """How surely there is a face in the place of `face`, after each of some changes to the picture.

        A change is a number of quarter turns anticlockwise, and before them a factor on the width.
        """
        wanted, side = LARGE_WINDOW
        region = picture.bounds.around(face.centre, 1.5 * face.size * side / wanted)
        scale = min(wanted / face.size, MAX_ENLARGEMENT)
        size = scaled_size(region, scale)
        patch, centre = picture.cut(region, size), (face.centre - region[:2]) * scale
        tiles = []
        for turns, stretch in changes:
            scales = np.sqrt([stretch, 1 / stretch])
            matrix = np.c_[np.diag(scales), side / 2 - centre * scales]
            tiles.append(turn(cv2.warpAffine(patch, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE), turns))
        windows = [Window(Region(0, n * side, side, (n + 1) * side), (side, side)) for n in range(len(tiles))]
        reach = 0.6 * face.size * scale
        return [
            max((f.confidence for f in found if np.abs(f.centre % side - side / 2).max() < reach), default=0)
            for found in self._exact.detect(Still(np.vstack(tiles)), windows, WEAKEST)
        ]

    def _pyramid(self, region: Region) -> list[Window]:
        scales = [1.0]
        while min(region.width, region.height) * scales[-1] > 0.7 * LARGEST_FACE:
            scales.append(scales[-1] / self._pyramid_step)
        return [Window(region, scaled_size(region, scale)) for scale in scales]

    def _confirm(self, picture: Picture, boxes: list[Floats], min_score: float) -> list[list[Face]]:
        windows, expected = [], []
        for box in boxes:
            size, centre = math.sqrt(box[2] * box[3]), box[:2] + box[2:] / 2
            wanted, window = LARGE_WINDOW if size > LARGE_WINDOW[0] else SMALL_WINDOW
            scale = min(wanted / size, MAX_ENLARGEMENT)
            # Rounding the window out to even pixels must not push it over the detector's next input size.
            region = picture.bounds.around(centre, window / scale - 3)
            windows.append(Window(region, scaled_size(region, scale)))
            expected.append((size, centre, window / scale))
        return [
            [
                f
                for f in found
                if 0.5 < f.size / size < 2 and np.abs(f.centre - centre).max() < (side - 0.8 * f.size) / 2
            ]
            for found, (size, centre, side) in zip(
                self._exact.detect(picture, windows, min_score), expected, strict=True
            )
        ]
