import subprocess
import sys
import tomllib
import zipfile

from support import IN_CLIP, ROOT, streamwatch

from streamwatch.simulation import samples


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*-py3-none-any.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    script = "import streamwatch.cli; print(streamwatch.__file__); streamwatch.cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"], cwd=tmp_path / "site", capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith(str(tmp_path))
    assert all(name in done.stdout for name in IN_CLIP)
    subprocess.run([sys.executable, "-c", script, "init", tmp_path / "etc"], cwd=tmp_path / "site", check=True)


def test_no_library_starts_its_telemetry(tmp_path):
    """ONNX Runtime's begins by writing a device id to the home folder. The bare environment inherits no opt-out."""
    streamwatch("demo", env={"HOME": str(tmp_path)})
    assert [*tmp_path.iterdir()] == []


def test_only_the_headless_opencv_is_locked():
    names = {package["name"] for package in tomllib.loads((ROOT / "uv.lock").read_text())["package"]}
    assert {name for name in names if name.startswith("opencv")} == {"opencv-python-headless"}


def test_the_samples_stay_small():
    assert sum(path.stat().st_size for path in samples.folder().rglob("*")) < 3_000_000


def test_help_does_not_load_the_heavy_libraries():
    script = "import sys, streamwatch.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "cv2", "av", "sqlalchemy", "rich.console"} & set(loaded)
