"""Opens the model and the encoders that the settings name."""

from functools import cached_property
from importlib.metadata import version

from streamwatch.config import Matching
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.runtime import CPU, fingerprint
from streamwatch.matching import model_file
from streamwatch.matching.matcher import Matcher
from streamwatch.matching.search import Gallery, Scorer, Search


def encoders_for(settings: Matching) -> Encoders:
    """The encoders whose features are stored under these settings."""
    if settings.model is None:
        return Encoders(settings.encoder)
    return model_file.open_encoders(model_file.load(settings.model, settings.encoder), settings.encoder)


class Recogniser:
    def __init__(self, settings: Matching, provider: str = CPU) -> None:
        self.settings, self.provider = settings, provider
        self.model = model_file.load(settings.model, settings.encoder)
        self.encoders = model_file.open_encoders(self.model, settings.encoder, provider)
        model_file.check_encoders(self.model, settings.model, self.encoders)
        self.scorer = Scorer(self.model, settings.method, self.encoders)

    @cached_property
    def fingerprint(self) -> str:
        """The same wherever the same footage gives the same scores."""
        model = fingerprint(self.settings.model or model_file.BUNDLED)
        return f"{version('streamwatch')}+{self.encoders.key}+{model}"

    def search(self, gallery: Gallery) -> Search:
        return Search(self.scorer, gallery)

    def matcher(self, search: Search) -> Matcher:
        return Matcher(search, self.settings.false_alert_rate)
