"""Opens the store, brings it up to date, and makes deletions reach the disk."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError

from streamwatch.errors import InputError, StoreError
from streamwatch.store.schema import REVISION

FILE_NAME = "streamwatch.db"
BUSY_SECONDS = 30
PRAGMAS = ("foreign_keys=ON", "secure_delete=ON", "synchronous=FULL", "journal_size_limit=8388608")


class Store:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / FILE_NAME
        try:
            state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise InputError(f"state_dir: {state_dir}: {error.strerror}") from None
        # Errors must not quote the statement's values, which hold names.
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        self._migrate()

    @classmethod
    def existing(cls, state_dir: Path) -> "Store":
        if not (state_dir / FILE_NAME).exists():
            raise InputError(
                f"nobody is enrolled in {state_dir}: use `streamwatch enroll`, or name the settings with --config"
            )
        return cls(state_dir)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        # Taking the lock at once makes a second writer wait, where upgrading later would make it fail.
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def scrub(self, rewrite: bool) -> None:
        """Remove deleted rows from the log and, with `rewrite`, any copies that moving rows left in the file."""
        with self._transaction("VACUUM" if rewrite else "SELECT 1") as connection:
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StoreError(f"{self.path}: another program is reading it, so deleted data is still in its log")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(opening).close()
                yield connection
        except DBAPIError as error:
            raise StoreError(f"{self.path}: {error.orig}") from None

    def _migrate(self) -> None:
        with self.reading() as connection:
            versioned = inspect(connection).has_table("alembic_version")
            if versioned and connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() == REVISION:
                return
        from alembic import command, config, util  # Slow to import, and seldom needed.

        with self.writing() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "streamwatch.store:migrations")
            try:
                command.upgrade(settings, REVISION)
            except util.CommandError:
                raise InputError(f"{self.path}: made by a newer streamwatch; upgrade to open it") from None


def _configure(connection: sqlite3.Connection, _: object) -> None:
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        connection.execute("PRAGMA journal_mode=WAL")
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
