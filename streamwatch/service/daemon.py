"""Runs the roles until told to stop, and reloads their settings."""

import logging
import queue
import resource
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from streamwatch import config as settings
from streamwatch import metrics
from streamwatch.config import Config
from streamwatch.errors import InputError, StoreError
from streamwatch.service import systemd
from streamwatch.service.health import HealthServer
from streamwatch.service.role import Role
from streamwatch.transport.link import Link
from streamwatch.transport.receiver import Receiver

log = logging.getLogger(__name__)
Kind = Literal["run", "worker", "matcher"]
NEED_A_RESTART = ("state_dir", "node", "transport", "metrics")
WITHIN_PROCESS = "inproc://matcher"


def serve(kind: Kind, path: Path) -> bool:
    """Returns whether it stopped because it was asked to."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put strangers' faces on the disk.
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda received, _: signals.put(received))
    config = settings.load(path)
    with ExitStack() as running:
        with _in_file(path):
            health = running.enter_context(HealthServer(config.metrics.listen))
            roles = []
            for role in _roles(kind, config):
                role.start()
                running.callback(role.stop)
                roles.append(role)
        health.serve_in_background(roles)
        running.callback(health.shutdown)
        running.callback(systemd.notify, "STOPPING=1")
        # A reload may encode the whole watchlist again, and the watchdog must be fed meanwhile.
        reloading = threading.Lock()
        metrics.RELOAD_OK.set(1)
        log.info("Started; metrics are at http://%s/metrics", config.metrics.listen)
        systemd.notify("READY=1")
        while not any(role.crashed for role in roles):
            if not health.unhealthy():
                systemd.notify("WATCHDOG=1")
            try:
                if signals.get(timeout=1) != signal.SIGHUP:
                    log.info("Stopping")
                    return True
                threading.Thread(target=_reload, args=(path, config, roles, reloading), daemon=True).start()
            except queue.Empty:
                continue
    return False


def _roles(kind: Kind, config: Config) -> Iterator[Role]:
    """The matcher comes first, so that it stops last and takes the cameras' last tracklets."""
    address, transport = (WITHIN_PROCESS, None) if kind == "run" else (config.transport.address, config.transport)
    if kind != "worker":
        from streamwatch.service.matcher_role import MatcherRole

        receiver = Receiver(address, transport)
        try:
            role = MatcherRole(config, receiver)
        except BaseException:
            receiver.close()
            raise
        yield role
    if kind != "matcher":
        from streamwatch.service.worker_role import WorkerRole

        yield WorkerRole(config, Link(address, transport))


def _reload(path: Path, first: Config, roles: list[Role], one_at_a_time: threading.Lock) -> None:
    with one_at_a_time:
        systemd.notify("RELOADING=1")
        try:
            config = settings.load(path)
            with _in_file(path):
                if fixed := [key for key in NEED_A_RESTART if getattr(config, key) != getattr(first, key)]:
                    raise InputError(f"{fixed[0]}: changing it needs a restart")
                changes = [role.prepare(config) for role in roles]
        except (InputError, StoreError) as error:
            log.error("Keeping the old settings: %s", error)
            metrics.RELOAD_OK.set(0)
        else:
            for put_in_force in changes:
                put_in_force()
            log.info("Reloaded %s", path)
            metrics.RELOAD_OK.set(1)
        finally:
            systemd.notify("READY=1")


@contextmanager
def _in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
