"""Searches the stored features of an earlier encoder, while a large watchlist is encoded again for a new one."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamwatch.arrays import Floats
from streamwatch.faces.embeddings import BUNDLED_WIDTH
from streamwatch.faces.other_encoders import ResNetEncoder
from streamwatch.faces.runtime import WEIGHTS, fingerprint
from streamwatch.matching import model_file
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Scorer, Search
from streamwatch.store.database import Store
from streamwatch.store.packing import unpack_features
from streamwatch.store.people import Template
from streamwatch.watchlist.gallery import encode_again, gallery_of


class Interim:
    """Every stored row begins with one of our own encoders' features, and the package has a model for each."""

    def __init__(self, recogniser: Recogniser, stored_key: str) -> None:
        self._first_encoder = stored_key.partition("+")[0]
        self._resnet = self._first_encoder == fingerprint(WEIGHTS / "resnet.onnx")
        model = model_file.load(model_file.BUNDLED_FOR_RESNET if self._resnet else None)
        encoders = model_file.open_encoders(model, None, recogniser.provider)
        self._scorer = Scorer(replace(model, sites=recogniser.model.sites), recogniser.settings.method, encoders)
        self.possible = self._first_encoder in dict(model.encoders).values()
        self._features: dict[int, Floats] = {}

    def search(self, store: Store, templates: Sequence[Template]) -> Search:
        fresh = [each for each in templates if each.photo_id not in self._features]
        self._features |= {t.photo_id: self._own_part(t) for t in fresh if t.encoder.startswith(self._first_encoder)}
        missing = [each for each in fresh if each.photo_id not in self._features]
        self._features |= encode_again(store, self._scorer.encoders, missing)
        return Search(self._scorer, gallery_of([t for t in templates if t.photo_id in self._features], self._features))

    def _own_part(self, template: Template) -> Floats:
        halves = unpack_features([template.features]).reshape(2, -1)
        own = model_file.widened(halves[:, : ResNetEncoder.width]) if self._resnet else halves[:, :BUNDLED_WIDTH]
        return own.ravel().astype("<f2")
