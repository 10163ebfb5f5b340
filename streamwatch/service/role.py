"""What the daemon asks of the worker's and the matcher's half."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from prometheus_client import CollectorRegistry

from streamwatch.config import Config

UNRESPONSIVE_SECONDS = 45


class Role(ABC):
    """A loop in a thread of its own."""

    registry: CollectorRegistry

    def __init__(self) -> None:
        self._thread = threading.Thread(target=self._loop, name=type(self).__name__, daemon=True)
        self._stopping = threading.Event()
        self._stepped = time.monotonic()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    @property
    def crashed(self) -> bool:
        return not self._thread.is_alive()

    @property
    def healthy(self) -> bool:
        return not self.crashed and time.monotonic() - self._stepped < UNRESPONSIVE_SECONDS

    def _loop(self) -> None:
        try:
            while not self._stopping.is_set():
                self.step()
                self._stepped = time.monotonic()
        finally:
            self.close()

    @abstractmethod
    def step(self) -> None:
        """Do a fraction of a second's work or waiting."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def prepare(self, config: Config) -> Callable[[], None]:
        """Do all that can fail in taking on new settings, and return what puts them in force."""

    @abstractmethod
    def not_ready(self) -> str | None:
        """Why alerts would not get through, if they would not."""
