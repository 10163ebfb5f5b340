"""Text for people. Names and paths are shown as text, never as markup or terminal codes."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

_ESCAPED = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def plain(text: object) -> str:
    return str(text).translate(_ESCAPED)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def say(text: str) -> None:
    print(plain(text), flush=True)


def log_to_terminal(quiet: bool = False) -> None:
    import logging

    class Plain(logging.Formatter):
        def formatMessage(self, record: logging.LogRecord) -> str:
            return plain(super().formatMessage(record))

    # The journal adds times of its own.
    handler = logging.StreamHandler()
    handler.setFormatter(
        Plain(
            "%(levelname)s %(message)s" if "JOURNAL_STREAM" in os.environ else "%(asctime)s %(levelname)s %(message)s"
        )
    )
    # Libraries stay at warnings: httpx would log each webhook's address, token and all.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("streamwatch").setLevel(logging.WARNING if quiet else logging.INFO)


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Shown on standard error, and only to a person."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task(label, total=total)
        yield lambda done: progress.update(task, completed=done)
