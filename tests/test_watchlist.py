import shutil
import time
from datetime import datetime

import cv2
import orl
import pytest
from support import CLIP, GALLERY, IN_CLIP, json_lines, streamwatch
from test_training import pixel_encoder

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.store import people
from streamwatch.watchlist.enrolling import Request, enrol
from streamwatch.watchlist.gallery import load_gallery
from streamwatch.watchlist.sheet import read_sheet

NAME = 'Zoë "Z" O\'Neil/李-Smith; DROP TABLE people'


def test_the_life_of_an_entry(tmp_path):
    streamwatch(
        "enroll", NAME, GALLERY / "subject-05.jpg", "--list", "missing", "--reason", "=1+1", "--expires", "2099-03-01"
    )
    assert "0 new photos" in streamwatch("enroll", NAME, GALLERY / "subject-05.jpg").stdout
    streamwatch("people", "set", NAME, "--expires", "never")
    [person] = json_lines(streamwatch("people", "list", "--json"))
    assert (person["name"], person["list"], person["reason"], person["expires"], person["photos"]) == (
        NAME,
        "missing",
        "=1+1",
        None,
        1,
    )
    assert NAME in streamwatch("people", "list").stdout

    streamwatch("people", "export", tmp_path / "all.zip")
    streamwatch("people", "erase", NAME)
    assert "nobody called" in streamwatch("people", "show", NAME, status=2).stderr
    trail = json_lines(streamwatch("people", "audit", "--json"))
    assert [(entry["action"], entry["person"]) for entry in trail] == [
        (action, None) for action in ("enrolled", "photos added", "changed", "exported", "erased")
    ]
    assert "not a whole export" in streamwatch("people", "import", CLIP, status=2).stderr
    streamwatch("people", "import", tmp_path / "all.zip")
    [back] = json_lines(streamwatch("people", "show", NAME, "--json", "--pictures", tmp_path / "photos"))
    assert (back["list"], back["reason"], back["id"]) == ("missing", "=1+1", person["id"] + 1)
    assert len(list((tmp_path / "photos").iterdir())) == 1


def test_replay_uses_the_watchlist_and_stores_only_when_asked(tmp_path):
    assert "nobody to look for" in streamwatch("replay", CLIP, status=2).stderr
    streamwatch("enroll", GALLERY)
    assert [alert["person"] for alert in json_lines(streamwatch("replay", CLIP, "--json"))] == IN_CLIP
    assert streamwatch("alerts", "list", "--json").stdout == ""
    for _ in range(2):
        streamwatch("replay", CLIP, "--store", "--start-time", "2026-03-01T14:00:00Z")
    stored = json_lines(streamwatch("alerts", "list", "--json"))
    assert [alert["person"] for alert in stored[::-1]] == IN_CLIP and stored[-1]["seen_at"].startswith(
        "2026-03-01T14:00:00"
    )
    streamwatch("alerts", "confirm", stored[0]["id"])
    assert (
        "state: confirmed" in streamwatch("alerts", "show", stored[0]["id"][:8], "--picture", tmp_path / "a.jpg").stdout
    )
    assert cv2.imread(str(tmp_path / "a.jpg")) is not None
    assert IN_CLIP[-1] in streamwatch("alerts", "list", "--state", "confirmed").stdout


def enrolled(store, recogniser, tmp_path, name, image, force=False):
    cv2.imwrite(str(tmp_path / "photo.png"), image)
    [outcome] = enrol(store, recogniser.encoders, [Request(name, [tmp_path / "photo.png"], {})], "test", force)
    return outcome.added, " ".join(outcome.remarks)


def test_enrolment_questions_and_warns(store, recogniser, tmp_path):
    assert enrolled(store, recogniser, tmp_path, "subject-05", orl.photo(5, 2)) == (1, "")
    added, remarks = enrolled(store, recogniser, tmp_path, "subject-05", orl.photo(35, 1))
    assert added == 0 and "different person" in remarks
    assert enrolled(store, recogniser, tmp_path, "Ada", orl.photo(5, 4)) == (
        1,
        "Ada looks like subject-05, who is already enrolled",
    )
    added, remarks = enrolled(store, recogniser, tmp_path, "Grace", cv2.resize(orl.photo(2, 1), None, fx=0.4, fy=0.4))
    assert added == 1 and "poor photo: the face is small" in remarks
    assert enrolled(store, recogniser, tmp_path, "subject-05", orl.photo(35, 1), force=True)[0] == 1


def test_an_expired_person_is_not_looked_for(store, recogniser):
    with store.writing() as connection:
        people.put(connection, "subject-05", {"expires": time.time() + 100}, "test")
    now, later = (load_gallery(store, recogniser.encoders, time.time() + ahead, save=False).names for ahead in (0, 200))
    assert set(now) - set(later) == {"subject-05"}


def test_another_encoder_encodes_the_watchlist_again(store, recogniser, tmp_path):
    other = Encoders(str(pixel_encoder(tmp_path / "a.onnx")))
    before, after = (load_gallery(store, encoders, None, save=True) for encoders in (recogniser.encoders, other))
    assert after.features.shape == (4, 2 * 528)
    assert after.features[:, :512] == pytest.approx(before.features[:, :512], abs=0.02)
    with store.reading() as connection:
        assert {template.encoder for template in people.templates(connection, None)} == {other.key}


CLEAN = """name,photo,list,reason,expires
"Ng, Zoë",a.jpg,staff,"Late, often",2099-03-01
"Ng, Zoë",more/b.jpg,,,
Li,c.jpg,,,
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("expires", "expires,remarks").replace("Ng, ", "Ng,\xa0", 1),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Watchlist, March\n\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace("name,photo", " Name , PHOTO").replace("more/", "more\\").replace("Li,", " Li , "),
        "sep=;\nname;photo;list;reason;expires;\nNg, Zoe\u0308;a.jpg;staff;Late, often;2099-03-01;\n"
        "Li;c.jpg\nNg, Zoë;more/b.jpg\n",
    ],
)
def test_a_sheet_as_people_save_it_reads_as_the_clean_one(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    details = {"list": "staff", "reason": "Late, often", "expires": datetime(2099, 3, 1, 23, 59, 59).timestamp()}
    assert read_sheet(tmp_path / "a.csv", {"list": "rest"}) == [
        Request("Ng, Zoë", [tmp_path / "a.jpg", tmp_path / "more/b.jpg"], details),
        Request("Li", [tmp_path / "c.jpg"], {"list": "rest"}),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.replace("2099-03-01", "01/03/2099").encode(), 'line 2: the expiry "01/03/2099"'),
        (CLEAN.replace("expires", "expiry").encode(), '"expiry" is unknown'),
        (CLEAN.replace("b.jpg,", "b.jpg,other").encode(), "line 3: Ng, Zoë has another list"),
        (b"name,photo\nNg, Zoe,a.jpg\n", "line 2: more cells"),
        (b"name,photo\nLi\n", "the photo is missing"),
        (b"Li,c.jpg\n", "needs a header"),
    ],
)
def test_a_bad_sheet_names_its_line_and_cause(data, message, tmp_path):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_sheet(tmp_path / "a.csv", {})


def test_bulk_enrolment_goes_on_past_a_missing_photo(tmp_path):
    shutil.copy(GALLERY / "subject-05.jpg", tmp_path / "a.jpg")
    (tmp_path / "a.csv").write_text("name,photo\nLi,gone.jpg\nAda,a.jpg\n")
    done = streamwatch("enroll", tmp_path / "a.csv", status=2)
    assert "Enrolled 1 person" in done.stdout and "No usable photo of: Li" in done.stderr
