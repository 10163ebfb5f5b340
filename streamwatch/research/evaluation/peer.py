"""The comparison pipeline: what one would put together from YuNet and MBF, a small network of ArcFace's kind."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image, unit
from streamwatch.errors import InputError
from streamwatch.faces.alignment import ARCFACE_POINTS, ARCFACE_SIZE, align, rescale
from streamwatch.faces.runtime import open_network
from streamwatch.video.frame import Frame

NAME = "YuNet + MBF"
DETECTOR, ENCODER = "yunet.onnx", "mbf.onnx"
INTERVAL = 0.199
MIN_SCORE = 0.6
DOUBLE_UNDER = 640
MIN_OVERLAP, MAX_GAP = 0.2, 1.0


@dataclass
class PeerTrack:
    box: Floats
    time: float
    total: Floats
    largest: tuple[float, Floats]
    """The time and box of the view that weighs most."""
    detections: int = 1


def overlap(boxes: Floats, box: Floats) -> Floats:
    """Intersection over union."""
    far = np.minimum(boxes[:, :2] + boxes[:, 2:4], box[:2] + box[2:4])
    shared = np.clip(far - np.maximum(boxes[:, :2], box[:2]), 0, None).prod(1)
    ratio: Floats = shared / (boxes[:, 2:4].prod(1) + box[2:4].prod() - shared)
    return ratio


class Peer:
    def __init__(self, folder: Path, min_score: float = MIN_SCORE) -> None:
        if not all((folder / name).is_file() for name in (DETECTOR, ENCODER)):
            raise InputError(f"{folder}: should hold {DETECTOR} and {ENCODER}")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._detector = cv2.FaceDetectorYN.create(str(folder / DETECTOR), "", (320, 320), min_score)
        self._encoder = open_network(folder / ENCODER)

    def detect(self, image: Image, double_small: bool = True) -> Floats:
        """A row for each face: its box, five points and score."""
        scale = 2 if double_small and image.shape[1] < DOUBLE_UNDER else 1
        if scale > 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        self._detector.setInputSize(image.shape[1::-1])
        faces = self._detector.detect(image)[1]
        if faces is None:
            return np.empty((0, 15))
        return np.hstack([faces[:, :4] / scale, rescale(faces[:, 4:14], 1 / scale), faces[:, 14:]])

    def central(self, image: Image, double_small: bool = True) -> Floats | None:
        middle = np.array(image.shape[1::-1]) / 2
        faces = list(self.detect(image, double_small))
        return min(faces, key=lambda face: np.hypot(*(face[:2] + face[2:4] / 2 - middle)), default=None)

    def embed(self, image: Image, face: Floats) -> Floats:
        chip = align(image, face[4:14].reshape(5, 2), ARCFACE_POINTS, ARCFACE_SIZE)
        planes = (chip[None, ..., ::-1].transpose(0, 3, 1, 2).astype(np.float32) - 127.5) / 127.5
        return unit(self._encoder.run(None, {self._encoder.get_inputs()[0].name: planes})[0][0])

    def enrol(self, photo: Image) -> Floats | None:
        # Doubling a photo's already large face only makes YuNet's points worse.
        face = self.central(photo, double_small=False)
        face = self.central(photo) if face is None else face
        return None if face is None else self.embed(photo, face)

    def follow(self, frames: Iterable[Frame]) -> list[PeerTrack]:
        tracks: list[PeerTrack] = []
        due = -math.inf
        for frame in frames:
            if frame.time < due:
                continue
            due = frame.time + INTERVAL
            image = frame.cut(frame.bounds, (frame.bounds.width, frame.bounds.height))
            for face in self.detect(image):
                weighted = self.embed(image, face) * face[2] * face[3]
                live = [track for track in tracks if 0 < frame.time - track.time <= MAX_GAP]
                overlaps = overlap(np.array([track.box for track in live]).reshape(-1, 4), face)
                if overlaps.max(initial=0) >= MIN_OVERLAP:
                    track = live[overlaps.argmax()]
                    track.box, track.time, track.total = face[:4], frame.time, track.total + weighted
                    track.detections += 1
                    track.largest = max(track.largest, (frame.time, face[:4]), key=lambda view: view[1][2:].prod())
                else:
                    tracks.append(PeerTrack(face[:4], frame.time, weighted, (frame.time, face[:4])))
        return tracks
