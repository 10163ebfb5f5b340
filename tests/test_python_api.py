import doctest
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import orl
import pytest
from support import GALLERY, ROOT, clip, pictures, walker

import streamwatch
from streamwatch import InputError

PHOTO = GALLERY / "subject-05.jpg"


@pytest.fixture(scope="module")
def searcher():
    return streamwatch.Searcher(PHOTO.read_bytes())


def python(script, cwd):
    (cwd / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], cwd=cwd, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    monkeypatch.chdir(tmp_path)
    page = str(ROOT / "docs" / "python.md")
    failed, tried = doctest.testfile(page, module_relative=False, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert failed == 0 and tried > 15
    assert (tmp_path / "report.html").read_text().count("<video") == 3


def test_a_script_without_a_main_guard_searches_several_files(tmp_path):
    shutil.copy(clip(tmp_path / "a.mp4", [walker(5)]), tmp_path / "b.mp4")
    script = f"""import streamwatch
print("once")
print([lead.source for lead in streamwatch.search(["a.mp4", "b.mp4"], {str(PHOTO)!r}, best=2).leads])"""
    assert python(script, tmp_path) == "once\n['a.mp4', 'b.mp4']\n"


def test_importing_loads_no_library_and_the_package_is_typed(tmp_path):
    script = "import sys\nbefore = set(sys.modules)\nimport streamwatch\nprint(*set(sys.modules) - before)"
    assert python(script, tmp_path).split() == ["streamwatch"]
    assert streamwatch.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (ROOT / "streamwatch" / "py.typed").exists()
    assert all(getattr(streamwatch, name) for name in dir(streamwatch))


def test_arrays_serve_as_photos_and_footage_in_any_layout():
    frames = np.array(list(pictures([walker(5)])))[:, :239, :319, ::-1]
    result = streamwatch.search(frames, [orl.photo(5, 1)[..., 0], orl.photo(5, 2)[..., ::-1]], fps=10)
    [lead] = result.leads
    assert (lead.person, lead.passed, result.coverage.seconds) == ("unnamed", True, pytest.approx(2))
    assert lead.scene.startswith(b"\xff\xd8") and lead.faces[0].shape[2] == 3
    assert all(len(repr(each)) < 120 for each in (result, lead, result.coverage, *result.coverage.files))
    with pytest.raises(InputError, match="cut from files"):
        result.write_clips("clips")


def test_a_feed_takes_any_clock_and_names_its_pauses(searcher):
    feed, frame = searcher.feed(), np.zeros((48, 64), np.uint8)
    for seconds in 1.8e9, 1.8e9 + 1, 1.8e9 + 11:
        assert feed.add(frame, seconds) == []
    for wrong in 1.8e9 + 11, float("nan"):
        with pytest.raises(InputError, match="after the one before"):
            feed.add(frame, wrong)
    coverage = feed.finish().coverage
    assert (coverage.seconds, coverage.share_missed) == (2, None)
    assert coverage.problems == ["frames: 0:01.0 to 0:11.0 not covered: no frames"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda searcher: searcher.search("gone.mp4"), "gone.mp4: No such file"),
        (lambda searcher: searcher.search([]), "no footage"),
        (lambda searcher: searcher.search("gone.mp4", best=0), "best must be"),
        (lambda searcher: searcher.search([np.zeros((8, 8, 3), np.uint8)]), "need `fps`"),
        (lambda searcher: searcher.search([np.zeros((8, 8, 3))], fps=5), "float64"),
        (lambda _: streamwatch.Searcher(PHOTO, false_alert_rate=5), "false_alert_rate"),
        (lambda _: streamwatch.Searcher(PHOTO, method="magic"), "magic"),
        (lambda _: streamwatch.compare(PHOTO, "gone.jpg"), "gone.jpg: No such file"),
        (lambda _: streamwatch.compare(np.zeros((64, 64), np.uint8), PHOTO), "the first picture: no face found"),
    ],
)
def test_bad_input_is_explained(searcher, call, message):
    with pytest.raises(InputError, match=message):
        call(searcher)
