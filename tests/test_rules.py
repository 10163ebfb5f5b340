"""Days, hours and zones in rules, and rules that match nothing."""

from datetime import datetime

import pytest
from support import streamwatch, verdict
from test_store import record, sighting

from streamwatch import config, metrics
from streamwatch.alerts.routing import Routing
from streamwatch.alerts.rule_faults import rule_faults
from streamwatch.config.sinks import Rule
from streamwatch.errors import InputError
from streamwatch.store import deliveries, nodes, people
from streamwatch.times import iso

CAMERAS = '[[camera]]\nname = "door"\nsource = "a.mp4"\nzones.till = [[0, 0], [1, 0], [1, 1]]\n'


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "a.toml").write_text(text)
        return config.load(tmp_path / "a.toml")

    return loaded


def held(settings, when="2027-01-01T00:00Z", zones=None):
    moment = datetime.fromisoformat(when).timestamp()
    return Routing.of(settings, zones).routes("default", verdict("A", start=moment - 9, end=moment))["log"].held


@pytest.mark.parametrize(
    ("rule", "told", "untold"),
    [
        # 2027-01-01 is a Friday, and Berlin is an hour ahead in winter.
        (
            'days = ["fri"]\nhours = "22:00-06:00"',
            ["2027-01-01T21:00Z", "2027-01-02T04:59Z"],
            ["2027-01-01T20:59Z", "2027-01-02T05:00Z", "2027-01-01T02:00Z", "2027-01-02T22:00Z"],
        ),
        ('days = ["Saturday – Mon"]', ["2027-01-01T23:00Z", "2027-01-04T22:59Z"], ["2027-01-04T23:00Z"]),
        ('hours = ["8:00-9:00", "18:00-24:00"]', ["2027-07-01T06:00Z", "2027-07-01T21:59Z"], ["2027-07-01T07:30Z"]),
        # The night when the clocks go forward is an hour shorter, and when they go back 02:30 comes twice.
        ('days = ["sat"]\nhours = "22:00-06:00"', ["2027-03-28T03:59Z"], ["2027-03-28T04:00Z"]),
        ('hours = "02:00-03:00"', ["2027-10-31T00:30Z", "2027-10-31T01:30Z"], ["2027-10-31T02:00Z"]),
    ],
)
def test_days_and_hours_go_by_the_sites_wall_clock(rule, told, untold, load):
    settings = load(f'time_zone = "Europe/Berlin"\n[[rule]]\n{rule}')
    assert [held(settings, when) for when in told] == [None] * len(told)
    assert all("outside the days and hours" in held(settings, when) for when in untold)


def test_a_zone_holds_an_alert_back_unless_another_rule_or_an_old_worker_lets_it_through(load):
    settings = load('[[rule]]\nzones = ["Till"]')
    assert [held(settings, zones=each) for each in (["yard", "till"], None, [])] == [None, None, "not in the zone Till"]
    assert held(load('[[rule]]\nzones = ["till"]\n[[rule]]\ncooldown_seconds = 9'), zones=[]) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('time_zone = "Berlin"', '"Europe/Berlin"'),
        ('time_zone = "../x"', "time_zone"),
        ('[[rule]]\ndays = ["mo"]', r"rule\[1\]: days"),
        ('[[rule]]\nhours = "10pm-6am"', r"rule\[1\]: hours"),
        ('[[rule]]\nhours = "25:00-26:00"', "22:00-06:00"),
    ],
)
def test_a_mistyped_time_is_named(text, message, load):
    with pytest.raises(InputError, match=message):
        load(text)


def test_commands_read_and_show_times_in_the_sites_zone(store, tmp_path):
    (settings := tmp_path / "a.toml").write_text('state_dir = "state"\ntime_zone = "Asia/Tokyo"')
    streamwatch("people", "set", "subject-05", "--expires", "2099-01-01T09:00", "--config", settings)
    with store.reading() as connection:
        assert iso(people.require(connection, "subject-05").expires).startswith("2099-01-01T00:00")


def test_whatever_no_rule_matches_is_named(load, store):
    def faults(text):
        with store.reading() as connection:
            return "; ".join(rule_faults(connection, load(text)))

    assert faults(CAMERAS + '[[rule]]\ncameras = ["Door"]\nzones = ["till"]') == ""
    typo = faults(CAMERAS + '[[rule]]\ncameras = ["dor"]\nlists = ["staf"]')
    for part in (
        'names the camera "dor"',
        'names the list "staf"',
        'covers the camera "door"',
        'covers the list "default"',
    ):
        assert part in typo
    assert 'names the zone "til"' in faults(CAMERAS + '[[rule]]\nzones = ["til"]')
    assert faults('[[rule]]\ncameras = ["yard"]') == ""
    with store.writing() as connection:
        nodes.save(connection, nodes.Node("gate", ["yard", "dome"], [], {}, {"dome": {"steering": "ready"}}, None))
    assert faults('[[rule]]\ncameras = ["yard"]') == ""
    assert 'names the camera "dome"' in faults('[[rule]]\ncameras = ["yard", "dome"]')


def test_an_alert_that_reaches_no_sink_is_stored_logged_and_counted_once(store, caplog):
    updates = sighting(1, 0, source="side", final=False), sighting(1, 0, source="side", score=9)
    [alert] = record(store, *updates, rules=[Rule(cameras=["sid"])])
    with store.reading() as connection:
        assert [each[:2] for each in deliveries.of(connection, [alert.id])[alert.id]] == [("", "held")]
    assert caplog.text.count("reaches no sink") == 1
    assert metrics.MATCHER.get_sample_value("streamwatch_alerts_unrouted_total", {"camera": "side"}) == 1
