"""One connection to a live source: RTSP, MJPEG over HTTP, a webcam, or a file played in real time."""

import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import av

from streamwatch.config.cameras import Camera, Speed
from streamwatch.errors import InputError
from streamwatch.video.decoding import MAX_FRAME_PIXELS, hardware
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame
from streamwatch.video.skipping import Dozer, Need, Undecoded
from streamwatch.video.zones import Zones

OPEN_SECONDS, READ_SECONDS = 4, 3
STALE_LAG, MAX_LAG = 1.5, 2.5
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
    received: int = 0
    decoded: int = 0
    slow: int = 0
    damaged: int = 0
    newest: float | None = None
    """When the newest frame dealt with arrived, on the monotonic clock, which all processes of a machine share."""


@dataclass
class Feed:
    camera: Camera
    speed: Speed = field(default_factory=Speed)
    counts: Counts = field(default_factory=Counts)
    need: Callable[[], Need] = lambda: Need.EVERY_FRAME
    busy: Callable[[], bool] = lambda: False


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


def frames(feed: Feed) -> Iterator[Frame | None]:
    """Whole frames, timed on the monotonic clock, with None as a sign of life between them.

    Ends only when a file does; a camera raises `SourceError`.
    """
    camera, reason = feed.camera, "the stream ended"
    try:
        if not camera.scheme and not Path(camera.source).is_char_device():
            yield from _played(feed)
            return
        with _open(camera, feed.speed) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("the source holds no video that can be decoded")
            yield from _received(container, feed)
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


def _open(camera: Camera, speed: Speed) -> av.container.InputContainer:
    # Probing for longer would only delay the first frame.
    options = {"analyzeduration": "100000", "max_pixels": str(MAX_FRAME_PIXELS)}
    timeout, device = (OPEN_SECONDS, READ_SECONDS), hardware(speed.hardware_decoder)
    if not camera.scheme:
        wanted = {"video_size": camera.webcam_size, "input_format": camera.webcam_format}
        options |= {key: value for key, value in wanted.items() if value}
        return av.open(camera.source, "r", format="v4l2", options=options, timeout=timeout, hwaccel=device)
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
    return av.open(address(camera), "r", options=options, timeout=timeout, hwaccel=device, metadata_errors="replace")


def _received(container: av.container.InputContainer, feed: Feed) -> Iterator[Frame | None]:
    stream, clock, counts = container.streams.video[0], StreamClock(), feed.counts
    dozer, skipping, latest = Dozer(stream, feed.speed, Zones(feed.camera.ignore)), False, -math.inf
    decoder, independent = dozer.decoder, stream.codec_context.codec.intra_only
    for packet in container.demux(stream):
        if not packet.size:
            continue
        stamp = packet.pts if packet.dts is None else packet.dts
        lag = 0 if stamp is None else clock.lag(float(stamp * packet.time_base), time.monotonic())
        skipping = lag > MAX_LAG or (feed.busy() if independent else skipping and not packet.is_keyframe)
        if skipping:
            counts.slow += 1
            continue
        counts.received += 1
        losses = decoder.losses
        for picture in dozer.feed(packet, feed.need()):
            if isinstance(picture, Undecoded):
                continue
            counts.decoded += 1
            if decoder.damaged:
                counts.damaged += 1
            elif lag > STALE_LAG:  # Decoding alone catches up without waiting for a keyframe.
                counts.slow += 1
            else:
                now = time.monotonic()
                seen = now if picture.pts is None else float(picture.pts * packet.time_base) + clock.offset
                latest = max(min(seen, now), latest)
                yield Frame(picture, latest, stream.sample_aspect_ratio)
        counts.damaged += decoder.losses - losses
        if not decoder.damaged:
            counts.newest = time.monotonic() - lag
            yield None


def _played(feed: Feed) -> Iterator[Frame | None]:
    with Footage(Path(feed.camera.source), feed.speed) as footage:
        started, counts = time.monotonic(), feed.counts
        for moment in footage.moments(feed.need, Zones(feed.camera.ignore)):
            due = started + (moment.time if isinstance(moment, Frame) else moment)
            while (wait := due - time.monotonic()) > 0:
                time.sleep(min(wait, 1))
            counts.received, counts.newest = counts.received + 1, due
            if isinstance(moment, Frame):
                moment.time, counts.decoded, stale = due, counts.decoded + 1, -wait > STALE_LAG
                counts.slow += stale
                yield None if stale else moment
            else:
                yield None
