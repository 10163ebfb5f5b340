"""Footage as recorders and installers deliver it gives the result of the clean file."""

import os
import shutil
from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from scripted_cameras import Script, ScriptedCamera, encoded
from support import ALIGNER, FINDER, GALLERY, IN_CLIP, clip, json_lines, people, pictures, streamwatch, walker
from test_footage import assert_found_at, encode

from streamwatch.config.cameras import Camera, Speed
from streamwatch.replay.inputs import footage_in
from streamwatch.service.doctor.cameras import check_camera
from streamwatch.simulation.video import write_video
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.worker import Worker
from streamwatch.video import live
from streamwatch.video.footage import Footage
from streamwatch.video.timestamps import FileClock
from streamwatch.video.zones import Zones


@pytest.fixture(scope="module")
def scene():
    """Three seconds, with an enrolled person on the left in the last two."""
    return list(pictures([walker(5, 1, 3, sideways=(-0.4, -0.1))], seconds=3))


@pytest.fixture(scope="module")
def clean(scene, replay, tmp_path_factory):
    return replay(encode(tmp_path_factory.mktemp("clean") / "a.mp4", scene))


def halved(image):
    return cv2.resize(image, None, fx=0.5, fy=1, interpolation=cv2.INTER_AREA)


DISTORTIONS = {
    "turned by 90° clockwise": lambda image: np.rot90(image, 1),
    "turned by 180° clockwise": lambda image: np.rot90(image, 2),
    "turned by 270° clockwise": lambda image: np.rot90(image, 3),
    "stretched from 160×240 to 4:3": halved,
    "stretched from 320×120 to 4:3": lambda image: image[::2],
}


@pytest.mark.parametrize("assumed", DISTORTIONS)
def test_the_geometry_is_found_from_the_faces_and_stated(assumed, scene, clean, replay, tmp_path):
    result = replay(encode(tmp_path / "a.mp4", [DISTORTIONS[assumed](image) for image in scene]))
    assert_found_at(result, 1)
    assert (clean.assumed, result.assumed) == ([], [assumed])
    # The box is where a player shows the face.
    best, mask = result.alerts[0].best, np.zeros((240, 320), np.uint8)
    x, y, width, height = map(round, min(clean.alerts[0].best.views, key=lambda v: abs(v.time - best.box_time)).box)
    mask[y : y + height, x : x + width] = 255
    assert best.box == pytest.approx(cv2.boundingRect(np.ascontiguousarray(DISTORTIONS[assumed](mask))), abs=16)


@pytest.mark.parametrize(("size", "whole"), [((960, 1080), (1920, 1080)), ((704, 288), (704, 576))])
def test_a_recorders_usual_size_is_stretched_without_waiting_for_a_face(size, whole, tmp_path):
    with Footage(encode(tmp_path / "a.mp4", [np.zeros((*size[::-1], 3), np.uint8)])) as footage:
        assert Straightener(FINDER).straightened(next(footage.frames())).bounds[2:] == whole


def test_square_pixels_at_such_a_size_are_found_out(scene, replay, tmp_path):
    result = replay(encode(tmp_path / "a.mp4", [np.pad(image, ((0, 0), (0, 384), (0, 0))) for image in scene]))
    assert_found_at(result, 1)
    assert result.assumed == []


def test_the_settings_overrule_the_faces(scene, tmp_path):
    path = encode(tmp_path / "a.mp4", [np.rot90(halved(image)) for image in scene])
    command = "replay", path, "--gallery", GALLERY, "--json"
    right = streamwatch(*command, "--rotate", 90, "--aspect", "3:4", "--video", tmp_path / "drawn.mp4")
    assert [alert["person"] for alert in json_lines(right)] == ["subject-05"] and "clockwise" not in right.stderr
    assert streamwatch(*command, "--rotate", 0, "--aspect", "3:2").stdout == ""
    assert "such as" in streamwatch(*command, "--aspect", "wide", status=2).stderr


def test_a_live_camera_is_turned_upright_too(scene):
    with ScriptedCamera(Script(encoded([cv2.flip(image, -1) for image in scene[10:] * 9]))) as server:
        assert "turned by 180°" in check_camera(server.camera(), Speed(), None)
        assert "turned" not in (text := check_camera(server.camera(rotate=180), Speed(), None)) and "eye" in text


def test_an_ignore_zone_stays_on_its_part_of_a_picture_that_is_turned(tmp_path):
    both = pictures([walker(5, sideways=(-0.3, -0.3)), walker(10, sideways=(0.3, 0.3))])
    right_half = Zones([[(0.5, 0), (1, 0), (1, 1), (0.5, 1)]])
    worker = Worker("door", FINDER, ALIGNER, right_half, straightener=Straightener(FINDER))
    with Footage(encode(tmp_path / "a.mp4", [np.rot90(image, 2) for image in both])) as footage:
        tracklets = [each for frame in footage.frames() for each in worker.process(frame)]
    assert worker.straightener.corrections == 1 and len(worker.tracks) == 1
    assert all(view.box[0] < 160 for each in tracklets for view in each.views)


@pytest.mark.parametrize("flagged", [False, True])
def test_interlaced_video_is_searched_in_one_field(flagged, replay, tmp_path):
    fields = list(pictures([walker(5, 1, 2, sideways=(-0.6, 0.6))], seconds=2, rate=40))
    for first, second in zip(fields[::2], fields[1::2], strict=True):
        first[1::2] = second[1::2]
    write_video(tmp_path / "a.mp4", fields[::2], 20, **({"flags": "+ildct+ilme"} if flagged else {}))
    result = replay(tmp_path / "a.mp4")
    assert people(result) == ["subject-05"] and "interlaced" in result.assumed[0]


def test_a_striped_shirt_is_not_interlacing(scene, replay, tmp_path):
    striped = [image.copy() for image in scene]
    for number, image in enumerate(striped[10:]):
        image[150:164:2, 70 + 3 * number : 84 + 3 * number] = 220
    assert replay(encode(tmp_path / "a.mp4", striped)).assumed == []


@pytest.mark.parametrize("rate", [5, 1, 0.5])
def test_a_time_lapse_gives_the_people_of_its_true_rate(rate, replay, tmp_path):
    walkers = [walker(int(name[-2:]), 5.5 + 8 * n, 9.5 + 8 * n, depth=(3, 2.4)) for n, name in enumerate(IN_CLIP)]
    frames = list(pictures(walkers, seconds=30, rate=rate))
    for name, stamped in ("true.mp4", Fraction(rate)), ("lapse.mp4", 30):
        write_video(tmp_path / name, frames, stamped, 16)
    true, lapse = replay(tmp_path / "true.mp4"), replay(tmp_path / "lapse.mp4")
    assert set(people(lapse)) >= set(people(true)) != set() and "time-lapse" in lapse.assumed[0]
    assert lapse.alerts[-1].best.end <= lapse.seconds == pytest.approx(rate, abs=0.1)


def write_tracks(path, *tracks):
    with av.open(path, "w") as file:
        streams = [file.add_stream("libx264", 10, options={"preset": "veryfast", "crf": "18"}) for _ in tracks]
        for stream in streams:
            stream.codec_context.width, stream.codec_context.height = 320, 240
        for stream, images in zip(streams, tracks, strict=True):
            for image in images:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            file.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_each_video_track_is_searched_and_leads_say_which(name, scene, tmp_path):
    path = write_tracks(tmp_path / name, scene[:1], scene[:10] * 3, scene, scene)
    options = "--gallery", GALLERY, "--json", "--report", tmp_path / "a.html", "--video", tmp_path / "drawn.mp4"
    leads = json_lines(streamwatch("replay", path, *options))
    assert [(lead["source"], lead["video_track"]) for lead in leads] == [(str(path), 3), (str(path), 4)]
    assert "video track 4" in (tmp_path / "a.html").read_text()


def test_a_live_source_with_two_video_tracks_says_which_is_watched(scene, tmp_path):
    source = str(write_tracks(tmp_path / "a.mp4", scene[9::-1] + scene[:1], scene[20:]))
    with Footage(tmp_path / "a.mp4", video_track=2) as footage:
        second = next(footage.frames()).luma
    chosen = next(filter(None, live.frames(live.Feed(Camera(name="door", source=source, video_track=2)))))
    assert np.array_equal(chosen.luma, second)
    assert "first of its 2 video tracks" in check_camera(Camera(name="door", source=source), Speed(), None)


def test_a_preview_before_the_only_camera_is_passed_over(scene, replay, tmp_path):
    result = replay(write_tracks(tmp_path / "a.mp4", scene[:1], scene))
    assert_found_at(result, 1)
    assert result.video_track(result.alerts[0].best) == 2


def test_everything_in_a_folder_is_searched_or_named(scene, tmp_path):
    folder = tmp_path / "export"
    (folder / "locked").mkdir(parents=True)
    encode(folder / "a.irf", scene, container="h264")
    encode(folder / "b.g64", scene, "mpeg2video", container="mpeg")
    encode(folder / "c", scene, container="mp4")
    shutil.copy(GALLERY / "subject-05.jpg", folder)
    for name in "notes.txt", "index.bin", ".DS_Store":
        (folder / name).write_text("notes\n" * 900)
    os.mkfifo(folder / "pipe")
    (folder / "disk").symlink_to(tmp_path / "unmounted")
    (folder / "loop").symlink_to(folder / "loop")
    done = streamwatch("replay", folder, "--gallery", GALLERY, "--json", status=2)
    assert [lead["source"] for lead in json_lines(done)] == [str(folder / name) for name in ("a.irf", "b.g64", "c")]
    assert "Skipped 5" in done.stderr and "disk: the link leads nowhere" in done.stderr and "loop: " in done.stderr


def test_a_folder_that_cannot_be_read_is_named_and_stops_nothing(scene, replay, tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    encode(tmp_path / "z.mp4", scene)
    listing = type(tmp_path).iterdir

    def as_a_user(path):  # Permissions do not stop root, as whom tests may run.
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listing(path)

    monkeypatch.setattr(type(tmp_path), "iterdir", as_a_user)
    locked, rest = map(replay, footage_in([tmp_path], pytest.fail))
    assert (locked.path.name, locked.error, people(rest)) == ("locked", "Permission denied", ["subject-05"])


@pytest.mark.parametrize(
    ("error", "drift"),
    [
        (lambda n: -2 * (n >= 30), -2),
        (lambda n: 2 * (n == 30), 0),
        (lambda n: -60 * (n == 30), 0),
        (lambda n: -(n % 10) / 10, 0),
    ],
)
def test_a_files_time_always_advances_whatever_its_timestamps_do(error, drift):
    clock, stamps = FileClock(0, 10), [round(n / 10 + error(n), 3) for n in range(302)]
    times = [clock.advance(*pair) for pair in pairwise(stamps)]
    assert (
        np.diff(times).min() > 0.01 and np.diff(times).max() < 0.5 and times[300] == pytest.approx(30 + drift, abs=0.3)
    )


def test_a_very_short_file_is_not_taken_for_a_time_lapse(replay, tmp_path):
    result = replay(clip(tmp_path / "a.mp4", [walker(5)], seconds=0.4))
    assert (people(result), result.counts["match"], result.assumed) == (["subject-05"], 1, [])


def test_in_a_long_time_lapse_people_who_stand_in_one_place_in_turn_are_kept_apart(replay, tmp_path):
    queue = [
        walker(person, n - 0.1, n + 0.1, (0, 0), (2.6, 2.6))
        for n, person in enumerate([5, 2, 10, 0, 0, 0, 0, 0, 3, 30, 4], 2)
        if person
    ]
    write_video(tmp_path / "a.mp4", pictures(queue, seconds=18, rate=1), 30, 16)
    assert people(replay(tmp_path / "a.mp4")) == IN_CLIP
