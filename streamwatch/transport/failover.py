"""Chooses among several matchers. All of a worker's tracklets go to one at a time, so that a track stays together."""

import hashlib
import time
from collections.abc import Callable

from streamwatch import metrics
from streamwatch.config import Transport
from streamwatch.transport.link import Link
from streamwatch.transport.wire import Acknowledgement

FAILURES_TO_LEAVE = 2
RETURN_SECONDS = 60


def preference(node: str, addresses: list[str]) -> list[str]:
    """Rendezvous hashing: workers spread evenly, and adding a matcher moves only those that it takes."""
    return sorted(addresses, key=lambda address: hashlib.sha256(f"{node} {address}".encode()).digest())


class Failover:
    def __init__(self, node: str, settings: Transport) -> None:
        self._settings, self._addresses = settings, preference(node, settings.addresses)
        self._place = self._failures = 0
        self._link, self._since = Link(self._addresses[0], settings), time.monotonic()

    def exchange(
        self, data: bytes, sequence: int, seconds: float, cancelled: Callable[[], bool]
    ) -> Acknowledgement | str:
        answer = self._link.exchange(data, sequence, seconds, cancelled)
        self._failures = self._failures + 1 if isinstance(answer, str) else 0
        if self._failures >= FAILURES_TO_LEAVE and len(self._addresses) > 1:
            metrics.FAILOVERS.inc()
            self._move_to((self._place + 1) % len(self._addresses))
        return answer

    def between_tracks(self) -> None:
        if self._place and time.monotonic() - self._since > RETURN_SECONDS:
            self._move_to(0)
            self._failures = FAILURES_TO_LEAVE - 1

    def close(self) -> None:
        self._link.close()

    def _move_to(self, place: int) -> None:
        self._link.close()
        self._link = Link(self._addresses[place], self._settings)
        self._place, self._failures, self._since = place, 0, time.monotonic()
