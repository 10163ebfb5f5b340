"""The wire format: two magic bytes, a version byte, and one MessagePack value."""

import re
from contextlib import suppress
from typing import Annotated

import msgspec

from streamwatch.tracklet import MAX_VIEWS, NO_NUL, Clip, Scene, Snapshot, Tracklet

MAGIC = b"SW"
MAX_MESSAGE_BYTES, MAX_CLIP_MESSAGE_BYTES = 1 << 20, 8 << 20
_SEQUENCE = re.compile(msgspec.msgpack.encode("sequence"))
_CLIP_TAG = msgspec.msgpack.encode({"type": "Clip"})[1:]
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
    fault: Text | None = None
    """`covered`, `frozen` or `unanalysed`, if the trouble is that the camera is up but of no use."""
    since: Figure | None = None
    """When the trouble began, in seconds since 1970."""
    assumed: Text | None = None
    """What is done to the picture although neither the camera nor the settings ask for it."""
    zones: tuple[Name, ...] | None = None
    """The names of its zones. A 0.2.0 worker does not say."""


class Status(msgspec.Struct, frozen=True, tag=True):
    """Sent every second, so that silence means something."""

    cameras: Annotated[dict[Name, bool], msgspec.Meta(max_length=4096)]
    """Whether each is up."""
    details: Annotated[dict[Name, CameraDetails], msgspec.Meta(max_length=4096)] = {}


Body = Tracklet | Status | Scene | Clip | Snapshot


class Message(msgspec.Struct, frozen=True):
    node: Name
    sender: Name
    """Drawn anew at each start, so that `sequence` may begin again."""
    sequence: Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
    body: Body


class Acknowledgement(msgspec.Struct, frozen=True):
    sequence: int
    refused: bool = False
    """The matcher could not read the message, and sending it again will not help."""
    matched: bool = False
    """The tracklet is of an enrolled person, so its scene may leave the worker."""
    snapshots: bool = False
    """In answer to a status: an administrator wants to see the node's cameras."""
    views: Annotated[tuple[float, ...], msgspec.Meta(max_length=MAX_VIEWS)] = ()
    """The times of the views that matched, best first."""


class WireError(Exception):
    """Its one argument is `malformed`, `oversized`, `version` or `refused`."""


VERSIONS: dict[type, int] = {Message: 2, Acknowledgement: 1}
"""Each holds the earlier ones: version 1 of a message has no view as a JPEG."""
UNKNOWN_VERSION = Acknowledgement(0)
"""The answer to a message of a later version."""


def encode(value: Message | Acknowledgement) -> bytes:
    return MAGIC + bytes([VERSIONS[type(value)]]) + msgspec.msgpack.encode(value)


def oversized(data: bytes) -> bool:
    # A body's tag is the first of its fields.
    return len(data) > (MAX_CLIP_MESSAGE_BYTES if _CLIP_TAG in data[:4096] else MAX_MESSAGE_BYTES)


def sequence_of(data: bytes) -> int | None:
    """The number of a message that cannot be decoded. It comes before the body, so it outlasts any fault there."""
    for match in _SEQUENCE.finditer(data, 0, 4096):
        for length in 1, 2, 3, 5, 9:  # The sizes of MessagePack's integers.
            with suppress(msgspec.DecodeError):
                return msgspec.msgpack.decode(data[match.end() : match.end() + length], type=int)
    return None


def decode[Kind: (Message, Acknowledgement)](data: bytes, kind: type[Kind]) -> Kind:
    if oversized(data):
        raise WireError("oversized")
    if data[:2] != MAGIC or len(data) < 3:
        raise WireError("malformed")
    if not 1 <= data[2] <= VERSIONS[kind]:
        raise WireError("version")
    try:
        return msgspec.msgpack.decode(data[3:], type=kind)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        raise WireError("malformed") from None
