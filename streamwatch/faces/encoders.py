"""Networks that turn a face into an embedding, to be compared by cosine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image, Shot, unit
from streamwatch.errors import InputError
from streamwatch.faces.alignment import CHIP_SIZE, TEMPLATE, align, eye_distance, rescale, similarity, transform
from streamwatch.faces.dlib_faces import RESNET, DlibLandmarks, dlib_weights
from streamwatch.faces.picture import Still, scaled_size
from streamwatch.faces.runtime import CPU, WEIGHTS, Network, fingerprint, open_network

BUNDLED_FEATURES = 128
LEAST_HIGHLIGHTS = 170
SMALL_COPY_EYE_DISTANCE, SMALL_COPY_BLUR = 7, 0.4
ARCFACE_SIZE = 112
ARCFACE_POINTS = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])
MIRRORED_ORDER = [1, 0, 2, 4, 3]


class Encoder(Protocol):
    name: str
    fingerprint: str

    def encode(self, shots: Sequence[Shot]) -> Floats: ...


def mirrored(shot: Shot) -> Shot:
    image, points = shot
    return cv2.flip(image, 1), points[MIRRORED_ORDER] * (-1, 1) + (image.shape[1] - 1, 0)


def _planes(chips: list[Image]) -> Floats:
    return np.array([cv2.split(chip)[::-1] for chip in chips], np.float32)


def brightened(chip: Image) -> Image:
    """An underexposed face is raised towards the exposure that the encoder knows."""
    face = chip[14:60:2, 18:58:2]
    levels = np.sort(np.maximum(np.maximum(face[..., 0], face[..., 1]), face[..., 2]), axis=None, kind="stable")
    highlights = float(levels[round(0.97 * (len(levels) - 1))])
    return cv2.convertScaleAbs(chip, alpha=min(max(LEAST_HIGHLIGHTS / max(highlights, 1), 1), 4))


class BundledEncoder:
    name = "bundled"

    def __init__(self, path: Path = WEIGHTS / "encoder.onnx", provider: str = CPU) -> None:
        self._network = Network(path, provider)
        self.fingerprint = self._network.fingerprint

    def encode(self, shots: Sequence[Shot]) -> tuple[Floats, Floats]:
        """Unit embeddings, and the network's own estimate of each one's squared error."""
        embeddings, log_variance = self._network.run([brightened(align(*shot)) for shot in shots], (CHIP_SIZE,) * 2)
        return unit(embeddings), np.exp(log_variance)


class ArcFaceEncoder:
    """Any ONNX network that takes one aligned RGB face and gives one vector."""

    def __init__(self, path: Path, provider: str = CPU) -> None:
        self.name = path.name
        try:
            self.fingerprint = fingerprint(path)
            self._network = open_network(path, provider)
            [self._input] = self._network.get_inputs()
            self._channels_last = self._input.shape[3] == 3
            self._size = self._input.shape[2] if isinstance(self._input.shape[2], int) else ARCFACE_SIZE
            self._template = rescale(
                transform(TEMPLATE, similarity(TEMPLATE, ARCFACE_POINTS)), self._size / ARCFACE_SIZE
            )
            self._scales_itself = _begins_by_scaling(path)
            self.encode([(np.zeros((8, 8, 3), np.uint8), TEMPLATE)])
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except Exception:  # ONNX Runtime's errors share no other base class.
            raise InputError(f"{path}: not an ONNX face encoder with one N×3×112×112 input") from None

    def encode(self, shots: Sequence[Shot]) -> Floats:
        faces = _planes([align(*shot, self._template, self._size) for shot in shots])
        if not self._scales_itself:
            faces = (faces - 127.5) / 128
        if self._channels_last:
            faces = faces.transpose(0, 2, 3, 1)
        # Many published files fix the batch at one.
        answers = [self._network.run(None, {self._input.name: face[None]})[0] for face in faces]
        return unit(np.concatenate(answers).reshape(len(faces), -1))


def _begins_by_scaling(path: Path) -> bool:
    """Networks converted from MXNet, SFace among them, take 0..255. Their first node bears this name."""
    with path.open("rb") as file:
        return b"_minusscalar0" in file.read(4096)


class DlibEncoder:
    name = "dlib"

    def __init__(self) -> None:
        self._landmarks = DlibLandmarks()
        self.fingerprint = fingerprint(dlib_weights(RESNET))
        self._network = self._landmarks.dlib.face_recognition_model_v1(str(dlib_weights(RESNET)))

    def encode(self, shots: Sequence[Shot]) -> Floats:
        located = [self._landmarks.locate(*shot) for shot in shots]
        return unit(np.array([self._network.compute_face_descriptor(*face) for face in located], np.float32))


class Encoders:
    """The bundled encoder, which always judges how reliable a view is, and perhaps one of the user's."""

    def __init__(self, other: str | None = None, bundled: BundledEncoder | None = None, provider: str = CPU) -> None:
        self._bundled = bundled or BundledEncoder(provider=provider)
        self._other: Encoder | None = None
        if other:
            self._other = DlibEncoder() if other == DlibEncoder.name else ArcFaceEncoder(Path(other), provider)
        self.identities = tuple((each.name, each.fingerprint) for each in (self._bundled, self._other) if each)

    @property
    def key(self) -> str:
        """Changes whenever embeddings made before can no longer be compared."""
        return "+".join(fingerprint for _, fingerprint in self.identities)

    def encode(self, shots: Sequence[Shot]) -> tuple[Floats, Floats]:
        """A row of features for each shot, the bundled encoder's first, and each row's expected error."""
        features, errors = self._bundled.encode(shots)
        return (np.hstack([features, self._other.encode(shots)]) if self._other else features), errors

    def encode_photo(self, shot: Shot) -> tuple[Floats, float]:
        """The same for one shot, averaged with its mirror image."""
        features, errors = self.encode([shot, mirrored(shot)])
        return features.mean(0), float(errors.mean())

    def enrol(self, shot: Shot) -> tuple[Floats, float]:
        """A photo's features, followed by those of a small copy, and the former's expected error.

        What the encoder gets wrong about a small face it gets wrong in the copy too, so the two still agree.
        """
        features, error = self.encode_photo(shot)
        return np.concatenate([features, self.encode_photo(_small_copy(shot))[0]]), error


def _small_copy(shot: Shot) -> Shot:
    image, points = shot
    scale = SMALL_COPY_EYE_DISTANCE / max(eye_distance(points), SMALL_COPY_EYE_DISTANCE)
    size = scaled_size(Still(image).bounds, scale)
    blurred = cv2.GaussianBlur(image, (0, 0), SMALL_COPY_BLUR / scale)
    return cv2.resize(blurred, size, interpolation=cv2.INTER_AREA), rescale(points, np.divide(size, image.shape[1::-1]))
