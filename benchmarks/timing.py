"""What the benchmarks share. They also use the tests' servers, so they run with PYTHONPATH=tests."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from streamwatch.machine import ONE_THREAD

DECODE = """
import sys, av
with av.open(sys.argv[1]) as file:
    file.streams.video[0].codec_context.thread_count = 1
    for _ in file.decode(video=0): pass
"""


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float
    """Of the largest process."""
    output: str


def setting(name):
    if not os.environ.get(name):
        sys.exit(f"Set {name}; docs/training.md says to what.")
    return Path(os.environ[name])


def timed(*arguments, one_core=False):
    """The cost of a Python process from its start to its exit, with those that it starts."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        command, started = [sys.executable, *map(str, arguments)], time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=os.environ | ONE_THREAD)
        if one_core:
            os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.monotonic() - started, status
        for file in output, errors:
            file.seek(0)
        # Status 2 also stands for a few photos that were refused.
        if os.waitstatus_to_exitcode(status) not in (0, 2):
            sys.exit(errors.read())
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, output.read())


def usage_of(pid):
    """CPU seconds so far, megabytes with shared pages shared out, and open files."""
    folder = Path(f"/proc/{pid}")
    ticks = folder.joinpath("stat").read_text().rpartition(")")[2].split()[11:13]
    memory = next(line for line in folder.joinpath("smaps_rollup").read_text().splitlines() if line.startswith("Pss:"))
    return (
        sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
        int(memory.split()[1]) / 1024,
        len([*(folder / "fd").iterdir()]),
    )


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n{'| --- ' * len(headings)}|", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def run(main):
    """In a scratch folder, or in the one that is named, where clips are then kept for the next run."""
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
