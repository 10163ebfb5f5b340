"""The phrases that the terminal and the report share."""

TIME_SOURCES = {
    "given": "by the start time that was given",
    "name": "by the file's name",
    "metadata": "by the file's metadata",
    "consecutive": "by the first file's start time",
}


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def duration(seconds: float) -> str:
    if seconds < 119.5:
        return counted(round(seconds), "second")
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{counted(hours, 'hour')} {counted(minutes, 'minute')}" if hours else f"{seconds / 60:.1f} minutes"


def missed(share: float) -> str:
    """No finer than the measurement behind it."""
    if share > 0.975:
        return "all" if share == 1 else "nearly all"
    return f"about {max(round(share * 20) * 5, 5)}%"
