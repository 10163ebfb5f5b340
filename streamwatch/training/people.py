"""Loads the faces of a folder or ZIP file of people, for fitting or for measuring."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from streamwatch.arrays import Floats, Ints
from streamwatch.errors import InputError
from streamwatch.faces.embeddings import Embeddings
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.folders import people_in
from streamwatch.faces.photos import Portraits, read_photo
from streamwatch.machine import in_threads
from streamwatch.tracklet import View

Split = Literal["all", "fit", "report"]
Say = Callable[[str], None]
Named = tuple[str, View]
UNNAMED = "_"
PHOTOS_EACH = 4
SAME_PHOTO = 12
"""A likeness that two photos of one person seldom reach, and two people's never."""


def in_split(name: str, split: Split) -> bool:
    """A third of all names are for fitting and the rest for reporting, whatever folder they are in."""
    return split == "all" or (hashlib.sha1(name.encode()).digest()[1] % 3 == 0) == (split == "fit")


@dataclass(frozen=True)
class Faces:
    views: list[View]
    people: Ints
    """Each view's person, counted from 0."""
    features: Floats
    """Of each, as if it were enrolled."""

    @classmethod
    def encode(cls, named: Sequence[Named], encoders: Encoders) -> Faces:
        views, people = [view for _, view in named], np.unique([name for name, _ in named], return_inverse=True)[1]
        return cls(views, people, np.array(in_threads(lambda view: encoders.enrol(view.shot), views)))

    @property
    def first_photos(self) -> Ints:
        return np.unique(self.people, return_index=True)[1]

    @property
    def sharp_features(self) -> Floats:
        """Without those of the small copies."""
        return self.features[:, : self.features.shape[1] // 2]

    def strangers(self, same_from: float = SAME_PHOTO) -> Floats:
        """views × views: true for two people. Collections hold the odd photo under two names, and those are one."""
        embeddings, same = Embeddings(self.features), np.eye(self.people.max() + 1, dtype=bool)
        first, second = np.nonzero(embeddings.likeness(embeddings) > same_from)
        same[self.people[first], self.people[second]] = True
        different: Floats = ~same[np.ix_(self.people, self.people)]
        return different


def load_views(folder: Path, split: Split, portraits: Portraits, say: Say) -> list[Named]:
    named = []
    for name, paths in people_in(folder).items():
        for path in paths if in_split(name, split) else ():
            try:
                named.append((name, portraits.central(read_photo(path))))
            except InputError as error:
                say(f"{path}: {error}")
    return named


def load_collection(source: Path, limit: int, portraits: Portraits) -> Iterator[Named]:
    """Up to `limit` faces from a folder or ZIP file, a few of each person. Under `_`, each is another person."""
    for name, file in _photos(source, limit):
        with suppress(InputError):
            yield f"{source}/{name}", portraits.central(read_photo(file))


def _photos(source: Path, limit: int) -> Iterator[tuple[str, Path | BinaryIO]]:
    if not zipfile.is_zipfile(source):
        yield from _chosen(people_in(source), limit)
        return
    with zipfile.ZipFile(source) as archive:
        people: dict[str, list[str]] = {}
        for name in archive.namelist():
            if not name.endswith("/"):
                people.setdefault(name.partition("/")[0], []).append(name)
        yield from ((person, io.BytesIO(archive.read(name))) for person, name in _chosen(people, limit))


def _chosen[Photo](people: dict[str, list[Photo]], limit: int) -> list[tuple[str, Photo]]:
    unnamed = people.pop(UNNAMED, [])
    named = [(name, photo) for name, photos in people.items() for photo in photos[:PHOTOS_EACH]][:limit]
    others = np.random.default_rng(0).permutation(len(unnamed))[: limit - len(named)]
    return named + [(f"{UNNAMED}/{number}", unnamed[number]) for number in others]
