"""Corrects the detector's landmarks with a tiny network that sees the face upright and at one size."""

from pathlib import Path

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.alignment import align, framed, similarity, transform
from streamwatch.faces.runtime import WEIGHTS, open_network

INPUT_SIZE = 40
INPUT_TEMPLATE = framed(INPUT_SIZE)
PASSES = 2


class Aligner:
    def __init__(self, path: Path = WEIGHTS / "aligner.onnx") -> None:
        self._network = open_network(path)

    def refine(self, image: Image, points: Floats) -> Floats:
        for _ in range(PASSES):
            chip = align(image, points, INPUT_TEMPLATE, INPUT_SIZE)
            offsets = self._network.run(None, {"bgr": np.array([cv2.split(chip)], np.float32)})[0].reshape(5, 2)
            back = cv2.invertAffineTransform(similarity(points, INPUT_TEMPLATE))
            points = transform(INPUT_TEMPLATE + offsets, back)
        return points
