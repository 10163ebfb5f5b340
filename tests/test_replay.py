import os
import re
import shutil
import tracemalloc

import av
import numpy as np
import pytest
from looping import loop
from support import CLIP, GALLERY, IN_CLIP, clip, json_lines, streamwatch, walker

from streamwatch.replay.one_file import Replayer
from streamwatch.replay.results import Keep

FIELDS = {
    "source",
    "track",
    "start",
    "end",
    "verdict",
    "person",
    "candidates",
    "eye_distance",
    "frames",
    "method",
    "box",
    "box_time",
}


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return clip(tmp_path_factory.mktemp("clip") / "short.mp4", [walker(5)])


def test_the_demo_finds_the_enrolled_people_and_writes_nothing(tmp_path):
    done = streamwatch("demo", cwd=tmp_path)
    assert re.findall(r"subject-\d+", done.stdout) == IN_CLIP
    assert "3 alerts" in done.stdout and "not an identification" in done.stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("method", ["mds", "s2r2"])
def test_json_lists_every_track_and_is_the_same_on_every_run(method):
    first, second = (
        streamwatch("replay", CLIP, "--gallery", GALLERY, "--json", "--all-tracks", "--method", method)
        for _ in range(2)
    )
    assert first.stdout == second.stdout
    tracks = json_lines(first)
    assert all(set(track) >= FIELDS and track["method"] == method for track in tracks)
    assert [track["person"] for track in tracks if track["verdict"] == "match"] == IN_CLIP
    assert [track["person"] for track in tracks if track["verdict"] == "no_match"] == [None] * 3


def test_an_unreadable_file_gets_one_line_and_the_others_still_run(short, tmp_path):
    (tmp_path / "week" / "monday").mkdir(parents=True)
    for name in "a.mp4", "monday/door_20260301_140500.MP4":
        shutil.copy(short, tmp_path / "week" / name)
    (tmp_path / "week" / "broken.mp4").write_text("not video")
    (tmp_path / "week" / "notes.txt").write_text("ignored")
    done = streamwatch(
        "replay",
        "week",
        "week/a.mp4",
        "gone.mp4",
        "--gallery",
        GALLERY,
        "--json",
        cwd=tmp_path,
        status=2,
        env=os.environ | {"TZ": "UTC-2"},
    )
    assert [(alert["source"], alert["seen_at"]) for alert in json_lines(done)] == [
        ("week/a.mp4", None),
        ("week/monday/door_20260301_140500.MP4", "2026-03-01T12:05:00.000+00:00"),
    ]
    assert done.stderr.splitlines()[:4] == [
        "Looking for 4 people, from 4 photos: subject-05 (1), subject-10 (1), subject-21 (1), subject-30 (1).",
        "Skipped 1 as hidden or not video: week/notes.txt",
        "week/broken.mp4: not a video in a known format",
        "gone.mp4: No such file or directory",
    ]


def test_the_report_is_self_contained_and_keeps_names_as_text(short, tmp_path):
    (tmp_path / "people").mkdir()
    shutil.copy(GALLERY / "subject-05.jpg", tmp_path / "people" / "<b>[red]Zoë \x1b[2J& Co.jpg")
    (tmp_path / "<i>.mp4").touch()
    arguments = short, tmp_path / "<i>.mp4", "--gallery", tmp_path / "people", "--method", "s2r2"
    done = streamwatch("replay", *arguments, "--report", tmp_path / "report.html", status=2)
    assert "<b>[red]Zoë [2J& Co" in done.stdout
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;[red]Zoë" in page and "&lt;i&gt;.mp4: the file is empty" in page
    assert "<b>" not in page and "<i>" not in page
    assert all(target.startswith(("data:image/jpeg", "#")) for target in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "Photo searched for" in page and "Reconstruction: computed, not a camera picture" in page


def test_the_annotated_video_marks_the_match(short, tmp_path):
    short = shutil.copy(short, tmp_path / os.fsdecode("Entrée.mp4".encode("latin-1")))
    done = streamwatch(
        "replay", short, "--gallery", GALLERY, "--video", tmp_path / "out.mp4", "--start-time", "2026-03-01 14:05"
    )
    assert "2026-03-01 14:05:00" in done.stdout
    with av.open(tmp_path / "out.mp4") as video:
        frames = list(video.decode(video=0))
    assert (len(frames), frames[-1].time) == (20, pytest.approx(1.9))
    amber = np.abs(frames[10].to_ndarray(format="bgr24").astype(int) - (0, 170, 255)).max(2) < 30
    assert amber.sum() > 500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--false-alert-rate", "5"], "--false-alert-rate must be"),
        (["--false-alert-rate", "nan"], "--false-alert-rate must be"),
        (["--start-time", "01/02/2026"], "ambiguous"),
        (["--video", CLIP], "would overwrite"),
        (["--report", "/no/such/folder/report.html"], "cannot be written"),
        (["--report", GALLERY], "not a file"),
        (["--photo", CLIP], "give one of them"),
        (["--clips", CLIP], "is a file, not a folder"),
        (["--best", "3", "--resume", "kept"], "nothing of strangers"),
        (["--method", "magic"], "magic"),
        (["--model", CLIP], "not a streamwatch model"),
        (["--encoder", CLIP], "not an ONNX face encoder"),
    ],
)
def test_bad_usage_is_explained(arguments, message):
    assert message in streamwatch("replay", CLIP, "--gallery", GALLERY, *arguments, status=2).stderr


def test_memory_does_not_grow_with_the_footage(recogniser, gallery, tmp_path):
    passing = clip(tmp_path / "a.mp4", [walker(5, end=0.6), walker(2, end=0.6, sideways=(0.5, 0.5))], seconds=3)
    replayer, held = Replayer(recogniser, gallery, Keep()), []
    replayer.replay(passing)
    tracemalloc.start()
    result = replayer.replay(
        loop(passing, tmp_path / "long.mp4", 24), lambda _: held.append(tracemalloc.get_traced_memory()[0])
    )
    tracemalloc.stop()
    assert (len(result.alerts), result.counts["no_match"]) == (1, 24)
    assert min(held[-150:]) - min(held[150:300]) < 500_000  # Keeping the tracks' views would take 2 MB.
