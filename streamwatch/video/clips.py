"""Cuts clips out of a camera's own packets, without encoding anything again."""

import io
import queue
from collections import deque
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import av

from streamwatch.tracklet import MAX_CLIP_BYTES
from streamwatch.video.decoding import Packet

HELD_SECONDS, MAX_HELD_BYTES = 20, 48 << 20
TICKS_PER_SECOND = 90_000
INDEX_ROOM = 0.97
"""The share of a clip's bytes that its packets may take."""


class Coded(NamedTuple):
    """One packet, with the times in seconds at which it is decoded and shown."""

    decoded: float
    shown: float
    is_keyframe: bool
    data: Packet


class Order(NamedTuple):
    track: int
    start: float
    end: float
    turns: int = 0
    """Quarter turns anticlockwise that a player is to make."""


def coded(packet: Packet, origin: float = 0) -> Coded | None:
    decoded, shown = packet.pts if packet.dts is None else packet.dts, packet.pts
    if decoded is None or not packet.size:
        return None
    times = (float(each * packet.time_base) - origin for each in (decoded, decoded if shown is None else shown))
    return Coded(next(times), next(times), packet.is_keyframe, packet)


def clip(
    stream: av.VideoStream, packets: Iterable[Coded], order: Order, most_bytes: int = MAX_CLIP_BYTES
) -> bytes | None:
    """An MP4 from the last keyframe before the order's start to its end. None if the packets cannot give one.

    One that would be too large loses what is furthest from its middle.
    """
    held, middle = [each for each in packets if each.decoded <= order.end], (order.start + order.end) / 2
    starts = [number for number, each in enumerate(held) if each.is_keyframe and each.shown <= middle]
    early = sum(held[number].shown <= order.start for number in starts)
    for first in starts[max(early - 1, 0) :]:
        chosen = _within(held[first:], INDEX_ROOM * most_bytes)
        reach = min(order.end, held[-1].decoded, 2 * middle - held[first].decoded) - 0.5
        if chosen and chosen[-1].decoded >= (middle - 0.5 if first == starts[-1] else reach):
            try:
                return _muxed(stream, chosen, order.turns)
            except av.FFmpegError, ValueError:  # MP4 cannot hold every codec.
                return None
    return None


class Recorder:
    """Holds a live camera's last packets. Only `order` and `finished` may be used from another thread."""

    def __init__(self) -> None:
        self._packets: deque[Coded] = deque()
        self._bytes = 0
        self._orders: list[Order] = []
        self._new_orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
        self.finished: queue.SimpleQueue[tuple[int, bytes | None]] = queue.SimpleQueue()
        """Each order's track and clip, once its end has come."""

    def order(self, order: Order) -> None:
        self._new_orders.put(order)

    def add(self, stream: av.VideoStream, packet: Coded | None) -> None:
        if packet is None:
            return
        self._packets.append(packet)
        self._bytes += packet.data.size
        self._fill_orders(stream, packet.decoded)
        # With keyframes far apart, a clip must reach back to the last one.
        while self._bytes > MAX_HELD_BYTES or (
            packet.is_keyframe and self._second_keyframe < packet.decoded - HELD_SECONDS
        ):
            self._bytes -= self._packets.popleft().data.size
            while self._packets and not self._packets[0].is_keyframe:
                self._bytes -= self._packets.popleft().data.size

    def end(self, stream: av.VideoStream) -> None:
        """The stream is about to be closed, and the next one may not fit its packets."""
        self._fill_orders(stream, float("inf"))
        self._packets.clear()
        self._bytes = 0

    @property
    def _second_keyframe(self) -> float:
        later = (each.decoded for number, each in enumerate(self._packets) if number and each.is_keyframe)
        return next(later, float("inf"))

    def _fill_orders(self, stream: av.VideoStream, now: float) -> None:
        while not self._new_orders.empty():
            self._orders.append(self._new_orders.get())
        for order in [order for order in self._orders if order.end <= now]:
            self._orders.remove(order)
            self.finished.put((order.track, clip(stream, self._packets, order)))


def _within(packets: Sequence[Coded], room: float) -> list[Coded]:
    chosen = []
    for each in packets:
        if (room := room - each.data.size) < 0:
            break
        # In an open GOP, the frames just before the keyframe build on frames that the clip lacks.
        if each.shown >= packets[0].shown:
            chosen.append(each)
    return chosen


def _muxed(source: av.VideoStream, packets: Sequence[Coded], turns: int) -> bytes:
    file, last = io.BytesIO(), -1
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream_from_template(source, opaque=True)
        stream.time_base = time_base = Fraction(1, TICKS_PER_SECOND)
        if turns:
            stream.set_display_rotation(90 * turns)
        if source.codec_context.name == "hevc":
            stream.codec_context.codec_tag = "hvc1"  # The only kind that Apple's players take.
        for each in packets:
            packet = av.Packet(bytes(each.data))
            decoded, shown = (round((time - packets[0].decoded) * TICKS_PER_SECOND) for time in each[:2])
            packet.stream, packet.time_base, packet.is_keyframe = stream, time_base, each.is_keyframe
            packet.dts = last = max(decoded, last + 1)
            packet.pts = max(shown, last)
            container.mux(packet)
    return file.getvalue()
