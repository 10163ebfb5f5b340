"""Runs the roles until told to stop, and reloads their settings."""

import gc
import logging
import queue
import resource
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from streamwatch import config as settings
from streamwatch import metrics
from streamwatch.addresses import listen_on
from streamwatch.config import Config, Web
from streamwatch.errors import InputError, StoreError
from streamwatch.service import systemd
from streamwatch.service.health import HealthServer
from streamwatch.service.role import Role
from streamwatch.transport.failover import Failover
from streamwatch.transport.link import Link
from streamwatch.transport.receiver import Receiver

log = logging.getLogger(__name__)
Kind = Literal["run", "worker", "matcher"]
NEED_A_RESTART = ("state_dir", "node", "time_zone", "database", "transport", "metrics", "web")
WITHIN_PROCESS = "inproc://matcher"
SETTLE_SECONDS = 1
"""After a reload, the roles take this long to let go of the old settings."""


def serve(kind: Kind, path: Path, on_ready: Callable[[], None] = lambda: None) -> bool:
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
        reload_wanted = threading.Event()
        threading.Thread(target=_reload_when, args=(reload_wanted, path, config, roles), daemon=True).start()
        metrics.RELOAD_OK.set(1)
        log.info("Started; metrics are at http://%s/metrics", config.metrics.listen)
        systemd.notify("READY=1")
        on_ready()
        while not any(role.crashed for role in roles):
            if not health.unhealthy():
                systemd.notify("WATCHDOG=1")
            try:
                if signals.get(timeout=1) != signal.SIGHUP:
                    log.info("Stopping")
                    return True
                reload_wanted.set()
            except queue.Empty:
                continue
    return False


def _roles(kind: Kind, config: Config) -> Iterator[Role]:
    """The matcher comes first, so that it stops last and takes the cameras' last tracklets."""
    if kind != "worker":
        yield from _matcher_roles(kind, config)
    if kind != "matcher":
        from streamwatch.service.worker_role import WorkerRole

        yield WorkerRole(config, Link(WITHIN_PROCESS) if kind == "run" else Failover(config.node, config.transport))


def _matcher_roles(kind: Kind, config: Config) -> Iterator[Role]:
    from streamwatch.service.matcher_role import MatcherRole

    if kind == "matcher" and len(config.transport.addresses) > 1:
        raise InputError("transport.address: a matcher listens on one address; the list is for workers")
    listening = _page_listener(config.web)
    receiver = Receiver(WITHIN_PROCESS) if kind == "run" else Receiver(config.transport.addresses[0], config.transport)
    try:
        role = MatcherRole(config, receiver, config.web.page if listening or config.web.url else None)
    except BaseException:
        receiver.close()
        raise
    yield role
    if listening:
        from streamwatch.service.page_role import PageRole

        yield PageRole(config, listening, role.snapshots)


def _page_listener(settings: Web) -> socket.socket | None:
    if not settings.enabled:
        return None
    try:
        return listen_on(settings.address)
    except OSError as error:
        if settings.listen:
            raise InputError(f"web.listen: cannot listen on {settings.listen}: {error.strerror}") from None
        # Two services on one machine must both go on alerting.
        log.warning("There is no page, as %s is taken; set web.listen", settings.address)
        return None


def _reload_when(wanted: threading.Event, path: Path, first: Config, roles: list[Role]) -> None:
    """However many signals come during one reload, they make one more."""
    while wanted.wait():
        wanted.clear()
        systemd.notify("RELOADING=1")
        try:
            _reload(path, first, roles)
        except Exception as error:
            log.error("Keeping the old settings: %s", error, exc_info=not isinstance(error, InputError | StoreError))
            metrics.RELOAD_OK.set(0)
        else:
            log.info("Reloaded %s", path)
            metrics.RELOAD_OK.set(1)
        systemd.notify("READY=1")
        time.sleep(SETTLE_SECONDS)
        gc.collect()  # The old settings' networks are large, and too few objects to set off a collection.


def _reload(path: Path, first: Config, roles: list[Role]) -> None:
    config = settings.load(path)
    with _in_file(path):
        if fixed := [key for key in NEED_A_RESTART if getattr(config, key) != getattr(first, key)]:
            raise InputError(f"{fixed[0]}: changing it needs a restart")
        changes = [role.prepare(config) for role in roles]
    for put_in_force in changes:
        put_in_force()


@contextmanager
def _in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
