"""Decodes one video stream, and knows when its pictures are damaged."""

from collections.abc import Iterator
from typing import TypeAlias, cast

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from streamwatch.errors import InputError

MAX_FRAME_PIXELS = 8192 * 4320
TOO_LARGE = "its frames are larger than the limit of 8192×4320 pixels"
STRICT_KEYFRAME_FAILURES = 2
Packet: TypeAlias = "av.Packet[av.VideoStream]"


class Decoder:
    def __init__(self, codec: av.VideoCodecContext) -> None:
        # Unless it is strict, the H.265 decoder patches pictures up with grey, or drops them, without a word.
        self._strict = codec.name == "hevc"
        self._codec = _configured(codec, self._strict)
        self.damaged = False
        """True from an error until the next whole keyframe, as every frame between builds on the error."""
        self.losses = 0
        self.rotation = 0
        self._lost_at: int | None = None
        self._restarted = False
        self._restarted_at: int | None = None
        self._failed_keyframes = 1  # So that a faulty stream does not lose its first pictures.

    def twin(self) -> "Decoder":
        return Decoder(_fresh(self._codec))

    def restart(self) -> list[av.VideoFrame]:
        """Give up the frames still inside, and be ready to go on from any later keyframe."""
        frames = [] if self._restarted else list(self.decode(cast(Packet, av.Packet())))
        self._codec.flush_buffers()
        self._restarted, self.damaged, self._lost_at = True, False, None
        return frames

    def predates_restart(self, packet: Packet) -> bool:
        """Whether `packet` follows the keyframe of a restart but builds on frames before it, as in an open GOP."""
        if packet.is_keyframe or packet.pts is None or self._restarted_at is None:
            return False
        return packet.pts < self._restarted_at

    def decode(self, packet: Packet) -> Iterator[av.VideoFrame]:
        if packet.is_keyframe:
            self._restarted, self._restarted_at = False, packet.pts if self._restarted else None
        for frame in self._frames(packet):
            self.rotation = frame.rotation
            # Frames come out later than their packets go in, so a keyframe may be older than the loss.
            fresh = frame.key_frame and (frame.pts is None or self._lost_at is None or frame.pts > self._lost_at)
            self.damaged = frame.is_corrupt or (self.damaged and not fresh)
            if not self.damaged:
                self._lost_at = None
            yield frame

    def lose(self, pts: int | None = None) -> None:
        self.losses += 1
        self.damaged, self._lost_at = True, pts

    def _frames(self, packet: Packet) -> list[av.VideoFrame]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._failed_keyframes += packet.is_keyframe
            if self._strict and self._failed_keyframes >= STRICT_KEYFRAME_FAILURES:
                self._relax()
                return self._frames(packet)
            self.lose(packet.pts)
            return []
        if packet.is_corrupt:
            self.lose(packet.pts)
        if packet.is_keyframe:
            self._failed_keyframes = 0
        return frames

    def _relax(self) -> None:
        """Some cameras put a faulty message of their own beside every good picture."""
        self._codec, self._strict = _configured(_fresh(self._codec), strict=False), False


def hardware(device: str | None) -> HWAccel | None:
    """What to open a source with, so that `device` decodes it. Fails if this machine has no such device."""
    if device is None:
        return None
    if device not in hwdevices_available():
        raise InputError(
            f'speed.hardware_decoder: this FFmpeg knows {", ".join(hwdevices_available())}, not "{device}"'
        )
    try:
        av.CodecContext.create("h264", "r", HWAccel(device, allow_software_fallback=False))
    except (av.FFmpegError, RuntimeError, NotImplementedError):
        raise InputError(f"speed.hardware_decoder: no {device} device on this machine can decode") from None
    return HWAccel(device, allow_software_fallback=True)  # For the sources whose codec the device lacks.


def _fresh(codec: av.VideoCodecContext) -> av.VideoCodecContext:
    fresh = av.CodecContext.create(codec.codec, "r")
    assert isinstance(fresh, av.VideoCodecContext)
    fresh.extradata, fresh.width, fresh.height = codec.extradata, codec.width, codec.height
    return fresh


def _configured(codec: av.VideoCodecContext, strict: bool) -> av.VideoCodecContext:
    # Cores are shared out by camera or file, and threads would cost more in total.
    codec.thread_count = 1
    codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)} | ({"err_detect": "explode"} if strict else {})
    return codec
