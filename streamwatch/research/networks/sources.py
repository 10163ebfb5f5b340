"""Builds the training archives from public data sets, as their authors lay them out."""

import hashlib
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image, Shot
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import align
from streamwatch.faces.detector import overlaps
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.folders import files_under, people_in
from streamwatch.faces.photos import SUFFIXES, Portraits, read_photo
from streamwatch.faces.picture import Still
from streamwatch.files import replacing
from streamwatch.outputs import CHIPS, SCENES
from streamwatch.research.networks import scenes
from streamwatch.research.networks.augment import SOURCE_POINTS, SOURCE_SIZE
from streamwatch.training.people import UNNAMED, Say

MUCT_NAME = re.compile(r"i(\d{3})[a-z][a-e]")
SMALLEST_CHIP_FACE, SMALLEST_MARKED_FACE = 60, 16
WIDER_INVALID = 7


def write_chips(
    archive: Path, lfw: Sequence[Path], muct: Sequence[Path], utkface: Sequence[Path], wider: Path | None, say: Say
) -> int:
    count = 0
    with replacing(archive, CHIPS) as temporary, zipfile.ZipFile(temporary, "w") as files:
        for count, (person, shot) in enumerate(_faces(lfw, muct, utkface, wider, say), 1):
            files.writestr(f"{person}/{count}.webp", _webp(align(*shot, SOURCE_POINTS, SOURCE_SIZE)))
        if not count:
            raise InputError("no faces found; name data sets with --lfw, --muct, --utkface or --wider")
    return count


def write_scenes(archive: Path, wider: Path | None, faceless: Sequence[Path]) -> int:
    if wider is None:
        raise InputError("name WIDER FACE with --wider")
    index: dict[str, list[list[float]]] = {}
    empty = (
        (read_photo(path), np.empty((0, scenes.COLUMNS)))
        for folder in faceless
        for path in files_under(folder, SUFFIXES)
    )
    with replacing(archive, SCENES) as temporary, zipfile.ZipFile(temporary, "w") as files:
        for source in _wider(wider), empty:
            for picture, faces in source:
                name = f"{len(index)}.webp"
                files.writestr(name, _webp(picture))
                index[name] = faces.round(1).tolist()
        files.writestr(scenes.INDEX, json.dumps(index))
    return len(index)


def _faces(
    lfw: Sequence[Path], muct: Sequence[Path], utkface: Sequence[Path], wider: Path | None, say: Say
) -> Iterator[tuple[str, Shot]]:
    """Half of LFW's and of MUCT's people are left out, so that there are people to measure on."""
    photos = [(UNNAMED, path) for folder in utkface for path in files_under(folder, SUFFIXES)]
    for folder in lfw:
        people = people_in(folder).items()
        photos += [
            (name, path) for name, paths in people if hashlib.sha1(name.encode()).digest()[0] % 2 for path in paths
        ]
    for folder in muct:
        numbered = ((MUCT_NAME.match(path.name), path) for path in files_under(folder, SUFFIXES))
        photos += [(f"muct{number[1]}", path) for number, path in numbered if number and int(number[1]) % 2]
    portraits = Portraits()
    for person, path in photos:
        try:
            yield person, portraits.central(read_photo(path)).shot
        except InputError as error:
            say(f"{path}: {error}")
    for picture, faces in _wider(wider) if wider else ():
        for face in faces[(faces[:, scenes.HAS_POINTS] > 0) & (faces[:, 2] >= SMALLEST_CHIP_FACE)]:
            yield UNNAMED, (picture, face[scenes.POINTS].reshape(5, 2))


def _wider(folder: Path) -> Iterator[tuple[Image, Floats]]:
    """The training pictures and their faces. WIDER FACE has no landmarks, so the bundled networks label them."""
    listing = folder / "wider_face_split" / "wider_face_train_bbx_gt.txt"
    if not listing.is_file():
        raise InputError(f"{listing}: missing")
    finder, aligner, lines = FaceFinder(), Aligner(), iter(listing.read_text("utf-8").splitlines())
    for name in lines:
        count = int(next(lines))
        # A picture without faces still has one line of zeros.
        rows = np.array([next(lines).split() for _ in range(max(count, 1))], float)[:count]
        picture = cv2.imread(str(folder / "WIDER_train" / "images" / name))
        if picture is None:
            raise InputError(f"{folder / 'WIDER_train' / 'images' / name}: missing or not a picture")
        faces = np.zeros((count, scenes.COLUMNS))
        faces[:, scenes.BOX], faces[:, scenes.IGNORE] = rows[:, :4], rows[:, WIDER_INVALID]
        for number in np.flatnonzero(faces[:, 2:4].min(1) >= SMALLEST_MARKED_FACE):
            box = faces[number, scenes.BOX]
            for found in finder.find(Still(picture), [], [box]):
                if overlaps(found.box, box) and found.trust > 0.5:
                    faces[number, scenes.POINTS] = aligner.refine(picture, found.points).ravel()
                    faces[number, scenes.HAS_POINTS] = 1
        yield picture, faces


def _webp(picture: Image) -> bytes:
    return cv2.imencode(".webp", picture, [cv2.IMWRITE_WEBP_QUALITY, 90])[1].tobytes()
