"""Private folders for unfinished files. What a killed process left in one is removed by a later start."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".streamwatch-"
LOCK = ".in-use"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In `parent`, or else in the system's temporary folder."""
    folder = (parent or _temporary()).absolute() / f"{PREFIX}{secrets.token_hex(8)}"
    # The next start may not be told of `parent`, but every start sweeps the temporary folder.
    link = _temporary() / folder.name
    with ExitStack() as linked, ExitStack() as held:
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        while not _lock(folder, held):  # A sweep can take a new folder away until it is locked.
            folder.mkdir(0o700, exist_ok=True)
        with suppress(OSError):
            link.symlink_to(folder)
            linked.callback(link.unlink, missing_ok=True)
        yield folder


def sweep(parent: Path | None = None) -> bool:
    """Remove the abandoned scratch folders in `parent`. Returns whether none is left, in use or otherwise."""
    entries = list((parent or _temporary()).glob(f"{PREFIX}*"))
    for entry in entries:
        with suppress(OSError), ExitStack() as held:
            folder = entry.readlink() if entry.is_symlink() else entry
            # Anybody can put a link into the temporary folder.
            if (parent is None and entry.lstat().st_uid != os.geteuid()) or folder.name != entry.name:
                continue
            if _lock(folder, held):
                shutil.rmtree(folder)
            if not folder.exists():
                entry.unlink()
    return not any(entry.exists() for entry in entries)


def _lock(folder: Path, held: ExitStack) -> bool:
    try:
        file = held.enter_context(os.fdopen(os.open(folder / LOCK, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except FileNotFoundError, BlockingIOError:
        return False
    return os.fstat(file.fileno()).st_nlink > 0


def _temporary() -> Path:
    return Path(os.environ.get("TMPDIR") or "/tmp")
