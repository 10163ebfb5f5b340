"""The API for what keeps alerts from the sinks: pauses, and sinks that fail."""

from typing import Any

from fastapi import APIRouter
from pydantic import Field

from streamwatch.store import audit, outbox, pauses
from streamwatch.store.names import one_line
from streamwatch.times import iso
from streamwatch.web.context import Administrator, Body, Here, Id

router = APIRouter(prefix="/api", tags=["notifying"])


class NewPause(Body):
    person_id: int | None = Field(None, ge=0, lt=1 << 31)
    list: str | None = None
    camera: str | None = None
    node: str | None = Field(None, description="Narrows `camera` to one node's.")
    until: str | None = None
    minutes: int | None = Field(None, ge=1, le=pauses.MOST_MINUTES, description="In place of `until`.")


class Resending(Body):
    sink: str | None = Field(None, description="By default, all of them.")


@router.get("/pauses")
def list_pauses(context: Here) -> dict[str, Any]:
    with context.store.reading() as connection:
        return {"pauses": [pause.fields() for pause in pauses.current(connection)]}


@router.post("/pauses", status_code=201)
def pause(context: Here, new: NewPause, user: Administrator) -> dict[str, Any]:
    subject = pauses.Subject(new.person_id, new.list, new.camera, new.node)
    with context.store.writing() as connection:
        return pauses.begin(connection, subject, pauses.ending(new.until, new.minutes), user.name).fields()


@router.delete("/pauses/{pause_id}", status_code=204)
def resume(context: Here, pause_id: Id, user: Administrator) -> None:
    with context.store.writing() as connection:
        pauses.end(connection, pause_id, user.name)


@router.get("/sinks")
def list_failing_sinks(context: Here) -> dict[str, Any]:
    with context.store.reading() as connection:
        troubles = outbox.troubles(connection)
    return {"failing": [each._asdict() | {"since": each.since and iso(each.since)} for each in troubles]}


@router.post("/sinks/resend")
def resend(context: Here, which: Resending, user: Administrator) -> dict[str, int]:
    """Queue the messages that were refused again."""
    with context.store.writing() as connection:
        audit.note(connection, user.name, "sent refused messages again", None)
        return {"queued": outbox.send_again(connection, which.sink and one_line(which.sink))}
