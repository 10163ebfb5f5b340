"""Sends each message as a notification, through Apprise: to ntfy, Telegram, Slack, e-mail, SMS and many more.

Apprise runs in a process of its own. Only that can be stopped at a deadline, and it keeps Apprise's log, which quotes
secrets, out of ours.
"""

import multiprocessing
from contextlib import suppress
from datetime import tzinfo
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import cv2
import numpy as np

from streamwatch.alerts.pictures import jpeg
from streamwatch.config.sinks import Notify
from streamwatch.errors import InputError
from streamwatch.sinks import failures, notify_process
from streamwatch.sinks.failures import SinkError
from streamwatch.sinks.messages import Message
from streamwatch.sinks.sentences import in_words
from streamwatch.tls import client_context

START_SECONDS = 60
NARROWEST = 640


class NotifySink:
    def __init__(self, settings: Notify, time_zone: tzinfo | None = None) -> None:
        self.name, self.attach_picture = settings.name, settings.attach_picture
        self._url, self._trust, self._time_zone = settings.address(), settings.trust, time_zone
        self._running: tuple[BaseProcess, Connection] | None = None
        client_context(settings.trust)
        try:
            self._pipe()
        except SinkError as error:
            raise InputError(f"notify {self.name}: {error}") from None

    def start(self) -> None:
        pass

    def send(self, message: Message) -> None:
        title, body = in_words(message.fields, self._time_zone)
        with suppress(OSError):  # The answer tells of that.
            self._pipe().send((title, body, _one_picture(message)))
        self._await_answer(failures.DEADLINE_SECONDS)

    def check(self, message: Message | None = None) -> None:
        """Apprise has no way to try a service without sending."""
        if message:
            self.send(message)

    def close(self) -> None:
        if self._running:
            process, pipe = self._running
            process.kill()
            process.join()
            pipe.close()
        self._running = None

    def _pipe(self) -> Connection:
        if self._running is None:
            context = multiprocessing.get_context("spawn")
            pipe, far_end = context.Pipe()
            process = context.Process(target=notify_process.serve, args=(far_end, self._url, self._trust), daemon=True)
            process.start()
            far_end.close()
            self._running = process, pipe
            self._await_answer(START_SECONDS)
            return pipe
        return self._running[1]

    def _await_answer(self, seconds: float) -> None:
        pipe = self._pipe()
        try:
            if not pipe.poll(seconds):
                self.close()
                raise failures.too_slow()
            error = pipe.recv()
        except EOFError, OSError:
            self.close()
            raise SinkError("Apprise's process has ended") from None
        if error:
            raise error


def _one_picture(message: Message) -> bytes | None:
    """The scene above the faces. Several services would make a notification of each attachment."""
    decoded = (
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        for data in (message.scene, message.picture)
        if data
    )
    images = [image for image in decoded if image is not None]
    if len(images) < 2:
        return message.picture
    width = max(NARROWEST, *(image.shape[1] for image in images))
    return jpeg(np.vstack([cv2.resize(each, (width, round(each.shape[0] * width / each.shape[1]))) for each in images]))
