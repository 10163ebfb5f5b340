"""Options that several commands share."""

import getpass
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamwatch.errors import InputError

if TYPE_CHECKING:
    from streamwatch.config import Config
    from streamwatch.store.database import Store


def _in_site_time(file: Path | None) -> Path | None:
    """Before the command's body, which may read a typed time first of all."""
    from streamwatch.times import use_time_zone

    if file:
        use_time_zone(settings(file).time_zone)
    return file


_CONFIG = typer.Option(
    "--config", metavar="FILE", envvar="STREAMWATCH_CONFIG", callback=_in_site_time, help="The settings file."
)
ConfigFile = Annotated[Path | None, _CONFIG]
RequiredConfigFile = Annotated[Path, _CONFIG]
Limit = Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many to list.")]
FootagePaths = Annotated[list[Path], typer.Argument(metavar="FOOTAGE...", help="Video files, or folders of them.")]
GalleryFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Photos as NAME.jpg or NAME/*.jpg. Without it, the enrolled watchlist is used."),
]
MethodName = Annotated[Literal["mds", "s2r2"] | None, typer.Option(help="How to match.  [default: mds]")]
FalseAlertRate = Annotated[
    float | None, typer.Option(metavar="R", help="The share of strangers' tracks that may alert.  [default: 0.001]")
]
ModelFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A model from `train` or `calibrate`.")]
EncoderName = Annotated[
    str | None, typer.Option(metavar="FILE|dlib", help="A second encoder: an ArcFace-style ONNX file, or dlib.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def settings(file: Path | None, **matching: object) -> Config:
    """The settings in `file`, with the matching options that were given on the command line on top."""
    from streamwatch import config

    loaded = config.load(file)
    rate = matching.get("false_alert_rate")
    if isinstance(rate, float) and not config.LOWEST_RATE <= rate <= config.HIGHEST_RATE:
        raise InputError(
            f"--false-alert-rate must be from {config.LOWEST_RATE:g} to {config.HIGHEST_RATE:g}, such as 0.001"
        )
    for key, value in matching.items():
        if value is not None:
            setattr(loaded.matching, key, value)
    return loaded


def store(file: Path | None) -> Store:
    from streamwatch.store.database import Store

    return Store.existing(settings(file))


def actor() -> str:
    """Who the audit trail names. Commands are mostly run through sudo, as the service's user."""
    return os.environ.get("SUDO_USER") or getpass.getuser()


def require_extra(extra: str, *modules: str) -> None:
    from importlib.util import find_spec

    if not all(map(find_spec, modules)):
        raise InputError(f'this command needs the `{extra}` extra: pip install ".[{extra}]"')
