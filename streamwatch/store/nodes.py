"""The nodes that have reported, so that one that stays away is missed after a restart too."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from streamwatch.store.schema import nodes


class Node(NamedTuple):
    name: str
    cameras: list[str]
    silent: list[str]
    """The cameras that the sinks were told are silent. The empty name stands for the node itself."""


def known(connection: Connection) -> list[Node]:
    return [Node(*row) for row in connection.execute(select(nodes))]


def save(connection: Connection, node: Node) -> None:
    connection.execute(nodes.delete().where(nodes.c.name == node.name))
    connection.execute(nodes.insert(), node._asdict())
