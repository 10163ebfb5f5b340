"""Encoders that a model may use beside the bundled one. Each gives embeddings of length one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

import cv2
import numpy as np

from streamwatch.arrays import Floats, Shot, unit
from streamwatch.errors import InputError
from streamwatch.faces.alignment import ARCFACE_SIZE, ARCFACE_TEMPLATE, CHIP_SIZE, TEMPLATE, align, rescale
from streamwatch.faces.dlib_faces import RESNET, DlibLandmarks, dlib_weights
from streamwatch.faces.exposure import brightened
from streamwatch.faces.runtime import CPU, WEIGHTS, Network, fingerprint, open_network

Scaling = Literal["-1..1", "0..1", "0..255"]
"""The range of pixel values that a network expects."""
OFFSETS_AND_DIVISORS: dict[Scaling, tuple[float, float]] = {"-1..1": (127.5, 128), "0..1": (0, 255), "0..255": (0, 1)}


class Encoder(Protocol):
    name: str
    fingerprint: str

    def encode(self, shots: Sequence[Shot]) -> Floats: ...


class ResNetEncoder:
    """The network that model files of format 1 were fitted to."""

    name, width = "resnet", 128

    def __init__(self, provider: str = CPU) -> None:
        self._network = Network(WEIGHTS / "resnet.onnx", provider)
        self.fingerprint = self._network.fingerprint

    def encode(self, shots: Sequence[Shot]) -> Floats:
        return unit(self._network.run([brightened(align(*shot)) for shot in shots], (CHIP_SIZE,) * 2)[0])


class ArcFaceEncoder:
    """Any ONNX network that takes one aligned RGB face and gives one vector."""

    def __init__(self, path: Path, scaling: Scaling, provider: str = CPU) -> None:
        self.name = path.name
        self._offset, self._divisor = OFFSETS_AND_DIVISORS[scaling]
        try:
            self.fingerprint = fingerprint(path)
            self._network = open_network(path, provider)
            [self._input] = self._network.get_inputs()
            self._channels_last = self._input.shape[3] == 3
            self._size = self._input.shape[2] if isinstance(self._input.shape[2], int) else ARCFACE_SIZE
            self._template = rescale(ARCFACE_TEMPLATE, self._size / ARCFACE_SIZE)
            self.encode([(np.zeros((8, 8, 3), np.uint8), TEMPLATE)])
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except Exception:  # ONNX Runtime's errors share no other base class.
            raise InputError(f"{path}: not an ONNX face encoder with one N×3×112×112 input") from None

    def encode(self, shots: Sequence[Shot]) -> Floats:
        planes = np.array([cv2.split(align(*shot, self._template, self._size))[::-1] for shot in shots], np.float32)
        faces = (planes - self._offset) / self._divisor
        if self._channels_last:
            faces = faces.transpose(0, 2, 3, 1)
        # Many published files fix the batch at one.
        answers = [self._network.run(None, {self._input.name: face[None]})[0] for face in faces]
        return unit(np.concatenate(answers).reshape(len(faces), -1))


class DlibEncoder:
    name = "dlib"

    def __init__(self) -> None:
        self._landmarks = DlibLandmarks()
        self.fingerprint = fingerprint(dlib_weights(RESNET))
        self._network = self._landmarks.dlib.face_recognition_model_v1(str(dlib_weights(RESNET)))

    def encode(self, shots: Sequence[Shot]) -> Floats:
        located = [self._landmarks.locate(*shot) for shot in shots]
        return unit(np.array([self._network.compute_face_descriptor(*face) for face in located], np.float32))
