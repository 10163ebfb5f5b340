"""Cameras' current pictures, in memory and only while an administrator is looking at them."""

import time

from streamwatch.tracklet import Snapshot

FRESH_SECONDS = 10


class Snapshots:
    def __init__(self) -> None:
        self._asked: dict[str, float] = {}
        self._latest: dict[tuple[str, str], tuple[float, Snapshot]] = {}

    def ask(self, node: str, camera: str) -> Snapshot | None:
        """For the page. The node learns that it is wanted from its next status, so the first answers are None."""
        self._asked[node] = time.monotonic()
        latest = self._latest.get((node, camera))
        return latest[1] if latest else None

    def wanted(self, node: str) -> bool:
        return node in self._asked

    def put(self, node: str, snapshot: Snapshot) -> None:
        if self.wanted(node):
            self._latest[node, snapshot.source] = time.monotonic(), snapshot

    def forget_stale(self) -> None:
        oldest = time.monotonic() - FRESH_SECONDS
        self._asked = {node: when for node, when in self._asked.copy().items() if when > oldest}
        self._latest = {key: latest for key, latest in self._latest.items() if latest[0] > oldest}
