"""An alert's life: its state machine, and what the store and the sinks make of it."""

import random
import time
from contextlib import closing
from itertools import pairwise

import pytest
from msgspec.structs import replace
from sqlalchemy import select
from support import tracklet, verdict, view, with_samples
from test_store import VIEWS, decide, drain, look_alike, record, sighting

from streamwatch.alerts import states, visits
from streamwatch.alerts.decision import decide as judge
from streamwatch.alerts.repository import StoredAlerts
from streamwatch.alerts.reviewing import Seen, review
from streamwatch.alerts.routing import Routing
from streamwatch.alerts.suppression import Suppressor
from streamwatch.config import Config, Visits
from streamwatch.errors import Conflict, InputError
from streamwatch.service.recorder import Recorder
from streamwatch.store import alerts, deliveries, pauses, people, scenes, schema
from streamwatch.store.database import Store
from streamwatch.tracklet import View
from streamwatch.transport.wire import Message

ROUTING = Routing((), ("a",))
PERSONS = "subject-05", "subject-10"


@pytest.fixture
def store(new_store, recogniser):
    return with_samples(new_store(), recogniser)


@pytest.fixture(scope="module")
def suppressor(recogniser):
    return Suppressor(recogniser.encoders)


def loaded(store):
    with store.reading() as connection:
        return [alerts.load(connection, each.id) for each in alerts.summaries(connection)[::-1]]


def heard(store):
    return [(each.fields["state"], each.fields["reminder"]) for each in drain(store)]


class FacesByColour:
    """Stands in for the encoder, so that thousands of events take seconds. Face 0 is the enrolled person's."""

    def same_face(self, first, second):
        return first[0].bgr == second[0].bgr

    def rejection_for(self, connection, person_id, views):
        rejected = alerts.rejected_views(connection, person_id, 20) if views[0].bgr[0] else {}
        return next((alert_id for alert_id, theirs in rejected.items() if self.same_face(views, theirs)), None)


def a_track(chance, track):
    """Its updates, in order. Each may match either person or nobody."""
    start, face, updates = 25 * track + chance.uniform(0, 40), chance.choice([0, 1, 1, 1, 2]), chance.randint(1, 4)
    for number in range(1, updates + 1):
        person = chance.choices([PERSONS[track % 2], PERSONS[0], None], [6, 1, 3])[0]
        views = (View(number, start, (0, 0, 1, 1), 9, 1, ((0, 0),) * 5, 1, 1, bytes([face] * 3)),) * bool(person)
        yield verdict(person, track, start, start + number, chance.uniform(4, 9), number == updates, views=views)


def check_invariants(before, after, told):
    for alert in after.values():
        old = before.get(alert.id)
        if alert.state not in states.DECIDED:
            assert alert.state == ("withdrawn" if not alert.sightings else "quieted" if alert.quieted_by else "open")
            assert alert.best.score == max((each.score for each in alert.sightings), default=alert.best.score)
        assert all(alert.best.start <= each.start and each.end <= alert.best.end for each in alert.sightings)
        assert {each.person for each in alert.sightings} <= {alert.best.person}
        # A sink's last word on an alert is its state, and it hears of every confirmed one.
        assert told.get(alert.id, [alert.state])[-1] == alert.state
        assert alert.id in told or alert.state != "confirmed"
        if old:
            shown, was_shown = ((each.best.key, each.best.views) for each in (alert, old))
            assert alert.version - old.version == ((alert.state, shown) != (old.state, was_shown))
            assert alert.state not in states.DECIDED or (shown, alert.best.score) == (was_shown, old.best.score)
            assert (old.state, alert.state) != ("open", "quieted")
    keys = [each.key for alert in after.values() for each in alert.sightings]
    assert len(keys) == len(set(keys)) and before.keys() <= after.keys()


def test_any_order_of_updates_repeats_decisions_and_restarts_keeps_the_rules(tmp_path):
    with closing(Store(tmp_path)) as store, store.writing() as connection:
        for name in PERSONS:
            people.put(connection, name, {}, "test")
    transitions = set()
    for seed in range(8):
        chance, store, now, told = random.Random(seed), Store(tmp_path), {}, {}
        tracks = [list(a_track(chance, track)) for track in range(10)]
        while tracks := [each for each in tracks if each]:
            before, event = now, chance.choices(["update", "decision", "restart"], [12, 9, 1])[0]
            if event == "restart":
                store.close()
                store = Store(tmp_path)
            elif event == "update":
                record(store, update := chance.choice(tracks).pop(0), suppressor=FacesByColour())
            elif now:
                choice = chance.choice(["confirmed", "rejected", "open"])
                decide(store, decided := chance.choice(list(now.values())), choice)
            now = {alert.id: alert for alert in loaded(store)}
            for message in drain(store):
                told.setdefault(message.alert_id, []).append(message.fields["state"])
            check_invariants(before, now, told)
            changes = {key: (old.state, now[key].state) for key, old in before.items() if old.state != now[key].state}
            transitions |= set(changes.values())
            if event == "update":
                assert not {state for change in changes.values() for state in change} & set(states.DECIDED)
                assert not update.person or any(
                    each.key == update.key for alert in now.values() for each in alert.visit.appearances
                )
                record(store, update, suppressor=FacesByColour())
                assert loaded(store) == list(now.values()) and not drain(store), seed
            elif event == "restart":
                assert now == before
            elif before:
                assert {change for key, change in changes.items() if key != decided.id} <= {("quieted", "open")}
        with closing(store), store.writing() as connection:
            connection.execute(schema.alerts.delete())
    assert len(transitions) >= 15 and ("confirmed", "quieted") in transitions, transitions


def test_a_confirmed_alert_keeps_its_pictures_and_a_look_alike_gets_its_own(store, suppressor):
    [first] = record(store, sighting(1, 0, score=5), suppressor=suppressor)
    decide(store, first, "confirmed")
    again = verdict("subject-05", 3, 20, 21, score=8, views=(view(5, 2), *VIEWS))
    record(store, replace(look_alike(2, 10, 4), candidates=again.candidates), again, suppressor=suppressor)
    confirmed, other = loaded(store)
    assert (confirmed.state, confirmed.best.views, confirmed.best.score) == ("confirmed", VIEWS, 5)
    assert (confirmed.best.end, other.state, other.best.track) == (21, "open", 2)


def test_confirming_a_quieted_alert_tells_the_sinks_and_undoing_that_quiets_it_again(store, suppressor):
    [first] = record(store, look_alike(1, 0, 2))
    decide(store, first, "rejected")
    _, quieted = record(store, look_alike(2, 100, 2), suppressor=suppressor)
    drain(store)
    decide(store, quieted, "confirmed")
    assert heard(store) == [("confirmed", 0)]
    decide(store, quieted, "open")
    assert (loaded(store)[1].state, heard(store)) == ("quieted", [("quieted", 0)])


def test_a_decision_on_pictures_that_have_been_replaced_is_refused(store):
    [seen] = record(store, sighting(1, 0))
    record(store, verdict("subject-05", 2, 5, 6, score=9, views=(view(2),)))
    with store.writing() as connection, pytest.raises(Conflict, match="changed since it was shown"):
        review(connection, ROUTING, seen.id, "confirmed", "test", Seen(seen.state, seen.version))


def test_someone_who_keeps_coming_back_is_announced_again(store, suppressor):
    def passes(numbers):
        for number in numbers:
            with store.writing() as connection:
                timing = Visits(remind_after_seconds=100)
                visits.record(sighting(number, 27 * number), StoredAlerts(connection, "n", ROUTING, suppressor, timing))
        return heard(store)

    assert passes(range(5)) == [("open", 0), ("open", 1)]
    decide(store, *loaded(store), "confirmed")
    assert passes(range(5, 10)) == [("confirmed", 0), ("confirmed", 2), ("confirmed", 3)]
    decide(store, *loaded(store), "rejected")
    assert passes(range(10, 15)) == [("rejected", 0)]
    assert [each.start for each in loaded(store)[0].visit.appearances] == [27 * number for number in range(15)]


def test_a_very_long_visit_lists_its_first_and_latest_sightings_and_the_gap_is_a_setting():
    def alerts_with(gap):
        repository = visits.AlertsInMemory(timing=Visits(gap_seconds=gap))
        for number in range(150):
            visits.record(verdict("Ada", number, 27 * number, 27 * number + 1), repository)
        return repository.standing()

    [alert] = alerts_with(30)
    assert (alert.visit.count, len(alert.visit.appearances), alert.best.start, alert.best.end) == (150, 100, 0, 4024)
    assert all(first.start < second.start for first, second in pairwise(alert.visit.appearances))
    assert len(alerts_with(20)) == 150


@pytest.mark.parametrize("step", [3600, -3600])
def test_a_visit_that_spans_a_step_of_the_clock_alerts_once(store, recogniser, gallery, suppressor, step):
    matcher, views = recogniser.matcher(recogniser.search(gallery)), [view(5, 2), view(5, 4)]
    # By the worker's steady clock: two sightings 5 s apart, one much later, and one after its machine has restarted.
    seen = ("run", 100, 1e9), ("run", 105, 1e9 + step), ("run", 900, 1e9 + step), ("next run", 905, 2e9)
    for number, (sender, steady, offset) in enumerate(seen, 1):
        body = tracklet(views, number, start=steady, end=steady + 1).later_by(offset)
        judge(body, matcher, Recorder(store, Message("node", sender, number, body), Config(), suppressor))
    found = [(alert.best.start, alert.visit.count) for alert in loaded(store)]
    assert found == [(1e9 + step + 100, 2), (1e9 + step + 900, 1), (2e9 + 905, 1)]


def test_a_pause_holds_its_alerts_back_until_it_ends_and_they_are_stored(store):
    record(store, sighting(1, 0, "subject-30", source="Yard"))
    drain(store)
    with store.writing() as connection:
        people.put(connection, "subject-10", {"list": "Staff"}, "test")
        subjects = pauses.Subject(1), pauses.Subject(list="staff"), pauses.Subject(camera="yard", node="node")
        first, *_ = [pauses.begin(connection, each, time.time() + 60, "ann") for each in subjects]
        for subject, until in (pauses.Subject(camera="yrad"), 2e9), (pauses.Subject(), 2e9), (subjects[0], 1e9):
            with pytest.raises(InputError):
                pauses.begin(connection, subject, until, "ann")
    seen = sighting(2, 100), sighting(3, 101, "subject-10"), sighting(4, 102, "subject-30", source="Yard")
    _, *held, free = record(store, *seen, sighting(5, 103, "subject-30"))
    assert [each.alert_id for each in drain(store)] == [free.id] and {each.state for each in held} == {"open"}
    with store.writing() as connection:
        [note] = deliveries.of(connection, [held[1].id])[held[1].id]
        pauses.end(connection, first.id, "ann")
    assert (note.outcome, note.detail[:31]) == ("held", "ann paused the list Staff until")
    record(store, sighting(6, 110))
    assert [each.alert_id for each in drain(store)] == [held[0].id]


def test_a_scene_belongs_to_its_sighting_counts_towards_the_size_and_is_frozen_by_a_decision(store):
    def attach(track, data):
        with store.writing() as connection:
            found = scenes.attach(connection, "node", "door", track, "picture", data)
            return found, scenes.of(connection, alert.id, track), connection.scalar(select(schema.alerts.c.size))

    [alert] = record(store, sighting(1, 0, final=False))
    _, _, size = attach(9, b"a stranger's")
    assert attach(1, b"first") == (True, b"first", size + 5) and attach(1, b"second") == (True, b"second", size + 6)
    decide(store, alert, "confirmed")
    record(store, sighting(1, 0))
    assert attach(1, b"third")[1] == b"second" and attach(9, b"a stranger's")[:2] == (False, None)
    decide(store, alert, "open")
    record(store, sighting(2, 5), verdict(None, 1))
    assert attach(1, b"contradicted")[:2] == (False, None)
