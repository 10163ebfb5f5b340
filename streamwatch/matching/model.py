"""The model: what `streamwatch train` learns, and its file."""

import gzip
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.quality import BAND_EDGES
from streamwatch.files import write_atomically
from streamwatch.matching.calibration import Calibration
from streamwatch.matching.comparison import MdsComparison, S2R2Comparison
from streamwatch.outputs import MODEL
from streamwatch.verdict import METHODS, Method

BUNDLED = Path(__file__).parent / "bundled.model"
MAGIC = b"streamwatch model "
VERSION = b"1"
MAX_BYTES = 256 << 20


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
                sound = len(self.s2r2.blurs) == len(seen) == 2
                for method in METHODS:
                    comparison = self.comparison(method)
                    score = comparison.compare(comparison.probes(seen), comparison.entries(photos))
                    sound &= all(np.isfinite(each.evidence(score)).all() for each in self.calibrations[method])
        except (LookupError, ArithmeticError):
            sound = False
        if not sound:
            raise ValueError("its parts do not fit together")


class SiteCalibration(msgspec.Struct, frozen=True):
    """What `streamwatch calibrate` keeps of a site's footage."""

    stretch: float
    """How many times too strong the evidence against the site's strangers was."""
    tracks: int
    hours: float


class Model(msgspec.Struct, frozen=True):
    encoders: tuple[tuple[str, str], ...]
    """The name and fingerprint of each."""
    cohort: Floats
    """Features of strangers, each row the mean of several people."""
    bands: list[Band]
    sites: dict[Method, SiteCalibration] = {}

    def __post_init__(self) -> None:
        if len(self.bands) != len(BAND_EDGES):
            raise ValueError("wrong number of bands")
        if not (self.cohort.ndim == 2 and self.cohort.size and all(site.stretch >= 1 for site in self.sites.values())):
            raise ValueError("no cohort, or a site that lowers the thresholds")
        for band in self.bands:
            band.check(self.cohort[:1])

    def stretch(self, method: Method) -> float:
        return self.sites[method].stretch if method in self.sites else 1


def save(model: Model, path: Path) -> None:
    packed = msgspec.msgpack.encode(model, enc_hook=_pack)
    write_atomically(path, MAGIC + VERSION + b"\n" + gzip.compress(packed, mtime=0), MODEL)


def load(path: Path | None, encoders: Encoders) -> Model:
    """The model at `path`, or the bundled one. It must have been trained for `encoders`."""
    try:
        with (path or BUNDLED).open("rb") as file:
            header = file.readline(64).rstrip()
            if not header.startswith(MAGIC):
                raise InputError(f"{path}: not a streamwatch model file")
            if header != MAGIC + VERSION:
                raise InputError(f"{path}: made by a newer streamwatch; upgrade to read it")
            packed = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
        if len(packed) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of 256 MB")
        model = msgspec.msgpack.decode(packed, type=Model, dec_hook=_unpack)
    except (gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise InputError(f"{path}: the model file is damaged") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if [mark for _, mark in model.encoders] != [mark for _, mark in encoders.identities]:
        trained, given = (
            " + ".join(f"{n} ({mark[:6]})" for n, mark in each) for each in (model.encoders, encoders.identities)
        )
        raise InputError(
            f"{path or 'the bundled model'} was trained for the encoder {trained}, not {given}; "
            "make a model for it with `streamwatch train`"
        )
    return model


def _pack(array: Floats) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.astype("<f2").tobytes()


def _unpack(_: type, packed: Any) -> Floats:
    shape, data = packed
    array = np.frombuffer(data, "<f2").reshape(shape).astype(np.float32)
    if not np.isfinite(array).all():
        raise ValueError("not a number")
    return array
