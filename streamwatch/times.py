"""Times as people type and read them, and as scripts do."""

from datetime import UTC, datetime, timedelta

from streamwatch.errors import InputError


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def local(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def parse_expiry(text: str) -> float | None:
    try:
        return None if text.strip().lower() == "never" else parse_time(text, end_of_day=True)
    except InputError:
        raise InputError(f'the expiry "{text.strip()}" is not a date such as 2027-03-01, or "never"') from None


def parse_time(text: str, end_of_day: bool = False) -> float:
    """In local time, unless it has an offset."""
    text = text.strip()
    try:
        moment = datetime.fromisoformat(text)
        if end_of_day and len(text) <= len("2027-03-01"):
            moment += timedelta(days=1, seconds=-1)
        return moment.astimezone(UTC).astimezone().timestamp()  # It must be possible to show it again.
    except (ValueError, OverflowError):
        raise InputError(f'"{text}" is not a date or time such as 2027-03-01 or 2027-03-01T14:05') from None
