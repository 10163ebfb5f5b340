"""Divides a folder of people into those who are enrolled and the strangers."""

from pathlib import Path

import numpy as np

from streamwatch.config import Matching
from streamwatch.errors import InputError
from streamwatch.faces.photos import Portraits
from streamwatch.research.evaluation.filmed import Product, Tracks, clips, tracks_in
from streamwatch.simulation.filming import Camera, Clip
from streamwatch.training.people import Faces, Say, Split, load_views

FEWEST_ENROLLED, FEWEST_STRANGERS = 10, 10


class Study:
    """Everyone with a second photo is enrolled from the first and filmed in the second. The rest are strangers."""

    def __init__(self, folder: Path, split: Split, settings: Matching, say: Say) -> None:
        self.product, self._say = Product(settings), say
        self.faces = faces = Faces.encode(load_views(folder, split, Portraits(), say), self.product.encoders)
        first, repeated = faces.first_photos, np.bincount(faces.people) > 1
        self.enrolled, self.filmed = first[repeated], first[repeated] + 1
        self.different = faces.strangers()
        self.strangers = np.array([each for each in first[~repeated] if self.different[each, self.enrolled].all()], int)
        if len(self.enrolled) < FEWEST_ENROLLED or len(self.strangers) < FEWEST_STRANGERS:
            raise InputError(
                f"evaluation needs {FEWEST_ENROLLED} people with two photos and {FEWEST_STRANGERS} with one; "
                f"found {len(self.enrolled)} and {len(self.strangers)}"
            )
        self.photos = np.concatenate([self.filmed, self.strangers])
        """Those that are filmed."""
        self._takes: dict[Camera, tuple[dict[int, Clip], Tracks]] = {}

    def take(self, camera: Camera) -> tuple[dict[int, Clip], Tracks]:
        if camera not in self._takes:
            filmed = clips([self.faces.views[photo].shot for photo in self.photos], camera)
            self._takes[camera] = filmed, tracks_in(filmed)
            self._say(f"Filmed {len(self.photos)} faces at {describe(camera)}")
        return self._takes[camera]


def describe(camera: Camera) -> str:
    return f"{camera.eye_distance:g} px, {'grey' if camera.grey else 'colour'}"
