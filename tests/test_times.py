"""Times as recorders name them and as people type them."""

import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from streamwatch.errors import InputError
from streamwatch.replay.clock import start_time
from streamwatch.times import parse_expiry

INSTANT = datetime(2026, 3, 2, 4, 21, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _new_york(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    "path",
    [
        "20260301232112.mp4",
        "ch01_20260301_232112.dav",
        "ch01_20260301232112_20260301235959.dav",
        "door 2026-03-01 23-21-12.mkv",
        "door_20260301_232112-0001.mp4",
        "door_20260301_232112-02.mp4",
        "20260301-232112-232140.mp4",
        "2026-03-01T23:21:12.ts",
        "2026-03-01 23.21.12-23.21.40.mp4",
        "Recording 2026-03-01 at 23.21.12.mov",
        "2026-03-01 at 11.21.12 PM.mov",
        "2026-03-01 at 11.21.12\N{NARROW NO-BREAK SPACE}pm.mov",
        "2026-03-02 at 4.21.12 AM UTC.mov",
        "2026-03-02T04:21:12+00:00.mp4",
        "2026-03-02T04-21-12.000Z.mp4",
        "2026-03-02 04.21.12+0000.mp4",
        "2026-03-02 09.51.12 GMT+05:30.mp4",
        "2026-03-01T20:21:12-0800.mp4",
        "2026-03-01 23.21.12-0500.mp4",
        "01.03.2026 23.21.12.avi",
        "2026-03-01/001/dav/23/23.21.12-23.21.27[M][0@0][0].dav",
        "2026-03-01/23-21-12.mp4",
        "2020-01-01 export/2026/03/01/232112.mp4",
        "20260301/door_23-21-12.mp4",
        "gate-1772425272.2-abc.mp4",
        "1772425272000.mp4",
    ],
)
def test_the_path_gives_the_instant_before_the_metadata(path):
    assert abs((start_time(Path(path), "2020-01-01T00:00:00Z") - INSTANT).total_seconds()) < 0.5


@pytest.mark.parametrize(
    "path",
    [
        "01-03-2026 23.21.12.mp4",
        "03_01_2026/23-21-12.mp4",
        "2026-03-01 23.21.12 CST.mp4",
        "2026-03-01 23.21.12-0800.mp4",
        "2026-11-01 01.30.00.mp4",
        "2026-03-01/000012.mp4",
        "2026-03-01/IMG_120412.mp4",
        "2026030114.mp4",
    ],
)
def test_a_path_with_more_than_one_reading_gives_no_time(path):
    assert start_time(Path(path), None) is None


def test_midnight_noon_and_a_day_that_cannot_be_a_month():
    hours = [start_time(Path(f"2026-03-01 at 12.00.00 {half}.mov"), None).hour for half in ("AM", "PM")]
    days = {start_time(Path(f"{date}_10-00-00.mp4"), None).isoformat()[:10] for date in ("13-04-2026", "04-13-2026")}
    assert hours == [0, 12] and days == {"2026-04-13"}


def test_the_metadata_gives_it_otherwise():
    assert start_time(Path("20269999999999.mp4"), "2026-03-02T04:21:12.000000Z") == INSTANT
    assert start_time(Path("a.mp4"), "1970-01-01T00:00:00Z") is None


@pytest.mark.parametrize(
    "text",
    [
        "2027-04-13",
        "2027/4/13",
        "13 Apr 2027",
        "April 13th, 2027",
        "13.04.2027",
        "13-Apr-2027",
        "4/13/2027",
        "20270413",
    ],
)
def test_an_expiry_is_read_as_people_type_it(text):
    assert datetime.fromtimestamp(parse_expiry(text)) == datetime(2027, 4, 13, 23, 59, 59)


def test_an_expiry_keeps_its_time_of_day():
    assert parse_expiry("1 Mar 2027 9:30") == parse_expiry("2027-03-01T14:30Z") == parse_expiry("01.03.2027 09:30")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/03/2027", "ambiguous"),
        ("1/3/27", "four digits"),
        ("0027-03-01", "year in full"),
        ("1 Ma 2027", "not a date"),
        ("31.02.2027", "not a date"),
    ],
)
def test_an_unclear_expiry_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_expiry(text)
