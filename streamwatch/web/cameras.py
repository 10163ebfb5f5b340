"""The API for the cameras."""

import base64
import time
from typing import Any

from fastapi import APIRouter

from streamwatch.errors import NotFound
from streamwatch.store import nodes
from streamwatch.times import iso
from streamwatch.tracklet import LATEST_TIME
from streamwatch.web.context import Administrator, Context, Here
from streamwatch.web.words import face_size

STALE_SECONDS = 15
router = APIRouter(prefix="/api", tags=["cameras"])


@router.get("/cameras")
def list_cameras(context: Here) -> dict[str, Any]:
    with context.store.reading() as connection:
        return {"cameras": [_camera(node, name) for node in nodes.known(connection) for name in node.cameras]}


@router.get("/cameras/picture")
def show_picture(context: Here, _: Administrator, node: str, camera: str) -> dict[str, Any]:
    """The node sends pictures only while they are asked for, so the first answers have none."""
    trouble = require(context, node, camera)["trouble"]
    if snapshot := context.snapshot(node, camera):
        picture = base64.b64encode(snapshot.jpeg).decode()
        return {"picture": picture, "zones": snapshot.zones, "ignore": snapshot.ignore, "waiting": None}
    waiting = "Waiting for a picture. Its node must be of release 0.3.0 or later, and report to this matcher."
    return {"picture": None, "zones": {}, "ignore": [], "waiting": f"No picture: {trouble}." if trouble else waiting}


def require(context: Context, node: str, name: str) -> dict[str, Any]:
    with context.store.reading() as connection:
        for each in nodes.known(connection):
            if each.name == node and name in each.cameras:
                return _camera(each, name)
    raise NotFound("no such camera has reported")


def _camera(node: nodes.Node, name: str) -> dict[str, Any]:
    details = node.details.get(name, {})
    away = nodes.NODE_ITSELF in node.silent or time.time() - (node.heard or 0) > STALE_SECONDS
    trouble, since = (
        ("its node does not report", node.heard) if away else (details.get("trouble"), details.get("since"))
    )
    sizes = [round(size, 1) for size in details["eye_distances"]] if details.get("tracks") else None
    return {
        "node": node.name,
        "name": name,
        "state": "unknown" if away else "down" if trouble else "up",
        "trouble": trouble,
        "fault": None if away else details.get("fault"),
        "since": iso(since) if trouble and since and 0 < since < LATEST_TIME else None,
        "assumed": details.get("assumed"),
        "heard_at": node.heard and iso(node.heard),
        "rate": None if trouble else round(details.get("rate", 0), 1),
        "delay": None if trouble else round(details.get("delay", 0), 2),
        "steering": None if away else details.get("steering"),
        "tracks": details.get("tracks", 0),
        "eye_distances": sizes,
        "face_size": face_size(sizes[1]).name if sizes else None,
        "meaning": face_size(sizes[1]).meaning if sizes else None,
    }
