"""`ptz`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from streamwatch.cli import options
from streamwatch.cli.terminal import say, warn

CameraName = Annotated[
    str | None, typer.Argument(metavar="[CAMERA]", help="Either camera, if there are several pairs.")
]


def calibrate(config: options.RequiredConfigFile, camera: CameraName = None) -> None:
    """Learn where the slave must point to see each part of the master's picture."""
    from streamwatch.ptz import calibrating

    settings = options.settings(config)
    with _camera_failures():
        calibrating.calibrate(settings, calibrating.pair_called(settings, camera), say)


def status(config: options.RequiredConfigFile, camera: CameraName = None) -> None:
    """Show what the slave can do, where it points, and its presets. It is not moved."""
    from streamwatch.ptz.calibrating import connect, pair_called

    settings = options.settings(config)
    with _camera_failures(), closing(connect(settings, pair_called(settings, camera))) as slave:
        for axes, mode in zip(("pan and tilt", "zoom"), slave.modes, strict=True):
            say(f"{axes}: {f'{mode.lower()} moves' if mode else 'presets only'}")
        position = slave.status().position
        say(
            "position: "
            + ("not reported" if position is None else "pan {:.4f}, tilt {:.4f}, zoom {:.4f}".format(*position))
        )
        say(f"home: {'yes' if slave.has_home else 'no; set home_preset'}")
        for token, name in slave.presets().items():
            say(f"preset {token}: {name}")


@contextmanager
def _camera_failures() -> Iterator[None]:
    from streamwatch.ptz.errors import PtzError
    from streamwatch.video.connecting import SourceError

    try:
        yield
    except (PtzError, SourceError) as error:
        warn(str(error))
        raise typer.Exit(1) from None


COMMANDS = (calibrate, status)
