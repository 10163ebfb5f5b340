"""Cuts a detected face out of its picture, and measures it."""

from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import eye_distance, rescale
from streamwatch.faces.detector import Face
from streamwatch.faces.picture import Picture, scaled_size
from streamwatch.tracklet import MAX_CROP_SIDE, View

CROP_SPAN = 1.9
PLAUSIBLE_EYES = (0.18, 0.62)
"""The eye distance of a face, over the size of its box."""


@dataclass(frozen=True)
class Crop:
    face: Face
    image: Image
    points: Floats
    scale: Floats

    def measured(self, aligner: Aligner, number: int = 0, time: float = 0) -> View:
        points = aligner.refine(self.image, self.points)
        in_picture = ((points > -0.5) & (points < np.array(self.image.shape[1::-1]) - 0.5)).all()
        plausible = PLAUSIBLE_EYES[0] < eye_distance(points / self.scale) / self.face.size < PLAUSIBLE_EYES[1]
        return View(
            number=number,
            time=time,
            box=tuple(self.face.box.tolist()),
            eye_distance=eye_distance(points / self.scale),
            confidence=self.face.score * self.face.trust * bool(in_picture and plausible),
            points=tuple(map(tuple, points.tolist())),  # type: ignore[arg-type]
            width=self.image.shape[1],
            height=self.image.shape[0],
            bgr=self.image.tobytes(),
        )


def crop(picture: Picture, face: Face) -> Crop:
    region = picture.bounds.around(face.centre, CROP_SPAN * face.size)
    size = scaled_size(region, min(MAX_CROP_SIDE / max(region.width, region.height), 1))
    scale = np.divide(size, (region.width, region.height))
    return Crop(face, picture.cut(region, size), rescale(face.points - region[:2], scale), scale)
