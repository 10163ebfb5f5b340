"""Input past a limit is refused before it is unpacked: under a cap on memory, and one on CPU time."""

import base64
import gzip
import resource
import struct
import zlib

import httpx
import pytest
import zmq
from servers import Service, free_port
from support import CLIP, GALLERY, streamwatch

MEMORY_BYTES, CPU_SECONDS = 900 << 20, 20


def cap(pid=0):
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_BYTES,) * 2)
    resource.prlimit(pid, resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)


def png_of(side):
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1 << 20))) + chunk(b"IEND", b"")


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_photo_and_a_frame(side, tmp_path):
    (tmp_path / "a.png").write_bytes(png_of(side))
    assert "120 megapixels" in streamwatch("enroll", "A", tmp_path / "a.png", status=2, preexec_fn=cap).stderr
    assert (
        "8192×4320" in streamwatch("replay", tmp_path / "a.png", "--gallery", GALLERY, status=2, preexec_fn=cap).stderr
    )


def test_a_model_file_and_a_settings_file(tmp_path):
    (tmp_path / "a.model").write_bytes(b"streamwatch model 1\n" + gzip.compress(bytes(1 << 24)) * 300)
    with (tmp_path / "a.toml").open("w") as sparse:
        sparse.truncate(5 << 30)
    for option, name, message in ("--model", "a.model", "limit of 256 MB"), ("--config", "a.toml", "limit of 4 MB"):
        assert message in streamwatch("replay", CLIP, option, tmp_path / name, status=2, preexec_fn=cap).stderr


def test_a_message_and_an_upload(tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    service = Service(tmp_path, "matcher", f'transport.address = "{address}"')
    streamwatch("users", "add", "a", "--role", "administrator", "--no-password", "--config", service.config)
    token = streamwatch("users", "token", "a", "--config", service.config).stdout.strip()
    with service, zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        cap(service.process.pid)
        service.expect(lambda: service.get("/readyz").is_success)
        socket.linger = 0
        socket.connect(address)
        socket.send(b"SW\x01\xdd\xff\xff\xff\xff")  # An array of four billion items.
        socket.send(bytes(2 << 20))
        socket.send(bytes(1 << 30), copy=False)
        service.expect(lambda: service.metric("messages_dropped_total") == 2)
        for image, status, message in (
            (png_of(60_000), 400, "120 megapixels"),
            (bytes(31 << 20), 413, "larger than the limit"),
        ):
            body = {"image": base64.b64encode(image).decode()}
            answer = httpx.post(
                f"{service.page}/api/faces", json=body, headers={"Authorization": f"Bearer {token}"}, timeout=30
            )
            assert (answer.status_code, message in answer.text) == (status, True)
        assert service.get("/readyz").is_success
