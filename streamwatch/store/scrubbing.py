"""The second half of an erasure: deleted rows are removed from the disk. One that cannot be finished is remembered."""

import time
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from streamwatch.errors import StoreError
from streamwatch.scratch import sweep
from streamwatch.store.database import Store
from streamwatch.store.schema import scrubs

PATIENCE_SECONDS = 5
"""How long a reader that is in the way is waited for."""
OTHERS_SECONDS = 600


class Pending(NamedTuple):
    since: float
    obstacle: str | None
    """None until a first attempt has failed."""


def request(connection: Connection) -> None:
    """Call in the transaction that deletes the rows."""
    connection.execute(scrubs.insert(), {"time": time.time()})


def pending(connection: Connection) -> Pending | None:
    row = connection.execute(select(scrubs.c.time, scrubs.c.obstacle).order_by(scrubs.c.id).limit(1)).first()
    return Pending(*row) if row else None


def finish(store: Store) -> str | None:
    """Returns None once all that was erased so far is gone from the disk, and otherwise what is in the way."""
    deadline = time.monotonic() + OTHERS_SECONDS
    try:
        while time.monotonic() < deadline:
            with store.claiming("scrub", for_long=True) as ours:
                if ours:
                    _scrub(store)
                    return None
            time.sleep(0.1)
    except StoreError as error:
        with suppress(StoreError), store.writing() as connection:
            connection.execute(scrubs.update().values(obstacle=str(error)))
        return str(error)
    return "another process is still at it"


def _scrub(store: Store) -> None:
    with store.reading() as connection:
        last = connection.scalar(select(func.max(scrubs.c.id)))
    if last is None:
        return
    if not sweep(store.state_dir):
        raise StoreError(f"a back-up or restore still has a copy in a hidden folder of {store.state_dir}")
    store.scrub(PATIENCE_SECONDS)
    with store.writing() as connection:
        connection.execute(scrubs.delete().where(scrubs.c.id <= last))
