"""The store as one file."""

import fcntl
import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event

from streamwatch.errors import InputError, StoreError
from streamwatch.outputs import STORE_NAME
from streamwatch.store import sqlite_wiping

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
            if not self._path.exists():
                os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
            self._file = self._path.stat()
        except OSError as error:
            raise InputError(f"state_dir: {state_dir}: {error.strerror}") from None
        # Errors must not quote the statement's values, which hold names.
        self.engine = create_engine(
            URL.create("sqlite", database=self.name),
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self.engine, "do_connect", lambda *_: self.check_in_place())
        event.listen(self.engine, "connect", _configure)

    @contextmanager
    def claim(self, task: str, for_long: bool) -> Iterator[bool]:
        self.check_in_place()
        with self._explained():
            lock = os.open(
                f"{self._path}-{zlib.crc32(task.encode()):08x}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600
            )
        try:
            if os.geteuid() == 0:  # Or the service could not open a lock that a command under sudo had made.
                os.fchown(lock, self._file.st_uid, self._file.st_gid)
            yield _locked(lock)
        finally:
            os.close(lock)

    def scrub(self, seconds: float) -> None:
        self.check_in_place()
        with self._explained():
            sqlite_wiping.wipe(self._path, seconds)

    def empty_log(self) -> bool:
        self.check_in_place()
        with self._explained():
            return sqlite_wiping.empty_log(self._path)

    def check_in_place(self) -> None:
        """SQLite would go on writing to a file that has been deleted."""
        try:
            in_place = os.path.samestat(self._path.stat(), self._file)
        except OSError:
            in_place = False
        if not in_place:
            raise StoreError(f"{self.name}: was deleted or replaced while in use; restore it if need be, and restart")

    def count_on_from(self, connection: Connection, table: str, last_id: int) -> None:
        connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last_id))

    def trouble(self) -> str | None:
        try:
            self.check_in_place()
        except StoreError as error:
            return str(error)
        return "the disk of state_dir is full" if shutil.disk_usage(self._path.parent).free < LEAST_FREE_BYTES else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{self.name}: {error}") from None


def _locked(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _configure(connection: sqlite3.Connection, _: object) -> None:
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        connection.execute("PRAGMA journal_mode=WAL")
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    # SQLite's own knows only ASCII.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
