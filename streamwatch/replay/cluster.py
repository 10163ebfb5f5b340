"""Replays on the workers of a Dask cluster."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, Security, WorkerPlugin
from distributed.spill import SpillBuffer

from streamwatch.addresses import is_local
from streamwatch.errors import ClusterError, InputError
from streamwatch.replay.archive import Job, share_out
from streamwatch.replay.results import FileResult
from streamwatch.replay.tracking import Progress

CONNECT_SECONDS, WORKER_SECONDS = 10, 60


class _Installation(WorkerPlugin):  # type: ignore[misc]
    """Also reaches the workers that join later."""

    def __init__(self, job: Job) -> None:
        self.name, self._job = job.token, job
        self._spilling: tuple[Any, Any] | None = None

    def setup(self, worker: Any) -> None:
        self._job.install()
        if isinstance(worker.data, SpillBuffer):  # Results hold faces, which must stay off the workers' disks.
            self._spilling = worker.data.fast.n, worker.memory_manager.memory_spill_fraction
            worker.data.fast.n, worker.memory_manager.memory_spill_fraction = math.inf, False

    def teardown(self, worker: Any) -> None:
        self._job.uninstall()
        if self._spilling:
            worker.data.fast.n, worker.memory_manager.memory_spill_fraction = self._spilling


def replay_on(address: str, files: Sequence[Path], job: Job, on_progress: Progress) -> Iterator[FileResult]:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
            client.register_plugin(_Installation(job))
            pool, threads = client.get_executor(pure=False), sum(client.nthreads().values())
            yield from share_out(files, job, pool, threads, on_progress, (KilledWorker,))
        except InputError:
            raise
        except Exception as error:  # Dask passes on whatever a worker raised.
            raise ClusterError(f"--cluster: {type(error).__name__}: {error}") from None
        finally:
            with suppress(Exception):
                if client.status == "running":
                    client.unregister_worker_plugin(job.token)


def _connect(address: str) -> Any:
    scheme, _, place = address.rpartition("://")
    try:
        local = is_local(f"tcp://{place}")
    except ValueError as error:
        raise InputError(f"--cluster: {error}") from None
    # Dask sends pickles, so whoever can reach it can run code.
    if scheme != "tls" and not (local and scheme in ("", "tcp")):
        raise InputError("--cluster: off loopback the address must begin with tls://; see docs/scaling.md")
    security = Security(require_encryption=scheme == "tls")
    if scheme == "tls" and not (security.tls_ca_file and security.tls_client_cert):
        raise InputError("--cluster: Dask's settings name no CA file and client certificate; see docs/scaling.md")
    try:
        return Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
    except OSError as error:
        raise ClusterError(f"--cluster: no scheduler answers at {address}: {error}") from None
