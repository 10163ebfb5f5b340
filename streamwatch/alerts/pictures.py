"""An alert as a reviewer sees it: its faces side by side, and its score in words."""

from collections.abc import Sequence

import cv2
import numpy as np

from streamwatch.arrays import Image, Shot
from streamwatch.faces.alignment import align, framed
from streamwatch.tracklet import SLAVE, View

TILE = 192
TILE_TEMPLATE = framed(TILE, span=1.45)
LABEL_HEIGHT = 26
DARK = (30, 30, 30)


def tile(shot: Shot) -> Image:
    """A face upright and at one size, so that two can be compared by eye."""
    image, points = shot
    # What lies outside the crop is shown flat, and not as a smear that could pass for picture.
    return align(
        cv2.copyMakeBorder(image, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=DARK), points + 2, TILE_TEMPLATE, TILE
    )


def jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def caption(camera: int, eye_distance: float) -> str:
    return f"{'Second camera' if camera == SLAVE else 'Camera'}, {eye_distance:.0f} px"


def side_by_side(photo: View, views: Sequence[View]) -> bytes:
    labelled = [("Enrolled photo", photo), *((caption(view.camera, view.eye_distance), view) for view in views)]
    tiles = []
    for label, view in labelled:
        picture = cv2.copyMakeBorder(tile(view.shot), 0, LABEL_HEIGHT, 2, 2, cv2.BORDER_CONSTANT, value=DARK)
        cv2.putText(picture, label, (8, TILE + 18), (255, 255, 255), cv2.FontFace("sans"), 15)
        tiles.append(picture)
    return jpeg(np.hstack(tiles))


def strength(score: float, people: int) -> str:
    """How often a stranger would resemble someone on a list of `people` this much."""
    odds = 10 ** min(score, 20) / max(people, 1)
    if odds >= 1e6:
        return "Fewer than one stranger in a million would score this high"
    return f"About one stranger in {float(f'{max(odds, 1):.1g}'):,.0f} would score this high"
