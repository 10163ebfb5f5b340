"""An erasure is finished only when the bytes are gone, and the store is whole afterwards."""

import random
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace
from servers import PASSWORD, wait_for
from sqlalchemy import func, select
from support import streamwatch

from streamwatch.config import Config
from streamwatch.scratch import scratch_folder
from streamwatch.service.housekeeping import Housekeeper
from streamwatch.store import scrubbing
from streamwatch.store.database import Store
from streamwatch.store.schema import metadata, people, photos


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(scrubbing, "PATIENCE_SECONDS", 1)


@pytest.fixture
def on_disk(request):
    def read(store):
        folder = store.state_dir
        if store.shared:
            with store.backend.engine.begin() as connection:
                connection.exec_driver_sql("CHECKPOINT")
                number = connection.exec_driver_sql("SELECT oid FROM pg_database WHERE datname = current_database()")
                folder = request.getfixturevalue("postgres").folder / "data" / "base" / str(number.scalar())
        # Closing the file here would release this process's locks on it.
        return subprocess.run(["cat", *folder.rglob("*")], capture_output=True).stdout

    return read


def add(connection, name, filler=0):
    values = {"name": name, "list": "a", "reason": name + " " * filler, "enrolled": 0}
    person_id = connection.execute(people.insert().returning(people.c.id), values).scalar_one()
    connection.execute(photos.insert(), {"person_id": person_id, "encoder": "", "features": name.encode(), "view": b""})


def erase(store, pattern="Gone%"):
    with store.writing() as connection:
        connection.execute(people.delete().where(people.c.name.like(pattern)))
        scrubbing.request(connection)


@pytest.fixture
def store(new_store):
    store = new_store()
    with store.writing() as connection:
        add(connection, "Gone Away")
        add(connection, "Still Here")
    return store


def pending(store):
    with store.reading() as connection:
        return scrubbing.pending(connection)


def test_no_copy_is_left_and_what_is_written_meanwhile_is_kept(store, on_disk, monkeypatch):
    monkeypatch.setattr(scrubbing, "PATIENCE_SECONDS", 30)
    chance, stop, expected, counts = random.Random(0), threading.Event(), {}, []
    with store.writing() as connection:
        for number in range(1500):
            add(connection, f"{chance.choice(['Gone', 'Good'])} {chance.random()}", chance.randrange(300))
            grown = people.c.reason + " " * chance.randrange(600)
            connection.execute(people.update().where(people.c.id == chance.randrange(number + 1)).values(reason=grown))
    erase(store)
    assert store.backend.empty_log() and b"Gone" in on_disk(store), "deleting alone must leave copies to find"

    def write():
        while not stop.wait(0.005):
            with store.writing() as connection:
                add(connection, name := f"New {chance.random()}")
                expected[name] = name
                changed, removed = chance.choice(list(expected)), chance.choice(list(expected))
                expected[changed] = "x" * chance.randrange(900)
                connection.execute(people.update().where(people.c.name == changed).values(reason=expected[changed]))
                if chance.random() < 0.3:
                    connection.execute(people.delete().where(people.c.name == removed))
                    del expected[removed]
            with store.reading() as connection:
                counts.append([connection.scalar(select(func.count()).select_from(each)) for each in (people, photos)])

    (writer := threading.Thread(target=write)).start()
    try:
        assert scrubbing.finish(store) is None
        written = len(counts)
        wait_for(lambda: len(counts) > written + 20)
    finally:
        stop.set()
        writer.join()
    assert b"Gone" not in on_disk(store) and b"Still Here" in on_disk(store) and pending(store) is None
    assert all(first == second > 700 for first, second in counts)
    with store.reading() as connection:
        query = select(people.c.name, people.c.reason).where(people.c.name.like("New%"))
        assert dict(connection.execute(query).all()) == expected
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert store.shared or connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


@contextmanager
def foreign_snapshot(store, query):
    with store.backend.engine.begin() as connection:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ" if store.shared else "BEGIN")
        connection.exec_driver_sql(query).all()
        yield


def test_a_reader_is_named_as_the_obstacle_and_the_service_finishes_once_it_is_gone(store, on_disk):
    with foreign_snapshot(store, "SELECT count(*) FROM photos"):
        erase(store)
        assert "still reading" in scrubbing.finish(store)
        assert "still reading" in pending(store).obstacle and b"Gone Away" in on_disk(store)
        (housekeeper := Housekeeper(store, Config())).start()
        time.sleep(0.2)
    wait_for(lambda: not pending(store))
    housekeeper.stop()
    housekeeper.join()
    assert b"Gone Away" not in on_disk(store)


def test_an_old_snapshot_that_holds_no_table_does_not_keep_the_bytes(postgres, tmp_path, on_disk):
    with closing(Store(tmp_path, postgres.database())) as store:
        with store.writing() as connection:
            add(connection, "Gone Away")
        with foreign_snapshot(store, "SELECT 1"):
            erase(store)
            assert scrubbing.finish(store) is None and b"Gone Away" not in on_disk(store)


def test_a_role_that_does_not_own_the_tables_says_so_and_keeps_its_rights(postgres, tmp_path, on_disk):
    database = postgres.database()
    with closing(Store(tmp_path, database)) as owner:
        with owner.writing() as connection:
            add(connection, "Gone Away")
            connection.exec_driver_sql(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'".replace("%", "%%"))
            for kind in "TABLES", "SEQUENCES":
                connection.exec_driver_sql(f"GRANT ALL ON ALL {kind} IN SCHEMA public TO guest")
        with closing(Store(tmp_path, replace(database, username="guest"))) as guest:
            erase(guest)
            assert "only sw, who owns the tables" in scrubbing.finish(guest)
            assert scrubbing.finish(owner) is None and b"Gone Away" not in on_disk(owner)
            with guest.writing() as connection:
                add(connection, "Newcomer")
                connection.exec_driver_sql("CREATE TEMPORARY VIEW names AS SELECT name FROM people")
            erase(guest, "Newcomer")
            assert "view" in scrubbing.finish(owner)


def test_a_restores_copy_is_an_obstacle_while_it_runs_and_is_swept_once_it_is_dead(store):
    store.state_dir.mkdir(exist_ok=True)
    (left := store.state_dir / ".streamwatch-killed").mkdir()
    (left / "streamwatch.db").write_text("Gone Away")
    erase(store)
    with scratch_folder(store.state_dir):
        assert "restore still has a copy" in scrubbing.finish(store)
    assert scrubbing.finish(store) is None and not left.exists()


def test_the_doctor_shows_a_pending_scrub_and_a_command_finishes_it(tmp_path):
    (config := tmp_path / "a.toml").write_text('state_dir = "state"')
    with closing(Store(tmp_path / "state")) as store:
        erase(store)
        assert "FIX  store: what was erased" in streamwatch("doctor", "--config", config, status=1).stdout
        streamwatch("store", "scrub", "--config", config)
        assert pending(store) is None
