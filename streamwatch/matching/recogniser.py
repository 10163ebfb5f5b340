"""Opens the encoders and the model that the settings name."""

from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version

from streamwatch.arrays import Floats
from streamwatch.config import Matching
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.runtime import CPU, fingerprint
from streamwatch.matching import model
from streamwatch.matching.matcher import Matcher
from streamwatch.matching.search import Gallery, Search


def encoders_for(settings: Matching) -> Encoders:
    """The encoders whose features are stored under these settings."""
    return Encoders(settings.encoder)


class Recogniser:
    def __init__(self, settings: Matching, provider: str = CPU) -> None:
        self.settings = settings
        self.encoders = Encoders(settings.encoder, provider=provider)
        self.model = model.load(settings.model, self.encoders)

    @cached_property
    def fingerprint(self) -> str:
        """The same wherever the same footage gives the same scores."""
        return f"{version('streamwatch')}+{self.encoders.key}+{fingerprint(self.settings.model or model.BUNDLED)}"

    def search(self, gallery: Gallery) -> Search:
        return Search(self.model, self.settings.method, gallery)

    def matcher(self, search: Search, on_stranger: Callable[[Floats], None] | None = None) -> Matcher:
        return Matcher(self.encoders, search, self.settings.false_alert_rate, on_stranger)
