"""The settings of the sinks, and the rules that route alerts to them."""

import unicodedata
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from streamwatch.config.sections import Login, Name, Section, at_most_one, check_url, read_secret

LOG_SINK = "log"


class Webhook(Section, kw_only=True):
    name: Name = "webhook"
    url: str
    secret: str | None = None
    secret_file: Path | None = None
    attach_picture: bool = False
    report_silence: bool = False

    def __post_init__(self) -> None:
        at_most_one("secret", self.secret, self.secret_file)
        check_url("url", self.url)

    def signing_key(self) -> str:
        return read_secret(self.secret, self.secret_file)


class Mqtt(Login, kw_only=True):
    name: Name = "mqtt"
    host: Annotated[str, Meta(pattern=r"^[^/\s]+$")]
    port: Annotated[int, Meta(ge=1, le=65535)] = 1883
    tls: bool = False
    topic: Annotated[str, Meta(pattern=r"^[^#+$\s][^#+]*$")] = "streamwatch"
    home_assistant: bool = True
    attach_picture: bool = False
    report_silence: bool = False


class Log(Section, kw_only=True):
    names: bool = False


class Rule(Section, kw_only=True):
    lists: list[Name] | None = None
    cameras: list[Name] | None = None
    sinks: list[Name] | None = None
    cooldown_seconds: Annotated[float, Meta(ge=0)] = 0

    def covers_list(self, name: str) -> bool:
        return _among(name, self.lists)

    def covers_camera(self, name: str) -> bool:
        return _among(name, self.cameras)


def _among(name: str, names: list[str] | None) -> bool:
    """Loosely, as a capital or an accent that is typed another way must not keep an alert from its sink."""

    def loose(text: str) -> list[str]:
        return unicodedata.normalize("NFKC", text).casefold().split()

    return names is None or loose(name) in map(loose, names)
