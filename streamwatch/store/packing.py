"""Features, views and verdicts as they are stored: MessagePack, with the pixels as an ordinary picture file."""

from collections.abc import Sequence
from typing import Annotated, Any

import cv2
import msgspec
import numpy as np

from streamwatch.arrays import Floats
from streamwatch.tracklet import MASTER, View
from streamwatch.verdict import Verdict

LOSSLESS = ".png", ()
PHOTO = ".jpg", (cv2.IMWRITE_JPEG_QUALITY, 97)
DAMAGE = msgspec.DecodeError, ValueError, LookupError, TypeError, cv2.error
"""What unpacking raises for bytes that are not as they were written."""


def view_fields(view: View, kind: tuple[str, Sequence[int]]) -> dict[str, Any]:
    fields = msgspec.structs.asdict(view)
    del fields["bgr"], fields["jpeg"], fields["width"], fields["height"]
    return fields | {"picture": cv2.imencode(kind[0], view.image, kind[1])[1].tobytes() if view.bgr else view.jpeg}


def view_from(fields: dict[str, Any]) -> View:
    picture = fields["picture"]
    image = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise ValueError("the picture is damaged")
    pixels = {"bgr": b"", "jpeg": picture} if picture.startswith(b"\xff\xd8") else {"bgr": image.tobytes()}
    return msgspec.convert(fields | pixels | {"height": image.shape[0], "width": image.shape[1]}, View)


def pack_features(features: Floats) -> bytes:
    return np.asarray(features, "<f4").tobytes()


def unpack_features(rows: Sequence[bytes]) -> Floats:
    return np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1)


def pack_photo(view: View) -> bytes:
    return msgspec.msgpack.encode(view_fields(view, PHOTO))


def unpack_photo(data: bytes) -> View:
    return view_from(msgspec.msgpack.decode(data))


def is_from_camera(packed_photo: bytes) -> bool:
    """A view of a track has a number and a time, and a face from a photo has neither."""
    fields = msgspec.msgpack.decode(packed_photo)
    return bool(fields["number"] or fields["time"])


def pack_verdicts(verdicts: Sequence[Verdict]) -> bytes:
    """Only the first candidate is kept. The others' names would outlive their erasure."""
    rows = [
        msgspec.structs.asdict(verdict)
        | {"candidates": verdict.candidates[:1], "views": [view_fields(view, LOSSLESS) for view in verdict.views]}
        for verdict in verdicts
    ]
    return msgspec.msgpack.encode(rows)


class ViewNote(msgspec.Struct):
    """A view without its pixels."""

    eye_distance: float
    camera: int = MASTER


class VerdictNote(msgspec.Struct):
    """What a page needs to know of a stored verdict's pictures."""

    track: int
    part: int
    views: list[ViewNote]


def verdict_notes(data: bytes) -> list[VerdictNote]:
    return msgspec.msgpack.decode(data, type=list[VerdictNote])


def unpack_verdicts(data: bytes, most: int | None = None) -> list[Verdict]:
    rows = msgspec.msgpack.decode(data, type=Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)])[:most]
    return [msgspec.convert(row | {"views": [view_from(view) for view in row["views"]]}, Verdict) for row in rows]
