"""Delivers messages to a matcher in order, each one again and again until it is acknowledged."""

import logging
import secrets
import threading
import time
from collections import deque
from itertools import count
from types import TracebackType
from typing import Self

import zmq

from streamwatch import metrics
from streamwatch.tracklet import Tracklet
from streamwatch.transport import wire

log = logging.getLogger(__name__)
POLL_MS = 100


class Sender:
    def __init__(self, address: str, node: str, backlog_bytes: int = 4 << 20, resend_seconds: float = 2) -> None:
        self._address, self._node, self._limit, self._patience = address, node, backlog_bytes, resend_seconds
        self._identity, self._sequence = secrets.token_hex(8), count(1)
        self._backlog: deque[tuple[int, bytes]] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._deliver, name="sender")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def send(self, body: Tracklet) -> None:
        """Queue `body`, after waiting for room."""
        sequence = next(self._sequence)
        data = wire.encode(wire.Message(self._node, self._identity, sequence, body))
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._bytes < self._limit)
            self._backlog.append((sequence, data))
            self._bytes += len(data)
            self._changed.notify_all()

    def flush(self, seconds: float | None = None) -> bool:
        """Wait until everything has been acknowledged. Returns whether it was."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self._backlog, seconds)
            return not self._backlog

    def _deliver(self) -> None:
        socket: zmq.Socket[bytes]
        with zmq.Context.instance().socket(zmq.DEALER) as socket:
            socket.linger = 0
            socket.connect(self._address)
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._closed or self._backlog)
                    if self._closed:
                        return
                    sequence, data = self._backlog[0]
                socket.send(data)
                if not self._acknowledged(socket, sequence):
                    metrics.RESENDS.inc()
                    continue
                with self._changed:
                    self._bytes -= len(self._backlog.popleft()[1])
                    self._changed.notify_all()

    def _acknowledged(self, socket: zmq.Socket[bytes], sequence: int) -> bool:
        deadline = time.monotonic() + self._patience
        while not self._closed and time.monotonic() < deadline:
            if socket.poll(POLL_MS) and wire.decode(socket.recv(), wire.Acknowledgement).sequence == sequence:
                return True
        return False
