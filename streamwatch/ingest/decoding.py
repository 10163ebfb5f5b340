"""Decodes one video stream, and knows when its pictures are damaged."""

from collections.abc import Iterator
from typing import TypeAlias

import av

MAX_FRAME_PIXELS = 8192 * 4320
TOO_LARGE = "its frames are larger than the limit of 8192×4320 pixels"
STRICT_KEYFRAME_FAILURES = 2
Packet: TypeAlias = "av.Packet[av.VideoStream]"


class Decoder:
    def __init__(self, stream: av.VideoStream) -> None:
        # Unless it is strict, the H.265 decoder patches pictures up with grey, or drops them, without a word.
        self._strict = stream.codec_context.name == "hevc"
        self._codec = _configured(stream.codec_context, self._strict)
        self.damaged = False
        """True from an error until the next whole keyframe, as every frame between builds on the error."""
        self.losses = 0
        self._lost_at: int | None = None
        self._failed_keyframes = 1  # So that a faulty stream does not lose its first pictures.

    def decode(self, packet: Packet) -> Iterator[av.VideoFrame]:
        for frame in self._frames(packet):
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
        lenient = av.CodecContext.create("hevc", "r")
        assert isinstance(lenient, av.VideoCodecContext)
        lenient.extradata = self._codec.extradata
        self._codec, self._strict = _configured(lenient, strict=False), False


def _configured(codec: av.VideoCodecContext, strict: bool) -> av.VideoCodecContext:
    # Cores are shared out by camera or file, and threads would cost more in total.
    codec.thread_count = 1
    codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)} | ({"err_detect": "explode"} if strict else {})
    return codec
