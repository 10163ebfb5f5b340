"""Opens the store, and brings it up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection, Engine, inspect
from sqlalchemy.exc import DBAPIError

from streamwatch.config import Config, Database
from streamwatch.errors import InputError, NotFound, StoreError
from streamwatch.store.postgres import Postgres
from streamwatch.store.schema import REVISION
from streamwatch.store.sqlite import FILE_NAME, Sqlite


class Backend(Protocol):
    engine: Engine
    name: str
    """For messages."""
    begin_reading: str
    begin_writing: str
    """Makes any other writer wait."""

    def claim(self, connection: Connection, task: str) -> bool: ...

    def scrub(self, rewrite: bool) -> None: ...

    def count_on_from(self, connection: Connection, table: str, last_id: int) -> None: ...

    def trouble(self) -> str | None: ...


class Store:
    def __init__(self, state_dir: Path, database: Database | None = None) -> None:
        self.backend: Backend = Postgres(database) if database else Sqlite(state_dir)
        self.shared = database is not None
        """Whether other matchers may be using it."""
        self._migrate()

    @classmethod
    def of(cls, config: Config) -> "Store":
        return cls(config.state_dir, config.database)

    @classmethod
    def existing(cls, config: Config) -> "Store":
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

    @contextmanager
    def claiming(self, task: str) -> Iterator[bool]:
        """Whether this matcher is, for the moment, the only one at `task`."""
        with self._transaction("SELECT 1") as connection:
            yield self.backend.claim(connection, task)

    def scrub(self, rewrite: bool) -> None:
        """Remove deleted rows from the log and, with `rewrite`, any copies that moving rows left in the files."""
        with self._explained():
            self.backend.scrub(rewrite)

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
                raise InputError(f"{self.backend.name}: made by a newer streamwatch; upgrade to open it") from None
