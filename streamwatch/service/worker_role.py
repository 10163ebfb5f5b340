"""The worker's half of the service: its cameras, and the link to the matcher."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import wait

from streamwatch import metrics
from streamwatch.config import Config
from streamwatch.errors import InputError
from streamwatch.faces.detector import Detector
from streamwatch.service.camera import Assignment, assignments
from streamwatch.service.role import Role
from streamwatch.service.supervisor import Supervisor
from streamwatch.transport.failover import Failover
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender
from streamwatch.transport.wire import Status
from streamwatch.video.decoding import hardware

log = logging.getLogger(__name__)
STATUS_SECONDS = 1
STOP_SECONDS, FLUSH_SECONDS = 3, 5


class WorkerRole(Role):
    registry = metrics.WORKER

    def __init__(self, config: Config, link: Link | Failover) -> None:
        super().__init__()
        self._wanted: list[Assignment] = []
        self.prepare(config)()
        self._supervisors: list[Supervisor] = []
        self._resources = ExitStack()
        self._sender = self._resources.enter_context(
            Sender(link, config.node, config.transport.backlog_megabytes * 1e6)
        )
        self._status_due = 0.0

    def prepare(self, config: Config) -> Callable[[], None]:
        if not config.cameras:
            raise InputError("camera: missing; add a [[camera]] with a name and a source")
        hardware(config.speed.hardware_decoder)
        Detector(provider=config.speed.provider)
        wanted = assignments(config)
        return lambda: setattr(self, "_wanted", wanted)

    def step(self) -> None:
        self._follow_settings(self._wanted)
        by_pipe = {supervisor.pipe: supervisor for supervisor in self._supervisors if supervisor.pipe}
        for pipe in wait(list(by_pipe), 0.2):
            by_pipe[pipe].receive()  # type: ignore[index]
        for supervisor in self._supervisors:
            supervisor.tend()
        if not self._sender.alive:
            raise RuntimeError("the sender's thread has ended")
        if time.monotonic() >= self._status_due:
            self._status_due = time.monotonic() + STATUS_SECONDS
            details = {name: each for supervisor in self._supervisors for name, each in supervisor.details().items()}
            self._sender.offer(Status({name: each.trouble is None for name, each in details.items()}, details))

    def close(self) -> None:
        self._follow_settings([])
        if not self._sender.flush(FLUSH_SECONDS):
            log.warning("Stopping with messages that the matcher has not acknowledged")
        self._resources.close()

    def not_ready(self) -> str | None:
        return self._sender.trouble

    def _follow_settings(self, wanted: list[Assignment]) -> None:
        """Cameras whose settings are unchanged are not disturbed."""
        leaving = [supervisor for supervisor in self._supervisors if supervisor.assignment not in wanted]
        for supervisor in leaving:
            supervisor.ask_to_stop()
        deadline = time.monotonic() + STOP_SECONDS
        for supervisor in leaving:
            supervisor.stop(deadline)
            self._supervisors.remove(supervisor)
        if len(self._supervisors) < len(wanted):
            running = [supervisor.assignment for supervisor in self._supervisors]
            self._supervisors += [Supervisor(each, self._sender.offer) for each in wanted if each not in running]
