"""The page's API, on a running matcher."""

import base64
import csv
import io
import re
import signal
import socket
import ssl
import time

import cv2
import httpx
import numpy as np
import orl
import pytest
import trustme
from servers import Service, free_port, listening
from support import ROOT, streamwatch, with_samples
from test_store import record, sighting

from streamwatch.store import users
from streamwatch.store.database import Store
from streamwatch.web import app
from streamwatch.web.throttle import Throttle

PASSWORD = "correct horse ✓ battery"
OWN = {"X-Requested-With": "test"}
ROUTES = [
    (method, re.sub(r"{\w+}", "1", route.path))
    for part in app.PARTS
    for route in part.router.routes
    for method in route.methods
]
OPEN = {("GET", "/login"), ("POST", "/api/session")}


def matcher_in(folder, settings=""):
    return Service(folder, "matcher", f'transport.address = "tcp://127.0.0.1:{free_port()}"\n{settings}', TZ="IST-5:30")


@pytest.fixture(scope="module")
def site(tmp_path_factory, recogniser):
    folder = tmp_path_factory.mktemp("api")
    service, store = matcher_in(folder), with_samples(Store(folder / "state"), recogniser)
    streamwatch("users", "add", "Admin", "--role", "administrator", "--config", service.config, input=f"{PASSWORD}\r\n")
    with store.writing() as connection:
        users.add(connection, "reviewer", "reviewer", users.hashed(PASSWORD), "test")
    with service:
        service.expect(lambda: service.get("/readyz").is_success)
        service.store = store
        yield service


def logged_in(site, name):
    client = httpx.Client(base_url=site.page, headers=OWN, timeout=30)
    client.post("/api/session", json={"name": name, "password": PASSWORD}).raise_for_status()
    return client


@pytest.fixture(scope="module")
def admin(site):
    return logged_in(site, " ADMIN")


@pytest.fixture(scope="module")
def reviewer(site):
    return logged_in(site, "reviewer")


def photo(*images, **more):
    return {"image": base64.b64encode(cv2.imencode(".png", np.hstack(images))[1]).decode()} | more


def test_every_route_refuses_an_anonymous_caller(site):
    assert len(ROUTES) > 25
    for method, path in {*ROUTES, ("GET", "/api/openapi.json"), ("GET", "/static/%2e%2e/app.py")} - OPEN:
        for headers in OWN, {"Authorization": "Bearer guess"}, OWN | {"Cookie": "streamwatch=guess"}:
            answer = httpx.request(method, site.page + path, headers=headers)
            expected = 401 if path.startswith("/api/") else 404 if path.startswith("/static/") else 303
            assert (answer.status_code, "set-cookie" in answer.headers) == (expected, False), (method, path)
            assert "subject" not in answer.text


def test_a_reviewer_may_read_and_decide_and_nothing_else(reviewer):
    allowed = {("PUT", "/api/alerts/1/state"), ("POST", "/api/session"), ("DELETE", "/api/session")}
    for method, path in set(ROUTES) - allowed:
        status = reviewer.request(method, path, json=None if method == "GET" else {}).status_code
        assert (status == 403) == (
            method != "GET" or path in ("/people/new", "/cameras/picture", "/api/cameras/picture")
        ) and status < 500, (method, path)


def test_another_site_cannot_use_the_cookie(site, admin):
    cookie = httpx.post(f"{site.page}/api/session", headers=OWN, json={"name": "admin", "password": PASSWORD}).headers[
        "set-cookie"
    ]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    for method, path in ROUTES:
        if method != "GET":
            assert httpx.request(method, site.page + path, cookies=admin.cookies).status_code == 403
    asking = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "DELETE"}
    assert "access-control-allow-origin" not in admin.options("/api/people/1", headers=asking).headers


def test_guessing_is_slowed_and_tells_nothing_about_names(site):
    def attempt(name, password="wrong password"):
        return httpx.post(f"{site.page}/api/session", headers=OWN, json={"name": name, "password": password})

    with site.store.writing() as connection:
        users.add(connection, "target", "reviewer", users.hashed(PASSWORD), "test")
    assert attempt("nobody").text == attempt("target").text
    assert [attempt("target").status_code for _ in range(5)] == [401] * 4 + [429]
    assert attempt("target", PASSWORD).status_code == 429 and attempt("admin", PASSWORD).status_code == 204
    assert "hunter2" not in attempt("admin", ["hunter2"]).text


def test_the_wait_grows_and_spreading_guesses_does_not_help():
    throttle = Throttle()
    assert [throttle.attempt("a", "here", now) for now in (0, 0, 0, 0, 0, 0, 30, 30)] == [0, 0, 0, 0, 0, 30, 0, 60]
    assert sum(throttle.attempt(str(n), "there", 0) == 0 for n in range(99)) == 20
    assert sum(throttle.attempt("b", str(n), 0) == 0 for n in range(99)) == 50


def test_a_token_works_until_it_is_revoked_and_a_new_password_ends_sessions(site):
    def users_command(*arguments, **options):
        return streamwatch("users", *arguments, "--config", site.config, **options)

    assert "12 to 1000" in users_command("add", "temp", input="short", status=2).stderr
    users_command("add", "temp", input=PASSWORD)
    session, token = logged_in(site, "temp"), users_command("token", "temp").stdout.strip()
    bearer = httpx.Client(base_url=site.page, headers={"Authorization": f"Bearer {token}"})
    assert bearer.get("/api/session").json() == {"name": "temp", "role": "reviewer"}
    users_command("password", "temp", input=PASSWORD[::-1])
    assert (session.get("/api/alerts").status_code, bearer.get("/api/alerts").status_code) == (401, 200)
    users_command("revoke", re.search(r"([0-9a-f]{8}) +temp", users_command("list").stdout)[1])
    assert bearer.get("/api/alerts").status_code == 401
    stored = b"".join(path.read_bytes() for path in site.config.parent.glob("state/*"))
    assert token.encode() not in stored and PASSWORD.encode() not in stored


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(site, admin):
    for cookie, path, length in (admin.cookies["streamwatch"], "faces", 41 << 20), ("", "session", 1 << 20):
        with socket.create_connection(("127.0.0.1", site.page_port), 5) as raw:
            head = f"POST /api/{path} HTTP/1.1\r\nHost: a\r\nX-Requested-With: a\r\nCookie: streamwatch={cookie}"
            raw.sendall(f"{head}\r\nContent-Length: {length}\r\n\r\n".encode())
            assert raw.recv(99).startswith(b"HTTP/1.1 413")
    assert admin.post("/api/faces", content=iter([b"{}"])).status_code == 411


def test_enrolment_asks_which_face_and_questions_a_different_one(admin):
    both = orl.photo(12, 1), orl.photo(13, 1)
    found = admin.post("/api/faces", json=photo(*both)).json()
    assert (len(found["faces"]), found["subject"]) == (2, None)
    assert "two faces" in admin.post("/api/people", json={"name": "Pair", "photos": [photo(*both)]}).json()["error"]
    new = {"name": "Pair", "expires": "2001-01-01", "photos": [photo(*both, face=1)]}
    person = admin.post("/api/people", json=new).json()
    assert person["expired"] and admin.post("/api/people", json=new).status_code == 409
    address, other = f"/api/people/{person['id']}", {"photos": [photo(orl.photo(10, 3))]}
    assert "only photo" in admin.delete(person["photos"][0]).json()["error"]
    assert admin.post(f"{address}/photos", json=other).status_code == 422
    assert admin.post("/api/people", json=new | {"name": "PAIR"}).status_code == 409
    photos = admin.post(f"{address}/photos", json=other | {"force": True}).json()["photos"]
    assert admin.get(photos[1]).content.startswith(b"\xff\xd8") and admin.delete(photos[1]).status_code == 204
    assert admin.patch(address, json={"expires": "never"}).json()["photos"] == photos[:1]
    [warning] = admin.post(f"{address}/photos", json=other | {"force": True}).json()["warnings"]
    assert warning == "Pair looks like subject-10, who is already enrolled"
    assert admin.delete(photos[1]).status_code == 404
    assert "expiry" in admin.patch(address, json={"expires": "1/2/2027"}).json()["error"]


def test_a_decision_is_audited(site, reviewer):
    record(site.store, sighting(1, time.time(), source="porch"))
    [alert] = reviewer.get("/api/alerts", params={"camera": "porch"}).json()["alerts"]
    assert reviewer.put(f"/api/alerts/{alert['id']}/state", json={"state": "confirmed"}).json()["state"] == "confirmed"
    [entry] = reviewer.get("/api/audit", params={"search": "REVIEWER confirmed subject-05"}).json()["entries"]
    assert entry["alert_id"] == alert["id"]


def test_a_decision_that_expects_another_state_is_refused_with_who_decided(site, admin, reviewer):
    record(site.store, sighting(1, time.time(), source="stairs"))
    [alert] = reviewer.get("/api/alerts", params={"camera": "stairs"}).json()["alerts"]
    address = f"/api/alerts/{alert['id']}/state"
    assert admin.put(address, json={"state": "confirmed", "expected": "open"}).json()["decided_by"] == "admin"
    for seen in {"expected": "open"}, {"version": alert["version"]}:
        answer = reviewer.put(address, json={"state": "rejected"} | seen)
        assert (answer.status_code, answer.json()["alert"]["state"]) == (409, "confirmed")
        assert answer.json()["error"].startswith("admin confirmed this alert at 20")
    assert reviewer.put(address, json={"state": "rejected"}).json()["decided_by"] == "reviewer"


def test_the_csv_is_in_the_time_zone_that_the_page_names(site, reviewer):
    record(site.store, sighting(1, 1e9, source="attic"))
    page, exported = (reviewer.get(path, params={"camera": "attic"}).text for path in ("/", "/api/alerts.csv"))
    assert "2001-09-09 07:16:40" in page and "Times are in IST (UTC+05:30)" in page
    assert "2001-09-09T07:16:40.000+05:30" in exported


@pytest.mark.parametrize(
    ("method", "path", "body", "error"),
    [
        ("PUT", "/api/alerts/a/state", {"state": "yes"}, "state must be 'confirmed', 'rejected' or 'open'"),
        ("POST", "/api/people", {"name": "A", "photos": [{}]}, "photos[0].image is missing"),
        ("PATCH", "/api/people/1", {"lists": "a"}, "lists is not a field of this request"),
        ("PATCH", "/api/people/1", [], "the body must be a JSON object"),
        ("GET", "/api/people?limit=900", None, "limit must be 500 or less"),
        ("GET", "/api/alerts.csv?after=x", None, "after must be the next of the page before"),
        ("GET", "/api/alerts.csv?typed=gone", None, "the words of this search are no longer known; search again"),
        ("POST", "/api/pauses", {"list": "default"}, "say when the pause ends, with either until or minutes"),
    ],
)
def test_a_fault_is_named_in_plain_words(method, path, body, error, admin):
    answer = admin.request(method, path, json=body)
    assert (answer.status_code, answer.json()) == (400, {"error": error})


def test_names_and_notes_stay_text(site, admin):
    name, reason = '=1+1 <img src=x onerror="a"> Ünal, "%_"', "@SUM(A1)\r\nSet-Cookie: a=b"
    admin.post("/api/people", json={"name": name, "reason": reason, "list": "<b>", "photos": [photo(orl.photo(7, 1))]})
    record(site.store, sighting(1, time.time(), name, source="-<i>"))
    [person] = admin.get("/api/people", params={"search": "ünal %_"}).json()["people"]
    for path in (
        "/",
        "/people",
        f"/people/{person['id']}",
        "/audit",
        "/?person=<b>&camera=<i>",
        "/?since=<b>",
        "/alerts/<b>",
    ):
        assert not re.search("<img src=x|<b>|<i>", admin.get(path).text), path
    exported = admin.get("/api/alerts.csv", params={"person": name})
    [row] = csv.DictReader(io.StringIO(exported.content.decode("utf-8-sig"), newline=""))
    assert (row["person"], row["reason"], row["source"]) == (f"'{name}", f"'{reason}", "'-<i>")
    assert exported.headers["content-disposition"] == 'attachment; filename="alerts.csv"'


@pytest.mark.parametrize(
    "path",
    [
        "/api/alerts?since=yesterday",
        "/api/alerts?state=x",
        "/api/people/99999999999999999999",
        "/api/audit?search=%00",
        "/api/alerts?until=0001-01-01T00:00%2B14:00",
    ],
)
def test_a_bad_request_is_explained(path, admin):
    assert (answer := admin.get(path)).status_code == 400 and answer.json()["error"]


def test_every_route_of_the_api_is_documented(admin):
    reference = (ROOT / "docs" / "api.md").read_text()
    paths = admin.get("/api/openapi.json").json()["paths"]
    served = {(method.upper(), re.sub(r"{\w+}", "_", path)) for path, methods in paths.items() for method in methods}
    assert served == {
        (method, re.sub("[A-Z]+", "_", path))
        for method, path in re.findall(r"^\| `([A-Z]+) (/api/\S+)`", reference, re.M)
    }


def test_tls_by_certificate_which_a_reload_renews(tmp_path):
    def issue():
        authority, context = trustme.CA(), ssl.create_default_context()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "page.pem")
        authority.configure_trust(context)
        return context

    first, service = issue(), matcher_in(tmp_path, 'web.certificate = "page.pem"')
    streamwatch("users", "add", "admin", "--config", service.config, input=PASSWORD)
    login = {
        "url": f"https://127.0.0.1:{service.page_port}/api/session",
        "headers": OWN,
        "json": {"name": "admin", "password": PASSWORD},
    }
    with service:
        service.expect(lambda: listening(service.page_port))
        assert "Secure" in httpx.post(**login, verify=first).headers["set-cookie"]
        second = issue()
        service.process.send_signal(signal.SIGHUP)
        service.expect(lambda: "Reloaded" in service.log)
        assert httpx.post(**login, verify=second).is_success


def test_behind_a_proxy_guesses_are_counted_for_the_real_caller(tmp_path):
    with matcher_in(tmp_path, 'web.url = "https://watch.example"\nweb.proxies = ["127.0.0.1"]') as service:
        service.expect(lambda: service.get("/readyz").is_success)

        def attempt(caller):
            headers = OWN | {"X-Forwarded-For": caller}
            return httpx.post(
                f"{service.page}/api/session", headers=headers, json={"name": "a", "password": "b"}
            ).status_code

        assert [attempt("192.0.2.1") for _ in range(6)][-2:] == [401, 429] and attempt("192.0.2.2") == 401
