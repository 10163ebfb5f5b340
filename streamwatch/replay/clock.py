"""When a file's first frame was recorded. No time is better than a wrong one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path

YEAR = r"(?P<year>(?:19|20)\d\d)"
YEAR_FIRST = re.compile(rf"(?<!\d){YEAR}[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)")
YEAR_LAST = re.compile(rf"(?<!\d)(?P<day>\d\d)(?P<mark>[-_.])(?P<month>\d\d)(?P=mark){YEAR}")
CLOCK = (
    r"(?P<hour>\d\d|\d(?=[-_.:h]))[-_.:h]?(?P<minute>\d\d)[-_.:m]?(?P<second>\d\d)s?"
    r"(?:[.,]?(?P<fraction>\d{3}(?:\d{3})?)(?![\d.:]\d))?(?:[\s_-]?(?P<half>[AaPp])\.?[Mm](?![A-Za-z]))?"
    r"(?P<zone>Z(?![a-z])|[\s_]?(?:UTC|GMT)(?![-+]\d)|[\s_]?(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?(?![-_.:]?\d)"
    r"|[\s_](?:[ECMPHA]|AK|A[EWC]|NZ|CE|EE|WE|B|I|J|K)[SD]?T(?![A-Za-z]))?"
)
AFTER_DATE = re.compile(r"(?:[-_T ]|,? at |, | - |__)?" + CLOCK)
STARTS_NAME = re.compile(r"(?:[^\d]*[-_ ])?" + CLOCK + r"(?!\d)")
EPOCH = re.compile(r"(?<![\dA-Za-z.])(1[2-9]\d{8}|2[01]\d{8})(\.\d+|\d{3}|\d{6})?(?![\dA-Za-z])")
FOLDERS_SEARCHED = 5
UNSET_BEFORE = 1990


def start_time(path: Path, metadata: str | None) -> datetime | None:
    """From the path, in local time unless it has a zone, or else from the metadata, which exports often overwrite."""
    for date, clock in _dates_and_clocks(path):
        with suppress(ValueError):
            return _instant(date, clock)
    if (epoch := EPOCH.search(path.name)) and not _is_calendar_date(epoch[1]):
        return datetime.fromtimestamp(float(f"{epoch[1]}.{(epoch[2] or '0').lstrip('.')}"), UTC).astimezone()
    try:
        recorded = datetime.fromisoformat(metadata or "")
    except ValueError:
        return None
    return recorded.astimezone() if recorded.year >= UNSET_BEFORE else None


def _dates_and_clocks(path: Path) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    for pattern in YEAR_FIRST, YEAR_LAST:
        for date in pattern.finditer(path.name):
            if clock := AFTER_DATE.match(path.name, date.end()):
                yield date, clock
    # Recorders keep a folder for each day, and name the files in it by their time alone.
    folders = "/".join(path.parent.parts[-FOLDERS_SEARCHED:])
    dates = sorted([*YEAR_FIRST.finditer(folders), *YEAR_LAST.finditer(folders)], key=lambda date: date.end())
    clock = STARTS_NAME.match(path.name)
    # Six digits without separators may as well be a counter, unless the name holds nothing else.
    plain_digits = clock and clock.end("second") - clock.start("hour") == 6
    if dates and clock and not (plain_digits and (clock.start("hour") or clock["hour"] + clock["minute"] == "0000")):
        yield dates[-1], clock


def _instant(date: re.Match[str], clock: re.Match[str]) -> datetime | None:
    """None where there is more than one reading. Raises ValueError where there is none."""
    month, day, hour = int(date["month"]), int(date["day"]), int(clock["hour"])
    unclear_order = date.re is YEAR_LAST and date["mark"] != "." and day != month and max(day, month) <= 12
    if date.re is YEAR_LAST and month > 12:
        month, day = day, month
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] in "Pp")
    moment = datetime(int(date["year"]), month, day, hour, int(clock["minute"]), int(clock["second"]))
    moment += timedelta(seconds=float(f"0.{clock['fraction'] or 0}"))
    readings = {moment.replace(tzinfo=zone, fold=fold).astimezone() for zone in _zones(clock) for fold in (0, 1)}
    return readings.pop() if len(readings) == 1 and not unclear_order else None


def _zones(clock: re.Match[str]) -> list[tzinfo | None]:
    """The zones that may be meant, with None for the local one."""
    zone = (clock["zone"] or "").strip(" _")
    if zone in ("", "Z", "UTC", "GMT"):
        return [UTC if zone else None]
    if not (offset := re.fullmatch(r"(UTC|GMT)?([-+])(\d\d?):?(\d\d)?", zone)):
        return []  # Abbreviations such as CST and IST each name several zones.
    hours, minutes = int(offset[3]), int(offset[4] or 0)
    named = timezone(timedelta(hours=hours % 24, minutes=minutes) * (-1 if offset[2] == "-" else 1))
    if offset[1] or offset[2] == "+" or ":" in zone:
        return [named]
    # After a hyphen, a number may as well count the files.
    if not (offset[4] and 2 <= hours <= 12 and minutes in (0, 30)):
        return [None]
    return [named] if "T" in clock[0][:1] or ":" in clock[0] else [named, None]


def _is_calendar_date(digits: str) -> bool:
    """As 2026030114 is, which as an epoch would lie in 2034."""
    return digits[:2] == "20" and 1 <= int(digits[4:6]) <= 12 and 1 <= int(digits[6:8]) <= 31
