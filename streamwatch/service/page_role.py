"""Serves the operator's page beside the matcher."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cache

from prometheus_client import CollectorRegistry

from streamwatch.alerts.routing import Routing
from streamwatch.config import Config, Web
from streamwatch.errors import InputError
from streamwatch.faces.enrolment import Enroller
from streamwatch.matching.recogniser import encoders_for
from streamwatch.service.role import Role
from streamwatch.service.snapshots import Snapshots
from streamwatch.store.database import Store

log = logging.getLogger(__name__)
STOP_SECONDS = 3


class PageRole(Role):
    registry = CollectorRegistry()

    def __init__(self, config: Config, listening: socket.socket, snapshots: Snapshots) -> None:
        super().__init__()
        self._snapshots = snapshots
        self._web, self._listening, self._running = config.web, listening, ExitStack()
        self._tls = _with_certificate(None, config.web) if config.web.certificate else None
        self._store = self._running.enter_context(closing(Store.of(config)))
        self._serving: threading.Thread | None = None
        self._enroller: Callable[[], Enroller]
        self._routing: Routing
        self.prepare(config)()

    def prepare(self, config: Config) -> Callable[[], None]:
        if self._tls:  # A renewed certificate is tried first, so that a bad one leaves the old in use.
            _with_certificate(None, self._web)
            _with_certificate(self._tls, self._web)
        routing = Routing.of(config)

        def apply() -> None:
            self._enroller, self._routing = cache(lambda: Enroller(encoders_for(config.matching))), routing

        return apply

    def step(self) -> None:
        self._serving = self._serving or self._serve()
        self._serving.join(0.2)
        if not self._serving.is_alive():
            raise RuntimeError("the page's thread has ended")

    def close(self) -> None:
        self._running.close()

    def not_ready(self) -> str | None:
        return None

    def _serve(self) -> threading.Thread:
        # Slow to import, and matching should not wait for that. Callers queue at the socket meanwhile.
        from streamwatch.web.context import Context
        from streamwatch.web.server import Server

        context = Context(
            self._store, self._web.page or "", lambda: self._enroller(), lambda: self._routing, self._snapshots.ask
        )
        server = Server(context, self._tls, self._web.proxies)
        thread = threading.Thread(target=server.serve, args=(self._listening,), name="page", daemon=True)
        thread.start()
        self._running.callback(thread.join, STOP_SECONDS)
        self._running.callback(server.stop)
        log.info("The page is at %s", self._web.page)
        return thread


def _with_certificate(context: ssl.SSLContext | None, web: Web) -> ssl.SSLContext:
    assert web.certificate is not None
    context = context or ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(web.certificate, web.key, password="")
    except ssl.SSLError:
        raise InputError(
            "web.certificate: it and key must be PEM files that belong together, with no passphrase"
        ) from None
    except OSError as error:
        raise InputError(f"web.certificate or web.key: {error.strerror}") from None
    return context
