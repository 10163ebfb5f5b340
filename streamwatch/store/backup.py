"""Copies a whole store to and from one SQLite file, whichever kind of store it is."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from sqlalchemy import Connection, func, select

from streamwatch.errors import InputError, StoreError
from streamwatch.files import replacing
from streamwatch.outputs import BACKUP
from streamwatch.scratch import scratch_folder
from streamwatch.store import audit as trail
from streamwatch.store.database import Store
from streamwatch.store.schema import audit, credentials, metadata, people, scenes, users
from streamwatch.store.sqlite import FILE_NAME

BATCH, SCENES_BATCH = 200, 10


def back_up(store: Store, path: Path, actor: str) -> None:
    """It is one moment's state, also while the service runs."""
    with replacing(path, BACKUP) as temporary:
        with closing(Store(temporary.parent)) as copy:
            # In one transaction, gigabytes would go to the disk at once, and alerts' commits would wait behind them.
            _copy(store, copy, copy.writing)
        temporary.with_name(FILE_NAME).replace(temporary)
    with store.writing() as connection:
        trail.note(connection, actor, "backed up", None)


def restore(store: Store, path: Path, scratch_in: Path, actor: str) -> None:
    """Only into an empty store, so that nothing is lost. The file itself is not changed."""
    with store.reading() as connection:
        if any(connection.scalar(select(func.count()).select_from(table)) for table in (people, users, audit)):
            raise InputError(f"{store.backend.name} is not empty; restore into a new state_dir or database")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    scratch_in.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder(scratch_in) as folder:
        for suffix in "", "-wal":  # A store that was copied by hand may have its newest rows in its log.
            if Path(f"{path}{suffix}").exists():
                shutil.copyfile(f"{path}{suffix}", folder / f"{FILE_NAME}{suffix}")
        if not _is_store(folder / FILE_NAME):
            raise InputError(f"{path}: not a back-up of a streamwatch store, or not a whole one")
        try:
            with closing(Store(folder)) as copy, store.writing() as whole:
                _copy(copy, store, lambda: nullcontext(whole))
        except (StoreError, InputError) as error:
            raise type(error)(str(error).replace(str(folder / FILE_NAME), str(path))) from None
    with store.writing() as connection:
        trail.note(connection, actor, "restored", None)


def _is_store(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("SELECT * FROM alembic_version, people, outbox LIMIT 0")
    except sqlite3.DatabaseError:
        return False
    return True


def _copy(source: Store, target: Store, writing: Callable[[], AbstractContextManager[Connection]]) -> None:
    """`writing` gives the connection for each batch of rows."""
    with source.reading() as reading:
        for table in metadata.sorted_tables:
            with writing() as connection:
                connection.execute(table.delete())  # A service that ran on the empty store has noted its nodes.
            query = select(table).where(table.c.kind == "token") if table is credentials else select(table)
            batch = SCENES_BATCH if table is scenes else BATCH
            for rows in reading.execute(query, execution_options={"yield_per": batch}).mappings().partitions():
                with writing() as connection:
                    connection.execute(table.insert(), [dict(row) for row in rows])
            if table.autoincrement_column is not None:
                # The audit trail still names the ids of erased people.
                columns = [table.c.id, audit.c.person_id] if table is people else [table.c.id]
                if last := max(reading.scalar(select(func.max(column))) or 0 for column in columns):
                    with writing() as connection:
                        target.backend.count_on_from(connection, table.name, last)
