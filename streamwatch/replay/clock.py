"""When a file's first frame was recorded."""

import re
from datetime import UTC, datetime
from pathlib import Path

IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[-_T ]| at )?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(Z)?"
)
UNSET_BEFORE = 1990


def start_time(path: Path, metadata: str | None) -> datetime | None:
    """From the name, in local time, or else from the metadata, which an export often overwrites."""
    for found in IN_NAME.finditer(path.name):
        try:
            return datetime(*map(int, found.groups()[:6]), tzinfo=UTC if found[7] else None).astimezone()  # type: ignore[arg-type,misc]
        except ValueError:
            continue
    try:
        recorded = datetime.fromisoformat(metadata or "")
    except ValueError:
        return None
    return recorded.astimezone() if recorded.year >= UNSET_BEFORE else None
