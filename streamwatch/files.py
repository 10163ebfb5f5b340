"""Writes a command's output: whole or not at all, and in the place of nothing but an earlier output of its kind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamwatch.errors import InputError
from streamwatch.outputs import JPEG_START, PICTURE, STORE_NAME, Output
from streamwatch.scratch import scratch_folder, sweep


@contextmanager
def replacing(path: Path, kind: Output) -> Iterator[Path]:
    """A temporary path, in a folder of its own, that takes the place of `path` if all goes well."""
    check_writable(path, kind)
    target = path.resolve()
    with scratch_folder(target.parent) as folder:
        temporary = folder / "output"
        temporary.touch(0o600 if kind.private else 0o666)
        yield temporary
        if target.exists():
            earlier = target.stat()
            with suppress(PermissionError):  # Without its group, its mode would let other users in.
                os.chown(temporary, earlier.st_uid if os.geteuid() == 0 else -1, earlier.st_gid)
                temporary.chmod(earlier.st_mode & _kept_permissions(earlier.st_mode, kind))
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.replace(target)


def write_atomically(path: Path, data: bytes, kind: Output) -> None:
    with replacing(path, kind) as temporary:
        temporary.write_bytes(data)


def save_picture(path: Path, jpeg: bytes) -> None:
    write_atomically(path, JPEG_START + jpeg.removeprefix(JPEG_START).removeprefix(b"\xff\xd8"), PICTURE)


def check_writable(path: Path, kind: Output) -> None:
    """Fail now, and not after the work is done."""
    try:
        target = path.resolve()
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is a folder or a device, not a file")
        # A store's log may be empty or absent just now.
        in_store = target.name.startswith(f"{STORE_NAME}-") and target.with_name(STORE_NAME).exists()
        if in_store or (path.exists() and path.stat().st_size and not kind.recognises(path)):
            raise InputError(f"{path}: is not an earlier {kind.name}, so it is not replaced; choose another name")
        sweep(target.parent)
        with scratch_folder(target.parent):
            pass
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _kept_permissions(mode: int, kind: Output) -> int:
    """A private file that was opened to a group stays so. One that everybody could read is closed."""
    return 0o700 if kind.private and mode & 0o007 else 0o777
