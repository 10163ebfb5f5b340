"""Several matchers on one PostgreSQL store."""

import signal
import time
from collections import Counter
from contextlib import ExitStack, closing

import cv2
import orl
import pytest
from servers import Hook, Postgres, Service, database_settings, free_port, wait_for
from support import streamwatch, tracklet, view, with_samples
from test_service import stored

from streamwatch.config import Database, Transport
from streamwatch.errors import StoreError
from streamwatch.store import outbox
from streamwatch.store.database import Store
from streamwatch.store.postgres import Postgres as Backend
from streamwatch.transport import failover
from streamwatch.transport.failover import Failover, preference
from streamwatch.transport.sender import Sender


def test_workers_spread_evenly_and_a_new_matcher_moves_only_its_own():
    addresses = [f"tcp://192.0.2.{n}:9751" for n in range(4)]
    before, after = ({n: preference(f"node{n}", addresses[:count])[0] for n in range(600)} for count in (3, 4))
    assert min(Counter(before.values()).values()) > 160
    assert all(after[node] in (before[node], addresses[3]) for node in before)


def test_a_frozen_matcher_a_killed_one_and_a_crashed_database_lose_no_alert_and_double_none(
    recogniser, tmp_path, monkeypatch
):
    monkeypatch.setattr(failover, "RETURN_SECONDS", 1)
    known, stranger, now = [view(5, 2), view(5, 4)], [view(2, 2), view(2, 4)], time.time()
    addresses = preference("gate", [f"tcp://127.0.0.1:{free_port()}" for _ in range(2)])
    with ExitStack() as running:
        server, hook = running.enter_context(Postgres()), running.enter_context(Hook())
        database = server.database()
        store = running.enter_context(closing(with_samples(Store(tmp_path, database), recogniser)))
        shared = f'{database_settings(database)}[[webhook]]\nurl = "{hook.url}"'
        first, second = (
            running.enter_context(Service(tmp_path, "matcher", f'transport.address = "{each}"\n{shared}'))
            for each in addresses
        )
        for matcher in first, second:
            matcher.expect(lambda: matcher.get("/readyz").is_success)  # noqa: B023
        sender = running.enter_context(Sender(Failover("gate", Transport(address=addresses)), "gate", resend_seconds=2))

        def visit(number, views, **more):
            sender.offer(tracklet(views, number, start=now + 100 * number, end=now + 100 * number + 1, **more))
            assert sender.flush(30)

        def all_delivered():
            """A matcher that stops in mid-delivery may cause a repeat."""
            with store.reading() as connection:
                return not any(outbox.sizes(connection).values())

        visit(1, known)
        wait_for(all_delivered)
        assert (first.metric("verdicts_total"), second.metric("verdicts_total")) == (1, 0)

        # The frozen one wakes with an early update, which must not replace the other's last.
        first.process.send_signal(signal.SIGSTOP)
        sharp = [view(10, 1)] * 2
        visit(2, sharp, final=False)
        visit(2, sharp, update=2)
        before = stored(store)
        first.process.send_signal(signal.SIGCONT)

        cv2.imwrite(str(tmp_path / "new.png"), orl.photo(2, 1))
        streamwatch("enroll", "Newcomer", tmp_path / "new.png", "--config", second.config)
        wait_for(lambda: first.metric("watchlist_people") == second.metric("watchlist_people") == 5)
        assert [alert.best for alert in stored(store)] == [alert.best for alert in before]
        visit(3, stranger)
        visit(4, known)
        assert first.metric("verdicts_total") > 1

        wait_for(all_delivered)
        first.kill()
        server.stop()
        sender.offer(tracklet(known, 5, start=now + 500, end=now + 501))
        second.expect(lambda: second.get("/readyz").status_code == 503)
        assert not sender.flush(1)
        server.start()
        assert sender.flush(30)
        assert [alert.best.track for alert in stored(store)] == [5, 4, 3, 2, 1]
        second.expect(lambda: len({message["id"] for message in hook.messages()}) == 5)
        assert len(hook.messages()) == 5 and "Traceback" not in first.log + second.log


def test_only_one_matcher_at_a_time_delivers_to_a_sink(postgres, tmp_path):
    database = postgres.database()
    with closing(Store(tmp_path, database)) as first, closing(Store(tmp_path, database)) as second:
        with first.claiming("a") as mine, second.claiming("a") as same, second.claiming("b") as other:
            assert (mine, same, other) == (True, False, True)
        with second.claiming("a") as later:
            assert later


def test_a_database_off_loopback_must_prove_itself_and_no_error_holds_its_password(postgres, tmp_path):
    assert Backend(Database(url="postgresql://db.example/a")).engine.url.query["sslmode"] == "verify-full"
    with pytest.raises(StoreError, match="authentication failed") as caught:
        Store(tmp_path, Database(url=postgres.database().url.replace("//", "//sw:hunter2@")))
    assert "hunter2" not in str(caught.value)
