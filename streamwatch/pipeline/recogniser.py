"""Opens the encoders and the model that the settings name."""

from collections.abc import Callable

from streamwatch.arrays import Floats
from streamwatch.config import Matching
from streamwatch.faces.encoders import Encoders
from streamwatch.matching import model
from streamwatch.matching.search import Gallery, Search
from streamwatch.pipeline.matcher import Matcher


class Recogniser:
    def __init__(self, settings: Matching) -> None:
        self.settings = settings
        self.encoders = Encoders(settings.encoder)
        self.model = model.load(settings.model, self.encoders)

    def search(self, gallery: Gallery) -> Search:
        return Search(self.model, self.settings.method, gallery)

    def matcher(self, search: Search, on_stranger: Callable[[Floats], None] | None = None) -> Matcher:
        return Matcher(self.encoders, search, self.settings.false_alert_rate, on_stranger)
