"""Makes a gallery of the enrolled people, from the features that are stored with their photos."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.encoders import Encoders
from streamwatch.machine import in_threads
from streamwatch.matching.search import Gallery
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.store.packing import pack_features, unpack_features
from streamwatch.store.people import Template

log = logging.getLogger(__name__)
REPORT_SECONDS = 10
BATCH = 100
"""Photos in one transaction, so that no alert waits for long."""


def load_gallery(store: Store, encoders: Encoders, current_at: float | None, save: bool) -> Gallery:
    """Photos that another encoder encoded are encoded again, and with `save` the result is stored."""
    with store.reading() as connection:
        templates = people.templates(connection, current_at)
    key = encoders.key
    renewed = encode_again(store, encoders, [each for each in templates if each.encoder != key])
    if save:
        save_features(store, key, renewed)
    return gallery_of([each for each in templates if each.encoder == key or each.photo_id in renewed], renewed)


def gallery_of(templates: Sequence[Template], replacements: Mapping[int, Floats]) -> Gallery:
    """`templates` has each person's together. Features in `replacements` take the place of the stored ones."""
    if not templates:
        return Gallery([], np.empty((0, 0), np.float32))
    features = unpack_features(
        [pack_features(replacements[t.photo_id]) if t.photo_id in replacements else t.features for t in templates]
    )
    firsts = [row for row, each in enumerate(templates) if row == 0 or each.name != templates[row - 1].name]
    if len(firsts) < len(templates):
        features = np.add.reduceat(features, firsts) / np.diff([*firsts, len(templates)]).astype(np.float32)[:, None]
    return Gallery([templates[row].name for row in firsts], features)


def encode_again(
    store: Store, encoders: Encoders, templates: Sequence[Template], stopping: threading.Event | None = None
) -> dict[int, Floats]:
    """Features by photo id, but for the photos that are removed meanwhile."""
    features: dict[int, Floats] = {}
    reported = time.monotonic()
    for first in range(0, len(templates), BATCH):
        if stopping and stopping.is_set():
            break
        with store.reading() as connection:
            views = people.photos_by_id(connection, [each.photo_id for each in templates[first : first + BATCH]])
        features.update(zip(views, in_threads(lambda view: encoders.enrol(view.shot), views.values()), strict=True))
        if time.monotonic() - reported > REPORT_SECONDS:
            log.warning("Watchlist: %d of %d photos are encoded again", len(features), len(templates))
            reported = time.monotonic()
    return features


def save_features(store: Store, key: str, features: Mapping[int, Floats]) -> None:
    photo_ids = list(features)
    for first in range(0, len(photo_ids), BATCH):
        with store.writing() as connection:
            for photo_id in photo_ids[first : first + BATCH]:
                people.set_features(connection, photo_id, key, features[photo_id])
