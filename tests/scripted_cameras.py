"""RTSP and HTTP cameras on loopback that misbehave as real ones are reported to."""

import io
import re
import socketserver
import ssl
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import av
import cv2

from streamwatch.config.cameras import Camera

RATE = 25
PAYLOAD = 1200


def encoded(images, codec="libx264", container=None, **options):
    """Each frame's bytes with start codes or, in a `container`, that file's bytes."""
    file = io.BytesIO()
    with av.open(file, "w", format=container or {"libx264": "h264", "libx265": "hevc"}[codec]) as output:
        defaults = {"preset": "ultrafast", "tune": "zerolatency", "threads": "1", "g": "10", "crf": "20"}
        stream, packets = output.add_stream(codec, RATE, options=defaults | options), []
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for frame in [*(av.VideoFrame.from_ndarray(image, "bgr24") for image in images), None]:
            for packet in stream.encode(frame):
                packets.append(bytes(packet))
                output.mux(packet)
    return file.getvalue() if container else packets


@dataclass
class Script:
    frames: list = field(default_factory=list)
    """Played from the first for each connection, as a camera starts each with a keyframe."""
    h265: bool = False
    stamp: object = lambda number: number / RATE
    rate: float = RATE
    lost: object = lambda connection, number: False
    challenges: tuple = ()
    describe_seconds: float = 0
    http: tuple | None = None
    """A content type, and the pieces of the body."""


def mjpeg(images, part_type="image/jpeg"):
    parts = (cv2.imencode(".jpg", image)[1].tobytes() for image in images)
    head = b"--frame\r\nContent-Type: %b\r\nContent-Length: %d\r\n\r\n%b\r\n"
    return "multipart/x-mixed-replace; boundary=frame", [head % (part_type.encode(), len(p), p) for p in parts]


class ScriptedCamera(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, script, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.plays, self.closed, self.tls = script, [], 0, False, None
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(self.tls)
        scheme = ("http" if script.http else "rtsp") + "s" * bool(certificate)
        self.source = f"{scheme}://127.0.0.1:{self.server_address[1]}/main"

    def camera(self, **settings):
        return Camera(name="door", source=self.source, username="cam", password="s3cretPW", **settings)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed = True
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        tls = self.server.tls
        with suppress(OSError), tls.wrap_socket(self.request, server_side=True) if tls else self.request as self.peer:
            lines = self.peer.makefile("rb")
            while request := b"".join(iter(lambda: (line := lines.readline()).strip() and line, b"")).decode("latin-1"):
                self.server.requests.append(request)
                if not self._answer(request):
                    return

    def _answer(self, request):
        script, method = self.server.script, request.split()[0]
        start = "HTTP/1.0 {}\r\n" if script.http else "RTSP/1.0 {}\r\n" + re.search(r"CSeq: \d+\r\n", request)[0]
        if script.challenges and method != "OPTIONS":
            offers = "".join(f"WWW-Authenticate: {each}\r\n" for each in script.challenges)
            self.peer.sendall(f"{start.format('401 Unauthorized')}{offers}\r\n".encode())
            return not script.http
        rest = "Session: 1\r\n\r\n"
        if script.http:
            rest = f"Content-Type: {script.http[0]}\r\n\r\n"
        elif method == "DESCRIBE":
            time.sleep(script.describe_seconds)
            sdp = f"v=0\r\ns=x\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H26{4 + script.h265}/90000\r\na=control:v\r\n"
            rest = f"Content-Type: application/sdp\r\nContent-Length: {len(sdp)}\r\n\r\n{sdp}"
        elif method == "SETUP":
            rest = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" + rest
        self.peer.sendall((start.format("200 OK") + rest).encode())
        if method in ("PLAY", "GET"):
            self.server.plays += 1
            self._play(script.http[1] if script.http else self._rtp(self.server.plays))
        return method not in ("PLAY", "GET")

    def _play(self, pieces):
        started = time.monotonic()
        for number, piece in enumerate(pieces):
            time.sleep(max(started + number / self.server.script.rate - time.monotonic(), 0))
            if self.server.closed:
                return
            self.peer.sendall(piece)
        self.peer.shutdown(1)
        self.peer.recv(1 << 16)

    def _rtp(self, connection):
        script, sequence = self.server.script, 0
        for number, frame in enumerate(script.frames):
            units = [unit.rstrip(b"\0") for unit in frame.split(b"\0\0\1")[1:]]
            payloads, data = [part for unit in units for part in _fragments(unit, script.h265)], b""
            for index, payload in enumerate(payloads, 1):
                sequence, stamp = sequence + 1, round(90_000 * (1000 + script.stamp(number)))
                header = struct.pack(">BBHII", 0x80, 96 | 128 * (index == len(payloads)), sequence % 65536, stamp, 1)
                data += struct.pack(">cBH", b"$", 0, len(header + payload)) + header + payload
            yield b"" if script.lost(connection, number) else data


def _fragments(unit, h265):
    if len(unit) <= PAYLOAD:
        return [unit]
    if h265:
        head, kind, body = bytes([49 << 1, unit[1]]), unit[0] >> 1, unit[2:]
    else:
        head, kind, body = bytes([unit[0] & 0xE0 | 28]), unit[0] & 31, unit[1:]
    return [
        head + bytes([kind | 128 * (at == 0) | 64 * (at + PAYLOAD >= len(body))]) + body[at : at + PAYLOAD]
        for at in range(0, len(body), PAYLOAD)
    ]
