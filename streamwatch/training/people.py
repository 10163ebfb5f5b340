"""Loads the faces of a folder of people, for fitting or for measuring."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal, TypeVar

import numpy as np

from streamwatch.arrays import Floats, Ints, unit
from streamwatch.errors import InputError
from streamwatch.faces.encoders import BUNDLED_FEATURES, Encoders
from streamwatch.faces.folders import people_in
from streamwatch.faces.photos import Portraits, read_photo
from streamwatch.tracklet import View

Split = Literal["all", "fit", "report"]
Say = Callable[[str], None]
Photo = TypeVar("Photo")
UNNAMED = "_"
SAME_PHOTO = 0.93


def in_split(name: str, split: Split) -> bool:
    """A third of all names are for fitting and the rest for reporting, whatever folder they are in."""
    return split == "all" or (hashlib.sha1(name.encode()).digest()[1] % 3 == 0) == (split == "fit")


@dataclass(frozen=True)
class Faces:
    views: list[View]
    people: Ints
    """Each view's person, counted from 0."""
    features: Floats

    @classmethod
    def encode(cls, named: list[tuple[str, View]], encoders: Encoders) -> "Faces":
        people = np.unique([name for name, _ in named], return_inverse=True)[1]
        features = np.array([encoders.enrol(view.shot)[0] for _, view in named])
        return cls([view for _, view in named], people, features)

    def __getitem__(self, chosen: Ints) -> "Faces":
        return Faces(
            [self.views[i] for i in np.arange(len(self.views))[chosen]], self.people[chosen], self.features[chosen]
        )

    @property
    def first_photos(self) -> Ints:
        return np.unique(self.people, return_index=True)[1]

    def strangers(self) -> Floats:
        """views × views: true for two people. Collections hold the odd photo under two names, and those are one."""
        sharp = unit(self.features[:, :BUNDLED_FEATURES])
        same = np.eye(self.people.max() + 1, dtype=bool)
        first, second = np.nonzero(sharp @ sharp.T > SAME_PHOTO)
        same[self.people[first], self.people[second]] = True
        different: Floats = ~same[np.ix_(self.people, self.people)]
        return different


def load_views(folder: Path, split: Split, portraits: Portraits, say: Say) -> list[tuple[str, View]]:
    named = []
    for name, paths in people_in(folder).items():
        for path in paths if in_split(name, split) else ():
            try:
                named.append((name, portraits.central(read_photo(path))))
            except InputError as error:
                say(f"{path}: {error}")
    return named


def load_strangers(source: Path, limit: int, portraits: Portraits) -> Iterator[View]:
    """One face of each of up to `limit` people in a folder or ZIP file. Under `_`, each photo is another person."""
    for file in _one_photo_each(source, limit):
        with suppress(InputError):
            yield portraits.central(read_photo(file))


def _one_photo_each(source: Path, limit: int) -> Iterator[Path | BinaryIO]:
    if not zipfile.is_zipfile(source):
        yield from _chosen(people_in(source), limit)
        return
    with zipfile.ZipFile(source) as archive:
        people: dict[str, list[str]] = {}
        for name in archive.namelist():
            if not name.endswith("/"):
                people.setdefault(name.partition("/")[0], []).append(name)
        yield from (io.BytesIO(archive.read(name)) for name in _chosen(people, limit))


def _chosen(people: dict[str, list[Photo]], limit: int) -> list[Photo]:
    unnamed = people.pop(UNNAMED, [])
    named = [photos[0] for photos in people.values() if photos][:limit]
    return named + [unnamed[i] for i in np.random.default_rng(0).permutation(len(unnamed))[: limit - len(named)]]
