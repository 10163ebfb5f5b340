"""Keeps a search up to date with the watchlist, without holding up the matching."""

import logging
import threading
import time

from streamwatch import metrics
from streamwatch.errors import StoreError
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Search
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.watchlist.gallery import load_gallery

log = logging.getLogger(__name__)
POLL_SECONDS = 0.5


class GalleryReloader(threading.Thread):
    def __init__(self, store: Store, recogniser: Recogniser) -> None:
        super().__init__(name="watchlist", daemon=True)
        self._store, self.recogniser = store, recogniser
        self._stopping = threading.Event()
        self._version = self._current_version()
        self.search = self._load()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        metrics.WATCHLIST.set(len(self.search.gallery.names))
        self._prepared(self.search)
        while not self._stopping.wait(POLL_SECONDS):
            try:
                if (version := self._current_version()) != self._version:
                    self.search, self._version = self._prepared(self._load()), version
                    metrics.WATCHLIST.set(len(self.search.gallery.names))
            except StoreError:
                metrics.STORE_FAILURES.inc()

    def _current_version(self) -> tuple[int, float | None]:
        with self._store.reading() as connection:
            return people.gallery_version(connection)

    def _prepared(self, search: Search) -> Search:
        for band in range(len(self.recogniser.model.bands)) if search.gallery.names else ():
            search.band(band)
        return search

    def _load(self) -> Search:
        search = self.recogniser.search(load_gallery(self._store, self.recogniser.encoders, time.time(), save=True))
        if count := len(search.gallery.names):
            log.info("Watchlist: looking for %d", count)
        else:
            log.warning("Watchlist: nobody is enrolled, so there will be no alerts; use `streamwatch enroll`")
        return search
