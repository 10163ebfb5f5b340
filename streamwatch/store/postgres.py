"""The store in PostgreSQL, which several matchers can share."""

import zlib
from importlib.util import find_spec

from sqlalchemy import Connection, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from streamwatch.addresses import is_loopback
from streamwatch.config import Database
from streamwatch.errors import InputError, StoreError

LOCKS = 0x5357
PERSONAL_TABLES = "people, photos, alerts, outbox"
READING_SECONDS, WRITING_SECONDS, CLAIM_SECONDS, WAITING_SECONDS = 60, 10, 20, 30


def _lease(seconds: int) -> str:
    """A matcher that freezes while it holds a lock is cut off after this long."""
    return f"SET LOCAL idle_in_transaction_session_timeout = '{seconds}s'"


def _patience(seconds: int) -> str:
    return f"lock_timeout = '{seconds}s'"


class Postgres:
    begin_reading = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_lease(READING_SECONDS)}"
    begin_writing = (
        f"{_lease(WRITING_SECONDS)}; SET LOCAL {_patience(WAITING_SECONDS)}; SELECT pg_advisory_xact_lock({LOCKS}, 0)"
    )

    def __init__(self, settings: Database) -> None:
        if not find_spec("psycopg"):
            raise InputError('database: PostgreSQL needs the `postgres` extra: pip install ".[postgres]"')
        try:
            url = make_url(settings.url).set("postgresql+psycopg", settings.username, settings.secret() or None)
        except (ArgumentError, ValueError):
            raise InputError("database.url: must look like postgresql://HOST/DATABASE") from None
        self.name = f"the database {url.database}"
        defaults = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
        host = url.host or str(url.query.get("host", "/"))
        if not (host.startswith("/") or is_loopback(host)):
            defaults["sslmode"] = "verify-full"
        self.engine = create_engine(
            url.set(query=defaults | dict(url.query)), hide_parameters=True, max_overflow=-1, pool_pre_ping=True
        )

    def claim(self, connection: Connection, task: str) -> bool:
        connection.exec_driver_sql(_lease(CLAIM_SECONDS))
        return bool(
            connection.scalar(select(func.pg_try_advisory_xact_lock(LOCKS, zlib.crc32(task.encode()) >> 1 | 1)))
        )

    def scrub(self, rewrite: bool) -> None:
        if rewrite:
            with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.detach()  # Its setting must not go back into the pool.
                # While it waits for a reader, every matcher waits for it.
                connection.exec_driver_sql(f"SET {_patience(WRITING_SECONDS)}")
                try:
                    connection.exec_driver_sql(f"VACUUM FULL {PERSONAL_TABLES}")
                except DBAPIError:
                    raise StoreError(f"{self.name}: deleted, but still in its files; run VACUUM FULL there") from None

    def count_on_from(self, connection: Connection, table: str, last_id: int) -> None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table, "id"), last_id)))

    def trouble(self) -> str | None:
        return None
