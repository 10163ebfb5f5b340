"""Times as people type and read them, and as scripts do."""

from datetime import UTC, date, datetime, time, timedelta

from streamwatch.errors import InputError


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def local(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def parse_expiry(text: str) -> float | None:
    """A date lasts to its end, in local time."""
    text = text.strip()
    if text.lower() == "never":
        return None
    try:
        if len(text) <= len("2027-03-01"):
            return (datetime.combine(date.fromisoformat(text), time()) + timedelta(days=1, seconds=-1)).timestamp()
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise InputError(f'the expiry "{text}" is not a date such as 2027-03-01, or "never"') from None
