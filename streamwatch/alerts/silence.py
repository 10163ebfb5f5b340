"""Notices when a node or a camera stops reporting, and when it is back."""

import json
import time
import uuid
from collections.abc import Mapping, Sequence

from streamwatch.store import nodes, outbox
from streamwatch.store.database import Store
from streamwatch.times import iso

NODE_ITSELF = ""


class Silence:
    def __init__(self, store: Store, now: float) -> None:
        self._store = store
        with store.reading() as connection:
            self._told = {node.name: node for node in nodes.known(connection)}
        # What was silent stays so until it is heard. The rest gets its full time from now.
        self._heard = {
            node.name: {name: -float("inf") if name in node.silent else now for name in (NODE_ITSELF, *node.cameras)}
            for node in self._told.values()
        }

    def hear(self, node: str, cameras: Mapping[str, bool] | None, now: float) -> None:
        """`cameras` says which of the node's cameras are up, if the message told."""
        before = self._heard.get(node, {})
        names = [name for name in before if name != NODE_ITSELF] if cameras is None else cameras
        heard = {name: now if cameras and cameras[name] else before.get(name, now) for name in names}
        self._heard[node] = heard | {NODE_ITSELF: now}

    def review(self, now: float, patience: float, sinks: Sequence[str]) -> None:
        for name, heard in list(self._heard.items()):
            told = self._told.get(name, nodes.Node(name, [], []))
            silent = {each for each, last in heard.items() if now - last > patience}
            if NODE_ITSELF in silent:  # One notice for the node, and not one more for each of its cameras.
                silent = {NODE_ITSELF, *told.silent}
            current = nodes.Node(name, sorted(heard.keys() - {NODE_ITSELF}), sorted(silent))
            if current == told:
                continue
            with self._store.writing() as connection:
                nodes.save(connection, current)
                for camera in sorted((silent ^ set(told.silent)) & heard.keys()):
                    state = "silent" if camera in silent else "back"
                    fields = {
                        "type": "silence",
                        "id": uuid.uuid4().hex,
                        "state": state,
                        "node": name,
                        "source": camera or None,
                    }
                    for sink in sinks:
                        outbox.add_notice(
                            connection, sink, json.dumps([name, camera]), fields | {"at": iso(time.time())}
                        )
            self._told[name] = current
