"""Keeps a search up to date with the watchlist, without holding up the matching."""

import logging
import statistics
import threading
import time

from streamwatch import metrics
from streamwatch.errors import StoreError
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Search
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.store.people import Template
from streamwatch.watchlist.gallery import encode_again, gallery_of, load_gallery, save_features
from streamwatch.watchlist.interim import Interim

log = logging.getLogger(__name__)
POLL_SECONDS = 0.5
ENCODED_AT_ONCE = 100
"""Photos that are encoded again before the first verdict. More than a second's worth are done in the background."""


class GalleryReloader(threading.Thread):
    def __init__(self, store: Store, recogniser: Recogniser) -> None:
        super().__init__(name="watchlist", daemon=True)
        self._store, self.recogniser = store, recogniser
        self._stopping, self._renewed = threading.Event(), threading.Event()
        self._version = self._current_version()
        templates = self._templates()
        self._stale = [each for each in templates if each.encoder != recogniser.encoders.key]
        self._interim: Interim | None = None
        if len(self._stale) > ENCODED_AT_ONCE:
            interim = Interim(recogniser, statistics.mode(each.encoder for each in self._stale))
            self._interim = interim if interim.possible else None
        self.search = self._load() if self._stale else self._announced(recogniser.search(gallery_of(templates, {})))

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        metrics.WATCHLIST.set(len(self.search.gallery.names))
        self.search.prepare()
        if self._interim:
            threading.Thread(target=self._renew, name="encoding", daemon=True).start()
        while not self._stopping.wait(POLL_SECONDS):
            try:
                if self._interim and self._renewed.is_set():
                    self._interim = self._version = None
                if (version := self._current_version()) != self._version:
                    search = self._load()
                    search.prepare()
                    self.search, self._version = search, version
                    metrics.WATCHLIST.set(len(search.gallery.names))
            except StoreError:
                metrics.STORE_FAILURES.inc()

    def _renew(self) -> None:
        """Nothing is saved until all is done, so that a restart still finds the earlier features whole."""
        log.info("Watchlist: encoding %d photos again; until then, their earlier features are used", len(self._stale))
        encoders = self.recogniser.encoders
        while not (self._renewed.is_set() or self._stopping.is_set()):
            try:
                features = encode_again(self._store, encoders, self._stale, self._stopping)
                if not self._stopping.is_set():
                    save_features(self._store, encoders.key, features)
                    self._stale = []
                    self._renewed.set()
            except StoreError:
                metrics.STORE_FAILURES.inc()
                self._stopping.wait(POLL_SECONDS)

    def _current_version(self) -> tuple[int, float | None] | None:
        with self._store.reading() as connection:
            return people.gallery_version(connection)

    def _templates(self) -> list[Template]:
        with self._store.reading() as connection:
            return people.templates(connection, time.time())

    def _load(self) -> Search:
        if self._interim:
            return self._announced(self._interim.search(self._store, self._templates()))
        gallery = load_gallery(self._store, self.recogniser.encoders, time.time(), save=True)
        return self._announced(self.recogniser.search(gallery))

    @staticmethod
    def _announced(search: Search) -> Search:
        if count := len(search.gallery.names):
            log.info("Watchlist: looking for %d", count)
        else:
            log.warning("Watchlist: nobody is enrolled, so there will be no alerts; use `streamwatch enroll`")
        return search
