"""The operator's page: in Chromium on SQLite, and in Firefox on PostgreSQL behind a TLS proxy."""

import csv
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, closing, contextmanager

import cv2
import numpy as np
import orl
import pytest
from browsers import DESKTOP, PASSWORD, PHONE, Browser, ServedPage, nginx
from selenium.webdriver import Keys
from servers import Hook, Service, free_port
from support import IN_CLIP, clip, walker, with_samples
from test_api import photo
from test_store import record, sighting

from streamwatch.store import nodes, outbox, people, scenes, schema, users
from streamwatch.store.database import Store
from streamwatch.tracklet import Snapshot

NAME = "Zebediah <b>Quux</b>"
ANN, BEA, CAL = "subject-05", "subject-10", "subject-30"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with closing(Browser(request.param, tmp_path_factory.mktemp("downloads"))) as opened:
        yield opened


@pytest.fixture(scope="module")
def served(browser, request, tmp_path_factory, recogniser):
    folder, port = tmp_path_factory.mktemp("page"), free_port()
    with ExitStack() as running:
        database, address = None, f"http://127.0.0.1:{port}"
        if browser.kind == "firefox":
            database = request.getfixturevalue("postgres").database()
            address = f"https://127.0.0.1:{running.enter_context(nginx(folder, port)).port}"
        store = with_samples(running.enter_context(closing(Store(folder / "state", database))), recogniser)
        page = ServedPage(store, recogniser.encoders, port, address)
        page.me, page.bob = (
            page.add_user("me", "administrator", users.hashed(PASSWORD)),
            page.add_user("bob", "administrator"),
        )
        page.add_user("rita", "reviewer")
        page.start()
        running.callback(page.stop)
        yield page


@pytest.fixture
def page(served, browser):
    """With no alerts, and logged in as "me"."""
    with served.store.writing() as connection:
        for table in schema.alerts, schema.pauses, schema.nodes, schema.failing_sinks:
            connection.execute(table.delete())
    browser.resize(DESKTOP)
    browser.open(served.link_for("me"))
    browser.run("sessionStorage.clear()")
    browser.point((1, 1))
    yield served
    assert not browser.faults()


def raise_alerts(page, *persons, **more):
    """Returns their ids, in the order of the list."""
    now = time.time()
    for place, person in enumerate(persons):
        found = record(page.store, sighting(time.time_ns(), now - place / 1000, person, **more))
    return [next(alert.id for alert in found[::-1] if alert.best.person == person) for person in persons]


def listing(page, browser, *persons):
    ids = raise_alerts(page, *persons)
    browser.open(page.address)
    return ids


def states(page, ids):
    return [page.bob.get(f"/api/alerts/{each}").json()["state"] for each in ids]


def decide_as_bob(page, alert_id, state):
    page.bob.put(f"/api/alerts/{alert_id}/state", json={"state": state}).raise_for_status()


@contextmanager
def away(page):
    page.stop()
    try:
        yield
    finally:
        page.start()


def test_a_decision_on_a_stale_list_and_a_stale_undo_say_who_decided_and_ask(page, browser):
    ids = listing(page, browser, ANN, BEA)
    browser.run("""const real = fetch;  // The list is not refreshed until a decision is sent.
        window.fetch = (to, how) => (how.method ? (window.fetch = real, real(to, how)) : Promise.reject())""")
    decide_as_bob(page, ids[0], "confirmed")
    browser.click(f"#alert-{ids[0]} button", "Someone else")
    browser.find("dialog", "Bob confirmed this alert")
    browser.click("dialog button", "Leave it so")
    assert states(page, ids) == ["confirmed", "open"]

    browser.click(f"#alert-{ids[1]} button", "Same person")
    browser.find(f"#alert-{ids[1]} .decision", "by me")
    decide_as_bob(page, ids[1], "rejected")
    browser.press("u")
    browser.find("dialog", "Bob rejected this alert")
    assert states(page, ids) == ["confirmed", "rejected"]
    browser.click("dialog button", "Undo anyway")
    browser.find("#toast", f"Reopened: {BEA}")
    assert states(page, ids) == ["confirmed", "open"]


@pytest.mark.parametrize(("size", "pointer"), [(DESKTOP, "mouse"), (PHONE, "touch")])
def test_a_double_click_makes_one_decision(page, browser, size, pointer):
    browser.resize(size)
    ids = listing(page, browser, ANN, BEA)
    browser.point(browser.centre(f"#alert-{ids[0]} button", "Someone else"), clicks=2, kind=pointer)
    browser.find("#toast", "Rejected")
    browser.await_refresh()
    assert states(page, ids) == ["rejected", "open"]
    browser.open(f"{page.address}/alerts/{ids[1]}")
    browser.point(browser.centre(".alert button", "Someone else"), clicks=2, kind=pointer)
    browser.centre(".alert button", "Undo")
    assert states(page, ids) == ["rejected", "rejected"]


def test_nothing_moves_under_a_resting_pointer(page, browser):
    ids = listing(page, browser, ANN, BEA)
    browser.point(place := browser.centre(f"#alert-{ids[1]} button", "Same person"))
    ids += raise_alerts(page, CAL)
    decide_as_bob(page, ids[0], "rejected")
    with page.store.writing() as connection:
        waiting = outbox.next_for(connection, "a")
        outbox.failed(connection, waiting, "it answered 400", refused=True)
    browser.find("#arrivals", "1 more alert")
    browser.find(f"#alert-{ids[0]}", "by bob")
    browser.await_refresh()
    browser.point(place, clicks=1)
    browser.find("#toast", "Confirmed")
    assert states(page, ids) == ["rejected", "confirmed", "open"]

    browser.click(f"#alert-{ids[0]} button", "Undo")
    browser.click("dialog button", "Leave it so")
    browser.click("#arrivals")
    browser.expect(lambda: browser.texts(".alert h2") == [f"Possibly {CAL}"])
    browser.find(".banner", "it answered 400")
    browser.click(".banner button", "Send again")
    browser.find("#toast", "1 will be sent again")


def test_keys_act_on_the_card_that_has_the_focus(page, browser):
    ids = listing(page, browser, ANN, BEA, CAL)
    browser.run("arguments[0].focus()", browser.find(f"#alert-{ids[0]} .no"))
    browser.press(Keys.TAB, "c")
    browser.find(".selected", CAL)
    assert states(page, ids) == ["open", "confirmed", "open"]
    browser.run("arguments[0].focus()", browser.find(f"#alert-{ids[0]} .yes"))
    browser.press("j", Keys.ENTER)
    browser.find(".large", CAL)
    assert states(page, ids) == ["open", "confirmed", "open"]

    browser.driver.back()
    browser.find("#tabs")
    browser.press("u")
    browser.find("#toast", f"Reopened: {BEA}")


def test_undo_waits_for_a_save_and_outlasts_a_lost_connection(page, browser):
    ids = listing(page, browser, ANN, BEA, CAL)
    browser.press("c")
    browser.find(".selected", BEA)
    with page.store.writing():
        browser.press("r", "u")
        browser.find(f"#alert-{ids[1]}[aria-busy=true]")
    browser.find("#toast", f"Reopened: {BEA}")
    browser.centre(f"#alert-{ids[1]} button", "Same person")
    browser.press("r")
    browser.find("#toast", f"Rejected: not {BEA}")
    with away(page):
        browser.press("u")
        browser.find("#toast", "Not undone")
        browser.click("#log-out")
        browser.find("#toast", "You are still logged in")
    browser.press("u")
    browser.find("#toast", f"Reopened: {BEA}")
    assert states(page, ids) == ["confirmed", "open", "open"]


def test_a_search_is_exported_as_typed_spans_the_tabs_and_stays_out_of_the_address(page, browser):
    ids = listing(page, browser, ANN, BEA)
    decide_as_bob(page, ids[1], "confirmed")
    browser.open(f"{page.address}/?state=")
    browser.click("summary")
    browser.fill("[name=search]", "JECT 05")
    browser.press(Keys.TAB)
    browser.click("button", "Export CSV")
    exported = browser.downloads / "alerts.csv"
    browser.expect(lambda: exported.exists() and exported.stat().st_size)
    assert [row["person"] for row in csv.DictReader(exported.read_text("utf-8-sig").splitlines())] == [ANN]

    browser.fill("[name=search]", "subject 10\n")
    browser.expect(lambda: browser.texts(".alert h2") == [f"Possibly {BEA}"])
    browser.click(".tabs a", "To review")
    browser.find("#none", "1 under the other tabs")
    assert "subject" not in browser.driver.current_url and browser.value("[name=search]") == "subject 10"
    browser.find("footer", "Times are in")

    browser.open(f"{page.address}/people")
    browser.fill("[name=search]", "subject 30\n")
    browser.expect(lambda: browser.texts(".person strong") == [CAL])
    assert "subject" not in browser.driver.current_url
    browser.await_refresh()
    with away(page):
        browser.find("#offline")
    browser.expect_none("#offline")


def saved(folder, name, *images):
    cv2.imwrite(str(folder / name), np.hstack(images))
    return folder / name


def test_a_persons_screen_loses_nobodys_work(page, browser, tmp_path):
    new = {"name": "Marai", "list": "Staff", "photos": [photo(orl.photo(7, number)) for number in (1, 2)]}
    address = f"/api/people/{page.bob.post('/api/people', json=new).json()['id']}"
    browser.open(page.address + address.removeprefix("/api"))
    browser.find("#person", "by bob")
    browser.fill("#details [name=name]", "Maria")
    browser.upload(saved(tmp_path, "third.png", orl.photo(7, 4)))
    browser.find(".photo :checked")
    browser.click("[data-remove]")
    browser.click("dialog button", "Remove")
    browser.find("#toast", "Removed")
    page.bob.patch(address, json={"list": "banned", "reason": "Bob's reason"})
    browser.click("#details button")
    browser.find("h1", "Maria")
    assert browser.value("[name=list]") == "banned" and browser.all(".photo", "third.png")

    page.bob.patch(address, json={"reason": "Bob's second"})
    browser.fill("[name=reason]", "Mine")
    browser.click("#upload button:not([type])")
    browser.find("#toast", "Added")
    browser.click("#details button")
    browser.find("dialog", "Bob's second")
    browser.click("dialog button", "Replace")
    browser.find("#toast", "Saved")
    browser.choose("[name=expires]", "0027-03-01")
    browser.click("#details button")
    browser.find("#details .error", "write the year in full")
    person = page.bob.get(address).json()
    assert (person["list"], person["reason"], person["expires"], len(person["photos"])) == ("banned", "Mine", None, 2)

    browser.click("#pause button")
    browser.find("#person", "Paused until")
    browser.click("a", "History")
    browser.find("table", 'the name from "Marai" to "Maria"')
    browser.click("#nav a", "Pauses")
    browser.click("button", "Resume")
    browser.find("main", "Nothing is paused")
    browser.open(page.link_for("rita"))
    browser.open(page.address + address.removeprefix("/api"))
    assert browser.find("dl", "Mine") and not browser.all("main :is(input, textarea, button)")


def test_the_enrol_form_explains_each_photo_and_outlasts_the_session(page, browser, tmp_path):
    group = np.vstack([np.hstack([orl.photo(n, 1) for n in range(first, first + 5)]) for first in (11, 16, 21)])
    browser.open(f"{page.address}/people/new")
    browser.fill("#upload [name=name]", "Twin")
    browser.upload(saved(tmp_path, "group.png", group), saved(tmp_path, "wall.png", np.zeros((99, 99), np.uint8)))
    browser.find(".photo", "No face was found")
    browser.find(".photo", "Choose the right one")
    assert len(browser.all(".photo [type=radio]")) > 12 and not browser.all(".photo :checked")
    browser.click(".photo button", "Remove")
    browser.click("#upload .primary")
    browser.find("#upload [role=alert]", "wall.png: No face was found")
    browser.click(".photo button", "Remove")

    browser.upload(saved(tmp_path, "one.png", orl.photo(35, 1)), saved(tmp_path, "other.png", orl.photo(5, 2)))
    browser.expect(lambda: len(browser.all(".photo :checked")) == 2)
    browser.click("#upload .primary")
    browser.expect(lambda: len(browser.all(".photo", "show different people")) == 2)
    browser.click(".photo button", "Remove")
    with page.store.writing() as connection:
        connection.execute(schema.credentials.delete().where(schema.credentials.c.kind == "session"))
    browser.fill("#session [name=password]", f"{PASSWORD}\n")
    browser.expect_none("#session")
    browser.click("#upload .primary")
    browser.find(".notice", f"Twin looks like {ANN}")


def test_a_new_alert_sounds_and_notifies_unless_it_is_paused(page, browser):
    browser.open(f"{page.address}/people")
    browser.run("""window.heard = [];
        window.Notification = class { constructor(title) { heard.push(title) } };
        Notification.requestPermission = async () => "granted";
        const start = OscillatorNode.prototype.start;
        OscillatorNode.prototype.start = function (when) { heard.push("tone"); start.call(this, when) };""")
    browser.click("header button", "Sound")
    browser.click("[name=sound]")
    browser.click("[name=notify]")
    browser.expect(lambda: browser.run("return heard.length") == 3)
    with page.store.reading() as connection:
        paused = people.require(connection, BEA).id
    page.bob.post("/api/pauses", json={"person_id": paused, "minutes": 5}).raise_for_status()
    raise_alerts(page, BEA, source="yard")
    raise_alerts(page, ANN)
    browser.expect(lambda: browser.run("return heard.length") > 3)
    assert browser.run("localStorage.removeItem('sound'); return heard.slice(3)") == [
        "tone",
        "tone",
        "A possible match at door",
    ]


def add_camera(page, name="door", **details):
    with page.store.writing() as connection:
        nodes.save(connection, nodes.Node("node", [name], [], {}, {name: details}, time.time() + 600))


def test_a_zone_that_is_drawn_is_a_setting_that_keeps_the_others(page, browser):
    add_camera(page, trouble="its picture is frozen", fault="frozen", since=time.time())
    jpeg = cv2.imencode(".jpg", np.zeros((90, 160), np.uint8))[1].tobytes()
    page.snapshots["node", "door"] = Snapshot("door", jpeg, [], {"till": [(0, 0), (0.5, 0), (0, 0.5)]})
    browser.open(f"{page.address}/cameras")
    browser.find("table", "No use Its picture is frozen, since 20")
    browser.click("a", "Picture and zones")
    browser.find("#labels", "till")
    browser.fill("#zone [name=name]", 'front "door"')
    box = browser.find("#view").rect
    corners = [(0.25, 0.25), (0.75, 0.25), (0.5, 0.75)]
    for x, y in corners:
        browser.point((round(box["x"] + x * box["width"]), round(box["y"] + y * box["height"])), clicks=1)
    zones = tomllib.loads(browser.value("[name=setting]"))["zones"]
    assert list(zones) == ["till", 'front "door"'] and np.allclose(zones['front "door"'], corners, atol=0.005)


def test_every_screen_fits_a_phone(page, browser, tmp_path):
    [alert_id] = raise_alerts(page, ANN, source="a camera with a rather long name")
    alert, footage = page.bob.get(f"/api/alerts/{alert_id}").json(), clip(tmp_path / "clip.mp4", [], seconds=0.5)
    add_camera(page, trouble="its stream has ended")
    with page.store.writing() as connection:
        for kind, data in ("picture", page.bob.get(alert["photo"]).content), ("clip", footage.read_bytes()):
            assert scenes.attach(connection, "node", alert["source"], alert["track"], kind, data)
    page.bob.post("/api/pauses", json={"list": "DEFAULT", "minutes": 5}).raise_for_status()
    browser.resize(PHONE)
    others = "/people", "/people/new", "/people/1", "/cameras", "/cameras/picture?node=node&camera=door", "/pauses"
    for path in *others, "/audit", "/?camera=door", "/", f"/alerts/{alert_id}":
        browser.open(page.address + path)
        assert not browser.overflows() and browser.all("#log-out") and not browser.all("h2", "cannot be shown"), path
    browser.expect(lambda: browser.find(".scene img").get_property("naturalWidth"))
    browser.click("button", "Play the clip")
    browser.expect(
        lambda: (
            browser.run("return document.querySelector('video')?.videoWidth") or browser.all("#toast", "cannot play")
        )
    )


@pytest.fixture
def chromium(browser):
    """The whole service costs seconds to start, so it meets one browser only."""
    browser.resize(DESKTOP)
    yield browser
    assert not browser.faults()


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_from_login_through_enrolment_and_a_live_alert_to_rejection_and_erasure(chromium, tmp_path):
    browser, footage = chromium, clip(tmp_path / "door.mp4", [walker(5, end=1.5)], seconds=3.5)
    with Hook() as hook:
        camera = f'[[camera]]\nname = "door"\nsource = "{footage}"\nloop = true\n[[webhook]]\nurl = "{hook.url}"'
        service = Service(tmp_path, "run", camera)
        with closing(Store(tmp_path / "state")) as store, store.writing() as connection:
            users.add(connection, "admin", "administrator", users.hashed(PASSWORD), "test")
        with service:
            service.expect(lambda: service.get("/readyz").is_success)
            browser.open(f"{service.page}/cameras")
            browser.log_in("admin", "not the password")
            browser.find("main", "is wrong")
            browser.log_in("admin")
            browser.find("main", "px between the eyes")
            browser.click("#nav a", "Alerts")
            browser.click("a", "Enrol someone")
            browser.fill("#upload [name=name]", NAME)
            browser.fill("[name=reason]", "Xyzzy reason")
            browser.upload(saved(tmp_path, "small.png", cv2.resize(orl.photo(5, 1), None, fx=0.45, fy=0.45)))
            browser.upload(saved(tmp_path, "sharp.png", orl.photo(5, 2)))
            browser.find("#photos", "the face is small")
            browser.expect(lambda: len(browser.all(".photo :checked")) == 2)
            browser.click("#upload .primary")
            browser.find("h1", NAME)

            browser.click("#nav a", "Alerts")
            browser.find(".alert", "Delivered to log, webhook")
            browser.find(".alert .scene")
            browser.expect(lambda: browser.run("return [...document.images].every(image => image.naturalWidth)"))
            browser.expect(lambda: browser.press("r") or browser.all("#toast", "Rejected"))
            service.expect(lambda: [each["state"] for each in hook.messages()][:2] == ["open", "rejected"])
            browser.open(hook.messages()[0]["url"])
            browser.click(".alert a", NAME)
            browser.click("button", "Erase…")
            browser.click("button", "Erase for good")
            browser.find(".notice", "Erased, down to the bytes")
            browser.click("#nav a", "Audit")
            browser.find("table", "Erased person 1")
            stored = subprocess.run(["cat", *(tmp_path / "state").iterdir()], capture_output=True).stdout.lower()
            assert b"zebediah" not in stored and b"xyzzy" not in stored and "Zebediah" not in service.log

            browser.click("#log-out")
            browser.find("#login")
            browser.open(f"{service.page}/audit")
            browser.find("#login")


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_the_demos_link_opens_the_page_and_its_alerts_keep_coming(chromium, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "streamwatch", "demo", "--serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            chromium.point((1, 1))
            chromium.open(demo.stdout.readline().split()[1])
            first = chromium.find(".selected").get_attribute("id")
            chromium.expect(lambda: len(chromium.all(".alert")) > len(IN_CLIP))
            assert chromium.find(".selected").get_attribute("id") == first
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0 and not list(tmp_path.glob("*streamwatch-*"))
    chromium.find("#offline")
