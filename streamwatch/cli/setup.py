"""`init`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit

import typer

from streamwatch.cli.service import Kind
from streamwatch.cli.terminal import say, warn
from streamwatch.errors import InputError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write, such as /etc/streamwatch.")] = Path(),
    role: Annotated[Kind, typer.Option(help="What this machine runs.")] = "run",
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="A camera's host, to ask it for its stream over ONVIF; or the stream itself."
        ),
    ] = None,
    username: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The camera's login. The password is asked for, or read from standard input."
        ),
    ] = None,
    fingerprint: Annotated[
        str | None, typer.Option(metavar="SHA256", help="Trust the camera's self-signed certificate.")
    ] = None,
    certificate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST", help="Serve the page to other machines, at this name or address. May be repeated."
        ),
    ] = None,
) -> None:
    """Write commented settings and a systemd unit to start from."""
    from dataclasses import replace

    from streamwatch.service import setup

    if (username or fingerprint) and not camera:
        raise InputError("--username and --fingerprint are a camera's, so they need --camera")
    if (camera and role == "matcher") or (certificate and role == "worker"):
        raise InputError("a matcher has no --camera, and a worker has no page for a --certificate")
    camera, username, password = _without_login(camera.strip(), username) if camera else (None, None, None)
    wishes = setup.Wishes(role, camera, username, password, fingerprint, certificate or ())
    setup.check_free(folder, wishes)
    if username and password is None:
        password = (
            typer.prompt("Camera's password", hide_input=True)
            if sys.stdin.isatty()
            else sys.stdin.readline().rstrip("\r\n")
        )
    stream = camera and _stream_of(camera, username, password, fingerprint)
    settings, unit, *others = setup.write_files(folder, replace(wishes, camera=stream, password=password))
    names = ", ".join(path.name for path in (settings, unit, *others))
    say(f"Wrote {names} in {settings.parent}. Look the settings over, then:")
    say(f"    streamwatch doctor --role {role} --config {shlex.quote(str(settings))}")
    say(f"    systemctl enable --now {shlex.quote(str(unit))}")
    for path in setup.unreachable(folder):
        warn(f"The unit hides {path} from the service. Use another place, or start `streamwatch {role}` yourself.")


def _stream_of(address: str, username: str | None, password: str | None, fingerprint: str | None) -> str:
    from streamwatch.config.cameras import Camera
    from streamwatch.config.sections import check_url
    from streamwatch.ptz.errors import PtzError
    from streamwatch.ptz.onvif import stream_address

    try:
        camera = Camera(name="camera", source=address, username=username, password=password, fingerprint=fingerprint)
        path = urlsplit(address).path
        if not camera.scheme.startswith("http") or (path.strip("/") and "onvif" not in path.lower()):
            return address
        check_url("the address", address)
        stream = stream_address(address, camera)
    except ValueError as error:
        raise InputError(f"--camera: {error}") from None
    except PtzError as error:
        raise InputError(f"--camera: {error}. If it has no ONVIF, give its rtsp:// address instead") from None
    say(f"The camera's largest stream is {stream}")
    return stream


def _without_login(address: str, username: str | None) -> tuple[str, str | None, str | None]:
    """A password belongs in its own file, also if it came inside the address."""
    try:
        parts = urlsplit(address if "://" in address or address.startswith("/") else f"http://{address}")
    except ValueError:
        raise InputError("--camera: not an address") from None
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return bare, username or (parts.username and unquote(parts.username)), parts.password and unquote(parts.password)
