"""A running matcher, and what can happen to its store and its settings."""

import shutil
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest
from servers import Service, free_port
from support import streamwatch, tracklet, view
from test_store import record, sighting

from streamwatch.store import outbox
from streamwatch.store.database import Store
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender


@pytest.fixture
def matcher(store, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    sink = f'[[webhook]]\nname = "a"\nurl = "http://127.0.0.1:{free_port()}"'
    record(store, sighting(1, 0))
    with store.writing() as connection:
        connection.exec_driver_sql("INSERT INTO nodes (name, cameras, silent) VALUES ('damaged', '[\"do', '7')")
    with Service(tmp_path, "matcher", f'transport.address = "{address}"\n{sink}') as service:
        service.expect(lambda: service.get("/readyz").is_success)
        service.address = address
        yield service


def test_a_second_matcher_is_refused_and_a_vanished_store_is_noticed(matcher, store, tmp_path):
    second = Service(tmp_path, "matcher", f'transport.address = "tcp://127.0.0.1:{free_port()}"')
    assert "another `run` or `matcher` is using" in streamwatch("matcher", "--config", second.config, status=2).stderr
    with store.reading() as connection:
        assert outbox.sizes(connection) == {"a": 1}

    shutil.rmtree(tmp_path / "state")
    with closing(Store(tmp_path / "state")), Sender(Link(matcher.address), "gate") as sender:
        sender.offer(tracklet([view(5, 2), view(5, 4)], start=time.time(), end=time.time() + 1))
        assert not sender.flush(2)
    answer = matcher.get("/readyz")
    assert answer.status_code == 503 and "deleted or replaced" in answer.text and "Traceback" not in matcher.log


def test_a_storm_of_reloads_leaves_no_threads_and_the_last_settings_count(matcher):
    def usage():
        status = dict(line.split(":") for line in Path(f"/proc/{matcher.process.pid}/status").read_text().splitlines())
        return int(status["Threads"]), int(status["VmRSS"].split()[0]) / 1024

    matcher.expect(lambda: "The page is at" in matcher.log)
    threads, megabytes = usage()
    for _ in range(200):
        matcher.process.send_signal(signal.SIGHUP)
        time.sleep(0.015)
    assert usage()[0] < threads + 10
    matcher.config.write_text(matcher.config.read_text().replace('name = "a"', 'name = "last"'))
    matcher.process.send_signal(signal.SIGHUP)
    matcher.expect(lambda: 'outbox_messages{sink="last"}' in matcher.get("/metrics").text)
    assert usage()[1] < megabytes + 200  # The search may still have been preparing itself. A leak took 900.
