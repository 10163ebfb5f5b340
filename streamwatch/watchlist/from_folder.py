"""The people to look for, read from a folder of photos."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.enrolment import Enroller
from streamwatch.faces.folders import as_typed, people_in
from streamwatch.machine import cores
from streamwatch.matching.search import Gallery
from streamwatch.store.names import one_line
from streamwatch.tracklet import View
from streamwatch.watchlist.examining import examine


@dataclass(frozen=True)
class Sought:
    gallery: Gallery
    photo_of: Callable[[str], View]
    missing: list[str] = field(default_factory=list)
    """People who cannot be found, as none of their photos could be used."""


def from_folder(folder: Path, encoders: Encoders, warn: Callable[[str], None]) -> Sought:
    people: dict[str, list[Path]] = defaultdict(list)
    for name, paths in people_in(folder, warn).items():
        people[one_line(name)] += paths
    if not people:
        raise InputError(f"{folder}: the gallery is empty; it should hold NAME.jpg or NAME/*.jpg")
    features, photos = {}, {}
    with ThreadPoolExecutor(cores()) as pool:
        each_examined = pool.map(partial(examine, Enroller(encoders)), people.values())
        for (name, paths), examined in zip(people.items(), each_examined, strict=True):
            for place, reason in examined.refused.items():
                warn(f"{as_typed(paths[place])}: not enrolled: {reason}")
            if portraits := list(examined.accepted.values()):
                features[name] = np.mean([portrait.features for portrait in portraits], axis=0)
                photos[name] = portraits[0].view
    missing = [name for name in people if name not in features]
    if not features:
        raise InputError(f"{folder}: nobody to look for, as there is no usable photo of {', '.join(missing)}")
    return Sought(Gallery(list(features), np.array(list(features.values()))), photos.__getitem__, missing)
