"""The operator's page, in Chromium."""

import re
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import Hook, Service, tool
from support import IN_CLIP, clip, streamwatch, walker
from test_api import PASSWORD

from streamwatch.simulation import orl

NAME = "Zebediah <b>Quux</b>"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=QUIET)
        opened, faults = browser.new_page(), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message))
        opened.on("request", lambda request: re.match("http://127.0.0.1|data:", request.url) or faults.append(request))
        yield opened
        browser.close()
    assert faults == []


def test_from_login_through_enrolment_and_a_live_alert_to_rejection_and_erasure(page, tmp_path):
    footage = clip(tmp_path / "door.mp4", [walker(5, end=1.5)], seconds=3.5)
    cv2.imwrite(str(tmp_path / "two.png"), np.hstack([orl.photo(12, 1), orl.photo(5, 2)]))
    cv2.imwrite(str(tmp_path / "small.png"), cv2.resize(orl.photo(5, 1), None, fx=0.45, fy=0.45))
    with Hook() as hook:
        camera = f'[[camera]]\nname = "door"\nsource = "{footage}"\nloop = true\n[[webhook]]\nurl = "{hook.url}"'
        service = Service(tmp_path, "run", camera)
        streamwatch("users", "add", "admin", "--role", "administrator", "--config", service.config, input=PASSWORD)
        with service:
            service.expect(lambda: service.get("/readyz").is_success)
            page.goto(f"{service.page}/cameras")
            page.get_by_label("Name").fill("admin")
            for password in "not the password", PASSWORD:
                page.get_by_label("Password").fill(password)
                page.keyboard.press("Enter")
                expect(page.locator("main")).to_contain_text("frames/s" if password == PASSWORD else "is wrong")
            expect(page.locator("main")).to_contain_text("px between the eyes")

            page.get_by_role("link", name="Alerts").click()
            enrolling = page.context.browser.new_context(storage_state=page.context.storage_state()).new_page()
            expect(page.locator("main")).to_contain_text("Nobody is being looked for")
            enrolling.goto(f"{service.page}/people/new")
            enrolling.get_by_label("Name").fill(NAME)
            enrolling.get_by_label("Reason").fill("Xyzzy reason")
            enrolling.set_input_files("[type=file]", [tmp_path / "two.png", tmp_path / "small.png"])
            expect(enrolling.locator("#photos")).to_contain_text("Choose the right one")
            expect(enrolling.locator("#photos")).to_contain_text("the face is small")
            for face in "Face 1", "Face 2":  # One of the two is the person in the other photo.
                enrolling.locator(".photo").first.get_by_label(face).check()
                with enrolling.expect_response("**/api/people") as answer:
                    enrolling.get_by_role("button", name="Enrol").click()
                if answer.value.ok:
                    break
            expect(enrolling.locator("h1")).to_have_text(NAME)

            card = page.locator(".alert")
            expect(card).to_contain_text(NAME)
            page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
            for key, shown in ("r", 0), ("u", 1), ("r", 0):
                page.keyboard.press(key)
                expect(card).to_have_count(shown)
            service.expect(lambda: [each["state"] for each in hook.messages()] == ["open", "rejected"] * 2)
            page.goto(hook.messages()[0]["url"])
            expect(page.locator("table")).to_contain_text("reopened")

            page.get_by_role("link", name=NAME).first.click()
            page.get_by_role("button", name="Erase…").click()
            page.get_by_role("button", name="Erase for good").click()
            expect(page.locator("main")).to_contain_text("Nobody is enrolled yet")
            page.get_by_role("link", name="Audit").click()
            expect(page.locator("table")).to_contain_text("Erased person 1")
            stored = subprocess.run(["cat", *(tmp_path / "state").iterdir()], capture_output=True).stdout
            assert b"Zebediah" not in stored and b"Xyzzy" not in stored and "Zebediah" not in service.log

            page.get_by_role("button", name="Log out").click()
            expect(page.get_by_label("Password")).to_be_visible()
            enrolling.goto(f"{service.page}/audit")
            expect(enrolling.get_by_label("Password")).to_be_visible()


def test_the_demos_link_opens_the_page_and_a_new_alert_does_not_take_the_selection(page, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen(
        [sys.executable, "-m", "streamwatch", "demo", "--serve"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            page.set_viewport_size({"width": 360, "height": 700})
            page.goto(demo.stdout.readline().split()[1])
            expect(page.locator(".selected")).to_contain_text(IN_CLIP[0])
            expect(page.locator(".alert").first).to_contain_text(IN_CLIP[1])
            expect(page.locator(".selected")).to_contain_text(IN_CLIP[0])
            assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0 and not list(tmp_path.glob(".streamwatch-*"))
    expect(page.locator("#offline")).to_be_visible()
