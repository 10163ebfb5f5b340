"""`streamwatch init`."""

import re
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from servers import Program, free_port, tool
from support import streamwatch

from streamwatch import config
from streamwatch.service import setup
from streamwatch.simulation.onvif_device import PASSWORD, USERNAME, Abilities
from streamwatch.simulation.rig import Rig


@pytest.mark.parametrize("role", ["run", "worker", "matcher"])
def test_the_settings_load_also_with_every_example_turned_on_and_the_unit_is_valid(role, tmp_path):
    settings, unit = setup.write_files(tmp_path / "100% $odd folder", setup.Wishes(role))
    assert config.load(settings).cameras == [] and settings.stat().st_mode & 0o007 == 0
    settings.write_text(re.sub(r"(?m)^# (\[|[\w.]+ = )", r"\1", settings.read_text()))
    loaded = config.load(settings)
    assert (len(loaded.cameras), len(loaded.sinks)) == (role != "matcher", 3 * (role != "worker"))
    assert f' {role} --config "{tmp_path}/100%% $$odd folder/' in unit.read_text()
    subprocess.run([tool("systemd-analyze"), "verify", "--recursive-errors=no", unit], check=True)


def test_a_password_goes_into_a_private_file_and_nothing_is_replaced(tmp_path):
    done = streamwatch("init", tmp_path, "--camera", "rtsp://me:p%40ss@127.0.0.1:1/a?b=1")
    [camera] = config.load(settings := tmp_path / "streamwatch.toml").cameras
    assert (camera.source, camera.username, camera.secret()) == ("rtsp://127.0.0.1:1/a?b=1", "me", "p@ss")
    assert "p@ss" not in done.stdout + settings.read_text() and camera.password_file.stat().st_mode & 0o007 == 0
    settings.write_text("mine")
    assert "exists already" in streamwatch("init", tmp_path, status=2).stderr and settings.read_text() == "mine"
    assert "not a host name" in streamwatch("init", tmp_path / "b", "--certificate", "https://a", status=2).stderr
    assert not (tmp_path / "b").exists()


def test_a_camera_is_asked_for_its_stream(tmp_path):
    with Rig(Abilities()) as rig:
        command = "init", tmp_path, "--camera", urlsplit(rig.cameras.url).netloc, "--username", USERNAME
        assert "password" in streamwatch(*command, input="wrong\n", status=2).stderr and not [*tmp_path.iterdir()]
        streamwatch(*command, input=f"{PASSWORD}\n")
    [camera] = config.load(tmp_path / "streamwatch.toml").cameras
    assert (camera.source, camera.secret()) == ("rtsp://127.0.0.1:554/main?a=1&b=2", PASSWORD)


def test_the_page_is_served_with_the_certificate(tmp_path):
    streamwatch("init", tmp_path, "--role", "matcher", "--certificate", "127.0.0.1", "--certificate", "watch.example")
    settings, port = tmp_path / "streamwatch-matcher.toml", free_port()
    text = re.sub(r"(?m)^state_dir.*", "", settings.read_text()).replace("0.0.0.0:9752", f"127.0.0.1:{port}")
    others = f'metrics.listen = "127.0.0.1:{free_port()}"\ntransport.address = "tcp://127.0.0.1:{free_port()}"\n'
    settings.write_text(others + text.replace(":9752", f":{port}"))
    with Program(tmp_path, port, sys.executable, "-m", "streamwatch", "matcher", "--config", settings):
        trust = ssl.create_default_context(cafile=tmp_path / "page.pem")
        assert httpx.get(f"https://127.0.0.1:{port}/login", verify=trust, timeout=60).is_success
