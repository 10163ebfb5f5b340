"""The networks, the model and the gallery that a matcher judges with. A reload keeps them if it can."""

from contextlib import suppress
from pathlib import Path

from streamwatch.alerts.suppression import Suppressor
from streamwatch.config import Config
from streamwatch.matching.matcher import Matcher
from streamwatch.matching.recogniser import Recogniser
from streamwatch.store.database import Store
from streamwatch.watchlist.reloading import GalleryReloader


class Judging:
    def __init__(self, store: Store, config: Config) -> None:
        self._made_from = _ingredients(config)
        recogniser = Recogniser(config.matching, config.speed.provider)
        self.reloader, self.suppressor = GalleryReloader(store, recogniser), Suppressor(recogniser.encoders)
        self._matchers: dict[str, Matcher] = {}

    def serves(self, config: Config) -> bool:
        return self._made_from == _ingredients(config)

    def matcher_of(self, node: str) -> Matcher:
        search = self.reloader.search
        if node not in self._matchers:
            self._matchers[node] = self.reloader.recogniser.matcher(search)
        self._matchers[node].search = search
        return self._matchers[node]


def _ingredients(config: Config) -> list[object]:
    """The settings, and the state of the files that they name."""
    found: list[object] = [config.matching, config.speed.provider]
    for path in config.matching.model, config.matching.encoder:
        with suppress(OSError):
            status = Path(path).stat() if path else None
            found.append(status and (status.st_ino, status.st_size, status.st_ctime_ns))
    return found
