"""Makes a gallery of the enrolled people."""

import numpy as np

from streamwatch.faces.encoders import Encoders
from streamwatch.matching.search import Gallery
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.store.packing import pack_features, unpack_features


def load_gallery(store: Store, encoders: Encoders, current_at: float | None, save: bool) -> Gallery:
    """Photos that another encoder encoded are encoded again, and with `save` the result is stored."""
    key = encoders.key
    with store.reading() as connection:
        templates = people.templates(connection, current_at)
        renewed = {
            template.photo_id: encoders.enrol(people.photo(connection, template.photo_id).shot)[0]
            for template in templates
            if template.encoder != key
        }
    if save and renewed:
        with store.writing() as connection:
            for photo_id, features in renewed.items():
                people.set_features(connection, photo_id, key, features)
    if not templates:
        return Gallery([], np.empty((0, 0), np.float32))
    rows = [pack_features(renewed[each.photo_id]) if each.photo_id in renewed else each.features for each in templates]
    features = unpack_features(rows)
    firsts = [row for row, each in enumerate(templates) if row == 0 or each.name != templates[row - 1].name]
    if len(firsts) < len(templates):
        features = np.add.reduceat(features, firsts) / np.diff([*firsts, len(templates)]).astype(np.float32)[:, None]
    return Gallery([templates[row].name for row in firsts], features)
