"""The settings file."""

import tomllib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from streamwatch.errors import InputError
from streamwatch.verdict import Method

LOWEST_RATE, HIGHEST_RATE = 1e-9, 0.5


class Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Matching(Section):
    method: Method = "mds"
    false_alert_rate: Annotated[float, Meta(ge=LOWEST_RATE, le=HIGHEST_RATE)] = 0.001
    model: Path | None = None
    encoder: str | None = None


class Config(Section):
    matching: Matching = msgspec.field(default_factory=Matching)


def load(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        return msgspec.convert(table, Config, dec_hook=lambda _, text: path.parent / text)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None
