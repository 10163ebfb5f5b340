"""The settings of the sinks, and the rules that route alerts to them."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from streamwatch.config.hours import Hours
from streamwatch.config.sections import Login, Name, Section, at_most_one, check_url, read_secret

LOG_SINK = "log"
HEADER_NAME, HEADER_VALUE = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"([!-~]([ -~]*[!-~])?)?")


class Webhook(Section, kw_only=True):
    name: Name = "webhook"
    url: str
    secret: str | None = None
    secret_file: Path | None = None
    headers: dict[str, str] = field(default_factory=dict)
    trust: Path | None = None
    attach_picture: bool = False
    report_silence: bool = False

    def __post_init__(self) -> None:
        at_most_one("secret", self.secret, self.secret_file)
        check_url("url", self.url)
        for name, value in self.headers.items():
            if not HEADER_NAME.fullmatch(name) or name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError('headers: write them as {Name = "value"}; the length of the body cannot be set')
            if not HEADER_VALUE.fullmatch(value):
                raise ValueError(f"headers: {name} must be one line of ASCII, with no space at either end")

    def signing_key(self) -> str:
        return read_secret(self.secret, self.secret_file)


class Mqtt(Login, kw_only=True):
    name: Name = "mqtt"
    host: Annotated[str, Meta(pattern=r"^[^/\s]+$")]
    port: Annotated[int, Meta(ge=1, le=65535)] = 1883
    tls: bool = False
    trust: Path | None = None
    topic: Annotated[str, Meta(pattern=r"^[^#+$\s][^#+]*$")] = "streamwatch"
    home_assistant: bool = True
    attach_picture: bool = False
    report_silence: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trust and not self.tls:
            raise ValueError("trust needs tls = true")


class Notify(Section, kw_only=True):
    name: Name = "notify"
    url: str | None = None
    url_file: Path | None = None
    trust: Path | None = None
    attach_picture: bool = False
    report_silence: bool = False

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give either url or url_file")

    def address(self) -> str:
        return read_secret(self.url, self.url_file).strip()


class Log(Section, kw_only=True):
    names: bool = False


class Rule(Section, kw_only=True):
    lists: list[Name] | None = None
    cameras: list[Name] | None = None
    sinks: list[Name] | None = None
    cooldown_seconds: Annotated[float, Meta(ge=0)] = 0
    days: Annotated[list[str], Meta(min_length=1)] | None = None
    hours: str | Annotated[list[str], Meta(min_length=1)] | None = None
    zones: Annotated[list[Name], Meta(min_length=1)] | None = None

    def __post_init__(self) -> None:
        Hours(self.days, self.hours)

    @property
    def schedule(self) -> Hours:
        return Hours(self.days, self.hours)

    def covers_zone(self, name: str) -> bool:
        return among(name, self.zones)

    def covers_list(self, name: str) -> bool:
        return among(name, self.lists)

    def covers_camera(self, name: str) -> bool:
        return among(name, self.cameras)


def among(name: str, names: list[str] | None) -> bool:
    """Loosely, as a capital or an accent that is typed another way must not keep an alert from its sink."""

    def loose(text: str) -> list[str]:
        return unicodedata.normalize("NFKC", text).casefold().split()

    return names is None or loose(name) in map(loose, names)
