"""Reads photos as people save them, and finds the face that a photo is of."""

import warnings
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pillow_heif

from streamwatch.arrays import Image
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.detector import Face
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.picture import Still
from streamwatch.faces.views import crop
from streamwatch.tracklet import View

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".avif"}
    | {".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm"}
)
FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF", "PPM")
MAX_MEGAPIXELS = 120
WORKING_SIDE = 1600
MIN_CONFIDENCE = 0.35
MIN_EYE_DISTANCE = 8
SIMILAR_SIZE = 0.7

pillow_heif.register_heif_opener()


def read_photo(file: Path | BinaryIO) -> Image:
    """The photo upright in 8-bit BGR, no larger than `WORKING_SIDE`."""
    too_large = InputError(f"larger than the limit of {MAX_MEGAPIXELS} megapixels")
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(file, formats=FORMATS) as opened:
            if opened.width * opened.height > MAX_MEGAPIXELS * 1e6:
                raise too_large
            opened.draft("RGB", (WORKING_SIDE // 2, WORKING_SIDE // 2))
            photo = _eight_bit(PIL.ImageOps.exif_transpose(opened))
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except PIL.UnidentifiedImageError:
        raise InputError("not a picture in a known format") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(getattr(error, "strerror", None) or f"damaged picture ({str(error).strip()})") from None
    photo.thumbnail((WORKING_SIDE, WORKING_SIDE))
    return cv2.cvtColor(np.asarray(photo), cv2.COLOR_RGB2BGR)


def _eight_bit(photo: PIL.Image.Image) -> PIL.Image.Image:
    if photo.mode.startswith("I"):
        photo = PIL.Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        photo = PIL.Image.alpha_composite(PIL.Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo.convert("RGB")


def subject_among(faces: list[Face]) -> bool:
    """Whether the first is so much the largest that the photo is of it."""
    return len(faces) == 1 or (len(faces) > 1 and faces[1].size <= SIMILAR_SIZE * faces[0].size)


def check_size(view: View) -> View:
    if view.eye_distance < MIN_EYE_DISTANCE:
        raise InputError(f"face too small: {view.eye_distance:.0f} px between the eyes, {MIN_EYE_DISTANCE} needed")
    return view


class Portraits:
    def __init__(self) -> None:
        # A photo gets one chance, where a track gets many.
        self._finder, self._aligner = FaceFinder(thorough=True), Aligner()

    def faces(self, photo: Image) -> list[Face]:
        """The clear faces in `photo`, largest first."""
        # The detector expects some background, which a tight crop lacks.
        margin = min(photo.shape[:2]) // 8 * 2
        padded = Still(cv2.copyMakeBorder(photo, margin, margin, margin, margin, cv2.BORDER_REPLICATE))
        found = self._finder.find(padded, [padded.bounds], min_score=MIN_CONFIDENCE)
        faces = [face.shifted(-margin) for face in found]
        clear = [face for face in faces if face.score * face.trust >= MIN_CONFIDENCE]
        return sorted(clear, key=lambda face: -face.size)

    def view(self, photo: Image, face: Face) -> View:
        return crop(Still(photo), face).measured(self._aligner)

    def subject(self, photo: Image, chosen: int | None = None) -> View:
        """The one face that `photo` is of, or the `chosen` one of its `faces`."""
        faces = self.faces(photo)
        if not faces:
            raise InputError("no face found")
        if chosen is not None and chosen >= len(faces):
            raise InputError(f"there is no face {chosen}")
        if chosen is None and not subject_among(faces):
            raise InputError("two faces of similar size; crop the photo to one")
        return check_size(self.view(photo, faces[chosen or 0]))

    def central(self, photo: Image) -> View:
        """The face nearest the middle, which is the named one in a data set's photo."""
        middle = np.array(photo.shape[1::-1]) / 2
        face = min(self.faces(photo), key=lambda face: np.hypot(*(face.centre - middle)) / face.size, default=None)
        if face is None:
            raise InputError("no face found")
        return self.view(photo, face)
