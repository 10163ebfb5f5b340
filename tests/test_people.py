"""Finding, renaming, importing and erasing people."""

import json
import resource
import shutil
import sqlite3
import time
import zipfile
from contextlib import closing

import cv2
import msgspec
import orl
import pytest
from msgspec.structs import replace
from support import ROOT, json_lines, streamwatch, verdict, view, with_samples
from test_store import VIEWS, erase, record, sighting

from streamwatch.errors import Conflict, InputError
from streamwatch.store import alerts, audit, database, people
from streamwatch.store.database import Store
from streamwatch.store.packing import pack_photo
from streamwatch.watchlist import bundle
from streamwatch.watchlist.enrolling import Request, enrol
from streamwatch.watchlist.examining import NO_MAJORITY
from streamwatch.watchlist.sheet import read_sheet

FIXTURES = ROOT / "tests" / "fixtures"


def add(store, *names, **details):
    with store.writing() as connection:
        return [people.put(connection, name, details, "test") for name in names]


def test_a_search_forgives_case_accents_and_apostrophes_and_puts_names_before_reasons(new_store):
    add(store := new_store(), "Zed", "Émile", "anna", "Joanne", "Ann Lee", "José O\u2019Brien", "María López", "Søren")
    add(store, "Abe", reason="Banned from the café")

    def found(search, size=99):
        names = []
        with store.reading() as connection:
            while page := people.page(connection, search, None, names[-1] if names else None, size):
                names += [person.name for person in page]
        return names

    assert found("")[:4] == ["Abe", "Ann Lee", "anna", "Émile"] and found("", 2) == found("")
    assert found("Ann") == found("Ann", 1) == ["Ann Lee", "anna", "Joanne", "Abe"]
    assert found("jose") == found("o'brien") == found("OBRIEN josé") == ["José O\u2019Brien"]
    assert (found("Maria"), found("soren"), found("cafe"), found("%")) == (["María López"], ["Søren"], ["Abe"], [])


def test_a_name_or_list_in_another_case_or_with_invisible_marks_is_the_same_one(new_store):
    [first] = add(store := new_store(), "Ann Lee", list="Staff")
    assert add(store, "ANN LEE", "\u202aAnn\x1b\u200b Lee\u202c") == [first, first]
    add(store, "Jose", "José", "\u202eeve", list="sTAFF\u200e", reason="a\u202e\x07b\nc")
    with store.reading() as connection:
        assert people.lists(connection) == {"Staff": 4} and people.require(connection, "eve").reason == "a b\nc"
        assert len(people.page(connection, "", "staff", None, 9)) == 4


def test_a_renamed_person_keeps_their_alerts_and_a_match_under_the_old_name_is_not_lost(new_store, recogniser):
    record(store := with_samples(new_store(), recogniser), sighting(1, 0))
    with store.writing() as connection:
        people.change(connection, people.require(connection, "subject-05"), {"name": "Maria"}, "ann")
        with pytest.raises(Conflict, match='enrolled as "Maria"'):
            people.change(connection, people.require(connection, "subject-10"), {"name": "maria"}, "ann")
        assert audit.trail(connection, 1)[0].changes == [("name", "subject-05", "Maria")]
    [alert] = record(store, sighting(2, 5), sighting(3, 9, "Maria"))
    assert (alert.best.person, alert.visit.count) == ("Maria", 3)
    assert erase(store, "Maria") is None
    with store.reading() as connection:
        trail = audit.trail(connection, 9, audit.Filter(person_id=alert.person_id, since=time.time() - 600))
        assert [(each.action, each.changes) for each in trail[:2]] == [("erased", []), ("changed", [])]
        assert audit.trail(connection, 9, audit.Filter(until=time.time() - 600)) == []


def test_the_gallerys_version_changes_only_with_who_is_searched_for(store):
    def changes_it(details):
        with store.writing() as connection:
            before = people.gallery_version(connection)
            people.change(connection, people.by_id(connection, 1), details, "test")
            return people.gallery_version(connection) != before

    assert not any(map(changes_it, [{"reason": "Another"}, {"list": "other"}, {"expires": time.time() + 600}]))
    assert all(map(changes_it, [{"name": "Other"}, {"expires": 1e9}, {"expires": None}]))


def test_alerts_are_found_by_words_by_node_and_by_any_part_of_their_visit(new_store, recogniser):
    store = with_samples(new_store(), recogniser)
    record(store, verdict("subject-05", 1, 100, 500, views=VIEWS), sighting(2, 200, "subject-10"))
    record(store, sighting(3, 300, "subject-30"), node="other")

    def tracks(**wanted):
        with store.reading() as connection:
            return [each.best.track for each in alerts.summaries(connection, alerts.Filter(**wanted))]

    assert (tracks(since=250), tracks(since=900), tracks(search="SUBJECT 1")) == ([3, 1], [], [2])
    assert (tracks(source="door", node="other"), tracks(person="Subject-05"), tracks(person="subject")) == (
        [3],
        [1],
        [],
    )
    assert tracks(list="DEFAULT") == [3, 2, 1]
    cursor = record(store)[-1].cursor
    erase(store, "subject-30")
    assert tracks(after=cursor) == [2, 1]


def test_two_photos_of_two_people_are_both_questioned_and_a_move_to_another_list_is_told(store, recogniser, tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(3)]
    for path, (person, number) in zip(paths, [(35, 1), (2, 1), (5, 2)], strict=True):
        cv2.imwrite(str(path), orl.photo(person, number))
    requests = (
        Request("Ada", paths[:1], {}),
        Request("ADA", paths[1:2], {}),
        Request("Subject-05", paths[2:], {"list": "vip"}),
    )
    mixed, moved = enrol(store, recogniser.encoders, requests, "test", force=False)
    assert not mixed.enrolled and mixed.examined.refused == {0: NO_MAJORITY, 1: NO_MAJORITY}
    assert moved.remarks == ["subject-05 was moved from the list default to the list vip"]


def export_with(path, *changes):
    """The released export, with its first people changed."""
    with zipfile.ZipFile(FIXTURES / "export-1.zip") as old, zipfile.ZipFile(path, "w") as new:
        index = json.loads(old.read("people.json"))
        for person, change in zip(index["people"], changes, strict=False):
            person |= change
        for name in old.namelist():
            new.writestr(name, json.dumps(index) if name == "people.json" else old.read(name))
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [({"expires": 1.8e12}, "counts seconds"), ({"list": " "}, "1 to 200"), ({"reason": "x" * 2001}, "up to 2000")],
)
def test_an_import_is_checked_as_an_enrolment_is_before_anyone_is_stored(change, message, recogniser, tmp_path):
    with closing(Store(tmp_path / "state")) as store:
        with pytest.raises(InputError, match=f"person 2: .*{message}"):
            bundle.restore(store, recogniser.encoders, export_with(tmp_path / "a.zip", {}, change), "test")
        with store.reading() as connection:
            assert people.count(connection) == 0


def test_an_export_of_an_older_store_arrives_whole(new_store, recogniser, tmp_path):
    path = export_with(tmp_path / "a.zip", {"name": "Ann"}, {"name": "ann", "expires": -6e10}, {"name": "B\u202eo"})
    store = new_store()
    assert bundle.restore(store, recogniser.encoders, path, "test") == (["Ann", "ann", "Bo", "subject-30"], [])
    assert bundle.restore(store, recogniser.encoders, path, "test").added == []
    with store.reading() as connection:
        assert [people.require(connection, name).expired for name in ("Ann", "ann")] == [False, True]


def test_an_older_stores_camera_views_are_kept_but_not_matched_and_its_odd_names_can_be_typed(tmp_path):
    shutil.copy(FIXTURES / "store-2.db", tmp_path / "streamwatch.db")
    camera_view = pack_photo(replace(view(5), number=3, time=1.8e9))
    with closing(sqlite3.connect(tmp_path / "streamwatch.db")) as old, old:
        old.execute("UPDATE photos SET view = ? WHERE id = 1 OR person_id = 2", [camera_view])
        old.execute("UPDATE people SET name = ?, expires = 1.8e12 WHERE id = 3", ["subject-30\u202e"])
    with closing(Store(tmp_path)) as store, store.reading() as connection:
        assert [each.name for each in people.templates(connection, None)] == [
            "subject-05",
            "subject-30 (3)",
            "subject-30",
        ]
        assert [each.name for each in people.without_usable_photo(connection)] == ["subject-10"]
        assert people.stored_photos(connection, 1)[0] == msgspec.msgpack.decode(camera_view)
        assert people.require(connection, "subject-30 (3)").fields()["expires"] is None


def test_an_older_store_in_postgresql_is_migrated_in_place(postgres, tmp_path, monkeypatch):
    settings, packed = postgres.database(), [pack_photo(replace(view(5), number=number)) for number in (0, 3)]
    with monkeypatch.context() as patch:
        patch.setattr(database, "REVISION", "2")
        with closing(Store(tmp_path, settings)) as old, old.writing() as connection:
            connection.exec_driver_sql("INSERT INTO people VALUES (7, 'Émile', 'staff', 'Café', NULL, 0)")
            for data in packed:
                connection.exec_driver_sql("INSERT INTO photos VALUES (DEFAULT, 7, 'old', '', %s)", (data,))
    with closing(Store(tmp_path, settings)) as store, store.reading() as connection:
        assert [each.id for each in people.page(connection, "emile cafe", None, None, 9)] == [7]
        assert people.photo_ids(connection, [7]) == {7: {1: True, 2: False}}


def test_the_command_says_erased_only_when_the_bytes_are_gone(store, tmp_path):
    (config := tmp_path / "a.toml").write_text('state_dir = "state"')

    def command(*arguments, **options):
        return streamwatch(*arguments, "--config", config, **options)

    command("people", "rename", "SUBJECT-05", "Zebediah")
    assert "Paused Zebediah until" in command("alerts", "pause", "--person", "zebediah", "--minutes", 5).stdout
    assert [each["person"] for each in json_lines(command("alerts", "pauses", "--json"))] == ["Zebediah"]
    with store.reading() as reader:
        people.count(reader)
        done = command("people", "erase", "Zebediah", status=1)
    assert "not yet from the disk" in done.stderr and "reading" in done.stderr and not done.stdout
    assert "has now been finished" in command("people", "erase", "Zebediah", status=2).stderr
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").iterdir() if path.is_file()).lower()
    assert b"zebediah" not in stored and b"subject-05" not in stored and b"subject 05" not in stored


def test_a_sheet_of_one_endless_line_is_refused_in_little_memory(tmp_path):
    with (tmp_path / "a.csv").open("w") as file:
        file.truncate(3 << 30)

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    assert "limit of 64 MB" in streamwatch("enroll", tmp_path / "a.csv", status=2, preexec_fn=limit_memory).stderr


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_sheet_may_begin_with_empty_columns(delimiter, tmp_path):
    (tmp_path / "a.csv").write_text(",,,\n,,name,photo\n,,Li,a.jpg\n,,li,b.jpg\n".replace(",", delimiter))
    assert read_sheet(tmp_path / "a.csv", {}) == [Request("Li", [tmp_path / "a.jpg", tmp_path / "b.jpg"], {})]
