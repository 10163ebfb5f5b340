"""The store in PostgreSQL, which several matchers can share."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from sqlalchemy import Connection, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError

from streamwatch.addresses import is_loopback
from streamwatch.config import Database
from streamwatch.errors import InputError
from streamwatch.store.postgres_rewriting import rewrite
from streamwatch.store.schema import PERSONAL

LOCKS = 0x5357
READING_SECONDS, WRITING_SECONDS, CLAIM_SECONDS, WAITING_SECONDS = 60, 10, 20, 30


def _lease(seconds: int) -> str:
    """A matcher that freezes while it holds a lock is cut off after this long."""
    return f"SET LOCAL idle_in_transaction_session_timeout = '{seconds}s'"


class Postgres:
    # The lock comes before the snapshot, and keeps a scrub from swapping any table under it.
    begin_reading = (
        f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_lease(READING_SECONDS)}; "
        "LOCK TABLE people IN ACCESS SHARE MODE"
    )
    begin_writing = (
        f"{_lease(WRITING_SECONDS)}; SET LOCAL lock_timeout = '{WAITING_SECONDS}s'; "
        f"SELECT pg_advisory_xact_lock({LOCKS}, 0)"
    )

    def __init__(self, settings: Database) -> None:
        if not find_spec("psycopg"):
            raise InputError('database: PostgreSQL needs the `postgres` extra: pip install ".[postgres]"')
        try:
            url = make_url(settings.url).set("postgresql+psycopg", settings.username, settings.secret() or None)
        except ArgumentError, ValueError:
            raise InputError("database.url: must look like postgresql://HOST/DATABASE") from None
        self.name = f"the database {url.database}"
        defaults = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
        host = url.host or str(url.query.get("host", "/"))
        if not (host.startswith("/") or is_loopback(host)):
            defaults["sslmode"] = "verify-full"
        self.engine = create_engine(
            url.set(query=defaults | dict(url.query)), hide_parameters=True, max_overflow=-1, pool_pre_ping=True
        )

    @contextmanager
    def claim(self, task: str, for_long: bool) -> Iterator[bool]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(_lease(0 if for_long else CLAIM_SECONDS))
            number = zlib.crc32(task.encode()) >> 1 | 1
            yield bool(connection.scalar(select(func.pg_try_advisory_xact_lock(LOCKS, number))))

    def scrub(self, seconds: float) -> None:
        for table in PERSONAL:
            rewrite(self.engine, table, self.begin_writing, seconds)

    def empty_log(self) -> bool:
        """The server's log is its administrator's."""
        return True

    def check_in_place(self) -> None:
        pass

    def count_on_from(self, connection: Connection, table: str, last_id: int) -> None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table, "id"), last_id)))

    def trouble(self) -> str | None:
        return None
