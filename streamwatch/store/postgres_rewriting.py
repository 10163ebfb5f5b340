"""Rewrites a PostgreSQL table without its deleted rows, while matchers go on writing to it.

VACUUM leaves a deleted row's bytes in the file. VACUUM FULL locks the table for as long as it takes to copy it, and
keeps the row if any session has an older snapshot. So the live rows are copied to a new table without a lock. Then,
under a brief one, the changes since are carried over and the new table takes the old one's place. It is all one
transaction, so an interruption leaves nothing behind.
"""

import time
from typing import Any

from sqlalchemy import Connection, Engine, Table, text
from sqlalchemy.exc import OperationalError

from streamwatch.errors import StoreError

COPY = "streamwatch_rewriting"
LOCK_WAIT = "SET LOCAL lock_timeout = '150ms'"
"""Matchers queue behind a request for a lock."""

_OWNED = "SELECT pg_has_role(relowner, 'USAGE'), relowner::regrole::text FROM pg_class WHERE oid = to_regclass(:table)"
_ATTACHED = """
    SELECT pg_describe_object(classid, objid, 0) FROM pg_depend WHERE refobjid = to_regclass(:table)
    AND classid = ANY ('{pg_rewrite, pg_trigger, pg_policy, pg_publication_rel}'::regclass[])"""
_LONG_READERS = """
    SELECT pid, application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND relation = ANY (CAST(:table AS regclass[]))
    AND pid <> pg_backend_pid() AND coalesce(xact_start < clock_timestamp() - interval '0.5 s', true)"""
_STATISTICS_OFF = """
    SELECT quote_ident(attname) FROM pg_attribute
    WHERE attrelid = to_regclass(:table) AND attnum > 0 AND NOT attisdropped AND attstattarget = 0"""
_INDEXES = """
    SELECT quote_ident(relname), indisunique, split_part(pg_get_indexdef(indexrelid), ' USING ', 2), contype
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    LEFT JOIN pg_constraint ON conindid = indexrelid AND contype IN ('p', 'u') WHERE indrelid = to_regclass(:table)"""
_FOREIGN_KEYS = """
    SELECT conrelid::regclass::text, confrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid)
    FROM pg_constraint WHERE contype = 'f' AND to_regclass(:table) IN (conrelid, confrelid)"""
_GRANTS = """
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass(:table)"""
_SEQUENCES = """
    SELECT sequence, quote_ident(attname) FROM pg_attribute, pg_get_serial_sequence(:table, attname) AS sequence
    WHERE attrelid = to_regclass(:table) AND attnum > 0 AND NOT attisdropped AND sequence IS NOT NULL"""


def rewrite(engine: Engine, table: Table, begin_writing: str, seconds: float) -> None:
    """`seconds` is how long to wait for a session that is in the way."""
    with engine.begin() as connection:
        # Writers take turns, so each that has yet to commit will get a later transaction id than this one.
        connection.exec_driver_sql(begin_writing)
        since = connection.exec_driver_sql("SELECT pg_current_xact_id()::xid::text").scalar_one()
    with engine.begin() as connection:
        rewriting = _Rewriting(connection, table)
        rewriting.wait_for_readers(time.monotonic() + seconds)
        rewriting.copy()
        rewriting.lock(begin_writing, time.monotonic() + seconds)
        rewriting.catch_up(since)
        rewriting.swap()
    for child, _, name, _ in rewriting.foreign_keys:
        with engine.begin() as connection:
            connection.exec_driver_sql(f"ALTER TABLE {child} VALIDATE CONSTRAINT {name}")


class _Rewriting:
    def __init__(self, connection: Connection, table: Table) -> None:
        self._connection, self._table, self._name = connection, table, table.name
        [(owned, self._owner)] = self._ask(_OWNED)
        if not owned:
            raise StoreError(
                f"only {self._owner}, who owns the tables, can rewrite them: run `store scrub` as that role"
            )
        if attached := self._ask(_ATTACHED):
            raise StoreError(f"the table {self._name} cannot be rewritten until this is dropped: {attached[0][0]}")
        self._indexes, self.foreign_keys = self._ask(_INDEXES), self._ask(_FOREIGN_KEYS)
        # A snapshot from before the swap would find the table empty, so every reader of ours first locks `people`.
        self._locked = [*dict.fromkeys(("people", self._name, *(end for key in self.foreign_keys for end in key[:2])))]

    def wait_for_readers(self, deadline: float) -> None:
        while readers := self._ask(_LONG_READERS, self._locked):
            if time.monotonic() > deadline:
                pid, program = readers[0]
                raise StoreError(
                    f"a back-up or another session is still reading the database (pid {pid} {program}".strip() + ")"
                )
            time.sleep(0.1)
            self._do("SELECT pg_stat_clear_snapshot()")

    def copy(self) -> None:
        self._do(f"CREATE TABLE {COPY} (LIKE {self._name} INCLUDING ALL EXCLUDING INDEXES)")
        self._do(f"ALTER TABLE {COPY} OWNER TO {self._owner}")
        for privilege, role in self._ask(_GRANTS):
            self._do(f"GRANT {privilege} ON {COPY} TO {role}")
        for (column,) in self._ask(_STATISTICS_OFF):
            self._do(f"ALTER TABLE {COPY} ALTER {column} SET STATISTICS 0")
        self._copied = self._do(f"INSERT INTO {COPY} SELECT * FROM {self._name}")
        for number, (_, unique, definition, _) in enumerate(self._indexes):
            self._do(f"CREATE {'UNIQUE' * unique} INDEX {COPY}_{number} ON {COPY} USING {definition}")
        self._do(f"ANALYZE {COPY}")

    def lock(self, begin_writing: str, deadline: float) -> None:
        while True:
            self.wait_for_readers(deadline)
            try:
                with self._connection.begin_nested():
                    self._do(f"{begin_writing}; {LOCK_WAIT}; LOCK TABLE {', '.join(self._locked)}")
                return
            except OperationalError:
                if time.monotonic() > deadline:
                    raise StoreError(f"other sessions keep the table {self._name} busy") from None
                time.sleep(0.3)

    def catch_up(self, since: str) -> None:
        """Matchers wait for this, so it reads the old table once, and compares the two only if rows were deleted."""
        self._do("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")
        newer = f"coalesce(array_agg(ctid) FILTER (WHERE age(xmin) <= age('{since}'::xid)), '{{}}')::text"
        rows, places = self._connection.exec_driver_sql(f"SELECT count(*), {newer} FROM {self._name}").one()
        changed = f"{self._name} old WHERE old.ctid = ANY ('{places}'::tid[])"
        same = " AND ".join(f'old."{key.name}" = {COPY}."{key.name}"' for key in self._table.primary_key)
        self._copied -= self._do(f"DELETE FROM {COPY} USING {changed} AND {same}")
        self._copied += self._do(f"INSERT INTO {COPY} SELECT * FROM {changed}")
        if self._copied != rows:
            self._do(f"DELETE FROM {COPY} WHERE NOT EXISTS (SELECT FROM {self._name} old WHERE {same})")

    def swap(self) -> None:
        for sequence, column in self._ask(_SEQUENCES):
            self._do(f"ALTER SEQUENCE {sequence} OWNED BY {COPY}.{column}")
        for child, _, name, _ in self.foreign_keys:
            self._do(f"ALTER TABLE {child} DROP CONSTRAINT {name}")
        self._do(f"DROP TABLE {self._name}; ALTER TABLE {COPY} RENAME TO {self._name}")
        for number, (name, _, _, constraint) in enumerate(self._indexes):
            self._do(f"ALTER INDEX {COPY}_{number} RENAME TO {name}")
            if constraint:
                kind = "PRIMARY KEY" if constraint == "p" else "UNIQUE"
                self._do(f"ALTER TABLE {self._name} ADD CONSTRAINT {name} {kind} USING INDEX {name}")
        for child, _, name, definition in self.foreign_keys:
            self._do(f"ALTER TABLE {child} ADD CONSTRAINT {name} {definition.removesuffix(' NOT VALID')} NOT VALID")

    def _ask(self, query: str, tables: list[str] | None = None) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._connection.execute(text(query), {"table": tables or self._name})]

    def _do(self, statements: str) -> int:
        return self._connection.exec_driver_sql(statements.replace("%", "%%")).rowcount
