"""One connection to a live source: RTSP, MJPEG over HTTP, a webcam, or a file played in real time."""

import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import av

from streamwatch.config import Camera
from streamwatch.errors import InputError
from streamwatch.ingest.decoding import MAX_FRAME_PIXELS, Decoder
from streamwatch.ingest.footage import Footage
from streamwatch.ingest.frame import Frame

OPEN_SECONDS, READ_SECONDS = 4, 3
MAX_LAG = 2.0
CATCH_UP_SECONDS = 3.0
CLOCK_DRIFT = 0.001
LOGIN_IN_URL = re.compile(r"(\w+://)(?!\[|[^/:@]+:\d+/)([^/:@]*)(?::(.*))?@([^@]+)", re.DOTALL)
WRONG_LOGIN = "the camera refuses the username or password"
ADVICE = {
    av.error.HTTPUnauthorizedError: WRONG_LOGIN,
    av.error.HTTPForbiddenError: "the camera does not let this user see the stream",
    av.error.HTTPNotFoundError: "the camera has no stream at this path",
    av.error.HTTPBadRequestError: "the camera has no stream at this path",
    av.error.ExitError: "the camera does not answer",
    av.error.InvalidDataError: "the camera does not answer, or not with video",
}


class SourceError(Exception):
    """Its text never holds the source's address, which may hold a password."""


@dataclass
class Counts:
    decoded: int = 0
    slow: int = 0
    damaged: int = 0


class StreamClock:
    """Puts a stream's timestamps on the monotonic clock, by the packet that arrived soonest."""

    def __init__(self) -> None:
        self.offset = math.inf
        self._updated = self._on_time = 0.0

    def lag(self, stamp: float, now: float) -> float:
        self.offset = min(self.offset + CLOCK_DRIFT * (now - self._updated), now - stamp)
        self._updated = now
        if now - stamp - self.offset <= MAX_LAG:
            self._on_time = now
        elif now - self._on_time > MAX_LAG + CATCH_UP_SECONDS:
            self.offset = now - stamp  # Skipping has not helped, so it is the camera's clock that jumped.
        return now - stamp - self.offset


def frames(camera: Camera, counts: Counts, busy: Callable[[], bool]) -> Iterator[Frame]:
    """Whole frames, timed on the monotonic clock. Ends only when a file does; a camera raises `SourceError`."""
    reason = "the stream ended"
    try:
        if not camera.scheme and not Path(camera.source).is_char_device():
            yield from _played(Path(camera.source), counts)
            return
        with _open(camera) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("the source holds no video that can be decoded")
            yield from _received(container, counts, busy)
    except InputError as error:
        reason = str(error)
    except av.FFmpegError as error:
        reason = ADVICE.get(type(error), str(error.strerror))
    except OSError as error:
        reason = str(error.strerror)
    # Raised out here, so that FFmpeg's error, which quotes the address, is not kept as its context.
    raise SourceError(reason)


def address(camera: Camera) -> str:
    scheme, separator, rest = camera.source.partition("://")
    username, password = camera.username, camera.secret()
    if login := LOGIN_IN_URL.fullmatch(camera.source):
        rest = login[4]
        if username is None:
            username, password = unquote(login[2]), unquote(login[3] or "")
    credentials = "" if username is None else f"{quote(username, safe='')}:{quote(password, safe='')}@"
    return scheme.lower() + separator + credentials + rest


def _open(camera: Camera) -> av.container.InputContainer:
    # Probing for longer would only delay the first frame.
    options = {"analyzeduration": "100000", "max_pixels": str(MAX_FRAME_PIXELS)}
    timeout = OPEN_SECONDS, READ_SECONDS
    if not camera.scheme:
        wanted = {"video_size": camera.webcam_size, "input_format": camera.webcam_format}
        options |= {key: value for key, value in wanted.items() if value}
        return av.open(camera.source, "r", format="v4l2", options=options, timeout=timeout)
    if camera.scheme.startswith("rtsp"):
        options |= {"allowed_media_types": "video", "buffer_size": str(4 << 20)}
        options |= (
            {"rtsp_flags": "prefer_tcp"}
            if camera.rtsp_transport == "auto"
            else {"rtsp_transport": camera.rtsp_transport}
        )
    else:
        # MJPEG carries no times of its own, and a playlist must not lead to other hosts.
        options |= {"use_wallclock_as_timestamps": "1", "format_whitelist": "mpjpeg,mjpeg,jpeg_pipe"}
    return av.open(address(camera), "r", options=options, timeout=timeout, metadata_errors="replace")


def _received(container: av.container.InputContainer, counts: Counts, busy: Callable[[], bool]) -> Iterator[Frame]:
    stream, clock = container.streams.video[0], StreamClock()
    decoder, skipping, latest = Decoder(stream), False, -math.inf
    independent = stream.codec_context.codec.intra_only
    for packet in container.demux(stream):
        if not packet.size:
            continue
        stamp = packet.pts if packet.dts is None else packet.dts
        behind = stamp is not None and clock.lag(float(stamp * packet.time_base), time.monotonic()) > MAX_LAG
        skipping = behind or (busy() if independent else skipping and not packet.is_keyframe)
        if skipping:
            counts.slow += 1
            continue
        losses = decoder.losses
        for decoded in decoder.decode(packet):
            counts.decoded += 1
            if decoder.damaged:
                counts.damaged += 1
                continue
            now = time.monotonic()
            latest = max(now if decoded.pts is None else min(decoded.time + clock.offset, now), latest)
            yield Frame(decoded, latest, stream.sample_aspect_ratio)
        counts.damaged += decoder.losses - losses


def _played(path: Path, counts: Counts) -> Iterator[Frame]:
    with Footage(path) as footage:
        started = time.monotonic()
        for frame in footage.frames():
            counts.decoded += 1
            frame.time += started
            while (wait := frame.time - time.monotonic()) > 0:
                time.sleep(min(wait, 1))
            yield frame
