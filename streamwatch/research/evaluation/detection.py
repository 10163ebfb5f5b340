"""The detector beside YuNet: average precision on WIDER FACE, and eye error on MUCT."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import eye_distance, rescale
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.picture import Still
from streamwatch.research.evaluation.datasets import muct_eyes, read_image, read_table
from streamwatch.research.evaluation.peer import Peer, overlap
from streamwatch.research.evaluation.tables import Result, Table

FACE_SIZES = ((8, 16), (16, 32), (32, 64), (64, 10_000))
EYE_DISTANCES = (5, 8, 12, 32)
MIN_OVERLAP, LOWEST_SCORE = 0.4, 0.12
EYE_PHOTOS = 300
Eyes = Callable[[Image], Floats | None]


def run(data: Path, peers: Path | None) -> Iterator[Result]:
    finder, aligner = FaceFinder(), Aligner()

    def boxes(image: Image) -> Floats:
        faces = finder.find(Still(image), [Still(image).bounds], min_score=LOWEST_SCORE)
        return np.array([[*face.box, face.score] for face in faces]).reshape(-1, 5)

    def eyes(image: Image) -> Floats | None:
        faces = finder.find(Still(image), [Still(image).bounds])
        return aligner.refine(image, faces[0].points)[:2] if faces else None

    detectors: dict[str, tuple[Callable[[Image], Floats], Eyes]] = {"streamwatch": (boxes, eyes)}
    if peers:
        eager, peer = Peer(peers, LOWEST_SCORE), Peer(peers)
        detectors["YuNet"] = (
            lambda image: eager.detect(image, double_small=False)[:, [0, 1, 2, 3, 14]],
            lambda image: None if (face := peer.central(image)) is None else face[4:8].reshape(2, 2),
        )
    truth = defaultdict(list)
    for row in read_table(data / "wider" / "boxes.csv"):
        truth[row["image"]].append([float(row[key]) for key in ("x", "y", "width", "height", "ignore")])
    paths = {path.name: path for path in (data / "wider").rglob("*.jpg")}
    precision = Table(
        f"Average precision on {len(truth)} WIDER FACE pictures, by face size",
        ["Detector", *(f"{low}–{high} px" for low, high in FACE_SIZES[:-1]), "Larger"],
    )
    unseen = [(path, marks) for path, marks in sorted(muct_eyes(data).items()) if int(path.parent.name) % 2 == 0]
    photos = [(read_image(path), marks) for path, marks in unseen[:: max(len(unseen) // EYE_PHOTOS, 1)]]
    errors = Table(
        f"Median eye error over eye distance (share of faces found), {len(photos)} MUCT photos",
        ["Detector", *(f"{size} px" for size in EYE_DISTANCES)],
    )
    for name, (find_boxes, find_eyes) in detectors.items():
        pictures = [(find_boxes(read_image(paths[image])), np.array(rows)) for image, rows in truth.items()]
        precision.rows.append([name, *(f"{average_precision(pictures, *sizes):.2f}" for sizes in FACE_SIZES)])
        errors.rows.append([name, *(_eye_error(photos, size, find_eyes) for size in EYE_DISTANCES)])
    yield from (precision, errors)


def average_precision(pictures: list[tuple[Floats, Floats]], smallest: float, largest: float) -> float:
    """Each picture's detections (box, score) and true faces (box, ignore). Faces of other sizes count for nothing."""
    outcomes, total = [], 0
    for detections, faces in pictures:
        sizes = np.sqrt(faces[:, 2] * faces[:, 3])
        counted = (faces[:, 4] == 0) & (sizes >= smallest) & (sizes < largest)
        total += counted.sum()
        taken = np.zeros(len(faces), bool)
        for detection in detections[np.argsort(-detections[:, 4])]:
            overlaps = overlap(faces, detection) * ~taken
            if overlaps.max() >= MIN_OVERLAP:
                taken[overlaps.argmax()] = True
                outcomes += [(detection[4], True)] * int(counted[overlaps.argmax()])
            elif smallest <= np.sqrt(detection[2] * detection[3]) < largest:
                outcomes.append((detection[4], False))
    hits = np.array([hit for _, hit in sorted(outcomes, reverse=True)])
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(np.sum(np.maximum.accumulate(precision[::-1])[::-1] * hits) / max(total, 1))


def _eye_error(photos: list[tuple[Image, Floats]], size: float, find_eyes: Eyes) -> str:
    errors = []
    for photo, marks in photos:
        scale = size / eye_distance(marks)
        found = find_eyes(cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        if found is not None:
            errors.append(np.linalg.norm(found - rescale(marks, scale), axis=1).mean() / size)
    return f"{np.median(errors):.3f} ({len(errors) / len(photos):.0%})" if errors else "none found"
