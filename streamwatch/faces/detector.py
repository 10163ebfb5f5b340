"""The bundled face detector, at one scale."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.picture import Picture, Region
from streamwatch.faces.runtime import CPU, WEIGHTS, Network

STRIDE = 8
BASE_SIZE = 24
SIZE_STEP = 32
LARGEST_FACE = 128
MAX_OVERLAP = 0.35
MAX_BATCH = 16


@dataclass(frozen=True)
class Face:
    box: Floats
    """x, y, width, height."""
    points: Floats
    """5 × 2, in the order of `alignment.TEMPLATE`."""
    score: float
    trust: float
    """How likely the points are to be right: low for the back or side of a head."""

    @property
    def confidence(self) -> float:
        """That this is a face, seen from the front."""
        return self.score * self.trust

    @cached_property
    def size(self) -> float:
        return math.sqrt(self.box[2] * self.box[3])

    @cached_property
    def centre(self) -> Floats:
        centre: Floats = self.box[:2] + self.box[2:] / 2
        return centre

    def shifted(self, pixels: float) -> Face:
        return Face(self.box + np.array([pixels, pixels, 0, 0]), self.points + pixels, self.score, self.trust)


class Window(NamedTuple):
    """A region of a picture, and the width and height to see it at."""

    region: Region
    size: tuple[int, int]


class Detector:
    """Finds faces of about 7 to `LARGEST_FACE` pixels."""

    def __init__(self, path: Path = WEIGHTS / "detector.onnx", provider: str = CPU, exact: bool = False) -> None:
        self._network = Network(path, provider, exact)

    def detect(self, picture: Picture, windows: Sequence[Window], min_score: float) -> list[list[Face]]:
        """The faces in each window, placed in the picture. Windows of one size go through the network together."""
        faces: list[list[Face]] = [[] for _ in windows]
        batches = defaultdict(list)
        for index, (_, (width, height)) in enumerate(windows):
            batches[width + -width % SIZE_STEP, height + -height % SIZE_STEP].append(index)
        for size, indices in batches.items():
            for first in range(0, len(indices), MAX_BATCH):
                batch = indices[first : first + MAX_BATCH]
                grid = self._network.run([picture.cut(*windows[index]) for index in batch], size)[0]
                for number, face in _read(grid, [windows[index] for index in batch], min_score):
                    faces[batch[number]].append(face)
        return faces


def _read(grid: Floats, windows: list[Window], min_score: float) -> Iterator[tuple[int, Face]]:
    numbers, rows, columns = np.nonzero(grid[:, 0] > math.log(min_score / (1 - min_score)))
    if not len(rows):
        return
    cells = grid[numbers, :, rows, columns].astype(np.float64)
    scores, trust = 1 / (1 + np.exp(-cells[:, [0, 15]].T))
    centres = (np.column_stack([columns, rows]) + 0.5 + cells[:, 1:3]) * STRIDE
    sizes = BASE_SIZE * np.exp(cells[:, 3:5])
    boxes = np.hstack([centres - sizes / 2, sizes])
    kept = np.asarray(cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.tolist(), numbers.tolist(), 0, MAX_OVERLAP), int)
    places = np.array([(*region[:2], region.width / w, region.height / h) for region, (w, h) in windows])[numbers[kept]]
    corners, factors = places[:, :2], places[:, 2:]
    points = centres[kept, None] + cells[kept, 5:15].reshape(-1, 5, 2) * np.sqrt(sizes[kept].prod(1))[:, None, None]
    points = points * factors[:, None] + corners[:, None] - 0.5
    boxes = np.hstack([boxes[kept, :2] * factors + corners, sizes[kept] * factors])
    yield from zip(
        numbers[kept].tolist(),
        map(Face, boxes, points, scores[kept].tolist(), trust[kept].tolist(), strict=True),
        strict=True,
    )


def overlaps(first: Floats, second: Floats) -> bool:
    """Whether two boxes show the same face: most of the smaller lies in the larger."""
    (ax, ay, aw, ah), (bx, by, bw, bh) = first.tolist(), second.tolist()
    shared = max(min(ax + aw, bx + bw) - max(ax, bx), 0) * max(min(ay + ah, by + bh) - max(ay, by), 0)
    return bool(shared > 0.6 * min(aw * ah, bw * bh))


def distinct(faces: list[Face]) -> list[Face]:
    """The strongest of each group of detections of one face, strongest first."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.score):
        if not any(overlaps(face.box, other.box) for other in kept):
            kept.append(face)
    return kept
