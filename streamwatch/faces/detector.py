"""The bundled face detector, at one scale."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.alignment import rescale
from streamwatch.faces.runtime import CPU, WEIGHTS, open_network

STRIDE = 8
BASE_SIZE = 24
SIZE_STEP = 32
LARGEST_FACE = 128
MAX_OVERLAP = 0.35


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
    def size(self) -> float:
        return float(np.sqrt(self.box[2] * self.box[3]))

    @property
    def centre(self) -> Floats:
        centre: Floats = self.box[:2] + self.box[2:] / 2
        return centre

    def moved(self, factor: Floats, shift: Floats) -> "Face":
        """This face once its picture is resized by `factor` (x, y) and then shifted."""
        box = (self.box.reshape(2, 2) * factor).ravel()
        box[:2] += shift
        return Face(box, rescale(self.points, factor) + shift, self.score, self.trust)


class Detector:
    """Finds faces of about 7 to `LARGEST_FACE` pixels."""

    def __init__(self, path: Path = WEIGHTS / "detector.onnx", provider: str = CPU) -> None:
        self._network = open_network(path, provider)

    def detect(self, image: Image, min_score: float) -> list[Face]:
        height, width = image.shape[:2]
        padded = np.zeros((1, 3, height + -height % SIZE_STEP, width + -width % SIZE_STEP), np.float32)
        padded[0, :, :height, :width] = cv2.split(image)
        grid = self._network.run(None, {"bgr": padded})[0][0]
        rows, columns = np.nonzero(grid[0] > np.log(min_score / (1 - min_score)))
        if not len(rows):
            return []
        cells = grid[:, rows, columns].T.astype(np.float64)
        scores, trust = 1 / (1 + np.exp(-cells[:, [0, 15]].T))
        centres = (np.column_stack([columns, rows]) + 0.5 + cells[:, 1:3]) * STRIDE
        sizes = BASE_SIZE * np.exp(cells[:, 3:5])
        boxes = np.hstack([centres - sizes / 2, sizes])
        points = centres[:, None] + cells[:, 5:15].reshape(-1, 5, 2) * np.sqrt(sizes.prod(1))[:, None, None] - 0.5
        return [Face(boxes[i], points[i], float(scores[i]), float(trust[i])) for i in _strongest(boxes, scores)]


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


def _strongest(boxes: Floats, scores: Floats) -> list[int]:
    return [int(i) for i in cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0, MAX_OVERLAP)]
