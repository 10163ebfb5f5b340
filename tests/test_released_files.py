"""What earlier releases stored or send is read whole. 0.2.0 wrote the fixtures, and 0.1.0 store-1.db."""

import gzip
import shutil
import time
from contextlib import closing

import msgspec
import pytest
import zmq
from servers import Hook, Service, free_port
from support import CLIP, GALLERY, IN_CLIP, ROOT, json_lines, streamwatch, tracklet, view

from streamwatch.store import alerts, audit, backup, nodes, outbox, people, users
from streamwatch.store.database import Store
from streamwatch.watchlist.gallery import load_gallery

FIXTURES = ROOT / "tests" / "fixtures"
TOKEN = "jb41hoeMgjXJw9E5MS9lvo6k8Mjla1ZV2yMkm7Q7Xrk"
WATCHLIST = [
    ("subject-05", "visitors", None, 2),
    ("subject-10", "visitors", None, 1),
    ("subject-21", "Zoë's list", 4070908800, 1),
    ("subject-30", "visitors", None, 1),
]


def opened_and_restored(name, new_store, tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(FIXTURES / name, tmp_path / "old" / "streamwatch.db")
    with closing(Store(tmp_path / "old")) as store:
        yield store
    backup.restore(moved := new_store(), FIXTURES / name, tmp_path, "test")
    yield moved


def watchlist(connection):
    return [(each.name, each.list, each.expires, each.photos) for each in people.listed(connection)]


def finds_subject_5(store, recogniser):
    gallery = load_gallery(store, recogniser.encoders, time.time(), save=False)
    [match] = recogniser.matcher(recogniser.search(gallery)).judge(tracklet([view(5, 2), view(5, 4)]))
    return match.person == "subject-05"


@pytest.mark.parametrize(("version", "second_state", "waiting"), [(1, "open", 4), (2, "rejected", 5)])
def test_a_store(version, second_state, waiting, new_store, recogniser, tmp_path):
    for store in opened_and_restored(f"store-{version}.db", new_store, tmp_path):
        with store.writing() as connection:
            found = alerts.summaries(connection)
            assert [(each.best.person, each.state, each.reason, each.damaged) for each in found] == [
                ("subject-30", "confirmed", "Lost badge", False),
                ("subject-10", second_state, "Lost badge", False),
                ("subject-05", "open", "Lost badge", False),
            ]
            assert all(len(alerts.load(connection, each.id).best.views) == 4 for each in found)
            assert outbox.sizes(connection)["webhook"] == waiting and nodes.known(connection)[0].cameras == ["door"]
            if version == 2:
                assert watchlist(connection) == WATCHLIST and users.holder(connection, TOKEN, "token").name == "guard"
                assert users.fits("correct horse battery", users.password_hash(connection, "guard"))
                assert [entry.person_id for entry in audit.trail(connection, 99) if entry.action == "erased"] == [5]
                assert people.put(connection, "Newcomer", {}, "test") == 6
        assert finds_subject_5(store, recogniser)


def test_an_export(recogniser, tmp_path):
    (config := tmp_path / "a.toml").write_text('state_dir = "state"')
    streamwatch("people", "import", FIXTURES / "export-1.zip", "--config", config)
    with closing(Store(tmp_path / "state")) as store:
        with store.reading() as connection:
            assert watchlist(connection) == WATCHLIST
        assert finds_subject_5(store, recogniser)


@pytest.mark.parametrize("method", ["mds", "s2r2"])
def test_a_model_that_is_calibrated_to_a_site(method):
    options = "--model", FIXTURES / "model-1.model", "--method", method, "--json"
    assert [
        alert["person"] for alert in json_lines(streamwatch("replay", CLIP, "--gallery", GALLERY, *options))
    ] == IN_CLIP


def test_a_workers_messages(store, tmp_path):
    """It says nothing of zones, and sends no scene."""
    address, messages = f"tcp://127.0.0.1:{free_port()}", gzip.decompress((FIXTURES / "wire-1.msgpack.gz").read_bytes())
    with Hook() as hook, zmq.Context.instance().socket(zmq.DEALER) as socket:
        settings = f'transport.address = "{address}"\n[[rule]]\nzones = ["till"]\n'
        with Service(
            tmp_path, "matcher", f'{settings}[[webhook]]\nurl = "{hook.url}"\nattach_picture = true'
        ) as matcher:
            socket.linger, socket.rcvtimeo = 0, 60_000
            socket.connect(address)
            for sequence, message in enumerate(msgspec.msgpack.decode(messages), 1):
                socket.send(message)
                answer = socket.recv()
                assert (answer[:3], msgspec.msgpack.decode(answer[3:])["sequence"]) == (b"SW\x01", sequence)
            [alert] = matcher.expect(hook.messages)
    assert (alert["person"], alert["node"], "picture" in alert, "scene" in alert) == ("subject-05", "gate", True, False)
