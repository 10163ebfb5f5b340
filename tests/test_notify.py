"""Notifications, through a real ntfy server and a real SMTP server."""

import email
import email.policy
import json
import ssl
import time
from contextlib import closing, contextmanager
from zoneinfo import ZoneInfo

import cv2
import httpx
import numpy as np
import pytest
import trustme
from aiosmtpd.controller import Controller
from servers import Hook, Service, free_port, ntfy
from support import streamwatch, tracklet, view

from streamwatch.alerts.pictures import jpeg
from streamwatch.config import Config
from streamwatch.config.sinks import Notify
from streamwatch.sinks import failures
from streamwatch.sinks.failures import Refusal, SinkError
from streamwatch.sinks.notify import NotifySink
from streamwatch.sinks.sentences import in_words
from streamwatch.sinks.trial import trial_message
from streamwatch.store import people
from streamwatch.tracklet import Scene
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender

TRIAL = trial_message(Config(), pictures=False)


class Mailbox:
    def __init__(self):
        self.port, self.letters, self.answer = free_port(), [], "250 OK"
        self.url = f"mailto://127.0.0.1:{self.port}?from=watch@example.com&to=guard@example.com"

    async def handle_DATA(self, server, session, envelope):
        self.letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer


@contextmanager
def smtp():
    mailbox = Mailbox()
    server = Controller(mailbox, "127.0.0.1", mailbox.port, server_hostname="localhost", ready_timeout=30)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


def test_an_alert_reaches_a_phone_and_a_mailbox_with_its_scene_and_faces(store, tmp_path):
    with store.writing() as connection:
        people.put(connection, "subject-05", {"list": "<b>Zoë</b> & co"}, "test")
    address, green = f"tcp://127.0.0.1:{free_port()}", jpeg(np.full((360, 640, 3), (0, 200, 0), np.uint8))
    with ntfy(tmp_path) as phone, smtp() as mailbox:
        (tmp_path / "phone.url").write_text(f"ntfy://127.0.0.1:{phone.port}/S3CRET\r\n")
        settings = (
            f'transport.address = "{address}"\n'
            '[[notify]]\nname = "phone"\nurl_file = "phone.url"\nattach_picture = true\n'
            f'[[notify]]\nname = "mail"\nurl = "{mailbox.url}"\nattach_picture = true\n'
        )

        def notifications():
            polled = httpx.get(f"http://127.0.0.1:{phone.port}/S3CRET/json?poll=1")
            return [json.loads(line) for line in polled.text.splitlines()]

        def on_answer(body, answer):
            if answer.matched:
                sender.offer(Scene(body.source, body.track, green))

        with (
            Service(tmp_path, "matcher", settings) as matcher,
            Sender(Link(address), "gate", on_answer=on_answer) as sender,
        ):
            sender.offer(tracklet([view(5, 2), view(5, 4)], start=time.time(), end=time.time()))
            matcher.expect(lambda: matcher.metric("sink_deliveries_total") == 3)
            # The first may not have waited long enough for its scene on a busy machine.
            with store.reading() as connection:
                alert_id = connection.exec_driver_sql("SELECT id FROM alerts").scalar_one()
            assert sender.flush(30)
            streamwatch("alerts", "confirm", alert_id, "--config", matcher.config)
            matcher.expect(lambda: matcher.metric("sink_deliveries_total") == 6)
        first, second = notifications()
        pictures = [httpx.get(second["attachment"]["url"]).content]
    assert (first["title"], second["title"]) == (
        "Possibly subject-05 at door",
        "Confirmed: Possibly subject-05 at door",
    )
    assert first["message"].startswith("Camera door saw possibly subject-05, of the list <b>Zoë</b> & co, at ")
    assert (
        first["message"].endswith(f"{matcher.page}/alerts/{alert_id}") and "attachment" in first and "icon" not in first
    )
    assert [letter["Subject"] for letter in mailbox.letters] == [first["title"], second["title"]]
    assert mailbox.letters[0].get_body(("html", "plain")).get_content_type() == "text/plain"
    pictures += [part.get_content() for part in mailbox.letters[1].iter_attachments()]
    assert len(pictures) == 2 and "S3CRET" not in matcher.log
    for image in map(decoded, pictures):
        assert image[:300, :, 1].min() > 190 and image[400:].std() > 30


def test_failures_are_told_apart_and_never_quote_the_address(monkeypatch, capfd, tmp_path):
    def failure(sink):
        with pytest.raises(SinkError) as caught:
            sink.send(TRIAL)
        return isinstance(caught.value, Refusal), str(caught.value)

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(trust := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    hook = Hook(context)
    url = f"jsons://127.0.0.1:{hook.port}/S3CRET"
    with closing(NotifySink(Notify(url=url, trust=trust))) as sink:
        assert failure(sink) == (False, "Connection refused")
        with hook, closing(NotifySink(Notify(url=url))) as wary:
            assert "certificate is not trusted" in failure(wary)[1]
            for hook.status, final in (403, True), (503, False):
                assert failure(sink) == (final, f"it answered with status {hook.status}")
            with monkeypatch.context() as patch:
                patch.setattr(failures, "DEADLINE_SECONDS", 1.5)
                hook.status = "drip"
                assert failure(sink) == (False, "it gave no whole answer within 1.5 s")
            hook.status = 200
            sink.send(TRIAL)
    with smtp() as mailbox, closing(NotifySink(Notify(url=mailbox.url))) as sink:
        for mailbox.answer, final in ("451 Later", False), ("550 Never", True):
            assert failure(sink) == (final, f"the mail server answered with code {mailbox.answer[:3]}")
    assert "S3CRET" not in "".join(capfd.readouterr())


def test_an_unknown_address_is_refused_without_being_shown(tmp_path):
    (config := tmp_path / "a.toml").write_text('[[notify]]\nurl = "nfty://S3CRET"')
    done = streamwatch("alerts", "test", "--config", config, status=2)
    assert "not one address that Apprise knows" in done.stderr and "S3CRET" not in done.stderr


def test_the_sentence_has_the_sites_time_and_a_name_mentions_nobody():
    fields = TRIAL.fields | {"test": False, "person": "@everyone [a](http://b)", "seen_at": "2027-07-01T22:30:00Z"}
    title, body = in_words(fields, ZoneInfo("Europe/Berlin"))
    assert (
        "at 00:30:00 CEST on Fri 2 Jul" in body
        and title.replace("\u200b", "") == f"Possibly {fields['person']} at test"
    )
    assert not any(markup in title for markup in ("@everyone", "](", "://"))
    assert in_words(fields | {"reminder": 1}, None)[0].startswith("Seen again")
    silence = {"type": "silence", "state": "silent", "node": "gate", "source": None, "at": fields["seen_at"]}
    assert in_words(silence, None)[0] == "Node gate is silent"
