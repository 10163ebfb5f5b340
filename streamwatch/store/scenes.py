"""The scene pictures and clips of alerts. They count towards an alert's size, and go when it does."""

import time
from collections import defaultdict
from collections.abc import Collection
from typing import Literal

from sqlalchemy import Connection, func, select

from streamwatch.store.schema import alerts, scenes

Kind = Literal["picture", "clip"]
RECENT_ALERTS = 200
"""How many of a camera's latest alerts are searched for a track."""


def attach(connection: Connection, node: str, source: str, track: int, kind: Kind, data: bytes) -> bool:
    """File `data` under the alerts that the track upholds. Returns whether there are any.

    It replaces an earlier one of the track, unless a reviewer has decided on that.
    """
    place = alerts.c.node == node, alerts.c.source == source
    recent = select(alerts.c.id).where(*place).order_by(alerts.c.ended.desc()).limit(RECENT_ALERTS).correlate(None)
    upheld = select(alerts.c.id, alerts.c.state).where(alerts.c.id.in_(recent), alerts.c.tracks.contains(f" {track}."))
    found = connection.execute(upheld).all()
    for alert_id, state in found:
        same = scenes.c.alert_id == alert_id, scenes.c.track == track, scenes.c.kind == kind
        replaced = connection.scalar(select(func.length(scenes.c.data)).where(*same))
        if replaced is None or state not in ("confirmed", "rejected"):
            connection.execute(scenes.delete().where(*same))
            values = {"alert_id": alert_id, "track": track, "kind": kind, "time": time.time(), "data": data}
            connection.execute(scenes.insert(), values)
            grown = alerts.c.size + len(data) - (replaced or 0)
            connection.execute(alerts.update().where(alerts.c.id == alert_id).values(size=grown))
    return bool(found)


def of(connection: Connection, alert_id: str, track: int, kind: Kind = "picture") -> bytes | None:
    """Only that track's, as another track of the visit may have been someone else."""
    same = scenes.c.alert_id == alert_id, scenes.c.track == track, scenes.c.kind == kind
    data: bytes | None = connection.scalar(select(scenes.c.data).where(*same))
    return data


def stored_times(connection: Connection, alert_ids: Collection[str]) -> dict[tuple[str, int], dict[Kind, float]]:
    """For each alert and track, when its picture and its clip were stored."""
    found: dict[tuple[str, int], dict[Kind, float]] = defaultdict(dict)
    columns = scenes.c.alert_id, scenes.c.track, scenes.c.kind, scenes.c.time
    for alert_id, track, kind, stored in connection.execute(select(*columns).where(scenes.c.alert_id.in_(alert_ids))):
        found[alert_id, track][kind] = stored
    return found


def keep_only(connection: Connection, alert_id: str, tracks: Collection[int]) -> int:
    """Delete the alert's scenes of other tracks. Returns the bytes that are left."""
    connection.execute(scenes.delete().where(scenes.c.alert_id == alert_id, scenes.c.track.not_in(tracks)))
    return connection.scalar(select(func.sum(func.length(scenes.c.data))).where(scenes.c.alert_id == alert_id)) or 0
