"""Decodes one video stream, and knows when its pictures are damaged."""

from collections.abc import Iterator

import av

MAX_FRAME_PIXELS = 8192 * 4320
TOO_LARGE = "its frames are larger than the limit of 8192×4320 pixels"


class Decoder:
    def __init__(self, stream: av.VideoStream) -> None:
        self._codec = stream.codec_context
        # Cores are shared out by camera or file, and threads would cost more in total.
        self._codec.thread_count = 1
        self._codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        if self._codec.name == "hevc":  # It does not flag the frames that it patches up.
            self._codec.options["err_detect"] = "explode"
        self.damaged = False
        """True from an error until the next whole keyframe, as every frame between builds on the error."""
        self.losses = 0
        self._lost_at: int | None = None

    def decode(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:  # type: ignore[type-arg]
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            frames = []
            self.lose(packet)
        if packet is not None and packet.is_corrupt:
            self.lose(packet)
        for frame in frames:
            # Frames come out later than their packets go in, so a keyframe may be older than the loss.
            fresh = frame.key_frame and (frame.pts is None or self._lost_at is None or frame.pts > self._lost_at)
            self.damaged = frame.is_corrupt or (self.damaged and not fresh)
            if not self.damaged:
                self._lost_at = None
            yield frame

    def lose(self, packet: av.Packet | None = None) -> None:  # type: ignore[type-arg]
        self.losses += 1
        self.damaged, self._lost_at = True, None if packet is None else packet.pts
