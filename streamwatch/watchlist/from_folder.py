"""The people to look for, read from a folder of photos."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.enrolment import Enroller, Lookalikes
from streamwatch.faces.folders import as_typed, people_in
from streamwatch.machine import in_threads
from streamwatch.matching.search import Gallery
from streamwatch.store.names import one_line
from streamwatch.watchlist.examining import examine
from streamwatch.watchlist.sought import Sought, SoughtPhoto


def from_folder(folder: Path, encoders: Encoders, warn: Callable[[str], None]) -> Sought:
    people: dict[str, list[Path]] = defaultdict(list)
    for name, paths in people_in(folder, warn).items():
        people[one_line(name)] += paths
    if not people:
        raise InputError(f"{folder}: the gallery is empty; it should hold NAME.jpg or NAME/*.jpg")
    features, photos, doubts, lookalikes = {}, {}, [], Lookalikes({}, len(people))
    everyone = in_threads(partial(examine, Enroller(encoders)), people.values())
    for (name, paths), examined in zip(people.items(), everyone, strict=True):
        for place, reason in examined.refused.items():
            warn(f"{as_typed(paths[place])}: not enrolled: {reason}")
        if not examined.accepted:
            continue
        features[name] = np.mean([portrait.features for portrait in examined.accepted.values()], axis=0)
        photos[name] = [SoughtPhoto(as_typed(paths[n].name), each.view) for n, each in examined.accepted.items()]
        if twin := lookalikes.add(name, features[name]):
            doubts.append(
                f"{twin} and {name} seem to be one person, but are sought as two, which can lose a match. "
                "Put one person's photos in a subfolder of the gallery, or give each with --photo."
            )
            warn(doubts[-1])
    missing = [name for name in people if name not in features]
    if not features:
        raise InputError(f"{folder}: nobody to look for, as there is no usable photo of {', '.join(missing)}")
    gallery = Gallery(list(features), np.array(list(features.values())))
    return Sought(gallery, photos.__getitem__, sum(map(len, photos.values())), missing, doubts)
