"""Decides whether to believe a camera's TLS certificate, before any password is sent."""

import hashlib
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile
from typing import Any

from streamwatch.config.cameras import CameraLogin
from streamwatch.errors import InputError
from streamwatch.tls import client_context

HANDSHAKE_SECONDS = 4


def camera_context(login: CameraLogin, host: str, port: int) -> ssl.SSLContext:
    """Trusts what the settings do. Raises OSError if nothing answers, and InputError if it cannot be trusted."""
    return _checked(login, host, port)[0]


@contextmanager
def ffmpeg_options(login: CameraLogin, host: str, port: int) -> Iterator[dict[str, str]]:
    """FFmpeg has its own TLS library, and checks nothing unless told. It is given the one certificate that passed."""
    _, certificate, fields = _checked(login, host, port)
    names = [name for kind, name in fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in fields["subject"] for key, name in part if key == "commonName"]
    with NamedTemporaryFile("w", suffix=".pem") as file:
        file.write(ssl.DER_cert_to_PEM_cert(certificate))
        file.flush()
        yield {"tls_verify": "1", "ca_file": file.name, "verifyhost": [*names, host][0].replace("*", "any")}


def _checked(login: CameraLogin, host: str, port: int) -> tuple[ssl.SSLContext, bytes, dict[str, Any]]:
    if login.fingerprint is None:
        context = client_context(login.trust)
    else:
        certificate = _presented(host, port)
        if _fingerprint(certificate) != login.fingerprint.replace(":", "").lower():
            raise InputError(f"its TLS certificate is not the one that fingerprint names; {_advice(certificate)}")
        context = ssl.create_default_context(cadata=certificate)
        # A camera's own certificate seldom names its address, or keeps to the finer points of X.509.
        context.check_hostname, context.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        return context, *_handshake(context, host, port)
    except ssl.SSLCertVerificationError as error:
        reason = error.verify_message.partition(",")[0].lower()
    dated = "expired" in reason or "not yet valid" in reason
    advice = "set the camera's clock, and have it make a new one" if dated else _advice(_presented(host, port))
    raise InputError(f"its TLS certificate is not trusted ({reason}); {advice}")


def _advice(certificate: bytes) -> str:
    return f'if this is the camera\'s own, set fingerprint = "{_fingerprint(certificate)}"'


def _fingerprint(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest()


def _presented(host: str, port: int) -> bytes:
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    return _handshake(unchecked, host, port)[0]


def _handshake(context: ssl.SSLContext, host: str, port: int) -> tuple[bytes, dict[str, Any]]:
    with (
        socket.create_connection((host, port), HANDSHAKE_SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        return secure.getpeercert(binary_form=True) or b"", dict(secure.getpeercert() or {})
