import re
import socket

import msgspec
import pytest
from support import ROOT, streamwatch

from streamwatch import config
from streamwatch.errors import InputError

CAMERA = '[[camera]]\nname = "door"\nsource = "rtsp://192.0.2.10/a"\n'


def load(tmp_path, text):
    (tmp_path / "a.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return config.load(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CAMERA + 'pasword = "hunter2"', "camera[1].pasword: unknown key; did you mean password?"),
        (CAMERA + 'state_dir = "a"', "camera[1].state_dir: unknown key; it belongs in another section"),
        (CAMERA + '[[camera]]\nname = "b"', "camera[2].source: missing"),
        (CAMERA * 2, 'two cameras are called "door"'),
        (CAMERA.replace("[[camera]]", "[camera]"), "camera: write [[camera]], with double brackets"),
        (CAMERA + 'password = "hunter2"', "camera[1]: a password needs a username"),
        (CAMERA + 'username = "a"\npassword = hunter2', "not valid TOML: Invalid value (at line 5"),
        (CAMERA + "ignore = [[[0, 0], [640, 0], [0, 480]]]", "camera[1].ignore[1][2][1]: Expected `float` <= 1.0"),
        (CAMERA.replace("rtsp://", "ftp://a:hunter2@"), "camera[1]: source must be"),
        ("[matching]\nfalse_alert_rate = 2", "matching.false_alert_rate: Expected `float` <= 0.5"),
        ('[matching]\nmethod = "best"', "matching.method: Invalid enum value 'best'"),
        ("state_dir = 5", "state_dir: Expected a path"),
        ('[[webhook]]\nurl = "example.org/hunter2"', "webhook[1]: url must look like"),
        ('[[rule]]\nsinks = ["pager"]', 'rule[1].sinks: no sink is called "pager"'),
        ('[metrics]\nlisten = "9750"', 'metrics: "9750" is not HOST:PORT'),
        ('[transport]\naddress = "tcp://0.0.0.0:9751"', "transport: an address off loopback needs secret_key"),
        ('[web]\nlisten = "0.0.0.0:9752"', "web: off loopback, passwords need TLS"),
        (CAMERA + '[[pair]]\nmaster = "door"\nslave = "door"\ncalibration = "a"', "pair[1].slave: no camera is called"),
        ('[database]\nurl = "mysql://a:hunter2@b/c"', "database.url: Expected"),
        (CAMERA.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_setting_gets_the_file_the_key_and_the_reason(text, message, tmp_path):
    with pytest.raises(InputError) as caught:
        load(tmp_path, text)
    assert str(caught.value).startswith(f"{tmp_path / 'a.toml'}: ")
    assert message in str(caught.value) and "hunter2" not in str(caught.value)


def test_a_file_from_windows_loads_and_its_paths_count_from_its_folder(tmp_path):
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbf p#w \r\n")
    loaded = load(
        tmp_path,
        '\ufeffstate_dir = "s"\r\n[[camera]]\r\nname = "a"\r\nsource = "a.mp4"\r\n'
        'username = "u"\r\npassword_file = "password"',
    )
    [camera] = loaded.cameras
    assert (loaded.state_dir, camera.source, camera.secret()) == (tmp_path / "s", str(tmp_path / "a.mp4"), " p#w ")


def test_the_service_explains_what_stops_it_from_starting(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        load(tmp_path, f'[metrics]\nlisten = "127.0.0.1:{port}"')
        assert (
            "a.toml: metrics.listen: cannot listen"
            in streamwatch("run", "--config", tmp_path / "a.toml", status=2).stderr
        )
    assert "a.toml: camera: missing" in streamwatch("run", "--config", tmp_path / "a.toml", status=2).stderr


def test_the_examples_load(tmp_path):
    examples = [(ROOT / "deploy" / "streamwatch.toml").read_text()]
    examples += [
        block for page in ROOT.glob("docs/*.md") for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)
    ]
    assert all(isinstance(load(tmp_path, example), config.Config) for example in examples)


def test_every_key_is_in_the_reference():
    reference = (ROOT / "docs" / "configuration.md").read_text()
    sections = [*config.Login.__subclasses__(), *config.Section.__subclasses__()]
    keys = {field.encode_name for section in sections for field in msgspec.structs.fields(section)}
    assert [key for key in keys if not re.search(rf"`\[*{key}\]*`", reference)] == []
