"""The nodes that have reported, so that one that stays away is missed after a restart, and by every matcher."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Text, cast, select

from streamwatch.store.schema import nodes

NODE_ITSELF = ""
"""Stands for the node among the names of its cameras."""


class Node(NamedTuple):
    name: str
    cameras: list[str]
    silent: list[str]
    """Those that the sinks were told are silent."""
    beats: dict[str, int]
    """For each, a number that goes up while it is heard. Unlike a time, it means the same on every machine."""
    details: dict[str, Any]
    heard: float | None


def known(connection: Connection) -> list[Node]:
    """A damaged row is left out, and so is written anew when its node next reports."""
    found, lists = [], [cast(nodes.c[name], Text) for name in ("cameras", "silent", "beats", "details")]
    for name, *texts, heard in connection.execute(select(nodes.c.name, *lists, nodes.c.heard).order_by(nodes.c.name)):
        with suppress(msgspec.DecodeError):
            found.append(msgspec.convert([name, *map(msgspec.json.decode, texts), heard], Node))
    return found


def save(connection: Connection, node: Node) -> None:
    if not connection.execute(nodes.update().where(nodes.c.name == node.name).values(node._asdict())).rowcount:
        connection.execute(nodes.insert(), node._asdict())


def forget(connection: Connection, name: str) -> bool:
    return bool(connection.execute(nodes.delete().where(nodes.c.name == name)).rowcount)
