"""Finds the faces in a photo, whichever way up it is, and the one that the photo is of."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import rescale
from streamwatch.faces.detector import Face, distinct, overlaps
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.photo_files import open_photo
from streamwatch.faces.picture import Picture, Still, Turned, scaled_size, turn
from streamwatch.faces.views import crop
from streamwatch.tracklet import View

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".avif"}
    | {".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm"}
)
WORKING_SIDE = 1600
WELL_SEEN_SIZE = 64
"""A face of this size in the shrunken copy is placed no better in the full photo."""
MIN_CONFIDENCE, TURNED_CONFIDENCE, SMALL_FACE_CONFIDENCE, CERTAIN_CONFIDENCE = 0.35, 0.55, 0.7, 0.85
PLACES_FOR_DOUBT = 10, 300
"""The `_places` at which a face needs `MIN_CONFIDENCE` and `SMALL_FACE_CONFIDENCE`."""
TURN_MARGIN = 0.05
MIN_EYE_DISTANCE = 8
SIMILAR_SIZE = 0.7


def read_photo(file: Path | BinaryIO) -> Image:
    """The photo in 8-bit BGR, turned as its EXIF says, and no larger than `WORKING_SIDE`."""
    with open_photo(file) as photo:
        return _working_copy(photo)


def subject_among(views: Sequence[View]) -> bool:
    """Whether the first is so much the largest that the photo is of it."""
    sizes = [math.sqrt(view.box[2] * view.box[3]) for view in views[:2]]
    return len(sizes) == 1 or (len(sizes) > 1 and sizes[1] <= SIMILAR_SIZE * sizes[0])


def check_size(view: View) -> View:
    if view.eye_distance < MIN_EYE_DISTANCE:
        raise InputError(f"face too small: {int(view.eye_distance)} px between the eyes, {MIN_EYE_DISTANCE} needed")
    return view


class Portraits:
    def __init__(self) -> None:
        # A photo gets one chance, where a track gets many.
        self._finder, self._aligner = FaceFinder(thorough=True), Aligner()

    def find(self, file: Path | BinaryIO) -> list[View]:
        """The clear faces in a photo, upright and largest first, each cut from the full photo and measured there."""
        with open_photo(file) as photo:
            upright, faces = self._upright(photo)
            return [crop(upright, face).measured(self._aligner) for face in faces]

    def subject(self, file: Path | BinaryIO, chosen: int | None = None) -> View:
        """The one face that a photo is of, or the `chosen` one of those that `find` gives."""
        views = self.find(file)
        if not views:
            raise InputError("no face found")
        if chosen is not None and chosen >= len(views):
            raise InputError(f"there is no face {chosen}")
        if chosen is None and not subject_among(views):
            raise InputError("two faces of similar size; crop the photo to one")
        return check_size(views[chosen or 0])

    def central(self, photo: Image) -> View:
        """The face nearest the middle, which is the named one in a data set's photo."""
        middle = np.array(photo.shape[1::-1]) / 2
        faces = [face for face in self._search(photo) if face.confidence >= MIN_CONFIDENCE]
        face = min(faces, key=lambda face: np.hypot(*(face.centre - middle)) / face.size, default=None)
        if face is None:
            raise InputError("no face found")
        return crop(Still(photo), face).measured(self._aligner)

    def _upright(self, photo: Picture) -> tuple[Picture, list[Face]]:
        """The photo turned the way in which it shows the surest face, and its faces."""
        copy = _working_copy(photo)
        first = photo, self._faces(photo, copy)
        if (face := _surest(first[1])) and face.confidence >= CERTAIN_CONFIDENCE and self._stands_upright(photo, face):
            return first
        ways = [first, *((each := Turned(photo, n), self._faces(each, turn(copy, n))) for n in (1, 2, 3))]
        ranked = [(face, way) for way in ways if (face := _surest(way[1]))]
        ranked.sort(key=lambda each: -each[0].confidence)
        if not ranked or ranked[0][0].confidence < TURNED_CONFIDENCE:
            return first
        (face, best), *rivals = ranked
        if not rivals or face.confidence > rivals[0][0].confidence + TURN_MARGIN:
            return best
        # Clutter shows small faces equally well whichever way it is turned.
        return (photo, []) if _places(photo, face) > PLACES_FOR_DOUBT[1] else first if first[1] else best

    def _stands_upright(self, photo: Picture, face: Face) -> bool:
        """The detector also takes a face that is upside down for one, though less surely."""
        upright, *turned = self._finder.confidences(photo, face, [(turns, 1) for turns in range(4)])
        return upright > max(turned)

    def _faces(self, photo: Picture, copy: Image) -> list[Face]:
        factor, faces = photo.bounds.width / copy.shape[1], []
        for small in self._search(copy):
            face = Face(small.box * factor, rescale(small.points, factor), small.score, small.trust)
            if factor > 1 and small.size < WELL_SEEN_SIZE:
                closer = self._finder.find(photo, [], [face.box], MIN_CONFIDENCE)
                faces += [each for each in closer if overlaps(each.box, face.box)]
            else:
                faces.append(face)
        # In a large, cluttered picture, something small always looks a little like a face.
        needed = np.log(PLACES_FOR_DOUBT), (MIN_CONFIDENCE, SMALL_FACE_CONFIDENCE)
        clear = [
            face for face in distinct(faces) if face.confidence >= np.interp(np.log(_places(photo, face)), *needed)
        ]
        return sorted(clear, key=lambda face: -face.size)

    def _search(self, photo: Image) -> list[Face]:
        # The detector expects some background, which a tight crop lacks.
        margin = min(photo.shape[:2]) // 8 * 2
        padded = Still(cv2.copyMakeBorder(photo, margin, margin, margin, margin, cv2.BORDER_REPLICATE))
        return [face.shifted(-margin) for face in self._finder.find(padded, [padded.bounds], min_score=MIN_CONFIDENCE)]


def _surest(faces: list[Face]) -> Face | None:
    return max(faces, key=lambda face: face.confidence, default=None)


def _places(photo: Picture, face: Face) -> float:
    """How many faces of this size would fit in the photo."""
    return photo.bounds.area / face.size**2


def _working_copy(photo: Picture) -> Image:
    bounds = photo.bounds
    return photo.cut(bounds, scaled_size(bounds, min(WORKING_SIDE / max(bounds.width, bounds.height), 1)))
