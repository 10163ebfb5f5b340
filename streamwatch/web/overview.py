"""The API for the cameras and the audit trail."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Query

from streamwatch.store import audit, nodes
from streamwatch.times import iso
from streamwatch.web.context import Here, Limit, Words
from streamwatch.web.words import face_size

STALE_SECONDS = 15
router = APIRouter(prefix="/api", tags=["overview"])


@router.get("/cameras")
def list_cameras(context: Here) -> dict[str, Any]:
    with context.store.reading() as connection:
        return {"cameras": [_camera(node, name) for node in nodes.known(connection) for name in node.cameras]}


@router.get("/audit")
def search_audit(
    context: Here, search: Words = "", after: Annotated[int | None, Query(ge=0, lt=1 << 31)] = None, limit: Limit = 100
) -> dict[str, Any]:
    """Newest first. Every word must be found."""
    with context.store.reading() as connection:
        found = audit.trail(connection, limit + 1, audit.Filter(search, before=after))
    return {
        "entries": [entry.fields() for entry in found[:limit]],
        "next": found[limit - 1].id if len(found) > limit else None,
    }


def _camera(node: nodes.Node, name: str) -> dict[str, Any]:
    details = node.details.get(name, {})
    away = nodes.NODE_ITSELF in node.silent or time.time() - (node.heard or 0) > STALE_SECONDS
    trouble = "its node does not report" if away else details.get("trouble")
    sizes = [round(size, 1) for size in details["eye_distances"]] if details.get("tracks") else None
    return {
        "node": node.name,
        "name": name,
        "state": "unknown" if away else "down" if trouble else "up",
        "trouble": trouble,
        "heard_at": node.heard and iso(node.heard),
        "rate": None if trouble else round(details.get("rate", 0), 1),
        "delay": None if trouble else round(details.get("delay", 0), 2),
        "steering": None if away else details.get("steering"),
        "tracks": details.get("tracks", 0),
        "eye_distances": sizes,
        "face_size": face_size(sizes[1]).name if sizes else None,
        "meaning": face_size(sizes[1]).meaning if sizes else None,
    }
