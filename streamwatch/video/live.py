"""One live source: RTSP, MJPEG or FLV over HTTP, a webcam, or a file played in real time."""

import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av

from streamwatch.config.cameras import Camera, Speed
from streamwatch.errors import InputError
from streamwatch.video.clips import TICKS_PER_SECOND, Recorder, coded
from streamwatch.video.connecting import STREAM_ENDED, SourceError, explained, opened
from streamwatch.video.decoding import Packet, camera_tracks
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame
from streamwatch.video.geometry import declared
from streamwatch.video.skipping import Need, Skipper, Undecoded
from streamwatch.video.timestamps import LiveClock

STALE_LAG, MAX_LAG = 1.5, 2.5
"""Seconds for which a packet has waited when its picture is no longer analysed, and when it is no longer decoded."""
KEYFRAME_PATIENCE = 3.0
WAITING_PACKETS = 600
LONGEST_REORDER = 1.0
UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe")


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
    recorder: Recorder | None = None
    video_tracks: int = 1
    """How many the source has."""
    blind_since: float | None = None
    """Since when packets have come without giving a picture in time."""


def frames(feed: Feed) -> Generator[Frame | None]:
    """Whole frames, timed on the monotonic clock, with None as a sign of life between them.

    Ends only when a file does; a camera raises `SourceError`.
    """
    camera = feed.camera
    try:
        if not camera.scheme and not Path(camera.source).is_char_device():
            yield from _played(feed)
            return
        while True:
            with opened(camera, feed.speed) as container:
                yield from received(container, feed)
    except (InputError, av.FFmpegError, OSError) as error:
        reason, feed.blind_since = explained(error, camera), None
    # Raised out here, so that FFmpeg's error, which quotes the address, is not kept as its context.
    raise SourceError(reason)


def received(container: av.container.InputContainer, feed: Feed) -> Iterator[Frame | None]:
    """Returns when it is time to connect again, which makes a camera send a keyframe."""
    tracks, counts = camera_tracks(container), feed.counts
    feed.video_tracks, stream = len(tracks), tracks.get(feed.camera.video_track or min(tracks, default=0))
    if stream is None or stream.codec_context is None:
        raise InputError(f"the source holds no video {'track of that number' if tracks else 'that can be decoded'}")
    skipper, dropping, had_pictures, latest = Skipper(stream, feed.speed), False, False, -math.inf
    decoder, independent = skipper.decoder, stream.codec_context.codec.intra_only
    with closing(_arrivals(container, stream)) as arrivals, _recording(feed, stream) as record:
        for packet, arrival in arrivals:
            record(packet)
            feed.blind_since, lag = feed.blind_since or arrival, time.monotonic() - arrival
            if had_pictures and (decoder.damaged or dropping) and arrival - feed.blind_since > KEYFRAME_PATIENCE:
                return
            dropping = lag > MAX_LAG or (feed.busy() if independent else dropping and not packet.is_keyframe)
            if dropping:
                counts.slow += 1
                yield None
                continue
            counts.received += 1
            losses, need = decoder.losses, feed.need()
            for picture in skipper.feed(packet, need):
                if isinstance(picture, Undecoded):
                    continue
                counts.decoded += 1
                if decoder.damaged:
                    counts.damaged += 1
                elif lag > STALE_LAG:  # Decoding alone catches up without waiting for a keyframe.
                    counts.slow += 1
                else:
                    seen = arrival if picture.pts is None else picture.pts / TICKS_PER_SECOND
                    had_pictures, latest = True, max(min(seen, arrival), latest)
                    yield Frame(picture, latest, declared(picture, stream.sample_aspect_ratio, feed.camera.framing))
            counts.damaged += decoder.losses - losses
            if need is Need.NOTHING or (had_pictures and not decoder.damaged and lag <= STALE_LAG):
                counts.newest, feed.blind_since = arrival, None
            yield None
    raise InputError(STREAM_ENDED)


@contextmanager
def _recording(feed: Feed, stream: av.VideoStream, origin: float = 0) -> Iterator[Callable[[Packet], None]]:
    """Gives what to call with each packet. The stream's time is `origin` at zero on the monotonic clock."""
    recorder = feed.recorder
    try:
        yield lambda packet: recorder.add(stream, coded(packet, origin)) if recorder else None
    finally:
        if recorder:
            recorder.end(stream)


def _arrivals(container: av.container.InputContainer, stream: av.VideoStream) -> Generator[tuple[Packet, float]]:
    """Each packet with the time at which it came. A thread does nothing but wait for them, so how long one has lain
    since says how far behind we are, whatever the camera's clock does."""
    waiting: queue.Queue[tuple[Packet, float] | Exception | None] = queue.Queue(WAITING_PACKETS)
    closed = threading.Event()

    def read() -> None:
        clock, untimed = LiveClock(), container.format.name in UNTIMED_FORMATS
        try:
            for packet in container.demux(stream):
                if closed.is_set():
                    return
                if packet.size:
                    waiting.put((packet, _restamp(packet, clock, untimed)))
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    thread = threading.Thread(target=read, name="demux", daemon=True)
    thread.start()
    try:
        while (item := waiting.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        closed.set()
        while thread.is_alive():  # The container must not be closed under it.
            with suppress(queue.Empty):
                waiting.get_nowait()
            thread.join(0.01)


def _restamp(packet: Packet, clock: LiveClock, untimed: bool) -> float:
    """Gives the packet times on the monotonic clock, and returns that of its arrival."""
    arrival, stamp = time.monotonic(), packet.pts if packet.dts is None else packet.dts
    decoded = clock.advance(None if untimed or stamp is None else float(stamp * packet.time_base), arrival)
    reorder = 0 if stamp is None or packet.pts is None else float((packet.pts - stamp) * packet.time_base)
    shown = decoded + (reorder if 0 < reorder < LONGEST_REORDER else 0)
    packet.time_base, packet.duration = Fraction(1, TICKS_PER_SECOND), 0
    packet.dts, packet.pts = round(decoded * TICKS_PER_SECOND), round(shown * TICKS_PER_SECOND)
    return arrival


def _played(feed: Feed) -> Iterator[Frame | None]:
    camera = feed.camera
    footage = Footage(Path(camera.source), feed.speed, camera.framing, camera.video_track)
    started, counts, feed.video_tracks = time.monotonic(), feed.counts, len(footage.video_tracks)
    with footage, _recording(feed, footage.stream, (footage.origin or 0) - started) as footage.on_packet:
        for moment in footage.moments(feed.need):
            due = started + (moment.time if isinstance(moment, Frame) else moment)
            while (wait := due - time.monotonic()) > 0:
                time.sleep(min(wait, 1))
            stale = isinstance(moment, Frame) and -wait > STALE_LAG
            counts.received, counts.newest, counts.slow = counts.received + 1, due, counts.slow + stale
            feed.blind_since = (feed.blind_since or time.monotonic()) if stale else None
            if isinstance(moment, Frame):
                moment.time, counts.decoded = due, counts.decoded + 1
            yield moment if isinstance(moment, Frame) and not stale else None
