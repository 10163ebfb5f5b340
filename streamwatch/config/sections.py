"""What the sections of the settings file share."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from streamwatch.errors import InputError
from streamwatch.tracklet import NO_NUL

Name = Annotated[str, Meta(min_length=1, max_length=128, pattern=NO_NUL)]
Fraction = Annotated[float, Meta(ge=0, le=1)]


class Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # Several sections hold passwords.


class Login(Section, kw_only=True):
    username: str | None = None
    password: str | None = None
    password_file: Path | None = None

    def __post_init__(self) -> None:
        if (self.password is not None or self.password_file) and self.username is None:
            raise ValueError("a password needs a username")
        at_most_one("password", self.password, self.password_file)

    def secret(self) -> str:
        return read_secret(self.password, self.password_file)

    def with_secret_read(self) -> Self:
        """This makes a changed password file a changed setting, and a missing one a refused reload."""
        return msgspec.structs.replace(self, password=self.secret(), password_file=None) if self.password_file else self


def check_url(key: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"{key} must look like http://HOST/PATH or https://HOST/PATH")


def at_most_one(key: str, value: str | None, file: Path | None) -> None:
    if value is not None and file:
        raise ValueError(f"give {key} or {key}_file, not both")


def read_secret(value: str | None, file: Path | None) -> str:
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n") if file else value or ""
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text") from None
