"""A track matches one person, and then drifts onto a stranger. Whatever the matcher forgets, the true alert stands."""

import signal
import time
from contextlib import contextmanager

import pytest
from msgspec.structs import replace
from servers import Service, free_port
from support import json_lines, streamwatch, tracklet, view

from streamwatch.alerts.decision import decide
from streamwatch.alerts.visits import AlertsInMemory
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender


def updates(start=0.0):
    strangers = [replace(view(2, photo), number=20 + photo) for photo in (2, 4)]
    return (
        tracklet([view(5, 2), view(5, 4)], final=False, start=start, end=start + 1),
        tracklet(strangers, update=2, start=start, end=start + 2),
    )


@pytest.mark.parametrize("forgetting", ["reload", "restart"])
def test_the_service_keeps_the_alert(forgetting, store, tmp_path):
    address, (matching, drifted) = f"tcp://127.0.0.1:{free_port()}", updates(time.time())
    settings = f'transport.address = "{address}"'
    with Sender(Link(address), "gate") as sender:

        def send(update):
            sender.offer(update)
            assert sender.flush(60)

        with Service(tmp_path, "matcher", settings) as matcher:
            send(matching)
            if forgetting == "reload":
                matcher.configure(f'{settings}\nmatching.method = "s2r2"')
                matcher.process.send_signal(signal.SIGHUP)
                matcher.expect(lambda: matcher.log.count("Watchlist: looking for") == 2)
                time.sleep(0.5)
                send(drifted)
        if forgetting == "restart":
            with Service(tmp_path, "matcher", settings):
                send(drifted)
    listed = json_lines(streamwatch("alerts", "list", "--json", "--config", matcher.config))
    assert [(alert["person"], alert["state"]) for alert in listed] == [("subject-05", "open")]


class FailingOnce(AlertsInMemory):
    failing = False

    @contextmanager
    def transaction(self):
        if self.failing:
            self.failing = False
            raise OSError
        yield self


@pytest.mark.parametrize("forgetting", ["failover", "failed commit", "back from a failover"])
def test_the_decision_keeps_the_alert(forgetting, recogniser, gallery):
    (matching, drifted), alerts = updates(), FailingOnce()
    first, second = (recogniser.matcher(recogniser.search(gallery)) for _ in range(2))
    if forgetting == "back from a failover":
        decide(replace(matching, views=(replace(view(2, 1), number=9),)), second, alerts)
    decide(matching, first, alerts)
    if forgetting == "failed commit":
        alerts.failing = True
        with pytest.raises(OSError):
            decide(drifted, first, alerts)
    verdicts = decide(drifted, first if forgetting == "failed commit" else second, alerts)
    assert [each.person for each in verdicts] == ["subject-05", None]
    assert [alert.best.person for alert in alerts.standing()] == ["subject-05"]
