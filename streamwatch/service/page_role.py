"""Serves the operator's page beside the matcher."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable

import uvicorn
from prometheus_client import CollectorRegistry

from streamwatch.config import Config, Web
from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.enrolment import Enroller
from streamwatch.service.role import Role
from streamwatch.store.database import Store
from streamwatch.web import app
from streamwatch.web.site import Site

log = logging.getLogger(__name__)
STOP_SECONDS = 2


class PageRole(Role):
    registry = CollectorRegistry()

    def __init__(self, config: Config, listening: socket.socket) -> None:
        super().__init__()
        self._web = web = config.web
        self._site = Site(Store.of(config), web.page or "", Enroller(Encoders(config.matching.encoder)))
        settings = uvicorn.Config(
            app.create(self._site),
            log_config=None,
            access_log=False,  # Addresses hold names.
            server_header=False,
            lifespan="off",
            ws="none",
            forwarded_allow_ips=web.proxies,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        settings.load()
        settings.ssl = self._tls = (
            _with_certificate(ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), web) if web.certificate else None
        )
        self._server = uvicorn.Server(settings)
        self._serving = threading.Thread(target=self._server.run, args=([listening],), name="page", daemon=True)
        self._serving.start()
        log.info("The page is at %s", web.page)

    def prepare(self, config: Config) -> Callable[[], None]:
        enroller = Enroller(Encoders(config.matching.encoder))
        if self._tls:  # A renewed certificate is tried first, so that a bad one leaves the old in use.
            _with_certificate(ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), self._web)
            _with_certificate(self._tls, self._web)
        return lambda: setattr(self._site, "enroller", enroller)

    def step(self) -> None:
        time.sleep(0.2)
        if not self._serving.is_alive():
            raise RuntimeError("the page's thread has ended")

    def close(self) -> None:
        self._server.should_exit = True
        self._serving.join(STOP_SECONDS + 1)
        self._site.store.close()

    def not_ready(self) -> str | None:
        return None


def _with_certificate(context: ssl.SSLContext, web: Web) -> ssl.SSLContext:
    assert web.certificate is not None
    try:
        context.load_cert_chain(web.certificate, web.key, password="")
    except ssl.SSLError:
        raise InputError(
            "web.certificate: it and key must be PEM files that belong together, with no passphrase"
        ) from None
    except OSError as error:
        raise InputError(f"web.certificate or web.key: {error.strerror}") from None
    return context
