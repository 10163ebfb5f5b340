"""Reads photos as people save them."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import pillow_heif

from streamwatch.arrays import Image
from streamwatch.errors import InputError
from streamwatch.faces.picture import Picture, Region, Turned

FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF", "PPM")
MAX_MEGAPIXELS = 120
LARGE_MEGAPIXELS = 30
STRIP_PIXELS = 4 << 20
EXIF_TURNS = {2: (0, True), 3: (2, False), 4: (2, True), 5: (3, True), 6: (3, False), 7: (1, True), 8: (1, False)}
"""For each EXIF orientation: the quarter turns that undo it, and whether the result is then mirrored."""

pillow_heif.register_heif_opener()
_one_large_photo = threading.Lock()


class _Stored:
    """Converts only the part that is cut, strip by strip, so that a large photo is never held twice."""

    def __init__(self, image: PIL.Image.Image) -> None:
        self._image, self.bounds = image, Region(0, 0, *image.size)

    def cut(self, region: Region, size: tuple[int, int]) -> Image:
        factor = max(min(region.width // size[0], region.height // size[1]), 1)
        rows = max(STRIP_PIXELS // region.width // factor, 1) * factor
        strips = (
            self._image.crop((region.left, top, region.right, min(top + rows, region.bottom)))
            for top in range(region.top, region.bottom, rows)
        )
        reduced = np.vstack([np.asarray(_eight_bit(strip).reduce(factor)) for strip in strips])
        shrinking = cv2.INTER_AREA if reduced.shape[1] > size[0] else cv2.INTER_LINEAR
        return cv2.cvtColor(cv2.resize(reduced, size, interpolation=shrinking), cv2.COLOR_RGB2BGR)


@contextmanager
def open_photo(file: Path | BinaryIO) -> Iterator[Picture]:
    """The photo at its full size, turned as its EXIF says."""
    too_large = InputError(f"larger than the limit of {MAX_MEGAPIXELS} megapixels")
    with ExitStack() as held:
        try:
            with warnings.catch_warnings(action="ignore"):
                image = held.enter_context(PIL.Image.open(file, formats=FORMATS))
                if image.width * image.height > MAX_MEGAPIXELS * 1e6:
                    raise too_large
                if image.width * image.height > LARGE_MEGAPIXELS * 1e6:
                    held.enter_context(_one_large_photo)
                    held.callback(image.close)  # Frees the pixels before the next large photo may take their room.
                image.load()
                orientation = image.getexif().get(PIL.ExifTags.Base.Orientation, 1)
        except PIL.Image.DecompressionBombError:
            raise too_large from None
        except PIL.UnidentifiedImageError:
            raise InputError("not a picture in a known format") from None
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
            raise InputError(getattr(error, "strerror", None) or f"damaged picture ({str(error).strip()})") from None
        yield Turned(_Stored(image), *EXIF_TURNS.get(orientation, (0, False)))


def _eight_bit(photo: PIL.Image.Image) -> PIL.Image.Image:
    if photo.mode.startswith("I"):
        photo = PIL.Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        photo = PIL.Image.alpha_composite(PIL.Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo.convert("RGB")
