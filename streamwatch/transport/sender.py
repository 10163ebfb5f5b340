"""Delivers messages to a matcher in order, each one again and again until it is acknowledged."""

import logging
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from types import TracebackType
from typing import Self

from streamwatch import metrics
from streamwatch.tracklet import Clip, Scene, Snapshot, Tracklet
from streamwatch.transport import wire
from streamwatch.transport.failover import Failover
from streamwatch.transport.link import Link

log = logging.getLogger(__name__)
OPEN_TRACK_SECONDS = 30
"""A live track reports more often than this."""
LAST_SEQUENCE = (1 << 62) - 1
FIRST_TO_GO = Snapshot, Clip, Scene, Tracklet, wire.Status


@dataclass(frozen=True, eq=False)
class _Waiting:
    body: wire.Body
    size: int

    @property
    def track(self) -> tuple[str, int] | None:
        return (self.body.source, self.body.track) if isinstance(self.body, Tracklet) else None


def _count_dropped(body: wire.Body, reason: str) -> None:
    if isinstance(body, Tracklet):
        metrics.TRACKLETS_DROPPED.labels(reason).inc()
    elif isinstance(body, Scene | Clip):
        metrics.SCENES_DROPPED.inc()
    if reason == "refused":
        log.error("Transport: dropped a %s that the matcher cannot read", type(body).__name__.lower())


class Sender:
    def __init__(
        self,
        link: Link | Failover,
        node: str,
        backlog_bytes: float = 4 << 20,
        resend_seconds: float = 2,
        on_answer: Callable[[wire.Body, wire.Acknowledgement], None] = lambda *_: None,
    ) -> None:
        """`on_answer` is called in the sender's thread, and may offer more."""
        self._link, self._node, self._limit, self._patience = link, node, backlog_bytes, resend_seconds
        self._identity, self._on_answer = secrets.token_hex(8), on_answer
        self._backlog: deque[_Waiting] = deque()
        self._bytes = 0
        self._open_tracks: dict[tuple[str, int], float] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._deliver, name="sender", daemon=True)
        self.trouble: str | None = "the matcher has not answered yet"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()
        self._link.close()
        for waiting in self._backlog:
            _count_dropped(waiting.body, "shutdown")

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def offer(self, body: wire.Body) -> None:
        """Queue `body` at once, making room if need be. A live camera cannot wait."""
        data = self._encode(body, LAST_SEQUENCE)
        if wire.oversized(data):  # Far past the limit, the matcher could not even answer.
            _count_dropped(body, "refused")
            return
        with self._changed:
            if any(_same_news(body, waiting.body) for waiting in self._backlog):
                return
            place = len(self._backlog)
            if isinstance(body, Scene):  # A notification waits for it. The first message is on its way already.
                others = (n for n, each in enumerate(self._backlog) if n and not isinstance(each.body, Scene))
                place = next(others, place)
            self._backlog.insert(place, _Waiting(body, len(data)))
            self._resize(len(data))
            while self._bytes > self._limit and len(self._backlog) > 2:
                self._drop_one()

    def flush(self, seconds: float | None = None) -> bool:
        """Wait until everything has been acknowledged. Returns whether it was."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self._backlog, seconds)
            return not self._backlog

    def _encode(self, body: wire.Body, sequence: int) -> bytes:
        return wire.encode(wire.Message(self._node, self._identity, sequence, body))

    def _drop_one(self) -> None:
        """First what later news replaces, then clips and scenes, and only then the oldest tracklet."""
        behind = list(self._backlog)[1:]
        newest = {waiting.track: waiting for waiting in behind}
        superseded = next((each for each in behind if each.track and newest[each.track] is not each), None)
        chosen = superseded or min(behind, key=lambda each: FIRST_TO_GO.index(type(each.body)))
        _count_dropped(chosen.body, "superseded" if superseded else "backlog")
        self._remove(chosen)

    def _remove(self, waiting: _Waiting) -> None:
        self._backlog.remove(waiting)
        self._resize(-waiting.size)

    def _resize(self, change: int) -> None:
        self._bytes += change
        metrics.BACKLOG.set(len(self._backlog))
        self._changed.notify_all()

    def _deliver(self) -> None:
        for sequence in count(1):
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._backlog)
                if self._closed:
                    return
                first = self._backlog[0]
            if answer := self._exchange(self._encode(first.body, sequence), sequence):
                if answer.refused:
                    _count_dropped(first.body, "refused")
                self._on_answer(first.body, answer)
                with self._changed:
                    self._remove(first)
                self._note_delivered(first.body)

    def _exchange(self, data: bytes, sequence: int) -> wire.Acknowledgement | None:
        """Returns None only if the sender is closed first."""
        patience = self._patience * (1 + len(data) // wire.MAX_MESSAGE_BYTES)  # A clip takes longer to arrive.
        while not self._closed:
            answer = self._link.exchange(data, sequence, patience, lambda: self._closed)
            trouble = answer if isinstance(answer, str) else None
            if trouble != self.trouble and not self._closed:
                log.log(logging.WARNING if trouble else logging.INFO, "Transport: %s", trouble or "the matcher answers")
            self.trouble = trouble
            metrics.MATCHER_CONNECTED.set(trouble is None)
            if not isinstance(answer, str):
                return answer
            metrics.RESENDS.inc()
        return None

    def _note_delivered(self, body: wire.Body) -> None:
        now = time.monotonic()
        if isinstance(body, Tracklet):
            self._open_tracks[body.source, body.track] = -math.inf if body.final else now + OPEN_TRACK_SECONDS
        self._open_tracks = {track: until for track, until in self._open_tracks.items() if until > now}
        if not self._open_tracks:
            self._link.between_tracks()


def _same_news(body: wire.Body, waiting: wire.Body) -> bool:
    """A status or a camera's snapshot is sent again and again, so one in the backlog is enough."""
    if isinstance(body, Snapshot) and isinstance(waiting, Snapshot):
        return body.source == waiting.source
    return isinstance(body, wire.Status) and isinstance(waiting, wire.Status)
