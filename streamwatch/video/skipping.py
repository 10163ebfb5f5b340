"""Holds the packets of a still scene back, and decodes them only if their sizes or the next keyframe show change."""

import math
from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import av

from streamwatch.config.cameras import Speed
from streamwatch.video.decoding import Decoder, Packet
from streamwatch.video.frame import Frame
from streamwatch.video.motion import MotionGate
from streamwatch.video.zones import Zones

ASSUMED_RATE = 25
AWAKE_SECONDS = 0.6
JITTER = 0.06
SHORTEST_INTERVAL = 0.3
"""With keyframes closer than this, looking at each one saves nothing."""
MAX_HELD_BYTES = 32 << 20
QUIET_STRETCHES = 30
SWELLING, LEAST_SWELLING_BYTES = 1.25, 40


class Need(Enum):
    EVERY_FRAME = auto()
    CHANGES = auto()
    NOTHING = auto()


class Undecoded(NamedTuple):
    """Stands for a frame that was passed over."""

    pts: int | None


class _Sizes:
    """Learns how large packets get while nothing happens, from one keyframe to the next."""

    def __init__(self) -> None:
        self._peaks: deque[int] = deque(maxlen=QUIET_STRETCHES)
        self._peak, self.quiet = 0, False

    def next_stretch(self) -> None:
        if self.quiet and self._peak:
            self._peaks.append(self._peak)
        self._peak, self.quiet = 0, True

    def swollen(self, size: int) -> bool:
        self._peak = max(self._peak, size)
        return not self._peaks or size > SWELLING * max(self._peaks) + LEAST_SWELLING_BYTES


class Dozer:
    def __init__(self, stream: av.VideoStream, settings: Speed, zones: Zones | None = None) -> None:
        self.decoder = Decoder(stream.codec_context)
        self._longest_skip = settings.longest_skip_seconds
        self._scout: Decoder | None = None
        self._gate = MotionGate(zones)
        self._held: list[Packet] = []
        self._held_bytes = 0
        self._sizes = _Sizes()
        self._step = 1 / float(stream.guessed_rate or ASSUMED_RATE)
        self._time = self._last_seen = 0.0
        self._keyframe_time, self._interval = -math.inf, 0.0
        self._awake_until = -math.inf

    def feed(self, packet: Packet, need: Need) -> Iterator[av.VideoFrame | Undecoded]:
        """Every packet comes out in the end, as one or the other. An empty one ends the stream."""
        stamp = packet.pts if packet.dts is None else packet.dts
        self._time = self._time + self._step if stamp is None else float(stamp * packet.time_base)
        self._sizes.quiet &= need is Need.CHANGES
        if packet.is_keyframe:
            self._sizes.next_stretch()
            self._interval, self._keyframe_time = self._time - self._keyframe_time, self._time
            if self._scout is None:  # The next keyframe needs something to be compared with.
                self._looks_the_same(packet)
            yield from self._settle(packet, need)
        if self._may_wait(packet, need):
            self._held.append(packet)
            self._held_bytes += packet.size
        else:
            self._last_seen = self._time
            for each in [*self._take_held(), packet]:
                yield from self._decode(each)

    def _settle(self, keyframe: Packet, need: Need) -> Iterator[av.VideoFrame | Undecoded]:
        if not self._held or need is Need.EVERY_FRAME:
            return
        if need is Need.CHANGES and not (self._within_reach(self._time) and self._looks_the_same(keyframe)):
            self._awake_until = self._time + AWAKE_SECONDS
            return
        self._last_seen = self._time
        yield from self.decoder.restart()
        yield from sorted((Undecoded(packet.pts) for packet in self._take_held()), key=lambda each: each.pts or 0)

    def _may_wait(self, packet: Packet, need: Need) -> bool:
        if not packet.size or packet.is_corrupt or self._held_bytes > MAX_HELD_BYTES:
            return False
        if need is Need.NOTHING:
            return True
        # The encoder spends a few frames after each keyframe on refining it.
        if self._time - self._keyframe_time > 2.5 * self._step and self._sizes.swollen(packet.size):
            self._awake_until = self._time + AWAKE_SECONDS
        next_keyframe = self._keyframe_time + self._interval
        return (
            need is Need.CHANGES
            and not self.decoder.damaged
            and self._interval >= SHORTEST_INTERVAL
            and not self._awake_until - 2 * AWAKE_SECONDS < self._time < self._awake_until
            # Only the frames just before a keyframe can be left out, as each builds on the one before.
            and self._time < next_keyframe + self._step
            and self._within_reach(next_keyframe)
        )

    def _within_reach(self, time: float) -> bool:
        return 0 < time - self._last_seen <= self._longest_skip * (1 + JITTER)

    def _looks_the_same(self, keyframe: Packet) -> bool:
        self._scout = self._scout or self.decoder.twin()
        losses = self._scout.losses
        frames = [*self._scout.decode(keyframe), *self._scout.restart()]
        if len(frames) != 1 or frames[0].is_corrupt or self._scout.losses > losses:
            return False
        return not self._gate.changed(Frame(frames[0], 0, rotation=self.decoder.rotation).luma)

    def _decode(self, packet: Packet) -> Iterator[av.VideoFrame | Undecoded]:
        if self.decoder.predates_restart(packet):
            yield Undecoded(packet.pts)
        else:
            yield from self.decoder.decode(packet)

    def _take_held(self) -> list[Packet]:
        held, self._held, self._held_bytes = self._held, [], 0
        return held
