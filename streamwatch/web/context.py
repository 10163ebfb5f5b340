"""What every route needs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query, Request
from pydantic import BaseModel, ConfigDict

from streamwatch.alerts.routing import Routing
from streamwatch.faces.enrolment import Enroller
from streamwatch.store.database import Store
from streamwatch.store.users import User
from streamwatch.tracklet import Snapshot
from streamwatch.web.throttle import Throttle


@dataclass
class Context:
    store: Store
    page: str
    """Where users reach it."""
    enroller: Callable[[], Enroller]
    """For the encoder of the settings in force."""
    routing: Callable[[], Routing]
    """For the rules in force."""
    snapshot: Callable[[str, str], Snapshot | None]
    """Asks for the current picture of a node's camera."""
    throttle: Throttle = field(default_factory=Throttle)
    reading_photo: threading.Lock = field(default_factory=threading.Lock)
    """A large photo takes hundreds of megabytes, so only one is open at a time."""


class Body(BaseModel):
    """A request's JSON. A field that is not known is refused, as it is likely to be a slip."""

    model_config = ConfigDict(extra="forbid")


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _user(request: Request) -> User:
    user: User = request.state.user
    return user


Here = Annotated[Context, Depends(_context)]
Caller = Annotated[User, Depends(_user)]


async def _administrator(user: Caller) -> User:
    if user.role != "administrator":
        raise HTTPException(403, "only an administrator may do this")
    return user


Administrator = Annotated[User, Depends(_administrator)]
Id = Annotated[int, Path(ge=0, lt=1 << 31)]
OptionalId = Annotated[int | None, Query(ge=0, lt=1 << 31)]
Limit = Annotated[int, Query(ge=1, le=500)]
Words = Annotated[str, Query(max_length=200)]
