"""What both papers' experiments share: one enrolled picture a person, and the others as probes."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamwatch.arrays import Floats, Ints, squared_distances
from streamwatch.matching.imaging import Shape, differences
from streamwatch.research.evaluation.measures import Identification, identification


@dataclass(frozen=True)
class Trial:
    gallery: Ints
    probes: Ints
    genuine: Floats

    @classmethod
    def among(cls, people: Ints, chosen: Floats) -> Trial:
        pictures = np.flatnonzero(chosen)
        gallery = pictures[np.unique(people[pictures], return_index=True)[1]]
        probes = np.setdiff1d(pictures, gallery)
        return cls(gallery, probes, people[probes, None] == people[gallery])

    def distances(self, probe_features: Floats, gallery_features: Floats) -> Floats:
        """Each argument has a row for every picture of the data set."""
        return np.sqrt(squared_distances(probe_features[self.probes], gallery_features[self.gallery]))

    def nearest(self, probe_features: Floats, gallery_features: Floats) -> Identification:
        return identification(-self.distances(probe_features, gallery_features), self.genuine)


def resized(pictures: Floats, shape: Shape, method: int = cv2.INTER_AREA) -> Floats:
    """A row for each picture."""
    return np.array([cv2.resize(picture, shape[::-1], interpolation=method).ravel() for picture in pictures], float)


def standardised(rows: Floats) -> Floats:
    scaled: Floats = (rows - rows.mean(1, keepdims=True)) / (rows.std(1, keepdims=True) + 1e-6)
    return scaled


def tikhonov(rows: Floats, formation: Floats, template: Shape, smoothness: float = 0.1) -> Floats:
    """Super-resolution alone: eq. 1 of the S2R2 paper."""
    penalty = differences(template)
    normal = formation.T @ formation + smoothness**2 * (penalty.T @ penalty).toarray()
    templates: Floats = rows @ np.linalg.solve(normal, formation.T).T
    return templates
