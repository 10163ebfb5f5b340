"""The kinds of file that commands write, and how an earlier one is told from a file that must not be replaced."""

import json
import sqlite3
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

MARK = "Written by streamwatch"
"""Goes into a comment of the files whose format alone would not tell ours from the user's."""
JPEG_START = b"\xff\xd8\xff\xfe" + (len(MARK) + 2).to_bytes(2) + MARK.encode()
STORE_NAME = "streamwatch.db"


class Output(NamedTuple):
    name: str
    recognises: Callable[[Path], bool]
    private: bool = True
    """It shows a face or a name."""


def _head(path: Path, size: int = 4096) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _is_annotated_video(path: Path) -> bool:
    import av

    try:
        with av.open(f"file:{path}", format="mp4") as container:
            return container.metadata.get("comment") == MARK
    except av.FFmpegError:
        return False


def _zip_with(wanted: Callable[[list[str]], bool]) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive:
                return wanted(archive.namelist())
        except zipfile.BadZipFile:
            return False

    return recognises


def _is_store(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as connection:
            connection.execute("SELECT * FROM alembic_version, people, outbox LIMIT 0")
    except sqlite3.DatabaseError:
        return False
    return True


def _is_backup(path: Path) -> bool:
    """A back-up is a store too, but only under that one name can a store be in use."""
    return STORE_NAME not in (path.name, path.resolve().name) and _is_store(path)


def _is_calibration(path: Path) -> bool:
    try:
        fields = json.loads(_head(path, 1 << 20))
    except ValueError:
        return False
    return isinstance(fields, dict) and "slave_height" in fields


REPORT = Output("report", lambda path: b"<title>streamwatch report</title>" in _head(path))
VIDEO = Output("annotated video", _is_annotated_video)
PICTURE = Output("saved picture", lambda path: _head(path).startswith(JPEG_START))
EXPORT = Output("export", _zip_with(lambda names: "people.json" in names))
BACKUP = Output("back-up", _is_backup)
PROGRESS = Output("note of progress", lambda path: path.suffix == ".replayed")
MODEL = Output("model", lambda path: _head(path).startswith(b"streamwatch model "), private=False)
CALIBRATION = Output("PTZ calibration", _is_calibration, private=False)
NETWORK = Output("trained network", lambda path: b"\x12\x07pytorch" in _head(path, 16), private=False)
CHIPS = Output("archive of chips", _zip_with(lambda names: all("/" in n and n.endswith(".webp") for n in names)))
SCENES = Output("archive of scenes", _zip_with(lambda names: "0.webp" in names))
TABLES = Output("file of tables", lambda path: _head(path).startswith(f"<!-- {MARK}".encode()), private=False)
PLOT = Output("plot", lambda path: f"Comment\0{MARK}".encode() in _head(path), private=False)
EIGHT_BIT_COPY = Output("8-bit copy", lambda path: b"onnx.quantize" in _head(path, 32), private=False)
