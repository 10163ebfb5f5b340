"""CURVE key files: `NAME.key` is public, and `NAME.key_secret` stays on its machine."""

import os
import re
from pathlib import Path

import zmq
import zmq.auth
from zmq.utils import z85

from streamwatch.errors import InputError

KEY_LENGTH = 40


def create(folder: Path, name: str) -> tuple[Path, Path]:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError("a key's name takes up to 64 letters, digits, dots, hyphens and underscores")
    public, secret = folder / f"{name}.key", folder / f"{name}.key_secret"
    if public.exists() or secret.exists():
        raise InputError(f"{public}: exists already; delete both of its files to replace it")
    folder.mkdir(parents=True, exist_ok=True)
    os.close(os.open(secret, os.O_CREAT | os.O_EXCL, 0o600))
    zmq.auth.create_certificates(folder, name)
    return public, secret


def public_key(path: Path) -> bytes:
    return _read(path)[0]


def key_pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _read(path)
    if secret is None:
        raise InputError(f"{path}: holds only a public key; name the .key_secret file")
    return public, secret


def allow_list(folder: Path) -> dict[str, str]:
    """Each worker's name, by its public key."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder of .key files")
    return {public_key(path).decode(): path.stem for path in sorted(folder.glob("*.key"))}


def _read(path: Path) -> tuple[bytes, bytes | None]:
    try:
        path.open().close()
        public, secret = zmq.auth.load_certificate(path)
        if any(len(key) != KEY_LENGTH or not z85.decode(key) for key in (public, secret or public)):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError, KeyError, IndexError:
        raise InputError(f"{path}: not a key file") from None
    return public, secret
