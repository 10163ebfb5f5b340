"""The model: what `streamwatch train` learns."""

import msgspec
import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.faces.other_encoders import Scaling
from streamwatch.faces.quality import BAND_EDGES
from streamwatch.matching.calibration import Calibration
from streamwatch.matching.comparison import MdsComparison, S2R2Comparison
from streamwatch.verdict import METHODS, Method


class Whitening(msgspec.Struct, frozen=True):
    """Picks one encoder's features out of the row, and evens out their directions a little."""

    first_column: int
    matrix: Floats


class Space(msgspec.Struct, frozen=True):
    """Centred, whitened features of length one, from the encoders that a band uses."""

    whitenings: list[Whitening]
    small_share: float
    """The weight of a photo's small copy, against the photo's own."""
    photo_mean: Floats
    observation_means: list[Floats]

    def photos(self, features: Floats) -> Floats:
        sharp, small = np.split(features - self.photo_mean, 2, axis=1)
        return self._whitened(sharp + self.small_share * (small - sharp))

    def cohort(self, features: Floats) -> Floats:
        return self._whitened(features - self.photo_mean[: features.shape[1]])

    def observations(self, features: list[Floats]) -> list[Floats]:
        return [self._whitened(rows - mean) for rows, mean in zip(features, self.observation_means, strict=False)]

    def strongest(self, directions: int) -> Space:
        """With only so many of each encoder's directions."""
        fewer = [Whitening(each.first_column, each.matrix[:, :directions].copy()) for each in self.whitenings]
        return msgspec.structs.replace(self, whitenings=fewer)

    def _whitened(self, centred: Floats) -> Floats:
        parts = [unit(centred[:, each.first_column :][:, : len(each.matrix)] @ each.matrix) for each in self.whitenings]
        return unit(np.hstack(parts))


class Band(msgspec.Struct, frozen=True):
    space: Space
    mds: MdsComparison
    s2r2: S2R2Comparison
    calibrations: dict[Method, tuple[Calibration, Calibration]]
    """For colour, and for grey."""

    def comparison(self, method: Method) -> MdsComparison | S2R2Comparison:
        return self.mds if method == "mds" else self.s2r2

    def check(self, features: Floats) -> None:
        """Raises unless its parts fit together, which it finds out by comparing `features` with themselves."""
        try:
            with np.errstate(all="ignore"):
                photos, seen = self.space.photos(np.hstack([features] * 2)), self.space.observations([features] * 2)
                sound = len(seen) == 2
                for method in METHODS:
                    comparison = self.comparison(method)
                    score = comparison.compare(comparison.probes(seen), comparison.entries(photos))
                    sound &= all(np.isfinite(each.score(score)).all() for each in self.calibrations[method])
        except LookupError, ArithmeticError:
            sound = False
        if not sound:
            raise ValueError("its parts do not fit together")


class SiteCalibration(msgspec.Struct, frozen=True):
    """What `streamwatch calibrate` keeps of a site's footage."""

    stretch: float
    """How many times too high the scores of the site's strangers were."""
    tracks: int
    hours: float


class Model(msgspec.Struct, frozen=True):
    encoders: tuple[tuple[str, str], ...]
    """The name and fingerprint of each."""
    cohort: Floats
    """Features of strangers, each row the mean of several people."""
    bands: list[Band]
    sites: dict[Method, SiteCalibration] = {}
    standardised: bool = False
    """How scores are normalised against the cohort: see `normalisation`."""
    scaling: Scaling = "-1..1"
    """What the user's own encoder expects."""

    def __post_init__(self) -> None:
        if len(self.bands) != len(BAND_EDGES):
            raise ValueError("wrong number of bands")
        if not (self.cohort.ndim == 2 and self.cohort.size and all(site.stretch >= 1 for site in self.sites.values())):
            raise ValueError("no cohort, or a site that lowers the thresholds")
        for band in self.bands:
            band.check(self.cohort[:1])

    def stretch(self, method: Method) -> float:
        return self.sites[method].stretch if method in self.sites else 1
