"""Reads a recorded file to its end, through any damage, and notes what it could not cover."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from types import TracebackType
from typing import NamedTuple, Self

import av

from streamwatch.config.cameras import Speed
from streamwatch.errors import InputError
from streamwatch.video.decoding import MAX_FRAME_PIXELS, TOO_LARGE, Decoder, Packet, hardware
from streamwatch.video.frame import Frame
from streamwatch.video.skipping import ASSUMED_RATE, Dozer, Need, Undecoded
from streamwatch.video.zones import Zones

SUFFIXES = frozenset(
    {".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
TEXT_FORMATS = ("tty", "bin")
INDEXED_FORMATS = ("mov,", "matroska,")
MAX_CUTS = 10_000
LONGEST_PAUSE = 2.5
"""Seconds without a frame that are reported as a hole."""
END_TOLERANCE = 0.5
MAX_READ_ERRORS = 1000


@dataclass(frozen=True)
class Gap:
    start: float
    end: float
    cause: str

    @property
    def is_damage(self) -> bool:
        """A recorder that only runs on motion leaves holes in a sound file."""
        return self.cause != "no frames"


class Cut(NamedTuple):
    time: float
    pts: int


class Footage:
    def __init__(self, path: Path, speed: Speed | None = None) -> None:
        self._speed = speed or Speed()
        device = hardware(self._speed.hardware_decoder)
        try:
            status = path.stat()
            if path.is_dir():
                raise InputError("the folder holds no video files")
            if not S_ISREG(status.st_mode) or not status.st_size:
                raise InputError("the file is empty" if S_ISREG(status.st_mode) else "not a regular file")
            # A playlist posing as a video must not make FFmpeg call out.
            options = {"protocol_whitelist": "file", "max_pixels": str(MAX_FRAME_PIXELS)}
            self._container = av.open(f"file:{path}", options=options, metadata_errors="replace", hwaccel=device)
        except OSError as error:
            raise InputError(error.strerror) from None
        except av.FFmpegError:
            raise InputError(_why_unreadable(path)) from None
        try:
            self._stream = self._video_stream()
        except InputError:
            self._container.close()
            raise
        self._size = status.st_size
        self.times_estimated = av.format.Flags.no_timestamps in av.format.Flags(self._container.format.flags)
        self._rate = float(self._stream.guessed_rate or ASSUMED_RATE)
        self.recorded = self._container.metadata.get("creation_time")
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

    def moments(
        self, need: Callable[[], Need], zones: Zones | None = None, since: Cut | None = None
    ) -> Iterator[Frame | float]:
        """The same, with only its time in place of a frame that was not needed."""
        dozer = Dozer(self._stream, self._speed, zones)
        decoder, time_base = dozer.decoder, self._stream.time_base
        origin, time, step, count = self._origin(), None, 1 / self._rate, 0
        losses, was_damaged = 0, False
        if since:
            self._container.seek(since.pts, stream=self._stream)
            decoder.restart()
            time = since.time - step
        for packet in self._packets(decoder):
            for picture in dozer.feed(packet, need()):
                if since and picture.pts is not None and picture.pts < since.pts:
                    continue
                previous, time = time, 0.0 if time is None else time + step
                if self.times_estimated or picture.pts is None or time_base is None:
                    self.times_estimated |= count == 0
                else:
                    stamp = picture.pts * time_base.numerator / time_base.denominator
                    if origin is None or stamp - origin < time - LONGEST_PAUSE:
                        origin = stamp - time  # The clock was reset, as in files joined end to end.
                    time = max(stamp - origin, previous or 0)
                if decoder.damaged or was_damaged or decoder.losses > losses:
                    self._note(previous or 0, time, "damaged")
                elif time - (previous or 0) > max(LONGEST_PAUSE, 3 * step):
                    self._note(previous or 0, time, "no frames")
                if previous is not None and time > previous:
                    step += (min(time - previous, 10 * step) - step) / 4
                count, losses, was_damaged = count + 1, decoder.losses, decoder.damaged
                self.seconds = time + step
                yield time if isinstance(picture, Undecoded) else Frame(picture, time, self._stream.sample_aspect_ratio)
        if not count:
            raise InputError(f"no frame could be decoded: it is damaged, or {TOO_LARGE}")
        promised = self._promised_seconds()
        if promised > self.seconds + max(END_TOLERANCE, 2 * step):
            self._note(self.seconds, promised, "cut short")
        elif decoder.damaged:
            self._note(self.seconds - step, self.seconds, "damaged")

    def cuts(self, seconds: float) -> list[Cut]:
        """Keyframes about `seconds` apart. Only a file with an index can be entered in the middle with certainty."""
        origin, time_base, cuts = self._origin(), self._stream.time_base, list[Cut]()
        if not self._container.format.name.startswith(INDEXED_FORMATS) or origin is None or time_base is None:
            return []
        for number in range(1, min(round(self._promised_seconds() / seconds), MAX_CUTS)):
            try:
                self._container.seek(round((origin + number * seconds) / time_base), stream=self._stream)
                packet = next(self._container.demux(self._stream))
            except av.FFmpegError:
                break
            if packet.is_keyframe and packet.pts is not None:
                cut = Cut(packet.pts * time_base.numerator / time_base.denominator - origin, packet.pts)
                if cut.time > (cuts[-1].time if cuts else 0) + seconds / 2:
                    cuts.append(cut)
        return cuts

    def _video_stream(self) -> av.VideoStream:
        streams = [s for s in self._container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams or self._container.format.name in TEXT_FORMATS:
            raise InputError("holds no video")
        stream = streams[0]
        if stream.codec_context is None:
            raise InputError("its video codec is not supported")
        if stream.width * stream.height > MAX_FRAME_PIXELS:
            raise InputError(TOO_LARGE)
        return stream

    def _packets(self, decoder: Decoder) -> Iterator[Packet]:
        for _ in range(MAX_READ_ERRORS):
            try:
                for packet in self._container.demux(self._stream):
                    self.progress = max(self.progress, (packet.pos or 0) / self._size)
                    yield packet
                return
            except av.FFmpegError:
                decoder.lose()

    def _origin(self) -> float | None:
        start = self._stream.start_time
        return None if start is None or self._stream.time_base is None else float(start * self._stream.time_base)

    def _promised_seconds(self) -> float:
        stream = self._stream
        if self.times_estimated or stream.time_base is None:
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
        return seconds - (self._origin() or 0)

    def _note(self, start: float, end: float, cause: str) -> None:
        if self.gaps and self.gaps[-1].cause == cause and self.gaps[-1].end >= start:
            start = self.gaps.pop().start
        self.gaps.append(Gap(start, end, cause))


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        is_mp4 = file.read(8)[4:] == b"ftyp"
    return "cut short: the MP4 index is missing or damaged" if is_mp4 else "not a video in a known format"
