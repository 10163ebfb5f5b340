"""Reads a recorded file to its end, through any damage, and notes what it could not cover."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from stat import S_ISREG
from types import TracebackType
from typing import NamedTuple, Self

import av

from streamwatch.config.cameras import Framing, Speed
from streamwatch.errors import InputError
from streamwatch.video.decoding import MAX_FRAME_PIXELS, TOO_LARGE, Decoder, Packet, camera_tracks, hardware, open_video
from streamwatch.video.frame import Frame
from streamwatch.video.geometry import declared
from streamwatch.video.skipping import Need, Skipper, Undecoded
from streamwatch.video.timestamps import ASSUMED_RATE, LONGEST_PAUSE, FileClock

TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")
INDEXED_FORMATS = ("mov,", "matroska,")
MAX_CUTS = 10_000
END_TOLERANCE = 0.5
MAX_READ_ERRORS = 1000


@dataclass(frozen=True)
class Gap:
    start: float
    end: float
    cause: str
    video_track: int | None = None
    """In a file with several."""

    @property
    def is_damage(self) -> bool:
        """A recorder that only runs on motion leaves holes in a sound file."""
        return self.cause != "no frames"


class Cut(NamedTuple):
    time: float
    pts: int


class _Picture(NamedTuple):
    content: av.VideoFrame | Undecoded
    stamp: float | None
    damaged: bool
    losses: int


class Footage:
    def __init__(
        self, path: Path, speed: Speed | None = None, framing: Framing | None = None, video_track: int | None = None
    ) -> None:
        """Reads one video track: the first, unless another is named."""
        self._speed, self._framing = speed or Speed(), framing
        device = hardware(self._speed.hardware_decoder)
        try:
            status = path.stat()
            if path.is_dir():
                next(path.iterdir(), None)
                raise InputError("the folder holds no video files")
            if not S_ISREG(status.st_mode) or not status.st_size:
                raise InputError("the file is empty" if S_ISREG(status.st_mode) else "not a regular file")
            # A playlist posing as a video must not make FFmpeg call out.
            self._container = open_video(f"file:{path}", {"protocol_whitelist": "file"}, hwaccel=device)
        except OSError as error:
            broken = isinstance(error, FileNotFoundError) and path.is_symlink()
            raise InputError("the link leads nowhere; is its disk mounted?" if broken else error.strerror) from None
        except av.FFmpegError:
            raise InputError(_why_unreadable(path)) from None
        try:
            self.video_tracks = list(camera_tracks(self._container))
            self.stream = self._video_stream(video_track)
        except InputError:
            self._container.close()
            raise
        self._size = status.st_size
        self.times_estimated = av.format.Flags.no_timestamps in av.format.Flags(self._container.format.flags)
        self.rate = float(self.stream.guessed_rate or ASSUMED_RATE)
        self.recorded = self._container.metadata.get("creation_time")
        self.on_packet: Callable[[Packet], None] = lambda _: None
        self.gaps: list[Gap] = []
        self.progress = 0.0
        """The share of the file's bytes that has been read."""
        self.seconds = 0.0
        """The end of the last frame read."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._container.close()

    def frames(self) -> Iterator[Frame]:
        """Every frame that decodes, damaged ones too, timed from the start of the file."""
        return (moment for moment in self.moments(lambda: Need.EVERY_FRAME) if isinstance(moment, Frame))

    def moments(self, need: Callable[[], Need], since: Cut | None = None) -> Iterator[Frame | float]:
        """The same, with only its time in place of a frame that was not needed."""
        skipper, clock = Skipper(self.stream, self._speed), FileClock(self.origin, self.rate, since and since.time)
        decoder, count, losses, was_damaged = skipper.decoder, 0, 0, False
        if since:
            self._container.seek(since.pts, stream=self.stream)
            decoder.restart()
        for picture, following in pairwise(chain(self._pictures(skipper, need, since), [None])):
            assert picture is not None
            self.times_estimated |= picture.stamp is None and count == 0
            previous, step = clock.time or 0, clock.step
            time = clock.advance(picture.stamp, following.stamp if following else None)
            if picture.damaged or was_damaged or picture.losses > losses:
                self._note(previous, time, "damaged")
            elif time - previous > max(LONGEST_PAUSE, 3 * step):
                self._note(previous, time, "no frames")
            count, losses, was_damaged = count + 1, picture.losses, picture.damaged
            self.seconds = time + clock.step
            if isinstance(picture.content, Undecoded):
                yield time
            else:
                yield Frame(
                    picture.content, time, declared(picture.content, self.stream.sample_aspect_ratio, self._framing)
                )
        step = clock.step
        if not count:
            raise InputError(f"no frame could be decoded: it is damaged, or {TOO_LARGE}")
        is_preview = count == 1 and len(self.video_tracks) > 1
        promised = 0 if is_preview else self._promised_seconds()
        if promised > self.seconds + max(END_TOLERANCE, 2 * step):
            self._note(self.seconds, promised, "cut short")
        elif decoder.damaged:
            self._note(self.seconds - step, self.seconds, "damaged")

    def cuts(self, seconds: float) -> list[Cut]:
        """Keyframes about `seconds` apart. Only a file with an index can be entered in the middle with certainty."""
        origin, time_base, cuts = self.origin, self.stream.time_base, list[Cut]()
        if not self._container.format.name.startswith(INDEXED_FORMATS) or origin is None or not time_base:
            return []
        for number in range(1, min(round(self._promised_seconds() / seconds), MAX_CUTS)):
            try:
                self._container.seek(round((origin + number * seconds) / time_base), stream=self.stream)
                packet = next(self._container.demux(self.stream))
            except av.FFmpegError:
                break
            if packet.is_keyframe and packet.pts is not None:
                cut = Cut(packet.pts * time_base.numerator / time_base.denominator - origin, packet.pts)
                if cut.time > (cuts[-1].time if cuts else 0) + seconds / 2:
                    cuts.append(cut)
        return cuts

    def holds_moving_pictures(self) -> bool:
        """FFmpeg also opens a photo as a video, of one frame."""
        return len(list(islice(self.frames(), 2))) == 2

    def _pictures(self, skipper: Skipper, need: Callable[[], Need], since: Cut | None) -> Iterator[_Picture]:
        decoder, time_base = skipper.decoder, None if self.times_estimated else self.stream.time_base
        for packet in self._packets(decoder):
            self.on_packet(packet)
            for picture in skipper.feed(packet, need()):
                if picture.pts is None or not time_base:
                    yield _Picture(picture, None, decoder.damaged, decoder.losses)
                elif not since or picture.pts >= since.pts:
                    stamp = picture.pts * time_base.numerator / time_base.denominator
                    yield _Picture(picture, stamp, decoder.damaged, decoder.losses)

    def _video_stream(self, number: int | None) -> av.VideoStream:
        if not self.video_tracks or self._container.format.name in TEXT_FORMATS:
            raise InputError("holds no video")
        if number is not None and number not in self.video_tracks:
            raise InputError(f"has no video track {number}")
        stream = self._container.streams.video[(number or self.video_tracks[0]) - 1]
        if stream.codec_context is None:
            raise InputError("its video codec is not supported")
        if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
            raise InputError(TOO_LARGE)
        return stream

    def _packets(self, decoder: Decoder) -> Iterator[Packet]:
        for _ in range(MAX_READ_ERRORS):
            try:
                for packet in self._container.demux(self.stream):
                    self.progress = max(self.progress, (packet.pos or 0) / self._size)
                    yield packet
                return
            except av.FFmpegError:
                decoder.lose()

    @property
    def origin(self) -> float | None:
        """The timestamp of the start, in seconds."""
        start = self.stream.start_time
        return None if start is None or not self.stream.time_base else float(start * self.stream.time_base)

    def _promised_seconds(self) -> float:
        stream = self.stream
        if self.times_estimated or not stream.time_base:
            return 0
        if self._container.format.name == "avi":  # Its duration is worked out from the bytes that are left.
            return float(stream.frames * stream.time_base)
        if stream.duration:
            return float(stream.duration * stream.time_base)
        # The container's duration would also cover sound that outlasts the picture.
        if tagged := re.match(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            seconds = 3600 * int(tagged[1]) + 60 * int(tagged[2]) + float(tagged[3])
        else:
            seconds = (self._container.duration or 0) / av.time_base if len(self._container.streams) == 1 else 0
        return seconds - (self.origin or 0)

    def _note(self, start: float, end: float, cause: str) -> None:
        if self.gaps and self.gaps[-1].cause == cause and self.gaps[-1].end >= start:
            start = self.gaps.pop().start
        self.gaps.append(Gap(start, end, cause))


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        is_mp4 = file.read(8)[4:] == b"ftyp"
    return "cut short: the MP4 index is missing or damaged" if is_mp4 else "not a video in a known format"
