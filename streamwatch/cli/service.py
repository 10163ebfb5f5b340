"""`run`, `worker`, `matcher`, `doctor` and `keys`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streamwatch.cli import options
from streamwatch.cli.terminal import log_to_terminal, say

Kind = Literal["run", "worker", "matcher"]


def run(config: options.RequiredConfigFile) -> None:
    """Watch the cameras and match, all on this machine."""
    _serve("run", config)


def worker(config: options.RequiredConfigFile) -> None:
    """Watch the cameras, and send their tracklets to a matcher."""
    _serve("worker", config)


def matcher(config: options.RequiredConfigFile) -> None:
    """Match the tracklets that workers send, and raise alerts."""
    _serve("matcher", config)


def _serve(kind: Kind, config: Path) -> None:
    from streamwatch.service.daemon import serve

    log_to_terminal()
    if not serve(kind, config):
        raise typer.Exit(1)


def doctor(
    config: options.RequiredConfigFile,
    role: Annotated[
        Kind | None, typer.Option(help="What this machine runs.  [default: as the settings suggest]")
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each camera's picture, with its zones and eye distances.")
    ] = None,
) -> None:
    """Check the cameras, keys and sinks, and say what to fix."""
    from streamwatch.service.doctor import examine

    settings = options.settings(config)
    suggested = "worker" if settings.transport.matcher_key else "matcher" if settings.transport.worker_keys else "run"
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
    say(f"ok   settings: {config}, checked for `streamwatch {role or suggested}`")
    healthy = True
    for finding in examine(settings, role or suggested, pictures):
        say(f"{'ok  ' if finding.ok else 'FIX '} {finding.subject}: {finding.text}")
        healthy &= finding.ok
    if not healthy:
        raise typer.Exit(1)


def new(
    name: Annotated[str, typer.Argument(help="The machine's name. A matcher knows a worker by it.")],
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where to write the two files.")] = Path(),
) -> None:
    """Make a key pair for this machine."""
    from streamwatch.transport import keys

    public, secret = keys.create(folder, name)
    say(f"{secret}: keep it on this machine, as secret_key.")
    say(f"{public}: a worker's goes into the matcher's worker_keys; a matcher's goes to each worker, as matcher_key.")


def list_(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of .key files.")] = Path()) -> None:
    """List the public keys in a folder."""
    from streamwatch.transport import keys

    for key, name in keys.allow_list(folder).items():
        say(f"{key}  {name}")


KEY_COMMANDS = (new, list_)
