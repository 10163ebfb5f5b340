"""The store as one file."""

import os
import shutil
import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event

from streamwatch.errors import InputError, StoreError
from streamwatch.outputs import STORE_NAME
from streamwatch.scratch import sweep

FILE_NAME = STORE_NAME
BUSY_SECONDS = 30
LEAST_FREE_BYTES = 4 << 20
PRAGMAS = ("foreign_keys=ON", "secure_delete=ON", "synchronous=FULL", "journal_size_limit=8388608")


class Sqlite:
    begin_reading = "BEGIN"
    begin_writing = "BEGIN IMMEDIATE"  # Upgrading to the lock later would make a second writer fail, not wait.

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE_NAME
        self.name = str(self._path)
        try:
            state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            sweep(state_dir)
            if not self._path.exists():
                os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise InputError(f"state_dir: {state_dir}: {error.strerror}") from None
        # Errors must not quote the statement's values, which hold names.
        self.engine = create_engine(
            URL.create("sqlite", database=self.name),
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self.engine, "connect", _configure)

    def claim(self, connection: Connection, task: str) -> bool:
        return True

    def scrub(self, rewrite: bool) -> None:
        with self.engine.begin() as connection:
            if rewrite:
                connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StoreError(f"{self.name}: another program is reading it, so deleted data is still in its log")

    def count_on_from(self, connection: Connection, table: str, last_id: int) -> None:
        connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last_id))

    def trouble(self) -> str | None:
        return "the disk of state_dir is full" if shutil.disk_usage(self._path.parent).free < LEAST_FREE_BYTES else None


def _configure(connection: sqlite3.Connection, _: object) -> None:
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        connection.execute("PRAGMA journal_mode=WAL")
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    # SQLite's own knows only ASCII.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
