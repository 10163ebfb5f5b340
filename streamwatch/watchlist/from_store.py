"""The people to look for, from the enrolled watchlist."""

import time

from streamwatch.config import Config
from streamwatch.errors import InputError, NotFound
from streamwatch.faces.encoders import Encoders
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.watchlist.gallery import load_gallery
from streamwatch.watchlist.sought import Sought, SoughtPhoto


def from_store(config: Config, encoders: Encoders) -> Sought:
    place = "the database" if config.database else config.state_dir
    nobody = InputError(f"nobody to look for: give --gallery DIR, or enrol people in {place}")
    try:
        store = Store.existing(config)
    except NotFound:
        raise nobody from None
    gallery = load_gallery(store, encoders, time.time(), save=False)
    if not gallery.names:
        raise nobody

    def photos_of(name: str) -> list[SoughtPhoto]:
        with store.reading() as connection:
            person = people.matched_as(connection, name)  # They may have been renamed or erased since.
            own = people.photo_ids(connection, [person.id])[person.id] if person else {}
            views = people.photos_by_id(connection, [photo for photo, used in own.items() if used])
        return [SoughtPhoto("Enrolled photo", view) for _, view in sorted(views.items())]

    with store.reading() as connection:
        return Sought(gallery, photos_of, len(people.templates(connection, time.time())))
