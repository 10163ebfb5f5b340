"""The model's file: a line with the format's version, then MessagePack in gzip, with arrays in 16 bits."""

import gzip
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats
from streamwatch.errors import InputError
from streamwatch.faces.embeddings import BUNDLED_WIDTH
from streamwatch.faces.encoders import BundledEncoder, Encoders
from streamwatch.faces.other_encoders import DlibEncoder, ResNetEncoder, Scaling
from streamwatch.faces.runtime import CPU, WEIGHTS, fingerprint
from streamwatch.files import write_atomically
from streamwatch.matching.model import Band, Model
from streamwatch.outputs import MODEL

BUNDLED = Path(__file__).parent / "bundled.model"
BUNDLED_FOR_RESNET = Path(__file__).parent / "resnet.model"
"""It searches the embeddings in a store from 0.2.0, until they have been made again."""
MAGIC = b"streamwatch model "
VERSION = b"2"
MAX_BYTES = 256 << 20


def save(model: Model, path: Path) -> None:
    packed = msgspec.msgpack.encode(model, enc_hook=_pack)
    # The arrays hardly compress, and unpacking them would slow every start. What gzip adds is its checksum.
    write_atomically(path, MAGIC + VERSION + b"\n" + gzip.compress(packed, 0, mtime=0), MODEL)


def load(path: Path | None, encoder: str | None = None) -> Model:
    """The model at `path`, or the bundled one. `encoder` is the user's own, as the settings name it."""
    try:
        with (path or BUNDLED).open("rb") as file:
            header = file.readline(64).rstrip()
            if not header.startswith(MAGIC):
                raise InputError(f"{path}: not a streamwatch model file")
            if header not in (MAGIC + b"1", MAGIC + VERSION):
                raise InputError(f"{path}: made by a newer streamwatch; upgrade to read it")
            packed = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
        if len(packed) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of 256 MB")
        model = msgspec.msgpack.decode(packed, type=Model, dec_hook=_unpack)
        return model if header == MAGIC + VERSION else _from_version_1(model, encoder)
    except gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError, ValueError, RecursionError:
        raise InputError(f"{path}: the model file is damaged") from None
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from None


def open_encoders(model: Model, encoder: str | None, provider: str = CPU) -> Encoders:
    resnet = any(name == ResNetEncoder.name for name, _ in model.encoders)
    return Encoders(encoder, model.scaling, resnet, provider)


def check_encoders(model: Model, path: Path | None, encoders: Encoders) -> None:
    if [mark for _, mark in model.encoders] != [mark for _, mark in encoders.identities]:
        trained, given = (
            " + ".join(f"{n} ({mark[:6]})" for n, mark in each) for each in (model.encoders, encoders.identities)
        )
        raise InputError(
            f"{path or 'the bundled model'} was trained for the encoder {trained}, not {given}; "
            "make a model for it with `streamwatch train`"
        )


def widened(rows: Floats, parts: int = 1) -> Floats:
    """Features from before the bundled encoder led each row, with zeros in its place in each of their `parts`."""
    split = rows.reshape(*rows.shape[:-1], parts, -1)
    zeros = np.zeros((*split.shape[:-1], BUNDLED_WIDTH), rows.dtype)
    return np.concatenate([zeros, split], axis=-1).reshape(*rows.shape[:-1], -1)


def _from_version_1(model: Model, encoder: str | None) -> Model:
    """It compares as it did, with the ResNet. The bundled encoder is put first, to judge the views' quality."""
    (_, resnet), *others = model.encoders
    bundled = BundledEncoder.name, fingerprint(WEIGHTS / "encoder.onnx")
    return replace(
        model,
        encoders=(bundled, (ResNetEncoder.name, resnet), *others),
        cohort=widened(model.cohort),
        bands=[_widened_band(band) for band in model.bands],
        scaling=_version_1_scaling(encoder),
    )


def _widened_band(band: Band) -> Band:
    space = replace(
        band.space,
        whitenings=[replace(each, first_column=each.first_column + BUNDLED_WIDTH) for each in band.space.whitenings],
        photo_mean=widened(band.space.photo_mean, parts=2),
        observation_means=[widened(mean) for mean in band.space.observation_means],
    )
    return replace(band, space=space)


def _version_1_scaling(encoder: str | None) -> Scaling:
    """That format does not record it. It was 0..255 for a network that begins with MXNet's own scaling node."""
    if encoder in (None, DlibEncoder.name):
        return "-1..1"
    with Path(str(encoder)).open("rb") as file:
        return "0..255" if b"_minusscalar0" in file.read(4096) else "-1..1"


def _pack(array: Floats) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.astype("<f2").tobytes()


def _unpack(_: type, packed: Any) -> Floats:
    shape, data = packed
    array = np.frombuffer(data, "<f2").reshape(shape).astype(np.float32)
    if not np.isfinite(array).all():
        raise ValueError("not a number")
    return array
