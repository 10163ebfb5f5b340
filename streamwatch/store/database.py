"""Opens the store, and brings it up to date."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection, Engine, inspect
from sqlalchemy.exc import DBAPIError

from streamwatch.config import Config, Database
from streamwatch.errors import InputError, NotFound, StoreError
from streamwatch.scratch import sweep
from streamwatch.store.postgres import Postgres
from streamwatch.store.schema import REVISION
from streamwatch.store.sqlite import FILE_NAME, Sqlite

TURN_SECONDS, BETWEEN_TURNS_SECONDS = 0.1, 0.11
"""SQLite has no queue of writers. One that waits tries again at least every 100 ms, and must find a gap."""


class Backend(Protocol):
    engine: Engine
    name: str
    """For messages."""
    begin_reading: str
    begin_writing: str
    """Makes any other writer wait."""

    def claim(self, task: str, for_long: bool) -> AbstractContextManager[bool]: ...

    def scrub(self, seconds: float) -> None: ...

    def empty_log(self) -> bool: ...

    def check_in_place(self) -> None: ...

    def count_on_from(self, connection: Connection, table: str, last_id: int) -> None: ...

    def trouble(self) -> str | None: ...


class Store:
    def __init__(self, state_dir: Path, database: Database | None = None) -> None:
        self.backend: Backend = Postgres(database) if database else Sqlite(state_dir)
        self.shared = database is not None
        """Whether other matchers may be using it."""
        self.state_dir = state_dir
        sweep(state_dir)
        self._migrate()

    @classmethod
    def of(cls, config: Config) -> Store:
        return cls(config.state_dir, config.database)

    @classmethod
    def existing(cls, config: Config) -> Store:
        if not config.database and not (config.state_dir / FILE_NAME).exists():
            raise NotFound(
                f"nobody is enrolled in {config.state_dir}: use `streamwatch enroll`, or name settings with --config"
            )
        return cls.of(config)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction(self.backend.begin_reading) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._transaction(self.backend.begin_writing) as connection:
            yield connection
            self.backend.check_in_place()

    def write_in_turns[Item](self, items: Iterable[Item], write: Callable[[Connection, Item], object]) -> None:
        """Long work as many short transactions, between which alerts are stored. Each item is written whole."""
        waiting, finished = iter(items), False
        while not finished:
            with self.writing() as connection:
                turn_ends = time.monotonic() + TURN_SECONDS
                for item in waiting:
                    write(connection, item)
                    if time.monotonic() > turn_ends:
                        break
                else:
                    finished = True
            time.sleep(0 if finished else BETWEEN_TURNS_SECONDS)

    @contextmanager
    def claiming(self, task: str, for_long: bool = False) -> Iterator[bool]:
        """Whether the caller is, for the moment, the only one at `task`.

        Unless it is `for_long`, a matcher that freezes meanwhile loses its claim to the others.
        """
        with self._explained(), self.backend.claim(task, for_long) as ours:
            yield ours

    def scrub(self, seconds: float) -> None:
        """Remove every copy of deleted rows from the files, waiting up to `seconds` for what is in the way."""
        with self._explained():
            self.backend.scrub(seconds)

    def close(self) -> None:
        self.backend.engine.dispose()

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        with self._explained(), self.backend.engine.begin() as connection:
            connection.exec_driver_sql(opening).close()
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            # Later lines may quote a row, which holds names.
            raise StoreError(f"{self.backend.name}: {str(error.orig).partition(chr(10))[0]}") from None

    def _migrate(self) -> None:
        with self._transaction("SELECT 1") as connection:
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
                raise InputError(f"{self.backend.name}: made by a newer streamwatch; upgrade to open it") from None
