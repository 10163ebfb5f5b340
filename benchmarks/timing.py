"""What the benchmarks share."""

import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from streamwatch.machine import ONE_THREAD


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    output: str


def setting(name):
    if not os.environ.get(name):
        sys.exit(f"Set {name}; docs/training.md says to what.")
    return Path(os.environ[name])


def timed(*arguments):
    """The cost of a Python process from its start to its exit, with those that it starts."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(cpu, time.monotonic() - started, done.stdout)
