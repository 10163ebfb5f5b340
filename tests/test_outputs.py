"""A command's outputs replace none of the user's files, are private, and leave no hidden copy."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from servers import descendants, wait_for
from support import CLIP, GALLERY, ROOT, clip, streamwatch, walker

from streamwatch import outputs
from streamwatch.errors import InputError
from streamwatch.files import check_writable, save_picture, write_atomically
from streamwatch.matching.model_file import BUNDLED
from streamwatch.scratch import scratch_folder, sweep
from streamwatch.store.backup import back_up
from streamwatch.watchlist import bundle

KINDS = [each for each in vars(outputs).values() if isinstance(each, outputs.Output)]
PHOTO = GALLERY / "subject-05.jpg"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    footage = clip(folder / "door.mp4", [walker(5, end=1)], seconds=1)
    streamwatch("replay", footage, "--gallery", GALLERY, "--report", folder / "report", "--video", folder / "video")
    return folder


def test_an_output_replaces_its_own_kind_and_nothing_else(made, store, tmp_path):
    back_up(store, tmp_path / "backup", "test")
    bundle.export(store, tmp_path / "export", "test")
    save_picture(tmp_path / "picture", PHOTO.read_bytes())
    assert (cv2.imread(str(tmp_path / "picture")) == cv2.imread(str(PHOTO))).all()
    ours = {
        made / "report": outputs.REPORT,
        made / "video": outputs.VIDEO,
        tmp_path / "backup": outputs.BACKUP,
        tmp_path / "export": outputs.EXPORT,
        tmp_path / "picture": outputs.PICTURE,
        BUNDLED: outputs.MODEL,
        ROOT / "samples" / "hall" / "calibration.json": outputs.CALIBRATION,
    }
    assert all(path.stat().st_mode & 0o077 == 0 for path, kind in ours.items() if kind.private)
    (tmp_path / "link").symlink_to(tmp_path / "state" / "streamwatch.db")
    theirs = made / "door.mp4", PHOTO, ROOT / "pyproject.toml", tmp_path / "link", *(tmp_path / "state").iterdir()
    for path in *ours, *theirs:
        for kind in KINDS:
            if ours.get(path) is kind:
                check_writable(path, kind)
            else:
                with pytest.raises(InputError, match="is not an earlier"):
                    check_writable(path, kind)


def test_a_forgotten_output_name_costs_no_recording(made, tmp_path):
    first, second = (shutil.copy(made / "door.mp4", tmp_path / name) for name in ("a.mp4", "b.mp4"))
    done = streamwatch("replay", "--gallery", GALLERY, "--video", first, second, status=2)
    assert "is not an earlier annotated video" in done.stderr and first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(("before", "after"), [(0o640, 0o640), (0o400, 0o400), (0o644, 0o600)])
def test_rewriting_keeps_the_mode_unless_everybody_could_read_it(before, after, made, tmp_path):
    report = shutil.copy(made / "report", tmp_path / "report")
    report.chmod(before)
    write_atomically(report, b"new", outputs.REPORT)
    assert (report.stat().st_mode & 0o777, report.read_bytes()) == (after, b"new")


def test_a_sweep_spares_a_folder_in_use_and_what_a_link_names_wrongly(tmp_path):
    (tmp_path / "precious").mkdir()
    with scratch_folder(tmp_path) as folder:
        assert not sweep(tmp_path) and folder.exists()
    assert sweep(tmp_path)
    (tmp_path / ".streamwatch-link").symlink_to(tmp_path / "precious")
    sweep(tmp_path)
    assert [*(tmp_path / "precious").iterdir()] == []


def start(tmp_path, *arguments):
    (tmp_path / "tmp").mkdir()
    command = [sys.executable, "-m", "streamwatch", "replay", "--gallery", GALLERY, *arguments]
    return subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")}, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_video_is_gone_at_once_or_by_the_next_start(number, tmp_path):
    with start(tmp_path, CLIP, "--video", tmp_path / "out.mp4") as process:
        wait_for(lambda: [*tmp_path.glob(".*/output")], 120)
        process.send_signal(number)
    if number == signal.SIGKILL:
        assert [*tmp_path.glob(".*/output")]
        streamwatch("--version", env=os.environ | {"TMPDIR": str(tmp_path / "tmp")})
    assert [path.name for path in tmp_path.rglob("*")] == ["tmp"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_replays_workers_end_with_it(number, tmp_path):
    def running(pid):
        return Path(f"/proc/{pid}").exists() and ") Z" not in Path(f"/proc/{pid}/stat").read_text()

    with start(tmp_path, *(shutil.copy(CLIP, tmp_path / f"{n}.mp4") for n in range(4))) as process:
        wait_for(lambda: len(descendants(process.pid)) > 1, 60)
        workers = descendants(process.pid)
        process.send_signal(number)
    wait_for(lambda: not any(map(running, workers)))
