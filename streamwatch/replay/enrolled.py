"""The people to look for, from the enrolled watchlist."""

import time
from pathlib import Path

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.pipeline.watchlist import load_gallery
from streamwatch.replay.gallery import Sought
from streamwatch.store import people
from streamwatch.store.database import FILE_NAME, Store
from streamwatch.tracklet import View


def from_store(state_dir: Path, encoders: Encoders) -> Sought:
    nobody = InputError(f"nobody to look for: give --gallery DIR, or enrol people in {state_dir}")
    if not (state_dir / FILE_NAME).exists():
        raise nobody
    store = Store(state_dir)
    gallery = load_gallery(store, encoders, time.time(), save=False)
    if not gallery.names:
        raise nobody

    def photo_of(name: str) -> View:
        with store.reading() as connection:
            return people.first_photo(connection, name)

    return Sought(gallery, photo_of)
