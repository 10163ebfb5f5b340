import threading
from contextlib import contextmanager, suppress

import cv2
import msgspec
import numpy as np
import pytest
import zmq
from servers import free_port, wait_for
from support import cosine, streamwatch, tracklet, view

from streamwatch import metrics
from streamwatch.config import Transport
from streamwatch.errors import InputError
from streamwatch.store import packing
from streamwatch.tracklet import MAX_CLIP_BYTES, Clip, Scene, Tracklet
from streamwatch.transport import keys, wire
from streamwatch.transport.link import Link
from streamwatch.transport.receiver import Receiver
from streamwatch.transport.sender import Sender

VIEW = view(5)


@pytest.fixture
def address():
    return f"tcp://127.0.0.1:{free_port()}"


@contextmanager
def matcher(address, settings=None, handle=None):
    received, stop = [], threading.Event()

    def serve():
        while not stop.is_set():
            with suppress(OSError):
                receiver.serve(handle or received.append, 0.02)

    with Receiver(address, settings or Transport(address=address)) as receiver:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield received
        finally:
            stop.set()
            thread.join()


def dropped(reason):
    return metrics.MATCHER.get_sample_value("streamwatch_messages_dropped_total", {"reason": reason})


def message(body=None, sequence=1):
    return wire.encode(wire.Message("node", "sender", sequence, body or tracklet([VIEW])))


def test_the_largest_tracklet_fits_and_round_trips():
    largest = msgspec.structs.replace(VIEW, width=192, height=192, bgr=bytes(192 * 192 * 3))
    body = tracklet([largest] * 8, source="x" * 4096)
    assert wire.decode(message(body), wire.Message).body == body


def test_a_large_face_travels_as_a_jpeg_that_encodes_alike_and_is_stored_as_it_came(recogniser):
    [arrived] = wire.decode(message(tracklet([VIEW.compressed()])), wire.Message).body.views
    assert len(arrived.jpeg) < len(VIEW.bgr) / 5
    assert cosine(*recogniser.encoders.encode([VIEW.shot, arrived.shot]).features) > 0.97
    assert packing.view_from(packing.view_fields(arrived, packing.LOSSLESS)) == arrived


@pytest.mark.parametrize(
    "jpeg", [b"", b"\xff\xd8\xff", cv2.imencode(".jpg", np.zeros((900, 900), np.uint8))[1].tobytes()], ids=range(3)
)
def test_a_jpeg_that_is_not_of_the_stated_size_is_refused_unpacked(jpeg):
    good = VIEW.compressed()
    data = message(tracklet([good])).replace(msgspec.msgpack.encode(good.jpeg), msgspec.msgpack.encode(jpeg))
    with pytest.raises(wire.WireError, match="malformed"):
        wire.decode(data, wire.Message)


def test_a_worker_says_when_its_matcher_is_too_old(address):
    with zmq.Context.instance().socket(zmq.ROUTER) as old, Sender(Link(address), "node", resend_seconds=0.3) as sender:
        old.bind(address)
        sender.offer(tracklet([VIEW]))
        old.send_multipart([old.recv_multipart()[0], b"SW\x01" + msgspec.msgpack.encode({"sequence": 0})])
        wait_for(lambda: "another version" in sender.trouble)


def test_tracklets_wait_for_the_matcher_and_arrive_in_order(address):
    with Sender(Link(address), "node", resend_seconds=0.2) as sender:
        for track in range(20):
            sender.offer(tracklet([VIEW], track))
        assert not sender.flush(0.3)
        with matcher(address) as received:
            assert sender.flush(10)
    assert [each.body.track for each in received] == list(range(20))


def test_a_message_is_not_acknowledged_until_it_is_handled_and_then_is_handled_once(address):
    attempts = []

    def handle(received):
        attempts.append(received.sequence)
        if len(attempts) < 3:
            raise OSError("disk full")
        threading.Event().wait(0.5)

    before = dropped("duplicate")
    with matcher(address, handle=handle), Sender(Link(address), "node", resend_seconds=0.15) as sender:
        sender.offer(tracklet([VIEW]))
        assert sender.flush(10)
        wait_for(lambda: dropped("duplicate") > before)
    assert attempts == [1, 1, 1]


def test_a_full_backlog_drops_superseded_updates_first_and_counts_them(address):
    def count(reason):
        return metrics.WORKER.get_sample_value("streamwatch_tracklets_dropped_total", {"reason": reason})

    before = count("superseded"), count("backlog")
    with Sender(Link(address), "node", backlog_bytes=4.5 * len(message()), resend_seconds=0.2) as sender:
        for track, look in (1, 1), (2, 1), (3, 1), (3, 2), (4, 1), (5, 1):
            sender.offer(tracklet([VIEW], track, look))
        with matcher(address) as received:
            assert sender.flush(10)
    assert [(each.body.track, each.body.update) for each in received] == [(1, 1), (3, 2), (4, 1), (5, 1)]
    assert (count("superseded"), count("backlog")) == (before[0] + 1, before[1] + 1)


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        ([b""], "malformed"),
        ([b"SW\x01\xc1"], "malformed"),
        ([message()[:-9]], "malformed"),
        ([message().replace(b"\xa5width", b"\xa5wodth")], "malformed"),
        ([message(), b"more"], "malformed"),
        ([b"SW\x03" + message()[3:]], "version"),
        ([message() + bytes(2 << 20)], "oversized"),
    ],
    ids=range(7),
)
def test_a_bad_message_is_counted_and_the_matcher_carries_on(frames, reason, address):
    before = dropped(reason)
    with matcher(address) as received, zmq.Context.instance().socket(zmq.DEALER) as socket:
        socket.connect(address)
        socket.send_multipart(frames)
        socket.send(message())
        wait_for(lambda: received)
    assert (len(received), dropped(reason)) == (1, before + 1)


@pytest.mark.parametrize(
    "unreadable",
    [
        msgspec.structs.replace(tracklet([VIEW], 1), source="nul\0"),
        tracklet([VIEW] * 9, 1),
        msgspec.structs.replace(tracklet([VIEW], 1), source="x" * (9 << 20)),
    ],
    ids=["bad text", "too many views", "too large"],
)
def test_a_message_that_the_matcher_cannot_read_is_counted_and_the_worker_goes_on(unreadable, address):
    def refused():
        return metrics.WORKER.get_sample_value("streamwatch_tracklets_dropped_total", {"reason": "refused"})

    before = refused()
    with matcher(address) as received, Sender(Link(address), "node") as sender:
        for each in *[tracklet([VIEW], 2)] * 130, unreadable, tracklet([VIEW], 3):
            sender.offer(each)
            assert sender.flush(10)
    assert [each.body.track for each in received[-2:]] == [2, 3] and refused() == before + 1


def test_a_match_is_answered_and_its_scene_overtakes_the_backlog(address):
    received = []

    def handle(message):
        received.append(message.body)
        return wire.Acknowledgement(
            message.sequence, matched=isinstance(message.body, Tracklet) and message.body.track == 1
        )

    def on_answer(body, answer):
        for each in (Clip("door", 1, bytes(MAX_CLIP_BYTES)), Scene("door", 1, b"")) if answer.matched else ():
            sender.offer(each)

    with Sender(Link(address), "node", 20e6, on_answer=on_answer) as sender:
        for track in range(4):
            sender.offer(tracklet([VIEW], track))
        with matcher(address, handle=handle):
            assert sender.flush(20)
    assert [type(each) for each in received] == [Tracklet, Tracklet, Scene, Tracklet, Tracklet, Clip]


def test_off_loopback_the_settings_need_keys():
    for exposed in "tcp://0.0.0.0:9751", "tcp://*:9751", "tcp://matcher.example:9751", "tcp://[::]:9751":
        with pytest.raises(ValueError, match="needs secret_key"):
            Transport(address=exposed)


def test_only_listed_workers_get_in_and_a_refused_one_says_why(address, tmp_path):
    streamwatch("keys", "new", "matcher", "--dir", tmp_path)
    assert (tmp_path / "matcher.key_secret").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="exists already"):
        keys.create(tmp_path, "matcher")
    public, secret = keys.create(tmp_path, "gate")
    (allowed := tmp_path / "workers").mkdir()
    guarded = Transport(address=address, secret_key=tmp_path / "matcher.key_secret", worker_keys=allowed)

    def worker(matcher_key):
        settings = matcher_key and Transport(address=address, secret_key=secret, matcher_key=matcher_key)
        return Sender(Link(address, settings), "claims to be another", resend_seconds=0.3)

    with matcher(address, guarded) as received:
        for wrong in None, public:
            with worker(wrong) as sender:
                sender.offer(tracklet([VIEW]))
                wait_for(lambda: "the handshake failed" in sender.trouble, 10, lambda: sender.trouble)
        with worker(tmp_path / "matcher.key") as sender:
            sender.offer(tracklet([VIEW]))
            wait_for(lambda: "refuses this worker's key" in sender.trouble, 10, lambda: sender.trouble)
            assert not received
            (allowed / "gate.key").write_bytes(public.read_bytes())
            assert sender.flush(10)
    assert [each.node for each in received] == ["gate"]
