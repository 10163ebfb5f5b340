"""The store in PostgreSQL, which several matchers can share."""

import zlib
from importlib.util import find_spec

from sqlalchemy import Connection, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError

from streamwatch.addresses import is_loopback
from streamwatch.config import Database
from streamwatch.errors import InputError

LOCKS = 0x5357
LEASE = "SET LOCAL idle_in_transaction_session_timeout = '{}s'"
"""A matcher that freezes while it holds a lock is cut off after this long."""
WRITING_SECONDS, CLAIM_SECONDS = 10, 20
PERSONAL_TABLES = "people, photos, alerts, outbox"


class Postgres:
    begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    begin_writing = f"{LEASE.format(WRITING_SECONDS)}; SELECT pg_advisory_xact_lock({LOCKS}, 0)"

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
        connection.exec_driver_sql(LEASE.format(CLAIM_SECONDS))
        return bool(
            connection.scalar(select(func.pg_try_advisory_xact_lock(LOCKS, zlib.crc32(task.encode()) >> 1 | 1)))
        )

    def scrub(self, rewrite: bool) -> None:
        if rewrite:
            with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql(f"VACUUM FULL {PERSONAL_TABLES}")

    def count_on_from(self, connection: Connection, table: str, last_id: int) -> None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table, "id"), last_id)))

    def trouble(self) -> str | None:
        return None
