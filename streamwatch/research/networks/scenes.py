"""The archive of scenes that the detector learns from, and the random windows that are cut from them.

`faces.json` gives each picture's faces as rows of x, y, width, height, five points, ignore and has-points.
"""

import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from streamwatch.arrays import Floats, Image
from streamwatch.faces.alignment import MIRRORED_ORDER, rescale, transform
from streamwatch.faces.picture import Region, resize, scaled_size
from streamwatch.research.networks.augment import compress, relight

INDEX = "faces.json"
BOX, POINTS, IGNORE, HAS_POINTS, COLUMNS = slice(0, 4), slice(4, 14), 14, 15, 16
WINDOW = 128
SMALLEST, COMMONEST, LARGEST = np.log((8, 20, 110))
MAX_ENLARGEMENT = 2.6


class Scenes:
    def __init__(self, archive: Path) -> None:
        with zipfile.ZipFile(archive) as files:
            index = json.loads(files.read(INDEX))
            self._pictures = [cv2.imdecode(np.frombuffer(files.read(name), np.uint8), 1) for name in index]
        self._faces = [np.array(rows, float).reshape(-1, COLUMNS) for rows in index.values()]
        weights = np.array([min(len(faces), 40) ** 0.5 or 0.7 for faces in self._faces])
        self._chances = np.cumsum(weights / weights.sum())

    def window(self, random: Generator) -> tuple[Image, Floats]:
        """A square of a scene at a random scale, tilt and exposure, mostly with a face in it, and its faces."""
        index = min(int(np.searchsorted(self._chances, random.random())), len(self._faces) - 1)
        picture, faces = self._pictures[index], self._faces[index]
        assert picture is not None
        if len(faces) and random.random() < 0.8:
            box = faces[random.integers(len(faces)), BOX]
            wanted = np.exp(random.triangular(SMALLEST, COMMONEST, LARGEST))
            scale = np.clip(wanted / max(np.sqrt(box[2] * box[3]), 1), 0.25, MAX_ENLARGEMENT)
            centre = box[:2] + box[2:] / 2 + random.uniform(-0.38, 0.38, 2) * WINDOW / scale
        else:
            scale, centre = np.exp(random.uniform(-0.7, 0.9)), random.random(2) * picture.shape[1::-1]

        region = Region(0, 0, *picture.shape[1::-1]).around(centre, 1.3 * WINDOW / scale)
        size = scaled_size(region, min(scale, 1))
        shrink = np.divide(size, (region.width, region.height))
        part = _worn(resize(region.of(picture), size), random)

        mirror, angle, stretch = random.choice((1, -1)), random.normal(0, 0.14), np.exp(random.normal(0, 0.06))
        zoom = max(scale, 1) * np.array([stretch, 1 / stretch])
        linear = (
            np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (zoom * (mirror, 1))[:, None]
        )
        motion = np.c_[linear, WINDOW / 2 - linear @ ((centre - region[:2]) * shrink)]
        border = (int(random.integers(160)) * int(random.integers(2)),) * 3
        window = cv2.warpAffine(part, motion, (WINDOW, WINDOW), borderValue=border)

        def moved(points: Floats) -> Floats:
            return transform(rescale(points - region[:2], shrink), motion)

        centres, sizes = moved(faces[:, :2] + faces[:, 2:4] / 2 - 0.5) + 0.5, faces[:, 2:4] * shrink * zoom
        points = moved(faces[:, POINTS].reshape(-1, 5, 2))[:, MIRRORED_ORDER if mirror < 0 else slice(None)]
        rows = np.hstack([centres - sizes / 2, sizes, points.reshape(-1, 10), faces[:, IGNORE:]])
        # Enlarging does not make a face of a few pixels findable.
        rows[np.sqrt(faces[:, 2] * faces[:, 3]) < 6, IGNORE] = 1
        return window, rows


def _worn(picture: Image, random: Generator) -> Image:
    picture = relight(picture, random)
    if random.random() < 0.25:
        picture = cv2.GaussianBlur(picture, (5, 5), random.uniform(0.3, 1), sigmaY=random.uniform(0.3, 0.8))
    if random.random() < 0.3:
        noise = random.standard_normal(picture.shape[:2], np.float32) * random.uniform(1, 7)
        picture = cv2.add(picture, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    return compress(picture, int(random.integers(30, 92))) if random.random() < 0.3 else picture
