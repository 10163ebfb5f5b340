"""Cameras with bad clocks, lossy streams, odd protocols and certificates of their own, and those of no use."""

import datetime
import re
from contextlib import closing
from itertools import cycle, islice

import av
import cv2
import numpy as np
import pytest
import trustme
from scripted_cameras import RATE, Script, ScriptedCamera, encoded, mjpeg
from servers import Hook, Service
from support import ALIGNER, FINDER, LENS, pictures, walker

from streamwatch.config.cameras import Speed
from streamwatch.service.doctor.cameras import check_camera
from streamwatch.simulation.corridor import film
from streamwatch.simulation.filming import Camera
from streamwatch.tracking.worker import Worker
from streamwatch.video import live
from streamwatch.video.connecting import WRONG_LOGIN, SourceError
from streamwatch.video.faults import PictureCheck
from streamwatch.video.frame import Frame
from streamwatch.video.timestamps import LiveClock

X265 = "log-level=none:pools=none:scenecut=0:repeat-headers=1:"


@pytest.fixture(scope="module")
def scene():
    return list(pictures([walker(5)], seconds=2, rate=RATE))


@pytest.fixture(scope="module")
def h264(scene):
    return encoded(scene * 2)


def first_frames(camera, count, counts=None):
    with closing(live.frames(live.Feed(camera, counts=counts or live.Counts()))) as frames:
        return list(islice(filter(None, frames), count))


BAD_CLOCKS = {
    "steps back 2 s": lambda n: n / RATE - 2 * (n >= 20),
    "steps back a day": lambda n: n / RATE - 900 * (n >= 20),
    "one stamp ahead": lambda n: n / RATE + 2 * (n % 20 == 15),
    "stamps 25 and sends 21": lambda n: n / RATE * 21 / 25,
    "stamps 25 and sends 5": lambda n: n / RATE / 5,
    "runs fast": lambda n: 2 * n / RATE,
    "stands still": lambda n: 0,
}


@pytest.mark.parametrize("clock", BAD_CLOCKS)
def test_frames_are_timed_by_their_arrival_whatever_the_cameras_clock_does(clock):
    timing = LiveClock()
    times = np.array([timing.advance(BAD_CLOCKS[clock](n), 50 + n / RATE) for n in range(2000)])
    assert np.diff(times).min() > 0 and np.abs(times - 50 - np.arange(2000) / RATE).max() < 0.6


def test_frames_that_arrive_in_bursts_are_spaced_out():
    timing = LiveClock()
    times = [timing.advance(n / RATE, (n // 10 + 1) * 10 / RATE) for n in range(100)]
    assert np.diff(times[20:]) == pytest.approx(1 / RATE, abs=0.01)


@pytest.mark.parametrize("clock", ["steps back 2 s", "steps back a day", "one stamp ahead", "stamps 25 and sends 5"])
def test_no_frame_is_dropped_for_a_bad_clock(clock, h264):
    with ScriptedCamera(Script(h264, stamp=BAD_CLOCKS[clock])) as server:
        frames = first_frames(server.camera(), 50, counts := live.Counts())
    assert (counts.slow, counts.damaged, counts.received) == (0, 0, 50) and frames[-1].time > frames[20].time + 0.5


def test_long_gop_h265_is_connected_to_again_after_a_loss(scene, monkeypatch):
    monkeypatch.setattr(live, "KEYFRAME_PATIENCE", 0.5)
    frames = encoded(scene * 2, "libx265", g="1000", **{"x265-params": X265})
    with ScriptedCamera(Script(frames, h265=True, lost=lambda *place: place == (1, 10))) as server:
        shown = first_frames(server.camera(), 20, counts := live.Counts())
    assert server.plays == 2 and counts.damaged > 5
    assert all(np.array_equal(first.luma, again.luma) for first, again in zip(shown, shown[10:], strict=False))


def test_intra_refresh_h265_gives_pictures_when_joined_in_mid_stream(scene):
    frames = encoded(scene * 3, "libx265", **{"x265-params": X265 + "intra-refresh=1:ref=1"})
    headers = frames[0][: re.search(b"\0\0\1[\x26\x28]", frames[0]).start()]
    with ScriptedCamera(Script([headers + frames[13], *frames[14:]], h265=True, rate=50)) as server:
        last = first_frames(server.camera(), 30)[-1]
    assert np.abs(last.cut(last.bounds, (320, 240)).astype(int) - scene[25]).mean() < 10


@pytest.mark.parametrize("noise", [0, 2])
def test_b_frames_and_skipped_packets_keep_their_order_and_a_brief_visitor_shows(noise):
    visit = film([walker(5, 2.2, 2.7)], LENS, Camera(seconds=3.6, noise=noise), RATE)
    frames = encoded(list(visit), tune="film", preset="veryfast", g="25", bf="2", sc_threshold="0")
    worker, counts, seen = Worker("door", FINDER, ALIGNER), live.Counts(), []
    with ScriptedCamera(Script(frames)) as server, pytest.raises(SourceError, match="ended"):
        for frame in filter(None, live.frames(live.Feed(server.camera(), counts=counts, need=worker.need))):
            worker.process(frame)
            seen.append(frame.time)
    assert worker.faces_seen and seen == sorted(seen) and counts.damaged == 0
    assert (counts.decoded < counts.received - 8) == (noise == 0)


MD5, SHA = (f'Digest realm="a", nonce="1", algorithm={each}' for each in ("MD5", "SHA-256"))


@pytest.mark.parametrize("http", [None, ("", [])])
def test_a_digest_that_ffmpeg_lacks_is_not_called_a_wrong_password(http):
    for challenges, message in ((SHA,), "SHA-256 digest"), ((MD5, SHA), "MD5 alone"), ((SHA, MD5), WRONG_LOGIN):
        with (
            ScriptedCamera(Script(challenges=challenges, http=http)) as server,
            pytest.raises(SourceError, match=message),
        ):
            first_frames(server.camera(), 1)


def test_a_camera_that_takes_five_seconds_to_describe_itself_connects(h264):
    with ScriptedCamera(Script(h264, describe_seconds=5)) as server:
        assert len(first_frames(server.camera(), 3)) == 3


@pytest.mark.parametrize("kind", ["flv", "mpegts", "charset"])
def test_other_streams_over_http_connect(kind, scene):
    if kind == "charset":
        http = mjpeg(scene, "image/jpeg; charset=UTF-8")
    else:
        data = encoded(scene * 2, container=kind)
        http = "video/x-flv", [data[at : at + 4000] for at in range(0, len(data), 4000)]
    with ScriptedCamera(Script(http=http)) as server:
        assert [frame.bounds.width for frame in first_frames(server.camera(), 10)] == [320] * 10


@pytest.fixture(params=["rtsps", "https"])
def secure(request, scene, h264):
    return Script(h264) if request.param == "rtsps" else Script(http=mjpeg(scene * 2))


def test_an_unknown_certificate_gets_no_password_until_the_setting_that_doctor_prints_is_made(secure):
    with ScriptedCamera(secure, trustme.CA().issue_cert("ipcam.invalid")) as server:
        with pytest.raises(SourceError, match="not trusted") as refusal:
            check_camera(server.camera(), Speed(), None)
        with pytest.raises(SourceError, match="not the one"):
            first_frames(server.camera(fingerprint="ab" * 32), 1)
        assert server.requests == []
        fingerprint = re.search(r'fingerprint = "(\w+)"', str(refusal.value))[1]
        assert first_frames(server.camera(fingerprint=fingerprint), 1)


def test_an_authority_is_trusted_for_the_right_name_only(secure, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trust := tmp_path / "ca.pem")
    with ScriptedCamera(secure, authority.issue_cert("127.0.0.1")) as server:
        assert first_frames(server.camera(trust=trust), 1)
        monkeypatch.setenv("SSL_CERT_FILE", str(trust))
        assert first_frames(server.camera(), 1)
    expired = authority.issue_cert("127.0.0.1", not_after=datetime.datetime(2020, 1, 1))
    for certificate, cause in (authority.issue_cert("other.invalid"), "mismatch"), (expired, "camera's clock"):
        with ScriptedCamera(secure, certificate) as server, pytest.raises(SourceError, match=cause):
            first_frames(server.camera(trust=trust), 1)


def test_a_certificate_swapped_after_the_check_gets_no_request(secure, tmp_path, monkeypatch):
    authority, opening = trustme.CA(), av.open
    authority.cert_pem.write_to_path(trust := tmp_path / "ca.pem")
    with ScriptedCamera(secure, authority.issue_cert("127.0.0.1")) as server:

        def swap_and_open(*arguments, **options):
            trustme.CA().issue_cert("127.0.0.1").configure_cert(server.tls)
            return opening(*arguments, **options)

        monkeypatch.setattr(av, "open", swap_and_open)
        with pytest.raises(SourceError):
            first_frames(server.camera(trust=trust), 1)
    assert server.requests == []


def with_clock(image, number):
    return cv2.putText(image.copy(), f"12:00:{number // 5:02}", (4, 14), (255, 255, 255), cv2.FontFace("sans"), 12)[1]


def noisy(image, number, strength=2):
    return cv2.add(image, np.random.default_rng(number).normal(0, strength, image.shape), dtype=cv2.CV_8U)


GLOW = np.dstack([np.add.outer(np.arange(240) / 4, np.arange(320) / 5).astype(np.uint8)] * 3)
PICTURES = {
    "black": ("covered", lambda still, n: with_clock(noisy(still * 0 + 12, n, 6), n)),
    "a hand on the lens": ("covered", lambda still, n: noisy(GLOW, n)),
    "frozen": ("frozen", lambda still, n: still),
    "still": (None, lambda still, n: noisy(still, n)),
    "still, with noise reduction": (None, lambda still, n: noisy(still, n, 0.7)),
    "dim": (None, lambda still, n: noisy(still // 5, n)),
}


@pytest.mark.parametrize(
    "options",
    [{}, {"crf": "-1", "b": "300k", "maxrate": "300k", "bufsize": "300k"}, {"codec": "libx265", "x265-params": X265}],
)
@pytest.mark.parametrize("kind", PICTURES)
def test_a_covered_or_frozen_picture_is_told_from_a_still_one(kind, options, scene):
    (fault, draw), check = PICTURES[kind], PictureCheck()
    decoder = av.CodecContext.create("hevc" if "codec" in options else "h264", "r")
    for number, data in enumerate(
        encoded([draw(scene[0], n) for n in range(100 if fault == "frozen" else 40)], **options)
    ):
        for picture in decoder.decode(av.Packet(data)):
            check.see(Frame(picture, number / 2))
    assert check.fault == fault


def test_the_service_and_doctor_report_cameras_that_are_up_but_of_no_use(scene, h264, store, tmp_path):
    scripts = {
        "covered": Script(http=mjpeg([scene[0] * 0] * 300), rate=5),
        "frozen": Script(http=mjpeg([scene[0]] * 300), rate=5),
        "unanalysed": Script(list(islice(cycle(h264[1:10]), 300)), rate=5),
    }
    covered, frozen, unanalysed = servers = [ScriptedCamera(script) for script in scripts.values()]
    with covered, frozen, unanalysed, Hook() as hook:
        settings = f'silent_after_seconds = 3\n[[webhook]]\nurl = "{hook.url}"\nreport_silence = true\n'
        for name, server in zip(scripts, servers, strict=True):
            settings += f'[[camera]]\nname = "{name}"\nsource = "{server.source}"\n'
        with Service(tmp_path, "run", settings) as service:
            for server, message in (covered, "may be covered"), (frozen, "frozen"):
                with pytest.raises(SourceError, match=message):
                    check_camera(server.camera(), Speed(), None)
            service.expect(lambda: all(service.metric("camera_fault", camera=f, fault=f) for f in scripts), 60)
            service.expect(lambda: {each["source"] for each in hook.messages("silence")} == set(scripts))
            assert service.metric("camera_up") == 0
