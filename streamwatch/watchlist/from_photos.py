"""One person to look for, from photos that the user says are all of that person."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import cv2
import numpy as np
import PIL.Image

from streamwatch.alerts.pictures import DARK, TILE, jpeg, tile
from streamwatch.arrays import Image
from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.enrolment import Enroller, belong_together
from streamwatch.faces.folders import as_typed, files_under, is_out_of_reach
from streamwatch.faces.photos import MIN_EYE_DISTANCE, SUFFIXES, Portraits
from streamwatch.matching.search import Gallery
from streamwatch.store.names import one_line
from streamwatch.tracklet import View
from streamwatch.watchlist.sought import Sought, SoughtPhoto

type Picture = str | os.PathLike[str] | bytes | Image | PIL.Image.Image
UNNAMED = "unnamed"
SHEET_COLUMNS, NUMBER_HEIGHT = 6, 40


@dataclass(frozen=True, eq=False, repr=False)
class Photo:
    """A picture, and which of its faces is meant, counted from 1 on the left."""

    picture: Picture
    face: int | None = None

    @property
    def path(self) -> Path | None:
        return Path(self.picture) if isinstance(self.picture, str | os.PathLike) else None

    def __repr__(self) -> str:
        return f"Photo({str(self.path) if self.path else type(self.picture).__name__!r}, face={self.face})"


class SeveralFaces(InputError):
    """A photo shows more than one person, and nothing says which is meant."""

    def __init__(self, label: str, path: Path | None, faces: Sequence[View]) -> None:
        super().__init__(f"{label}: shows {len(faces)} faces; choose one of this error's `sheet` with Photo(…, face=N)")
        self.path, self.count = path, len(faces)
        self.sheet = jpeg(_sheet(faces))
        """The numbered faces, as JPEG."""


def from_photos(
    photos: Picture | Photo | Iterable[Picture | Photo],
    name: str | None,
    encoders: Encoders,
    warn: Callable[[str], None],
) -> Sought:
    """The user picked each photo, so one that cannot be used is an error, and one that does not fit is still used."""
    single = isinstance(photos, str | os.PathLike | bytes | PIL.Image.Image | np.ndarray | Photo)
    given = [as_photo(each) for each in cast(Iterable[Picture | Photo], [photos] if single else photos)]
    enroller, portraits, shown, doubts = Enroller(encoders), [], [], []
    for number, photo in enumerate((photo for each in given for photo in _unpacked(each)), 1):
        label = f"photo {number}" if photo.path is None else as_typed(photo.path.name)
        label += f", face {photo.face}" if photo.face else ""
        portraits.append(enroller.from_view(face_in(photo, enroller.portraits, f"photo {number}")))
        shown.append(SoughtPhoto(label, portraits[-1].view))
        doubts += [f"{label}: {flaw}" for flaw in [portraits[-1].flaw] if flaw]
    if not portraits:
        raise InputError("nobody to look for, as there is no photo")
    features = np.array([portrait.features for portrait in portraits])
    doubts += [
        f"{photo.label}: seems to show someone else than the other photos. If it does, search without it."
        for photo, fits in zip(shown, belong_together(features, 0), strict=True)
        if not fits
    ]
    for doubt in doubts:
        warn(doubt)
    name = one_line(as_typed(name or (given[0].path.stem if given[0].path else "")))
    gallery = Gallery([name or UNNAMED], features.mean(0, keepdims=True))
    return Sought(gallery, lambda _: shown, len(shown), doubts=doubts)


def face_in(photo: Photo, portraits: Portraits, unnamed: str, least_eye_distance: float = MIN_EYE_DISTANCE) -> View:
    """Size does not say who is meant: the one sought may be the child beside the adult."""
    label = unnamed if photo.path is None else as_typed(photo.path)
    try:
        found = portraits.find(photo.path or _as_file(photo.picture))
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    faces = sorted((view for view in found if view.eye_distance >= least_eye_distance), key=lambda view: view.box[0])
    if not found:
        raise InputError(f"{label}: no face found")
    if not faces:
        size = int(max(view.eye_distance for view in found))
        raise InputError(f"{label}: face too small: {size} px between the eyes, {least_eye_distance:g} needed")
    if photo.face is None and len(faces) > 1:
        raise SeveralFaces(label, photo.path, faces)
    if photo.face is not None and not 1 <= photo.face <= len(faces):
        raise InputError(f"{label}: there is no face {photo.face}; it shows {len(faces)}, counted from 1")
    return faces[(photo.face or 1) - 1]


def as_photo(given: Picture | Photo) -> Photo:
    """`group.jpg:2` is the second face, unless a file has that very name."""
    photo = given if isinstance(given, Photo) else Photo(given)
    if photo.path and is_out_of_reach(photo.path) and (typed := re.fullmatch(r"(.+):([0-9]{1,4})", str(photo.path))):
        return Photo(typed[1], int(typed[2]))
    return photo


def as_rgb(picture: object) -> Image:
    if isinstance(picture, PIL.Image.Image):
        picture = np.asarray(picture.convert("RGB"))
    if not isinstance(picture, np.ndarray):
        raise InputError(f"a {type(picture).__name__} is not a picture")
    if picture.dtype != np.uint8 or picture.shape[2:] not in ((), (1,), (3,), (4,)) or min(picture.shape[:2]) < 2:
        raise InputError(
            f"an array must be uint8 and height × width × RGB, or grey, and this is {picture.dtype} {picture.shape}"
        )
    channels = np.atleast_3d(picture)
    return np.ascontiguousarray(channels[..., :3] if channels.shape[2] > 1 else channels.repeat(3, 2))


def _unpacked(photo: Photo) -> Iterator[Photo]:
    if photo.path is None or is_out_of_reach(photo.path) or not photo.path.is_dir():
        yield photo
    elif files := files_under(photo.path, SUFFIXES):
        yield from map(Photo, files)
    else:
        raise InputError(f"{as_typed(photo.path)}: the folder holds no photo")


def _as_file(picture: Picture) -> BinaryIO:
    if isinstance(picture, bytes):
        return io.BytesIO(picture)
    file = io.BytesIO()
    PIL.Image.fromarray(as_rgb(picture)).save(file, "PPM")
    return file


def _sheet(faces: Sequence[View]) -> Image:
    tiles = []
    for number, view in enumerate(faces, 1):
        tiles.append(cv2.copyMakeBorder(tile(view.shot), 4, NUMBER_HEIGHT, 4, 4, cv2.BORDER_CONSTANT, value=DARK))
        cv2.putText(tiles[-1], str(number), (TILE // 2 - 8, TILE + 34), (255, 255, 255), cv2.FontFace("sans"), 28)
    columns = min(len(tiles), SHEET_COLUMNS)
    tiles += [np.full_like(tiles[0], DARK)] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns)])
