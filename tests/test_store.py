import time

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace
from servers import Hook, wait_for
from support import verdict, view

from streamwatch.alerts import visits
from streamwatch.alerts.courier import Courier
from streamwatch.alerts.ledger import Routing, StoreLedger
from streamwatch.alerts.silence import Silence
from streamwatch.alerts.webhook import WebhookSink
from streamwatch.config import Retention, Rule, Webhook
from streamwatch.errors import InputError
from streamwatch.store import alerts, audit, outbox, people, retention
from streamwatch.store.database import Store
from streamwatch.store.schema import metadata
from streamwatch.verdict import Candidate

VIEWS = (view(5),)


def record(store, *verdicts, rules=(), sinks=("a",), node="node"):
    for each in verdicts:
        with store.writing() as connection:
            visits.record(each, StoreLedger(connection, node, Routing(rules, sinks)))
    with store.reading() as connection:
        return alerts.summaries(connection)[::-1]


def drain(store, sink="a"):
    sent = []
    with store.writing() as connection:
        while pending := outbox.next_for(connection, sink):
            sent.append(pending)
            outbox.delivered(connection, pending.id)
    return sent


def sighting(track, start, person="subject-05", **more):
    return verdict(person, track, start, start + 1, views=VIEWS, **more)


def test_the_migrations_make_the_schema_in_a_private_file(store):
    with store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert store.path.stat().st_mode & 0o077 == store.path.parent.stat().st_mode & 0o077 == 0


def test_a_newer_store_is_refused_untouched(store):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(InputError, match="newer streamwatch"):
        Store(store.path.parent)


def test_a_visit_is_stored_once_with_its_pictures_and_sinks_hear_each_change_of_state(store):
    updates = sighting(1, 0, final=False), sighting(1, 0, final=False), sighting(1, 0, score=8, final=False)
    [alert] = record(store, *updates, verdict(None, 1), sighting(2, 20))
    assert [pending.fields["state"] for pending in drain(store)] == ["open", "withdrawn", "open"]
    with store.reading() as connection:
        assert alerts.load(connection, alert.id).best.views == VIEWS


def test_cameras_of_one_name_on_two_nodes_are_two_cameras(store):
    record(store, sighting(1, 0))
    assert len(record(store, sighting(1, 0), node="other")) == 2


def test_a_review_is_audited_and_outlasts_later_views(store):
    [alert] = record(store, sighting(1, 0, final=False))
    with store.writing() as connection:
        alerts.review(connection, alert.id[:6], "rejected", "operator")
        assert audit.trail(connection, 1)[0][1:] == ("operator", "rejected", alert.person_id, alert.id, "subject-05")
    assert [each.state for each in record(store, sighting(1, 0, score=9))] == ["rejected"]


def test_rules_choose_sinks_by_list_and_camera(store):
    with store.writing() as connection:
        people.put(connection, "subject-10", {"list": "staff"}, "test")
    rules = Rule(lists=["Staff"], sinks=["a"]), Rule(cameras=["yard"], sinks=["b"])
    seen = (
        sighting(1, 0),
        sighting(2, 1, "subject-10"),
        sighting(3, 2, source="yard"),
        sighting(4, 3, "subject-10", source="yard"),
    )
    assert [alert.sinks for alert in record(store, *seen, rules=rules, sinks=("a", "b"))] == [
        [],
        ["a"],
        ["b"],
        ["a", "b"],
    ]


def test_a_cooldown_holds_back_delivery_and_never_storage(store):
    stored = record(store, *(sighting(n, 100 * n) for n in range(5)), rules=[Rule(cooldown_seconds=250)])
    assert [bool(alert.sinks) for alert in stored] == [True, False, False, True, False]


def test_retention_removes_rejected_alerts_first_and_undelivered_ones_never(store):
    first, second, third = record(store, *(sighting(n, 100 * n) for n in range(3)))
    with store.writing() as connection:
        alerts.review(connection, second.id, "rejected", "test")
        size = connection.exec_driver_sql("SELECT max(size) FROM alerts").scalar()
    drain(store)
    *_, undelivered = record(store, sighting(9, 900))
    retention.expire(store, Retention(megabytes=3.5 * size / 1e6), time.time())
    assert [alert.id for alert in record(store)] == [first.id, third.id, undelivered.id]
    retention.expire(store, Retention(), time.time() + 29 * 86_400)
    assert len(record(store)) == 3
    retention.expire(store, Retention(), time.time() + 31 * 86_400)
    assert [alert.id for alert in record(store)] == [undelivered.id]


def test_an_erased_name_does_not_survive_as_a_runner_up_in_anothers_alert(store):
    match = sighting(1, 0)
    record(
        store, replace(match, candidates=(*match.candidates, Candidate("subject-10", 2))), sighting(2, 0, "subject-10")
    )
    people.erase(store, ["subject-10"], "test")
    assert [alert.best.person for alert in record(store, sighting(3, 0, "subject-10"))] == ["subject-05"]
    assert len(drain(store)) == 1
    store.close()
    assert not any(b"subject-10" in path.read_bytes() for path in store.path.parent.iterdir())


def test_a_refused_delivery_is_tried_until_it_is_taken(store):
    [alert] = record(store, sighting(1, 0))
    with Hook() as hook:
        hook.status = 500
        courier = Courier(store, WebhookSink(Webhook(name="a", url=hook.url)))
        courier.start()

        def attempts():
            with store.reading() as connection:
                return connection.exec_driver_sql("SELECT max(attempts) FROM outbox").scalar()

        wait_for(lambda: attempts() >= 2)
        hook.status = 200
        wait_for(lambda: attempts() is None)
        courier.stop()
    assert [message["id"] for message in hook.messages()] == [alert.id]


def test_a_silent_node_is_reported_once_even_across_a_restart(store):
    def notices(silence, now):
        silence.review(now, 60, ["a"])
        return [(each.fields["source"], each.fields["state"]) for each in drain(store)]

    silence = Silence(store, 0)
    silence.hear("gate", {"door": True}, 0)
    assert notices(silence, 10) == []
    silence = Silence(store, 20)
    assert [notices(silence, now) for now in (70, 90, 200)] == [[], [(None, "silent")], []]
    silence = Silence(store, 300)
    assert notices(silence, 301) == []
    silence.hear("gate", {"door": True}, 302)
    assert notices(silence, 303) == [(None, "back")]
