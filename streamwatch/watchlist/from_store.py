"""The people to look for, from the enrolled watchlist."""

import time

from streamwatch.config import Config
from streamwatch.errors import InputError, NotFound
from streamwatch.faces.encoders import Encoders
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.tracklet import View
from streamwatch.watchlist.from_folder import Sought
from streamwatch.watchlist.gallery import load_gallery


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

    def photo_of(name: str) -> View:
        with store.reading() as connection:
            return people.first_photo(connection, name)

    return Sought(gallery, photo_of)
