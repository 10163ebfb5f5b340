"""Reads the research data. docs/training.md gives the folder's layout."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image, Ints
from streamwatch.errors import InputError
from streamwatch.faces.alignment import align

FACE_SIZE = 96
EYES_IN_FACE = np.array([(29.0, 32.0), (66.0, 32.0)])
YALE_LIGHT = re.compile(r"A([+-]\d+)E([+-]\d+)")
YALE_STEEPEST_DEGREES = 52
MUCT_TWIN = 248


@dataclass(frozen=True)
class Controlled:
    """Aligned grey faces under controlled light. Each person's first picture is the one to enrol."""

    name: str
    pictures: Floats
    people: Ints
    training: Floats
    """True for the pictures of people who are for fitting."""
    lights: Floats | None = None


def read_table(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise InputError(f"{path}: missing; docs/training.md gives the layout of the research data")
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def read_image(path: Path, mode: int = cv2.IMREAD_COLOR) -> Image:
    image = cv2.imread(str(path), mode)
    if image is None:
        raise InputError(f"{path}: missing or not a picture")
    return image


def muct_eyes(data: Path) -> dict[Path, Floats]:
    keys = ("left_x", "left_y", "right_x", "right_y")
    rows = read_table(data / "muct" / "eyes.csv")
    return {data / "muct" / row["image"]: np.array([float(row[key]) for key in keys]).reshape(2, 2) for row in rows}


def muct(data: Path) -> Controlled:
    """Its cameras fire together, so the enrolled lighting is left out of the probes."""
    by_person = defaultdict(list)
    for path, eyes in sorted(muct_eyes(data).items()):
        by_person[int(path.parent.name)].append((path, eyes))
    pictures, people = [], []
    for person, photos in by_person.items():
        lighting = photos[0][0].name[4]
        for path, eyes in [photos[0], *(photo for photo in photos if photo[0].name[4] != lighting)] * (
            person != MUCT_TWIN
        ):
            pictures.append(align(read_image(path, cv2.IMREAD_GRAYSCALE), eyes, EYES_IN_FACE, FACE_SIZE))
            people.append(person)
    return Controlled("MUCT", np.array(pictures, np.float32), np.array(people), np.array(people) % 2 == 1)


def yale(data: Path) -> Controlled:
    """The frontal light is enrolled. Lights so steep that half of the face is black are left out."""
    rows = []
    for person, folder in enumerate(sorted((data / "yaleb").glob("yaleB*"))):
        for path in folder.iterdir():
            if angles := YALE_LIGHT.search(path.name):
                azimuth, elevation = np.radians([int(angle) for angle in angles.groups()])
                light = np.array(
                    [np.sin(azimuth) * np.cos(elevation), np.sin(elevation), np.cos(azimuth) * np.cos(elevation)]
                )
                if light[2] > np.cos(np.radians(YALE_STEEPEST_DEGREES)):
                    picture = cv2.resize(read_image(path, cv2.IMREAD_GRAYSCALE), (FACE_SIZE, FACE_SIZE))
                    rows.append(((person, -light[2], path.name), picture, light))
    if not rows:
        raise InputError(f"{data / 'yaleb'}: missing; docs/training.md gives the layout of the research data")
    keys, pictures, lights = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    people = np.array([key[0] for key in keys])
    return Controlled("Yale B", np.array(pictures, np.float32), people, people % 2 == 1, np.array(lights))
