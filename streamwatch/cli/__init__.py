"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import signal
import sys

from streamwatch.errors import ClusterError, InputError, StoreError
from streamwatch.machine import keep_libraries_to_one_thread
from streamwatch.scratch import sweep


def main() -> None:
    keep_libraries_to_one_thread()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # As an exception, it lets every `with` and `finally` clean up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sweep()
    from streamwatch.cli.app import app
    from streamwatch.cli.terminal import warn

    try:
        app(prog_name="streamwatch")
    except InputError as error:
        warn(str(error))
        sys.exit(2)
    except (ClusterError, StoreError) as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
