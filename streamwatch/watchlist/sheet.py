"""Reads people to enrol from a CSV file: a row for each photo."""

import csv
import difflib
import io
from pathlib import Path

from streamwatch.errors import InputError
from streamwatch.store.names import same, tidy
from streamwatch.store.people import Details, parse_details
from streamwatch.watchlist.enrolling import Request

REQUIRED, OPTIONAL = ("name", "photo"), ("list", "reason", "expires")
DELIMITERS = ",;\t|"
MAX_CHARACTERS, LONGEST_HEADER = 64 << 20, 20_000


def read_sheet(path: Path, defaults: Details) -> list[Request]:
    """Any fault refuses the whole file, so that nobody is left out unnoticed."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f'{path}: not UTF-8 text; save it as "CSV UTF-8"') from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: larger than the limit of 64 MB")
    lines = io.StringIO(text, newline="").readlines()
    first, delimiter, columns = _header(path, lines)
    requests: dict[str, Request] = {}
    rows = csv.reader(lines[first + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in rows:
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise InputError(f"more cells than the header has; put quotes around text that holds a {delimiter!r}")
            row = {column: cell.strip() for column, cell in zip(columns, cells, strict=False) if cell.strip()}
            if row and [row.get(column, "").lower() for column in REQUIRED] != list(REQUIRED):
                _add(requests, row, path.parent)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}, line {first + 1 + rows.line_num}: {error}") from None
    if not requests:
        raise InputError(f"{path}: has no rows under its header")
    return [Request(request.name, request.photos, defaults | request.details) for request in requests.values()]


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20]):
        for delimiter in DELIMITERS if len(line) <= LONGEST_HEADER else "":
            columns = [cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)]
            if set(REQUIRED) <= set(columns):
                _check_columns(path, columns)
                return number, delimiter, columns
    raise InputError(f"{path}: needs a header with the columns name and photo")


def _check_columns(path: Path, columns: list[str]) -> None:
    """Other columns are ignored, unless they look like a slip for one of ours."""
    for column in columns:
        for meant in difflib.get_close_matches(column, REQUIRED + OPTIONAL, 1):
            if column != meant and meant not in columns:
                raise InputError(f'{path}: the column "{column}" is unknown; did you mean "{meant}"?')
            if columns.count(column) > 1:
                raise InputError(f'{path}: the column "{column}" is repeated')


def _add(requests: dict[str, Request], row: dict[str, str], folder: Path) -> None:
    if missing := [column for column in REQUIRED if column not in row]:
        raise InputError(f"the {missing[0]} is missing")
    details = parse_details(row.get("list"), row.get("reason"), row.get("expires"))
    name = tidy(row["name"])
    request = requests.get(name.casefold(), Request(name, [], Details()))
    if "list" in details and same(details["list"], earlier := request.details.get("list", "")):
        details["list"] = earlier
    if differing := [key for key, value in details.items() if request.details.get(key, value) != value]:
        raise InputError(f"{name} has another {differing[0]} on an earlier line")
    photos = [*request.photos, folder / row["photo"].replace("\\", "/")]
    requests[name.casefold()] = Request(request.name, photos, request.details | details)
