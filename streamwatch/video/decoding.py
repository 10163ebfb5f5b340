"""Decodes one video stream, and knows when its pictures are damaged."""

from collections.abc import Iterator
from typing import Any, cast

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available

from streamwatch.errors import InputError
from streamwatch.video.frame import Frame

MAX_FRAME_PIXELS = 8192 * 4320
TOO_LARGE = "its frames are larger than the limit of 8192×4320 pixels"
STRICT_KEYFRAME_FAILURES = 2
LOST_GREY, HEALED_GREY = 0.5, 0.15
"""The shares of a picture that are mid-grey once it has lost what it builds on, and once it is of use again."""
type Packet = av.Packet[av.VideoStream]


class Decoder:
    def __init__(self, codec: av.VideoCodecContext) -> None:
        # Unless it is strict, the H.265 decoder patches pictures up without a word.
        self._strict = codec.name == "hevc"
        self._codec = _configured(codec, self._strict)
        self.damaged = False
        """True from an error until the next keyframe or a whole intra refresh, as every frame between builds on it."""
        self.losses = 0
        self._greyed = self._healed = False
        self._keyframes_since_loss = 0
        self._lost_at: int | None = None
        self._restarted = False
        self._restarted_at: int | None = None
        self._failed_keyframes = 1  # So that a faulty stream does not lose its first pictures.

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
            self._keyframes_since_loss += 1
        for frame in self._frames(packet):
            # Frames come out later than their packets go in, so a keyframe may be older than the loss.
            fresh = frame.key_frame and (frame.pts is None or self._lost_at is None or frame.pts > self._lost_at)
            # H.264 marks where each intra refresh starts, and when the second starts the first is done.
            fresh |= self._keyframes_since_loss >= 2
            if frame.is_corrupt:
                self.damaged, self._keyframes_since_loss = not self._has_healed(frame), 0
            else:
                self.damaged, self._greyed, self._healed = self.damaged and not fresh, False, False
            if not self.damaged:
                self._lost_at = None
            yield frame

    def lose(self, pts: int | None = None) -> None:
        self.losses += 1
        self.damaged, self._lost_at, self._keyframes_since_loss = True, pts, 0

    def _has_healed(self, frame: av.VideoFrame) -> bool:
        """H.265 puts grey for a picture that it lacks, and calls all that follow corrupt, however an intra refresh
        has since replaced the grey."""
        grey = np.mean(np.abs(Frame(frame, 0).planes[0][::8, ::8].astype(np.int16) - 128) <= 2)
        if grey > LOST_GREY:
            self._greyed, self._healed = True, False
        elif grey < HEALED_GREY:
            self._healed = self._greyed
        return self._healed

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


def open_video(source: str, options: dict[str, str], **arguments: Any) -> av.container.InputContainer:
    limited = options | {"max_pixels": str(MAX_FRAME_PIXELS)}
    return cast(av.container.InputContainer, av.open(source, "r", options=limited, **arguments))


def camera_tracks(container: av.container.InputContainer) -> dict[int, av.VideoStream]:
    """The video tracks by their numbers, from 1. Cover pictures and previews count, but are left out."""
    tracks = {
        number: stream
        for number, stream in enumerate(container.streams.video, 1)
        if not stream.disposition & av.stream.Disposition.attached_pic
    }
    return {number: stream for number, stream in tracks.items() if stream.frames != 1} or tracks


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
    except av.FFmpegError, RuntimeError, NotImplementedError:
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
    codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    if strict:
        codec.options["err_detect"] = "explode"
    if codec.name == "hevc":  # Otherwise a stream without keyframes gives no picture after a loss, ever.
        codec.options["flags"] = "+output_corrupt"
    return codec
