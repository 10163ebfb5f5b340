"""Times as people type and read them, and as scripts do."""

import os
import re
import time
from datetime import UTC, datetime, timedelta
from importlib.resources import files

from streamwatch.errors import InputError

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
TYPED_DATE = re.compile(r"(\w+?)(?:st|nd|rd|th)?([-/., ]+)(\w+?)(?:st|nd|rd|th)?[-/., ]+(\d+)\.?(?:[ ,T]+(\d.*))?")
FIRST_YEAR = 1970


class _UnclearDate(InputError):
    """It is a date, but it may not be the one that was meant."""


def use_time_zone(name: str | None) -> None:
    """Make it this process's local time."""
    if name:
        os.environ["TZ"] = f":{files('tzdata') / 'zoneinfo' / name}"
        time.tzset()


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def local(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def parse_expiry(text: str) -> float | None:
    try:
        return None if text.strip().lower() == "never" else parse_time(text, end_of_day=True)
    except _UnclearDate as error:
        raise InputError(f"the expiry {error}") from None
    except InputError:
        raise InputError(f'the expiry "{text.strip()}" is not a date such as 2027-03-01, or "never"') from None


def parse_time(text: str, end_of_day: bool = False) -> float:
    """In local time, unless it has an offset."""
    text = text.strip()
    try:
        standard = _as_iso(text)
        moment = datetime.fromisoformat(standard)
        if moment.year < FIRST_YEAR:
            raise _UnclearDate(f'"{text}" is before {FIRST_YEAR}; write the year in full, as in 2027-03-01')
        if end_of_day and len(standard) <= len("2027-03-01"):
            moment += timedelta(days=1, seconds=-1)
        return moment.astimezone(UTC).astimezone().timestamp()  # It must be possible to show it again.
    except ValueError, OverflowError:
        raise InputError(f'"{text}" is not a date or time such as 2027-03-01 or 2027-03-01T14:05') from None


def _as_iso(text: str) -> str:
    """Puts a date in the standard's order, where there is one way to read it."""
    if not (typed := TYPED_DATE.fullmatch(text)) or typed[3][0] == "W":
        return text
    first, separator, second, last, clock = typed.groups()
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, last
    elif len(last) != 4:
        raise _UnclearDate(f'"{text}" has no year of four digits; write it as in 2027-03-01')
    elif first.isalpha() or (second.isdecimal() and int(second) > 12):
        year, month, day = last, first, second
    elif second.isalpha() or "." in separator or int(first) > 12 or int(first) == int(second):
        year, month, day = last, second, first
    else:
        raise _UnclearDate(f'"{text}" is ambiguous, as either number may be the month; write it as in 2027-03-01')
    if month.isalpha():
        [number] = (number for number, name in enumerate(MONTHS, 1) if name.startswith(month.lower()))
    else:
        number = int(month)
    return f"{year}-{number:02}-{int(day):02}" + (f"T{'0' * (clock[1:2] == ':')}{clock}" if clock else "")
