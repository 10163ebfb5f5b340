"""The wire format: two magic bytes, a version byte, and one MessagePack value."""

from typing import Annotated, TypeVar

import msgspec

from streamwatch.tracklet import NO_NUL, Tracklet

MAGIC = b"SW"
VERSION = 1
MAX_MESSAGE_BYTES = 1 << 20
Name = Annotated[str, msgspec.Meta(max_length=256, pattern=NO_NUL)]
Text = Annotated[str, msgspec.Meta(max_length=1024)]
Figure = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]


class CameraDetails(msgspec.Struct, frozen=True):
    trouble: Text | None
    rate: Figure
    """Frames a second."""
    delay: Figure
    tracks: int
    eye_distances: tuple[Figure, Figure, Figure]
    """The quartiles of those recent tracks."""
    steering: Text | None
    """The state of a pair's slave."""


class Status(msgspec.Struct, frozen=True, tag=True):
    """Sent every second, so that silence means something."""

    cameras: Annotated[dict[Name, bool], msgspec.Meta(max_length=4096)]
    """Whether each is up."""
    details: Annotated[dict[Name, CameraDetails], msgspec.Meta(max_length=4096)] = {}


class Message(msgspec.Struct, frozen=True):
    node: Name
    sender: Name
    """Drawn anew at each start, so that `sequence` may begin again."""
    sequence: Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
    body: Tracklet | Status


class Acknowledgement(msgspec.Struct, frozen=True):
    sequence: int


class WireError(Exception):
    """Its one argument is `malformed`, `oversized`, `version` or `refused`."""


Decoded = TypeVar("Decoded", Message, Acknowledgement)


def encode(value: Message | Acknowledgement) -> bytes:
    return MAGIC + bytes([VERSION]) + msgspec.msgpack.encode(value)


def decode(data: bytes, kind: type[Decoded]) -> Decoded:
    if len(data) > MAX_MESSAGE_BYTES:
        raise WireError("oversized")
    if data[:2] != MAGIC or len(data) < 3:
        raise WireError("malformed")
    if data[2] != VERSION:
        raise WireError("version")
    try:
        return msgspec.msgpack.decode(data[3:], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise WireError("malformed") from None
