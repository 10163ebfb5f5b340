"""The worker's half of the service: its cameras, and the link to the matcher."""

import logging
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait

from streamwatch import metrics
from streamwatch.config import Config
from streamwatch.errors import InputError
from streamwatch.faces.detector import Detector
from streamwatch.service.camera import Assignment, assignments
from streamwatch.service.illustrating import Answer
from streamwatch.service.role import Role
from streamwatch.service.supervisor import Supervisor
from streamwatch.tracklet import Tracklet
from streamwatch.transport.failover import Failover
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender
from streamwatch.transport.wire import Acknowledgement, Body, Status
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
        self._answers: deque[tuple[Body, Acknowledgement]] = deque()
        self._bell, self._bell_pull = map(self._resources.enter_context, socket.socketpair())
        self._bell_pull.setblocking(False)
        self._sender = self._resources.enter_context(
            Sender(link, config.node, config.transport.backlog_megabytes * 1e6, on_answer=self._on_answer)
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
        for ready in wait([*by_pipe, self._bell], 0.2):
            if ready is self._bell:
                self._bell.recv(4096)
            else:
                by_pipe[ready].receive()  # type: ignore[index]
        while self._answers:
            self._pass_on(*self._answers.popleft())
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

    def _on_answer(self, body: Body, answer: Acknowledgement) -> None:
        """In the sender's thread. It wakes this one, as a notification is waiting for the scene."""
        if answer.snapshots or (isinstance(body, Tracklet) and (answer.matched or body.final)):
            self._answers.append((body, answer))
            with suppress(BlockingIOError):
                self._bell_pull.send(b"!")

    def _pass_on(self, body: Body, answer: Acknowledgement) -> None:
        for supervisor in self._supervisors:
            if not isinstance(body, Tracklet):
                supervisor.ask("snapshots")
            elif supervisor.assignment.cameras[0].name == body.source:
                supervisor.ask(Answer(body.track, body.final, [each - body.clock_offset for each in answer.views]))

    def _follow_settings(self, wanted: list[Assignment]) -> None:
        """Cameras whose settings are unchanged are not disturbed."""
        leaving = [supervisor for supervisor in self._supervisors if supervisor.assignment not in wanted]
        for supervisor in leaving:
            supervisor.ask("stop")
        deadline = time.monotonic() + STOP_SECONDS
        for supervisor in leaving:
            supervisor.stop(deadline)
            self._supervisors.remove(supervisor)
        if len(self._supervisors) < len(wanted):
            running = [supervisor.assignment for supervisor in self._supervisors]
            self._supervisors += [Supervisor(each, self._sender.offer) for each in wanted if each not in running]
