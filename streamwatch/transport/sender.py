"""Delivers messages to a matcher in order, each one again and again until it is acknowledged."""

import logging
import math
import secrets
import threading
import time
from collections import deque
from dataclasses import dataclass
from itertools import count
from types import TracebackType
from typing import Self

from streamwatch import metrics
from streamwatch.tracklet import Tracklet
from streamwatch.transport import wire
from streamwatch.transport.failover import Failover
from streamwatch.transport.link import Link

log = logging.getLogger(__name__)
OPEN_TRACK_SECONDS = 30
"""A live track reports more often than this."""


@dataclass(frozen=True, eq=False)
class _Waiting:
    sequence: int
    data: bytes
    track: tuple[str, int] | None
    final: bool


def _count_refused(waiting: _Waiting) -> None:
    metrics.TRACKLETS_DROPPED.labels("refused").inc(waiting.track is not None)
    log.error("Transport: dropped a message that the matcher cannot read")


class Sender:
    def __init__(
        self, link: Link | Failover, node: str, backlog_bytes: float = 4 << 20, resend_seconds: float = 2
    ) -> None:
        self._link, self._node, self._limit, self._patience = link, node, backlog_bytes, resend_seconds
        self._identity, self._sequence = secrets.token_hex(8), count(1)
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
        metrics.TRACKLETS_DROPPED.labels("shutdown").inc(sum(waiting.track is not None for waiting in self._backlog))

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def offer(self, body: Tracklet | wire.Status) -> None:
        """Queue `body` at once, making room if need be. A live camera cannot wait."""
        with self._changed:
            if isinstance(body, wire.Status) and any(waiting.track is None for waiting in self._backlog):
                return
            self._append(body)
            while self._bytes > self._limit and len(self._backlog) > 2:
                self._drop_one()

    def flush(self, seconds: float | None = None) -> bool:
        """Wait until everything has been acknowledged. Returns whether it was."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self._backlog, seconds)
            return not self._backlog

    def _append(self, body: Tracklet | wire.Status) -> None:
        sequence = next(self._sequence)
        data = wire.encode(wire.Message(self._node, self._identity, sequence, body))
        track, final = ((body.source, body.track), body.final) if isinstance(body, Tracklet) else (None, False)
        waiting = _Waiting(sequence, data, track, final)
        if len(data) > wire.MAX_MESSAGE_BYTES:  # Far past the limit, the matcher could not even answer.
            _count_refused(waiting)
            return
        self._backlog.append(waiting)
        self._resize(len(data))

    def _drop_one(self) -> None:
        """An update that a later one of its track replaces goes first, and otherwise the oldest tracklet."""
        tracklets = [waiting for waiting in list(self._backlog)[1:] if waiting.track]
        newest = {waiting.track: waiting for waiting in tracklets}
        superseded = next((waiting for waiting in tracklets if newest[waiting.track] is not waiting), None)
        metrics.TRACKLETS_DROPPED.labels("superseded" if superseded else "backlog").inc()
        self._remove(superseded or tracklets[0])

    def _remove(self, waiting: _Waiting) -> None:
        self._backlog.remove(waiting)
        self._resize(-len(waiting.data))

    def _resize(self, change: int) -> None:
        self._bytes += change
        metrics.BACKLOG.set(len(self._backlog))
        self._changed.notify_all()

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._backlog)
                if self._closed:
                    return
                first = self._backlog[0]
            answer = self._link.exchange(first.data, first.sequence, self._patience, lambda: self._closed)
            trouble = answer if isinstance(answer, str) else None
            if trouble != self.trouble and not self._closed:
                log.log(logging.WARNING if trouble else logging.INFO, "Transport: %s", trouble or "the matcher answers")
            self.trouble = trouble
            metrics.MATCHER_CONNECTED.set(trouble is None)
            if isinstance(answer, str):
                metrics.RESENDS.inc()
            else:
                if answer.refused:
                    _count_refused(first)
                with self._changed:
                    self._remove(first)
                self._note_delivered(first)

    def _note_delivered(self, waiting: _Waiting) -> None:
        now = time.monotonic()
        if waiting.track:
            self._open_tracks[waiting.track] = -math.inf if waiting.final else now + OPEN_TRACK_SECONDS
        self._open_tracks = {track: until for track, until in self._open_tracks.items() if until > now}
        if not self._open_tracks:
            self._link.between_tracks()
