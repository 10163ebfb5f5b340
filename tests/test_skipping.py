"""The short cuts: undecoded stretches, pieces, the shortlist and 8-bit networks. None may lose anyone."""

import os

import av
import numpy as np
import pytest
from looping import loop
from support import CLIP, GALLERY, IN_CLIP, LENS, clip, json_lines, people, streamwatch, walker

from streamwatch.config.cameras import Speed
from streamwatch.replay.one_file import Replayer
from streamwatch.replay.pieces import cut_up, joined, whole
from streamwatch.replay.results import Keep
from streamwatch.simulation.corridor import film
from streamwatch.simulation.filming import Camera
from streamwatch.simulation.video import write_video
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame
from streamwatch.video.skipping import Need, Skipper

VISITS = (5, 4.45, 4.95), (10, 7.25, 7.75), (30, 10.55, 11.05)
ENCODINGS = {
    "plain": {"g": "20", "bf": "0", "sc_threshold": "0"},
    "constant rate": {
        "crf": None,
        "g": "20",
        "b": "400k",
        "maxrate": "400k",
        "bufsize": "400k",
        "x264-params": "nal-hrd=cbr",
    },
    "open GOP": {"g": "10", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"},
    "intra refresh": {"g": "10", "x264-params": "intra-refresh=1"},
    "long GOP": {"g": "100", "sc_threshold": "0"},
    "H.265": {"codec": "libx265", "preset": "ultrafast", "x265-params": "log-level=none:keyint=20:pools=none"},
}


@pytest.fixture(scope="module")
def visits():
    """Twelve seconds in which three people each show for half a second, with a sensor's noise and without."""
    walkers = [walker(*each, sideways=(0, 0.05), depth=(2.6, 2.5)) for each in VISITS]
    return {noise: list(film(walkers, LENS, Camera(seconds=12, noise=noise), 10)) for noise in (0, 3)}


def decoded_share(path, **speed):
    with Footage(path, Speed(**speed)) as footage:
        moments = list(footage.moments(lambda: Need.CHANGES))
    times = [each.time if isinstance(each, Frame) else each for each in moments]
    assert times == sorted(times) and footage.gaps == []
    return sum(isinstance(each, Frame) for each in moments) / len(moments), len(moments)


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_nobody_who_shows_for_half_a_second_is_lost(encoding, noise, visits, replay, tmp_path):
    write_video(tmp_path / "a.mp4", visits[noise], 10, **ENCODINGS[encoding])
    result = replay(tmp_path / "a.mp4")
    assert people(result) == IN_CLIP and not result.incomplete and result.seconds == pytest.approx(12, abs=0.2)
    assert [alert.best.start for alert in result.alerts] == pytest.approx([each[1] for each in VISITS], abs=0.3)


@pytest.mark.parametrize("encoding", ["plain", "open GOP", "H.265"])
def test_a_still_scene_goes_undecoded_only_where_its_packets_are_empty(encoding, visits, tmp_path):
    for noise, frames in visits.items():
        write_video(tmp_path / f"{noise}.mp4", frames[:40] * 3, 10, **ENCODINGS[encoding])
    share, frames = decoded_share(tmp_path / "0.mp4")
    assert share < 0.9 and frames == 120 and decoded_share(tmp_path / "0.mp4", longest_skip_seconds=0) == (1, 120)
    assert decoded_share(tmp_path / "3.mp4") == (1, 120)


def test_a_sleeping_camera_decodes_nothing_and_wakes_with_whole_pictures(tmp_path):
    with av.open(clip(tmp_path / "a.mp4", [walker(5, end=3)], seconds=3)) as file, av.open(tmp_path / "a.mp4") as again:
        skipper, packets = Skipper(file.streams.video[0], Speed()), list(file.demux())
        skipper.decoder.lose()
        asleep = [each for packet in packets[:25] for each in skipper.feed(packet, Need.NOTHING)]
        assert not skipper.decoder.damaged
        awake = list(skipper.feed(packets[25], Need.EVERY_FRAME))
        assert len(asleep) == 20 and not any(isinstance(each, av.VideoFrame) for each in asleep)
        assert np.array_equal(awake[-1].to_ndarray(), list(again.decode())[25].to_ndarray())


def summary(result):
    return [
        (a.best.person, pytest.approx(a.best.start, abs=0.3), pytest.approx(a.best.end, abs=0.3)) for a in result.alerts
    ]


def test_a_file_in_pieces_gives_the_alerts_and_tracks_of_one_piece(recogniser, gallery):
    keep = Keep(tracks=True, trails=True)
    replayer, pieces = Replayer(recogniser, gallery, keep), cut_up(whole(CLIP), seconds=3)
    together, apart = replayer.replay(CLIP), joined([replayer.replay_piece(piece) for piece in pieces], keep)
    assert len(pieces) >= 3 and summary(apart) == [(a.best.person, a.best.start, a.best.end) for a in together.alerts]
    assert (apart.counts, apart.seconds, apart.gaps) == (together.counts, together.seconds, [])
    assert sorted(apart.trails) == sorted(verdict.track for verdict in apart.tracks)


def test_a_long_file_gives_the_same_on_one_core_and_on_all(tmp_path):
    long = loop(clip(tmp_path / "a.mp4", [walker(5, 24, 26)], seconds=35, rate=5), tmp_path / "long.mp4", 3)
    first, second = (
        streamwatch("replay", long, "--gallery", GALLERY, "--json", preexec_fn=limit)
        for limit in (None, lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}))
    )
    assert len(cut_up(whole(long))) == 2 and first.stdout == second.stdout
    assert [round(alert["start"]) for alert in json_lines(first)] == [24, 59, 94]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('hardware_decoder = "abacus"', "speed.hardware_decoder: this FFmpeg knows"),
        ('provider = "AbacusExecutionProvider"', "speed.provider: this ONNX Runtime offers CPUExecutionProvider"),
    ],
)
def test_a_device_that_is_absent_is_named(setting, message, tmp_path):
    (tmp_path / "a.toml").write_text(f"[speed]\n{setting}")
    assert (
        message in streamwatch("replay", CLIP, "--gallery", GALLERY, "--config", tmp_path / "a.toml", status=2).stderr
    )
