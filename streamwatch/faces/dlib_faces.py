"""dlib's own five-point landmarks and ResNet, from the `dlib` extra."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.errors import InputError
from streamwatch.faces.alignment import TEMPLATE, align, framed, similarity, transform

RESNET = "dlib_face_recognition_resnet_model_v1.dat"
LANDMARKS = "shape_predictor_5_face_landmarks.dat"
UPRIGHT_SIZE = 160
UPRIGHT_TEMPLATE = framed(UPRIGHT_SIZE, span=1.25)
UPRIGHT_BOX = (32, 30, 128, 126)
"""Left, top, right and bottom of the box that dlib's own detector would draw on the upright face."""
MARKS_IN_CHIP = np.array([(56.0, 23.4), (45.3, 24.2), (19.0, 23.4), (29.7, 24.2), (37.5, 44.1)])
"""Where dlib's alignment puts its four eye corners and the base of the nose."""


def dlib_weights(name: str) -> Path:
    # Importing the package would need pkg_resources, which setuptools no longer has.
    package = find_spec("face_recognition_models")
    if package is None or package.origin is None or find_spec("dlib") is None:
        raise InputError('dlib is not installed: pip install ".[dlib]"')
    return Path(package.origin).parent / "models" / name


class DlibLandmarks:
    def __init__(self) -> None:
        weights = dlib_weights(LANDMARKS)
        self.dlib = import_module("dlib")
        self._predictor = self.dlib.shape_predictor(str(weights))

    def locate(self, image: Image, points: Floats) -> tuple[Image, Any]:
        """An upright RGB copy of the face at `points`, and dlib's landmarks in that copy."""
        upright = cv2.cvtColor(align(image, points, UPRIGHT_TEMPLATE, UPRIGHT_SIZE), cv2.COLOR_BGR2RGB)
        return upright, self._predictor(upright, self.dlib.rectangle(*UPRIGHT_BOX))

    def points(self, image: Image, rough: Floats) -> Floats:
        """Five points: dlib's eye centres, and the other three where dlib's alignment puts the template's."""
        marks = np.array([(mark.x, mark.y) for mark in self.locate(image, rough)[1].parts()], float)
        points = transform(TEMPLATE, cv2.invertAffineTransform(similarity(marks, MARKS_IN_CHIP)))
        points[:2] = marks[2:4].mean(0), marks[:2].mean(0)
        return transform(points, cv2.invertAffineTransform(similarity(rough, UPRIGHT_TEMPLATE)))
