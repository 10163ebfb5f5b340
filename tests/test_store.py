import time
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace
from support import ROOT, verdict, view, with_samples

from streamwatch import metrics
from streamwatch.alerts import visits
from streamwatch.alerts.repository import StoredAlerts
from streamwatch.alerts.reviewing import review
from streamwatch.alerts.routing import Routing
from streamwatch.alerts.suppression import Suppressor
from streamwatch.config import Retention
from streamwatch.config.sinks import Rule
from streamwatch.errors import InputError
from streamwatch.service.silence import Silence
from streamwatch.store import alerts, audit, backup, outbox, people, receipts, retention, users
from streamwatch.store.schema import metadata
from streamwatch.verdict import Candidate
from streamwatch.watchlist import erasing

VIEWS = (view(5),)


@pytest.fixture
def store(new_store, recogniser):
    return with_samples(new_store(), recogniser)


def record(store, *verdicts, rules=(), sinks=("a",), node="node", suppressor=None):
    for each in verdicts:
        with store.writing() as connection:
            visits.record(each, StoredAlerts(connection, node, Routing(rules, sinks), suppressor))
    with store.reading() as connection:
        return alerts.summaries(connection)[::-1]


def drain(store, sink="a"):
    sent = []
    with store.writing() as connection:
        while pending := outbox.next_for(connection, sink):
            sent.append(SimpleNamespace(alert_id=pending.alert_id, fields=outbox.fields_of(connection, pending)))
            outbox.delivered(connection, pending)
    return sent


def erase(store, name):
    with store.reading() as connection:
        person = people.require(connection, name)
    return erasing.erase(store, [person.id], "test")


def sighting(track, start, person="subject-05", **more):
    return verdict(person, track, start, start + 1, views=VIEWS, **more)


def test_the_migrations_make_the_schema_in_a_private_file(store, tmp_path):
    with store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))


def test_a_newer_store_is_refused_untouched(store):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(InputError, match="newer streamwatch"):
        store._migrate()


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
        review(connection, Routing((), ("a",)), alert.id[:6], "rejected", "operator")
        assert audit.trail(connection, 1)[0][2:7] == ("operator", "rejected", alert.person_id, alert.id, "subject-05")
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


def test_retention_removes_rejected_alerts_first_and_undelivered_ones_last(store, caplog):
    first, second, third = record(store, *(sighting(n, 100 * n) for n in range(3)))
    with store.writing() as connection:
        review(connection, Routing((), ("a",)), second.id, "rejected", "test")
        size = connection.exec_driver_sql("SELECT max(size) FROM alerts").scalar()
    drain(store)
    *_, undelivered = record(store, sighting(9, 900))
    retention.expire(store, Retention(megabytes=3.5 * size / 1e6), time.time())
    assert [alert.id for alert in record(store)] == [first.id, third.id, undelivered.id]
    retention.expire(store, Retention(), time.time() + 29 * 86_400)
    assert len(record(store)) == 3
    retention.expire(store, Retention(megabytes=1.5 * size / 1e6), time.time())
    assert [alert.id for alert in record(store)] == [undelivered.id]
    before = metrics.MATCHER.get_sample_value("streamwatch_outbox_expired_total", {"sink": "a"}) or 0
    retention.expire(store, Retention(), time.time() + 31 * 86_400)
    assert record(store) == [] and "1 messages that it never took" in caplog.text
    assert metrics.MATCHER.get_sample_value("streamwatch_outbox_expired_total", {"sink": "a"}) == before + 1


def test_an_erased_name_does_not_survive_as_a_runner_up_in_anothers_alert(store, tmp_path, request):
    match = sighting(1, 0)
    record(
        store, replace(match, candidates=(*match.candidates, Candidate("subject-10", 2))), sighting(2, 0, "subject-10")
    )
    erase(store, "subject-10")
    assert [alert.best.person for alert in record(store, sighting(3, 0, "subject-10"))] == ["subject-05"]
    assert len(drain(store)) == 1
    store.close()
    files = list(tmp_path.glob("state/*"))
    if store.shared:
        with store.reading() as connection:
            connection.exec_driver_sql("CHECKPOINT")
            number = connection.exec_driver_sql(
                "SELECT oid FROM pg_database WHERE datname = current_database()"
            ).scalar()
        files = list(request.getfixturevalue("postgres").folder.glob(f"data/base/{number}/*"))
    contents = b"".join(path.read_bytes() for path in files)
    assert b"subject-05" in contents and b"subject-10" not in contents


def notices(store, silence, now):
    silence.review(now, 60, ["a"])
    return [(each.fields["source"], each.fields["state"]) for each in drain(store)]


def test_a_silent_node_is_reported_once_even_across_a_restart(store):
    silence = Silence(store)
    silence.hear("gate", {"door": True})
    assert notices(store, silence, 10) == []
    silence = Silence(store)
    assert [notices(store, silence, now) for now in (20, 70, 90, 200)] == [[], [], [(None, "silent")], []]
    silence = Silence(store)
    assert notices(store, silence, 301) == []
    silence.hear("gate", {"door": True})
    assert notices(store, silence, 310) == [(None, "back")]


def test_a_node_that_reports_to_one_matcher_is_not_silent_to_another_whatever_their_clocks(store):
    first, second, told = Silence(store), Silence(store), []
    for now in range(0, 300, 10):
        first.hear("gate", {"door": now < 100 or now > 200})
        told += notices(store, first, now) + notices(store, second, now + 5000)
    assert told == [("door", "silent"), ("door", "back")]


def look_alike(track, start, photo):
    return verdict("subject-05", track, start, start + 1, views=(view(2, photo),))


def decide(store, alert, state):
    with store.writing() as connection:
        review(connection, Routing((), ("a",)), alert.id, state, "test")


def test_a_rejection_quiets_the_look_alike_and_not_the_person_until_it_is_undone(store, recogniser):
    suppressor = Suppressor(recogniser.encoders)
    [first] = record(store, look_alike(1, 0, 2), suppressor=suppressor)
    decide(store, first, "rejected")
    drain(store)
    _, again, real = record(store, look_alike(2, 100, 4), sighting(3, 200), suppressor=suppressor)
    assert (again.state, again.quieted_by, real.state) == ("quieted", first.id, "open")
    assert [pending.alert_id for pending in drain(store)] == [real.id]
    decide(store, first, "open")
    assert [alert.state for alert in record(store, look_alike(4, 300, 4), suppressor=suppressor)] == ["open"] * 4


def test_a_rejection_ends_with_its_alert(store, recogniser):
    [first] = record(store, look_alike(1, 0, 2))
    decide(store, first, "rejected")
    drain(store)
    retention.expire(store, Retention(), time.time() + 31 * 86_400)
    assert [a.state for a in record(store, look_alike(2, 100, 4), suppressor=Suppressor(recogniser.encoders))] == [
        "open"
    ]


def test_the_real_person_right_behind_a_rejected_or_quieted_look_alike_still_alerts(store, recogniser):
    suppressor = Suppressor(recogniser.encoders)
    [first] = record(store, look_alike(1, 0, 2))
    decide(store, first, "rejected")
    later = look_alike(2, 5, 4), sighting(3, 10, score=5), look_alike(4, 100, 4), sighting(5, 105, score=5)
    assert [alert.state for alert in record(store, *later, suppressor=suppressor)] == ["rejected", "open", "open"]


def test_a_message_that_another_matcher_has_overtaken_is_no_news(store):
    with store.writing() as connection:
        assert [receipts.is_news(connection, "gate", number) for number in (5, 9, 5, 9)] == [True, True, False, False]


def test_alerts_are_filtered_and_paged_also_when_they_began_together(store):
    record(store, *(sighting(n, 100 * (n // 2), source=f"camera {n % 2}") for n in range(7)))
    with store.reading() as connection:
        every, paged = alerts.summaries(connection), []
        while page := alerts.summaries(connection, alerts.Filter(after=paged[-1].cursor if paged else None), 3):
            paged += page
        wanted = alerts.Filter("subject-05", "default", "camera 1", "open", 50, 250)
        assert [alert.best.track for alert in alerts.summaries(connection, wanted)] == [5, 3]
    assert paged == every and len(every) == 7


def rows(store):
    with store.reading() as connection:
        return {
            table.name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
        }


def test_a_back_up_restores_whole_and_an_erased_persons_id_is_not_used_again(store, new_store, tmp_path):
    record(store, sighting(1, 0))
    erase(store, "subject-30")
    with store.writing() as connection:
        users.add(connection, "bot", "reviewer", None, "test")
        token = users.issue(connection, "bot", "token", None, "test")
    before, restored = rows(store), new_store("restored")
    backup.back_up(store, tmp_path / "backup.db", "test")
    backup.restore(restored, tmp_path / "backup.db", tmp_path, "test")
    after = rows(restored)
    assert after.pop("audit")[:-1] == before.pop("audit") and after == before
    assert (tmp_path / "backup.db").stat().st_mode & 0o077 == 0 and not list(tmp_path.glob(".*"))
    with restored.writing() as connection:
        assert people.put(connection, "newcomer", {}, "test") == 5 and users.holder(connection, token, "token")
    with pytest.raises(InputError, match="not empty"):
        backup.restore(restored, tmp_path / "backup.db", tmp_path, "test")
    with pytest.raises(InputError, match="not a back-up"):
        backup.restore(new_store("third"), ROOT / "README.md", tmp_path, "test")


def test_a_clock_that_leaps_ahead_is_believed_only_after_a_day(monkeypatch):
    clocks = SimpleNamespace(time=lambda: wall + elapsed, monotonic=lambda: elapsed)
    monkeypatch.setattr(retention, "time", clocks)
    wall, elapsed = 1e9, 0
    clock = retention.WaryClock()
    wall, elapsed = 2e9, 60
    assert clock.trusted_time() == 1e9 + 60
    elapsed = 90_000
    assert clock.trusted_time() == 2e9 + 90_000
