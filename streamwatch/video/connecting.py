"""Opens a camera's stream, and says in plain words why when that fails."""

import re
import socket
import ssl
from contextlib import ExitStack, suppress
from urllib.parse import quote, unquote, urlsplit

import av

from streamwatch.config.cameras import Camera, Speed
from streamwatch.errors import InputError
from streamwatch.video import certificates
from streamwatch.video.decoding import hardware, open_video

OPEN_SECONDS, READ_SECONDS = 10, 3
DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
HTTP_FORMATS = "mpjpeg,mjpeg,jpeg_pipe,flv,live_flv,mpegts"
"""No playlists, which could lead to other hosts."""
LOGIN_IN_URL = re.compile(r"(\w+://)(?!\[|[^/:@]+:\d+/)([^/:@]*)(?::(.*))?@([^@]+)", re.DOTALL)
WRONG_LOGIN = "the camera refuses the username or password"
UNKNOWN_DIGEST = "the camera asks for {} digest logins; in its own settings, set the digest algorithm to MD5 alone"
STREAM_ENDED = "the camera has ended the stream"
NO_ANSWER = "the camera does not answer"
ADVICE: dict[type, str] = {
    av.error.HTTPUnauthorizedError: WRONG_LOGIN,
    av.error.HTTPForbiddenError: "the camera does not let this user see the stream",
    av.error.HTTPNotFoundError: "the camera has no stream at this path",
    av.error.HTTPBadRequestError: "the camera has no stream at this path",
    av.error.ExitError: NO_ANSWER,
    av.error.InvalidDataError: "the camera does not answer, or not with video",
    av.error.EOFError: STREAM_ENDED,
}


class SourceError(Exception):
    """Its text never holds the source's address, which may hold a password."""

    @property
    def refused_login(self) -> bool:
        return str(self) == WRONG_LOGIN or "digest logins" in str(self)


def explained(error: Exception, camera: Camera) -> str:
    if isinstance(error, av.error.HTTPUnauthorizedError) and (algorithm := _unknown_digest(camera)):
        return UNKNOWN_DIGEST.format(algorithm)
    if isinstance(error, ssl.SSLError):
        return "the camera does not speak TLS at this port, or only an outdated kind"
    if isinstance(error, ConnectionRefusedError):
        return "the camera refuses the connection"
    if isinstance(error, TimeoutError):
        return NO_ANSWER
    return ADVICE.get(type(error)) or str(getattr(error, "strerror", None) or error)


def address(camera: Camera) -> str:
    scheme, separator, rest = camera.source.partition("://")
    username, password = camera.username, camera.secret()
    if login := LOGIN_IN_URL.fullmatch(camera.source):
        rest = login[4]
        if username is None:
            username, password = unquote(login[2]), unquote(login[3] or "")
    credentials = "" if username is None else f"{quote(username, safe='')}:{quote(password, safe='')}@"
    return scheme.lower() + separator + credentials + rest


def opened(camera: Camera, speed: Speed) -> av.container.InputContainer:
    options = {"analyzeduration": "100000"}  # Probing for longer would only delay the first frame.
    arguments = {"timeout": (OPEN_SECONDS, READ_SECONDS), "hwaccel": hardware(speed.hardware_decoder)}
    with ExitStack() as held:
        if camera.scheme in ("rtsps", "https"):
            options |= held.enter_context(certificates.ffmpeg_options(camera, *_host_and_port(camera)))
        if not camera.scheme:
            wanted = {"video_size": camera.webcam_size, "input_format": camera.webcam_format}
            options |= {key: value for key, value in wanted.items() if value}
            container = open_video(camera.source, options, format="v4l2", **arguments)
        elif camera.scheme.startswith("rtsp"):
            options |= {"allowed_media_types": "video", "buffer_size": str(4 << 20)}
            automatic = camera.rtsp_transport == "auto"
            options |= {"rtsp_flags": "prefer_tcp"} if automatic else {"rtsp_transport": camera.rtsp_transport}
            container = open_video(address(camera), options, **arguments)
        else:
            container = open_video(address(camera), options | {"format_whitelist": HTTP_FORMATS}, **arguments)
            if container.format.name == "mpjpeg" and not container.streams.video[0].codec_context.width:
                # FFmpeg refuses parts whose type has a charset. As bare JPEG, the parts' headers are passed over.
                container.close()
                container = open_video(address(camera), options, format="mjpeg", **arguments)
    return container


def _host_and_port(camera: Camera) -> tuple[str, int]:
    try:
        parts = urlsplit(address(camera))
        return parts.hostname or "", parts.port or DEFAULT_PORTS[camera.scheme]
    except ValueError:
        raise InputError("the source's host or port is not valid") from None


def _unknown_digest(camera: Camera) -> str | None:
    """The algorithm of the camera's last digest challenge, which is the one that FFmpeg answers, unless it is MD5."""
    with suppress(OSError, InputError), ExitStack() as held:
        (host, port), parts = _host_and_port(camera), urlsplit(address(camera))
        place, path = parts.netloc.rpartition("@")[2], parts._replace(scheme="", netloc="").geturl() or "/"
        connection = held.enter_context(socket.create_connection((host, port), READ_SECONDS))
        if camera.scheme.endswith("s"):
            context = certificates.camera_context(camera, host, port)
            connection = held.enter_context(context.wrap_socket(connection, server_hostname=host))
        if camera.scheme.startswith("rtsp"):
            request = f"DESCRIBE {camera.scheme}://{place}{path} RTSP/1.0\r\nCSeq: 1"
        else:
            request = f"GET {path} HTTP/1.0\r\nHost: {place}"
        connection.sendall(f"{request}\r\n\r\n".encode())
        challenges = re.findall(rb"(?im)^www-authenticate:\s*digest(.*)", connection.recv(1 << 14))
        if challenges and (named := re.search(rb'(?i)algorithm="?(SHA[\w-]{1,12})', challenges[-1])):
            return named[1].decode().upper()
    return None
