"""Turns faces into embeddings: with the bundled network, and any others that a model uses."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from streamwatch.arrays import Floats, Shot
from streamwatch.faces.alignment import ARCFACE_SIZE, ARCFACE_TEMPLATE, align, eye_distance, mirrored, rescale
from streamwatch.faces.embeddings import Embeddings
from streamwatch.faces.exposure import brightened
from streamwatch.faces.other_encoders import ArcFaceEncoder, DlibEncoder, Encoder, ResNetEncoder, Scaling
from streamwatch.faces.picture import Still, scaled_size
from streamwatch.faces.runtime import CPU, WEIGHTS, Network

FULL_LENGTH = 3.4
"""That of the bundled network's output, were it sure of the face."""
SMALL_COPY_EYE_DISTANCE, SMALL_COPY_BLUR = 7, 0.4
SHARPEN_UNDER, SHARPENING_RADIUS = 15, 0.6


class BundledEncoder:
    name = "bundled"

    def __init__(self, path: Path = WEIGHTS / "encoder.onnx", provider: str = CPU) -> None:
        self._network = Network(path, provider)
        self.fingerprint = self._network.fingerprint

    def encode(self, shots: Sequence[Shot]) -> Floats:
        """Each embedding's length is its quality."""
        chips = (brightened(align(*_sharpened(shot), ARCFACE_TEMPLATE, ARCFACE_SIZE)) for shot in shots)
        # One face's feature maps fit the processor's cache, and a batch's do not.
        outputs: Floats = np.concatenate([self._network.run([chip], (ARCFACE_SIZE,) * 2)[0] for chip in chips])
        return outputs / FULL_LENGTH


class Encoders:
    """The bundled encoder, which always judges a view's quality, and then the others."""

    def __init__(
        self, other: str | None = None, scaling: Scaling = "-1..1", resnet: bool = False, provider: str = CPU
    ) -> None:
        """`other` is "dlib", or an ONNX file that expects `scaling`."""
        self.scaling = scaling
        self.bundled = BundledEncoder(provider=provider)
        self._networks: list[Encoder] = [self.bundled]
        if resnet:
            self._networks.append(ResNetEncoder(provider))
        if other:
            self._networks.append(
                DlibEncoder() if other == DlibEncoder.name else ArcFaceEncoder(Path(other), scaling, provider)
            )
        self.identities = tuple((each.name, each.fingerprint) for each in self._networks)

    @property
    def key(self) -> str:
        """Changes whenever embeddings made before can no longer be compared."""
        return "+".join([*(mark for _, mark in self.identities), *[self.scaling] * (self.scaling != "-1..1")])

    def encode(self, shots: Sequence[Shot]) -> Embeddings:
        return Embeddings(np.hstack([network.encode(shots) for network in self._networks]))

    def encode_photo(self, shot: Shot) -> Floats:
        """One row of features, averaged with the mirror image's."""
        features: Floats = self.encode([shot, mirrored(shot)]).features.mean(0)
        return features

    def enrol(self, shot: Shot) -> Floats:
        """A photo's features, followed by those of a small copy.

        What the encoder gets wrong about a small face it gets wrong in the copy too, so the two still agree.
        """
        return np.concatenate([self.encode_photo(shot), self.encode_photo(small_copy(shot))])


def _sharpened(shot: Shot) -> Shot:
    """Restores some of the contrast that the lens and the codec take from a small face's finest detail."""
    image, points = shot
    if eye_distance(points) >= SHARPEN_UNDER:
        return shot
    return cv2.addWeighted(image, 2, cv2.GaussianBlur(image, (0, 0), SHARPENING_RADIUS), -1, 0), points


def small_copy(shot: Shot) -> Shot:
    image, points = shot
    scale = SMALL_COPY_EYE_DISTANCE / max(eye_distance(points), SMALL_COPY_EYE_DISTANCE)
    size = scaled_size(Still(image).bounds, scale)
    blurred = cv2.GaussianBlur(image, (0, 0), SMALL_COPY_BLUR / scale)
    return cv2.resize(blurred, size, interpolation=cv2.INTER_AREA), rescale(points, np.divide(size, image.shape[1::-1]))
