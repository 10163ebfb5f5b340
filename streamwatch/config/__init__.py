"""The settings file. docs/configuration.md describes each key."""

import difflib
import os
import re
import socket
import tomllib
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta, field

from streamwatch.addresses import host_and_port, is_local, is_loopback
from streamwatch.config.cameras import Camera, CameraLogin, Pair, Speed
from streamwatch.config.sections import Login, Name, Section, check_url
from streamwatch.config.sinks import LOG_SINK, Log, Mqtt, Notify, Rule, Webhook
from streamwatch.errors import InputError
from streamwatch.verdict import Method

LOWEST_RATE, HIGHEST_RATE = 1e-9, 0.5
MAX_FILE_BYTES = 4 << 20


class Matching(Section, kw_only=True):
    method: Method = "mds"
    false_alert_rate: Annotated[float, Meta(ge=LOWEST_RATE, le=HIGHEST_RATE)] = 0.001
    model: Path | None = None
    encoder: str | None = None


class Transport(Section, kw_only=True):
    address: str | Annotated[list[str], Meta(min_length=1)] = "tcp://127.0.0.1:9751"
    secret_key: Path | None = None
    matcher_key: Path | None = None
    worker_keys: Path | None = None
    backlog_megabytes: Annotated[float, Meta(ge=1, le=16384)] = 64

    def __post_init__(self) -> None:
        if not all(address.startswith(("tcp://", "ipc://")) for address in self.addresses):
            raise ValueError("address must look like tcp://HOST:PORT or ipc:///PATH")
        if not all(map(is_local, self.addresses)) and not self.secret_key:
            raise ValueError("an address off loopback needs secret_key; make keys with `streamwatch keys new`")
        if bool(self.secret_key) != bool(self.matcher_key or self.worker_keys):
            raise ValueError("secret_key goes with matcher_key on a worker, and with worker_keys on a matcher")

    @property
    def addresses(self) -> list[str]:
        return [self.address] if isinstance(self.address, str) else self.address


class Database(Login, kw_only=True):
    url: Annotated[str, Meta(pattern=r"^postgres(ql)?://")]


class Web(Section, kw_only=True):
    enabled: bool = True
    listen: str | None = None
    url: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    proxies: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.url is not None:
            check_url("url", self.url)
            if urlsplit(self.url).path.strip("/"):
                raise ValueError("url must have no path; give the page a host name or a port of its own")
        if self.key and not self.certificate:
            raise ValueError("key needs certificate")
        for proxy in self.proxies:
            ip_network(proxy)
        proxied = self.proxies and (self.url or "").startswith("https://")
        if not is_loopback(host_and_port(self.address)[0]) and not (self.certificate or proxied):
            raise ValueError("off loopback, passwords need TLS: give certificate, or proxies and an https:// url")

    @property
    def address(self) -> str:
        return self.listen or "127.0.0.1:9752"

    @property
    def page(self) -> str | None:
        """Where users reach it."""
        if not self.enabled:
            return self.url and self.url.rstrip("/")
        host, port = host_and_port(self.address)
        address = f"{socket.gethostname()}:{port}" if host in ("0.0.0.0", "::") else self.address
        return (self.url or f"{'https' if self.certificate else 'http'}://{address}").rstrip("/")


class Visits(Section, kw_only=True):
    gap_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 30
    remind_after_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 600


class Retention(Section, kw_only=True):
    days: Annotated[float, Meta(gt=0, le=36500)] = 30
    megabytes: Annotated[float, Meta(gt=0, le=1e9)] = 2048


class Metrics(Section, kw_only=True):
    listen: str = "127.0.0.1:9750"

    def __post_init__(self) -> None:
        host_and_port(self.listen)


def _default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "streamwatch")


class Config(Section, kw_only=True):
    state_dir: Path = field(default_factory=_default_state_dir)
    node: Name = field(default_factory=socket.gethostname)
    time_zone: str | None = None
    silent_after_seconds: Annotated[float, Meta(ge=3)] = 60
    cameras: list[Camera] = field(default=[], name="camera")
    pairs: list[Pair] = field(default=[], name="pair")
    database: Database | None = None
    web: Web = field(default_factory=Web)
    speed: Speed = field(default_factory=Speed)
    matching: Matching = field(default_factory=Matching)
    transport: Transport = field(default_factory=Transport)
    webhooks: list[Webhook] = field(default=[], name="webhook")
    brokers: list[Mqtt] = field(default=[], name="mqtt")
    notifiers: list[Notify] = field(default=[], name="notify")
    log: Log = field(default_factory=Log)
    rules: list[Rule] = field(default=[], name="rule")
    visits: Visits = field(default_factory=Visits)
    retention: Retention = field(default_factory=Retention)
    metrics: Metrics = field(default_factory=Metrics)

    def __post_init__(self) -> None:
        if self.time_zone is not None and self.time_zone not in (known := available_timezones() - {"localtime"}):
            [likely] = difflib.get_close_matches(self.time_zone, known, 1, 0.4) or ["Europe/Paris"]
            raise ValueError(f'time_zone: "{self.time_zone}" is not a name such as "{likely}"')
        for kind, names in ("camera", [camera.name for camera in self.cameras]), ("sink", self.sink_names):
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f'name: two {kind}s are called "{twice[0]}"; give each a name of its own')
        free = {camera.name for camera in self.cameras}
        for number, pair in enumerate(self.pairs, 1):
            for key, name in ("master", pair.master), ("slave", pair.slave):
                if name not in free:
                    raise ValueError(f'pair[{number}].{key}: no camera is called "{name}", or it is paired already')
                free.remove(name)
        for number, rule in enumerate(self.rules, 1):
            if unknown := set(rule.sinks or ()) - set(self.sink_names):
                raise ValueError(f'rule[{number}].sinks: no sink is called "{min(unknown)}"')

    def camera(self, name: str) -> Camera:
        return next(camera for camera in self.cameras if camera.name == name)

    @property
    def site_time(self) -> ZoneInfo | None:
        """None stands for this machine's time zone."""
        return None if self.time_zone is None else ZoneInfo(self.time_zone)

    @property
    def sinks(self) -> list[Webhook | Mqtt | Notify]:
        return [*self.webhooks, *self.brokers, *self.notifiers]

    @property
    def sink_names(self) -> list[str]:
        return [LOG_SINK, *(sink.name for sink in self.sinks)]


def load(path: Path | None) -> Config:
    """Relative paths in the file count from its own folder."""
    if path is None:
        return Config()

    def located(text: Any) -> Path:
        if not isinstance(text, str):
            raise TypeError("Expected a path in quotes")
        return path.absolute().parent / Path(text).expanduser()

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of 4 MB")
        config = msgspec.convert(tomllib.loads(text), Config, dec_hook=lambda _, value: located(value))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {_explained(str(error))}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    for camera in config.cameras:
        camera.source = camera.source if camera.scheme else str(located(camera.source))
    if config.matching.encoder not in (None, "dlib"):
        config.matching.encoder = str(located(config.matching.encoder))
    return config


def _explained(message: str) -> str:
    """msgspec's message with the key first, and tables counted from one."""
    reason, _, place = message.partition(" - at `$.")
    place = re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) + 1}]", place.rstrip("`"))
    if named := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", reason):
        place = f"{place}.{named[2]}".lstrip(".")
        sections = *Section.__subclasses__(), *Login.__subclasses__(), *CameraLogin.__subclasses__()
        close = difflib.get_close_matches(
            named[2], {key for each in sections for key in each.__struct_encode_fields__}, 1
        )
        hint = (
            ""
            if not close
            else "; it belongs in another section"
            if close[0] == named[2]
            else f"; did you mean {close[0]}?"
        )
        reason = "missing" if named[1].startswith("missing") else f"unknown key{hint}"
    elif reason == "Expected `array`, got `object`":
        reason = f"write [[{place}]], with double brackets"
    return f"{place}: {reason}" if place else reason
