"""Removes the last copies of deleted rows from an SQLite file, while other connections go on writing.

`secure_delete` zeroes a row where it is. But when SQLite moves rows between pages, old copies stay in the unallocated
region of the page that they left: see "B-tree Pages" in https://sqlite.org/fileformat2.html. VACUUM would remove them,
and would lock out every writer for as long as it takes to copy the store. So those regions, which SQLite never reads,
are zeroed in the file itself.

That is safe while SQLite does not write to the file. In WAL mode only a checkpoint does, and it copies nothing that is
newer than the oldest reader's snapshot. So a reader that is held open from a complete checkpoint freezes the file.
"""

import os
import sqlite3
import struct
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from streamwatch.errors import StoreError

HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""Of a B-tree page, by its first byte."""
MOST_PAGES = 1 << 25
"""Other pages begin with a page number, whose first byte is under 2 in a file of fewer pages than this."""
LOG_HEADER_BYTES, FRAME_HEADER_BYTES = 32, 24
CHUNK_PAGES = 1024
TURN_SECONDS = 0.2
IN_THE_WAY = "a back-up or another program is still reading {}"


def wipe(path: Path, seconds: float) -> None:
    """`seconds` is how long to wait for a reader that is in the way."""
    with closing(_connect(path, 30)) as writer, closing(_connect(path, 30)) as reader:
        size, count, auto_vacuum = (_pragma(reader, name) for name in ("page_size", "page_count", "auto_vacuum"))
        if auto_vacuum or count > MOST_PAGES // 2:  # A page's first byte would not tell its kind.
            writer.execute("VACUUM")
        else:
            file = _kept_open(path, path.stat().st_ino)
            deadline = time.monotonic() + seconds
            while not _checkpoint(reader):  # A long read is waited for without the lock.
                _pause_until(deadline, path)
            _lock_and_freeze(path, writer, reader, seconds)
            writer.rollback()
            for first in range(1, os.fstat(file).st_size // size + 1, CHUNK_PAGES):
                _wipe_pages(file, first, CHUNK_PAGES, size)
                os.fsync(file)  # A little at a time, as a commit's own sync may wait for this one.
            # What was written meanwhile may have brought old copies along.
            for number in _lock_and_freeze(path, writer, reader, seconds):
                _wipe_pages(file, number, 1, size)
            # Any commit makes the other connections drop their cached pages, which are not wiped.
            writer.execute(f"PRAGMA user_version = {_pragma(writer, 'user_version')}")
            writer.commit()
            os.fsync(file)
    deadline = time.monotonic() + seconds
    while not empty_log(path):
        _pause_until(deadline, path)


def empty_log(path: Path) -> bool:
    """Returns whether it could. Writers wait only for what is left after most of the log has been copied."""
    with closing(_connect(path, TURN_SECONDS)) as connection:
        return _checkpoint(connection) and not _pragma(connection, "wal_checkpoint(TRUNCATE)")


def _lock_and_freeze(path: Path, writer: sqlite3.Connection, reader: sqlite3.Connection, seconds: float) -> set[int]:
    """Leaves `writer` with the lock, the file up to date, and `reader` open. Returns the pages that the log held."""
    deadline, logged = time.monotonic() + seconds, set()
    frame_words = (FRAME_HEADER_BYTES + _pragma(reader, "page_size")) // 4
    while True:
        writer.execute("BEGIN IMMEDIATE")
        logged |= set(
            np.frombuffer(Path(f"{path}-wal").read_bytes(), ">u4")[LOG_HEADER_BYTES // 4 :: frame_words].tolist()
        )
        reader.rollback()
        complete = _checkpoint(reader)
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
        if complete:
            return logged - {0}
        writer.rollback()
        _pause_until(deadline, path)


def _wipe_pages(file: int, first: int, count: int, size: int) -> None:
    start = (first - 1) * size
    data = os.pread(file, count * size, start)
    for page in range(0, len(data), size):
        if header := HEADER_BYTES.get(data[page]):
            cells, content = struct.unpack_from(">HH", data, page + 3)
            begin, end = page + header + 2 * cells, page + (content or 65536)
            if begin < end <= page + size and data.count(0, begin, end) < end - begin:
                os.pwrite(file, bytes(end - begin), start + begin)


@cache
def _kept_open(path: Path, _inode: int) -> int:
    """Never closed, as closing any descriptor of a file releases all the locks that SQLite holds on it."""
    return os.open(path, os.O_RDWR)


def _checkpoint(connection: sqlite3.Connection) -> bool:
    busy, frames, copied = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return bool(not busy and frames == copied)


def _pause_until(deadline: float, path: Path) -> None:
    if time.monotonic() > deadline:
        raise StoreError(IN_THE_WAY.format(path))
    time.sleep(TURN_SECONDS / 2)


def _connect(path: Path, seconds: float) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=seconds, isolation_level=None, uri=True)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
