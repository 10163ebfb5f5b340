"""Leaves packets undecoded where their sizes prove that the picture has not changed.

An encoder that finds nothing to code sends a packet of a few bytes, and the smallest face would add to it. Noise or a
constant bit rate hides a face among the other bytes, so such streams are decoded in full.
"""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import av

from streamwatch.config.cameras import Speed
from streamwatch.video.decoding import Decoder, Packet
from streamwatch.video.timestamps import ASSUMED_RATE

AWAKE_SECONDS = 0.3
"""After a change, long enough for a search to meet it."""
JITTER = 0.06
MAX_HELD_BYTES = 32 << 20
HEADER_BYTES, PIXELS_PER_EMPTY_BYTE = 48, 16_000
"""An empty packet is no larger than its headers, and the flags that say that each block is unchanged."""
SPARE_BYTES = 10
"""How much empty packets differ among themselves."""


class Need(Enum):
    EVERY_FRAME = auto()
    CHANGES = auto()
    NOTHING = auto()


class Undecoded(NamedTuple):
    """Stands for a frame that was passed over."""

    pts: int | None


class Skipper:
    """Each frame builds on the one before, so packets are held until a keyframe makes them needless, or a change
    makes them necessary."""

    def __init__(self, stream: av.VideoStream, settings: Speed) -> None:
        self.decoder = Decoder(stream.codec_context)
        self._longest_skip = settings.longest_skip_seconds * (1 + JITTER)
        self._held: list[Packet] = []
        self._passed_over: list[av.VideoFrame | Undecoded] = []
        self._held_bytes = self._pixels = self._whole_keyframes = 0
        self._gave_keyframe = False
        self._smallest = math.inf
        self._step = 1 / float(stream.guessed_rate or ASSUMED_RATE)
        self._time = self._decoded_at = self._changed_at = 0.0

    def feed(self, packet: Packet, need: Need) -> Iterator[av.VideoFrame | Undecoded]:
        """Every packet comes out in the end, as one or the other. One of no size ends the stream."""
        stamp = packet.pts if packet.dts is None else packet.dts
        self._time = self._time + self._step if stamp is None else float(stamp * packet.time_base)
        if packet.is_keyframe:
            self._whole_keyframes, self._gave_keyframe = (self._whole_keyframes + 1) * self._gave_keyframe, False
            # An intra refresh is marked as a keyframe is, but decoding cannot start there without losing frames.
            if self._held and (need is Need.NOTHING or (need is Need.CHANGES and self._whole_keyframes >= 2)):
                self._passed_over += [*self.decoder.restart(), *(Undecoded(each.pts) for each in self._take_held())]
                yield from self._take_passed_over()
        if not self._is_empty(packet):
            self._changed_at = self._time
        if self._may_wait(packet, need):
            self._held.append(packet)
            self._held_bytes += packet.size
        else:
            self._decoded_at = self._time
            for each in [*self._take_held(), packet]:
                yield from self._decode(each)

    def _is_empty(self, packet: Packet) -> bool:
        if packet.is_keyframe or not 0 < packet.size <= HEADER_BYTES + self._pixels / PIXELS_PER_EMPTY_BYTE:
            return False
        self._smallest = min(self._smallest, packet.size)
        return packet.size <= self._smallest + SPARE_BYTES

    def _may_wait(self, packet: Packet, need: Need) -> bool:
        if not packet.size or packet.is_corrupt or self._held_bytes > MAX_HELD_BYTES:
            return False
        return need is Need.NOTHING or (
            need is Need.CHANGES
            and not self.decoder.damaged
            and self._time - self._changed_at > AWAKE_SECONDS
            and 0 < self._time - self._decoded_at <= self._longest_skip
        )

    def _decode(self, packet: Packet) -> Iterator[av.VideoFrame | Undecoded]:
        if self.decoder.predates_restart(packet):
            self._passed_over.append(Undecoded(packet.pts))
            return
        for picture in self.decoder.decode(packet):
            self._pixels = picture.width * picture.height
            self._gave_keyframe |= picture.key_frame
            yield from self._take_passed_over()
            yield picture

    def _take_held(self) -> list[Packet]:
        held, self._held, self._held_bytes = self._held, [], 0
        return held

    def _take_passed_over(self) -> list[av.VideoFrame | Undecoded]:
        """In the order in which they are shown, which is not that of their packets."""
        pictures, self._passed_over = self._passed_over, []
        return sorted(pictures, key=lambda each: each.pts or 0)
