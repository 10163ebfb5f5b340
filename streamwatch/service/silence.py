"""Notices when a node or a camera stops reporting, and when it is back, whichever matcher it reports to."""

import json
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from streamwatch.store import nodes, outbox
from streamwatch.store.database import Store
from streamwatch.store.nodes import NODE_ITSELF, Node
from streamwatch.times import iso

SHARE_SECONDS = 3


@dataclass
class _News:
    """What this matcher has heard of a node since it last told the store."""

    heard: set[str] = field(default_factory=lambda: {NODE_ITSELF})
    cameras: list[str] | None = None
    details: dict[str, Any] | None = None


class Silence:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._news: dict[str, _News] = {}
        self._beats: dict[tuple[str, str], tuple[int, float]] = {}
        """Each node's and camera's beat, and when it was seen to change."""
        self._due = -float("inf")

    def hear(self, node: str, cameras: Mapping[str, bool] | None = None, details: dict[str, Any] | None = None) -> None:
        """`cameras` says which of the node's cameras are up, if the message told."""
        news = self._news.setdefault(node, _News())
        if cameras is not None:
            news.cameras, news.details = sorted(cameras), details
            news.heard |= {name for name, up in cameras.items() if up}

    def review(self, now: float, patience: float, sinks: Sequence[str]) -> None:
        if now < self._due:
            return
        self._due = now + min(SHARE_SECONDS, patience / 4)
        with self._store.writing() as connection:
            stored = {node.name: node for node in nodes.known(connection)}
            for name in stored.keys() | self._news.keys():
                before = stored.get(name, Node(name, [], [], {}, {}, None))
                after = self._judged(_with(before, self._news.get(name)), now, patience)
                if after != before:
                    nodes.save(connection, after)
                    _tell(connection, before, after, sinks)
        self._news.clear()

    def _judged(self, node: Node, now: float, patience: float) -> Node:
        overdue = set()
        for name in NODE_ITSELF, *node.cameras:
            beat, since = self._beats.get((node.name, name), (None, now))
            if beat != node.beats.get(name, 0):
                self._beats[node.name, name] = node.beats.get(name, 0), now
            elif now - since > patience:
                overdue.add(name)
        # One notice for the node, and not one more for each of its cameras.
        if NODE_ITSELF in {*overdue, *node.silent}:
            overdue = {NODE_ITSELF}
        return node._replace(silent=sorted({*node.silent, *overdue}))


def _with(node: Node, news: _News | None) -> Node:
    if news is None:
        return node
    cameras = node.cameras if news.cameras is None else news.cameras
    beats = {name: node.beats.get(name, 0) + (name in news.heard) for name in (NODE_ITSELF, *cameras)}
    silent = [name for name in node.silent if name in cameras and name not in news.heard]
    return Node(node.name, cameras, silent, beats, node.details if news.details is None else news.details, time.time())


def _tell(connection: Connection, before: Node, after: Node, sinks: Sequence[str]) -> None:
    for camera in sorted((set(before.silent) ^ set(after.silent)) & {NODE_ITSELF, *after.cameras}):
        state = "silent" if camera in after.silent else "back"
        fields = {
            "type": "silence",
            "id": uuid.uuid4().hex,
            "state": state,
            "node": after.name,
            "source": camera or None,
        }
        for sink in sinks:
            outbox.add_notice(connection, sink, json.dumps([after.name, camera]), fields | {"at": iso(time.time())})
