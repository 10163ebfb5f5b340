"""The people to look for, read from a folder of photos."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.enrolment import Enroller
from streamwatch.faces.folders import as_typed, people_in
from streamwatch.machine import cores
from streamwatch.matching.search import Gallery
from streamwatch.tracklet import View


@dataclass(frozen=True)
class Sought:
    gallery: Gallery
    photo_of: Callable[[str], View]
    missing: list[str] = field(default_factory=list)
    """People who cannot be found, as none of their photos could be used."""


def from_folder(folder: Path, encoders: Encoders, warn: Callable[[str], None]) -> Sought:
    people = people_in(folder, warn)
    if not people:
        raise InputError(f"{folder}: the gallery is empty; it should hold NAME.jpg or NAME/*.jpg")
    features, photos = {}, {}
    with ThreadPoolExecutor(cores()) as pool:
        for name, enrolment in zip(people, pool.map(Enroller(encoders).person, people.values()), strict=True):
            for path, reason in enrolment.refused:
                warn(f"{as_typed(path)}: not enrolled: {reason}")
            if enrolment.accepted:
                features[name] = np.mean([portrait.features for _, portrait in enrolment.accepted], axis=0)
                photos[name] = enrolment.accepted[0][1].view
    missing = [name for name in people if name not in features]
    if not features:
        raise InputError(f"{folder}: nobody to look for, as there is no usable photo of {', '.join(missing)}")
    return Sought(Gallery(list(features), np.array(list(features.values()))), photos.__getitem__, missing)
