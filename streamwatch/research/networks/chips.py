"""The archives of aligned faces that the encoder and the aligner learn from: a folder a person, `_` for the unnamed."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from streamwatch.arrays import Floats, Image, Ints, Shot
from streamwatch.faces.alignment import align, similarity, transform
from streamwatch.research.networks.augment import SOURCE_EYE_DISTANCE, SOURCE_POINTS, SOURCE_SIZE
from streamwatch.training.people import UNNAMED


class Chips:
    def __init__(self, archives: Sequence[Path], landmarks: Callable[[Image, Floats], Floats]) -> None:
        """`landmarks` corrects a chip's rough points, as the archives were aligned by a detector's."""
        names, self._encoded = [], []
        for archive in archives:
            with zipfile.ZipFile(archive) as files:
                for name in files.namelist():
                    if not name.endswith("/"):
                        names.append(name)
                        self._encoded.append(np.frombuffer(files.read(name), np.uint8))
        folders = [name.partition("/")[0] for name in names]
        people = [name if folder == UNNAMED else folder for name, folder in zip(names, folders, strict=True)]
        _, self.people, photos = np.unique(people, return_inverse=True, return_counts=True)
        # The named sets show the whole head, and a much photographed person must not crowd out the rest.
        weights = np.where(np.array(folders) == UNNAMED, 1, 3) / np.sqrt(photos[self.people])
        self._cumulative = np.cumsum(weights) / weights.sum()
        self._landmarks = landmarks
        self._points: dict[int, Floats] = {}

    def __getitem__(self, index: int) -> Shot:
        chip = cv2.imdecode(self._encoded[index], cv2.IMREAD_COLOR)
        assert chip is not None
        if index not in self._points:
            points = self._landmarks(chip, SOURCE_POINTS)
            lost = np.linalg.norm(points - SOURCE_POINTS, axis=1).mean() > 0.3 * SOURCE_EYE_DISTANCE
            self._points[index] = SOURCE_POINTS if lost else points
        points = self._points[index]
        return align(chip, points, SOURCE_POINTS, SOURCE_SIZE), transform(points, similarity(points, SOURCE_POINTS))

    def draw(self, count: int, random: Generator) -> Ints:
        return np.searchsorted(self._cumulative[:-1], random.random(count))
