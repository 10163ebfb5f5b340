"""The API for the audit trail."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends

from streamwatch.store import audit
from streamwatch.times import parse_time
from streamwatch.web.context import Here, Limit, OptionalId, Words

router = APIRouter(prefix="/api", tags=["audit"])


async def chosen(
    search: Words = "", person_id: OptionalId = None, since: str = "", until: str = "", after: OptionalId = None
) -> audit.Filter:
    return audit.Filter(
        search,
        person_id,
        since=parse_time(since) if since else None,
        until=parse_time(until, end_of_day=True) if until else None,
        before=after,
    )


Chosen = Annotated[audit.Filter, Depends(chosen)]


@router.get("/audit")
def search_audit(context: Here, wanted: Chosen, limit: Limit = 100) -> dict[str, Any]:
    """Newest first. Every word must be found."""
    with context.store.reading() as connection:
        found = audit.trail(connection, limit + 1, wanted)
    return {
        "entries": [entry.fields() for entry in found[:limit]],
        "next": found[limit - 1].id if len(found) > limit else None,
    }
