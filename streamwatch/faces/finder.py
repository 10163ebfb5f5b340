"""Finds faces of any size: a quick search proposes them, and a closer look at each confirms and places it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.detector import LARGEST_FACE, Detector, Face, distinct, overlaps
from streamwatch.faces.picture import Picture, Region, scaled_size

PROPOSAL_SCORE = 0.25
CONFIRMED_SCORE = 0.45
WEAKEST = 0.15
SMALL_LOOK, LARGE_LOOK = (32, 96), (48, 128)
"""The sizes of the face and of its window in a closer look."""
MAX_ENLARGEMENT = 2.5


class FaceFinder:
    def __init__(self, detector: Detector | None = None, pyramid_step: int = 4) -> None:
        self._pyramid_step = pyramid_step
        self._detector = detector or Detector()

    def find(
        self,
        picture: Picture,
        regions: Iterable[Region],
        expected: Iterable[Floats] = (),
        min_score: float = CONFIRMED_SCORE,
    ) -> list[Face]:
        """The faces at or near the `expected` boxes, and any others in `regions`."""
        faces = [face for box in expected for face in self._look_closer(picture, box, min_score)]
        for proposal in distinct([face for region in regions for face in self._propose(picture, region)]):
            if not any(overlaps(proposal.box, face.box) for face in faces):
                faces += self._confirm(picture, proposal, min_score)
        return distinct(faces)

    def _propose(self, picture: Picture, region: Region) -> list[Face]:
        scale = 1.0
        faces = self._detect(picture, region, scale, PROPOSAL_SCORE)
        while min(region.width, region.height) * scale > 0.7 * LARGEST_FACE:
            scale /= self._pyramid_step
            faces += self._detect(picture, region, scale, PROPOSAL_SCORE)
        return faces

    def _confirm(self, picture: Picture, proposal: Face, min_score: float) -> list[Face]:
        """The two looks see the face at different sizes, and their mean score errs less than either."""
        closer = [
            face for face in self._look_closer(picture, proposal.box, WEAKEST) if overlaps(face.box, proposal.box)
        ]
        score = (proposal.score + (closer[0].score if closer else 0)) / 2
        return [replace(closer[0] if closer else proposal, score=score)] if score >= min_score else []

    def _look_closer(self, picture: Picture, box: Floats, min_score: float) -> list[Face]:
        size, centre = float(np.sqrt(box[2] * box[3])), box[:2] + box[2:] / 2
        wanted, window = LARGE_LOOK if size > LARGE_LOOK[0] else SMALL_LOOK
        scale = min(wanted / size, MAX_ENLARGEMENT)
        side = window / scale
        # Rounding the window out to even pixels must not push it over the detector's next input size.
        region = picture.bounds.around(centre, side - 3)
        return [
            face
            for face in self._detect(picture, region, scale, min_score)
            if 0.5 < face.size / size < 2 and np.abs(face.centre - centre).max() < (side - 0.8 * face.size) / 2
        ]

    def _detect(self, picture: Picture, region: Region, scale: float, min_score: float) -> list[Face]:
        size = scaled_size(region, scale)
        back = np.divide((region.width, region.height), size)
        faces = self._detector.detect(picture.cut(region, size), min_score)
        return [face.moved(back, np.array(region[:2])) for face in faces]
