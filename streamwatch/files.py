"""Writing a file so that a failure leaves the old one whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamwatch.errors import InputError


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """A temporary path that takes the place of `path` if all goes well."""
    check_writable(path)
    temporary = _beside(path)
    try:
        temporary.touch(0o600 if private else 0o666)
        yield temporary
        temporary.replace(path.resolve())
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, private: bool = False) -> None:
    with replacing(path, private) as temporary:
        temporary.write_bytes(data)


def check_writable(path: Path) -> None:
    """Fail now, and not after the work is done."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is a folder or a device, not a file")
        _beside(path).touch()
        _beside(path).unlink()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _beside(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.part")
