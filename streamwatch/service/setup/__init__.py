"""What `streamwatch init` writes: commented settings, the systemd unit, and a certificate for the page."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import jinja2

from streamwatch.errors import InputError
from streamwatch.service.setup.certificate import self_signed

USER, STATE_DIR = "streamwatch", "/var/lib/streamwatch"
HIDDEN_FROM_THE_SERVICE = ("/home", "/root", "/tmp")


@dataclass(frozen=True)
class Wishes:
    role: str = "run"
    camera: str | None = None
    """Its stream's address."""
    username: str | None = None
    password: str | None = None
    fingerprint: str | None = None
    hosts: Sequence[str] = ()
    """The names and addresses by which other machines reach the page."""

    @property
    def name(self) -> str:
        return "streamwatch" if self.role == "run" else f"streamwatch-{self.role}"

    def file_names(self) -> list[str]:
        secrets = ["camera.password"] * bool(self.username) + ["page.pem", "page.key"] * bool(self.hosts)
        return [f"{self.name}.toml", f"{self.name}.service", *secrets]


def check_free(folder: Path, wishes: Wishes) -> None:
    for name in wishes.file_names():
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name}: exists already, and `init` replaces nothing; name another folder")


def write_files(folder: Path, wishes: Wishes) -> list[Path]:
    """The settings come first, and then the unit."""
    paths = [folder.absolute() / name for name in wishes.file_names()]
    contents = [_settings(wishes).encode(), _unit(wishes, paths[0]).encode()]
    contents += [f"{wishes.password}\n".encode()] if wishes.username else []
    contents += self_signed(wishes.hosts) if wishes.hosts else ()
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in zip(paths, contents, strict=True):
        public = path.suffix in (".service", ".pem")
        path.touch(0o644 if public else 0o600, exist_ok=False)
        path.write_bytes(content)
        if not public:
            with suppress(LookupError, PermissionError):  # The service's user reads it, where there is one.
                shutil.chown(path, group=USER)
                path.chmod(0o640)
    return paths


def unreachable(folder: Path) -> list[Path]:
    """What the unit's sandbox would hide from the service."""
    needed = folder.resolve(), Path(sys.prefix), Path(sys.base_prefix)
    return [path for path in dict.fromkeys(needed) if any(map(path.is_relative_to, HIDDEN_FROM_THE_SERVICE))]


def _settings(wishes: Wishes) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["toml"] = lambda text: json.dumps(text, ensure_ascii=False)
    host = next((f"[{host}]" if ":" in host else host for host in wishes.hosts), None)
    return environment.get_template("streamwatch.toml.jinja").render(
        vars(wishes), page=f"https://{host}:9752", state_dir=STATE_DIR if os.geteuid() == 0 else None
    )


def _unit(wishes: Wishes, settings: Path) -> str:
    package = Path(__file__).parents[2]
    # A wheel carries the units inside the package; a checkout has them beside it.
    units = package / "systemd" if (package / "systemd").is_dir() else package.parent / "systemd"
    command = sys.executable, "-P", "-m", "streamwatch", wishes.role, "--config", str(settings)
    line = "ExecStart=" + " ".join(map(_quoted, command))
    return re.sub("(?m)^ExecStart=.*", lambda _: line, (units / f"{wishes.name}.service").read_text("utf-8"))


def _quoted(word: str) -> str:
    """As systemd reads a command line."""
    if re.fullmatch(r"[\w/.-]+", word):
        return word
    return json.dumps(word, ensure_ascii=False).replace("%", "%%").replace("$", "$$")
