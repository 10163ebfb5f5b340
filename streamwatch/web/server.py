"""Runs the app in uvicorn."""

import socket
import ssl

import uvicorn

from streamwatch.web import app
from streamwatch.web.context import Context

STOP_SECONDS = 2
MOST_CONNECTIONS = 500


class Server:
    def __init__(self, context: Context, tls: ssl.SSLContext | None, proxies: list[str]) -> None:
        settings = uvicorn.Config(
            app.create(context),
            log_config=None,
            access_log=False,  # Addresses hold names.
            server_header=False,
            lifespan="off",
            ws="none",
            limit_concurrency=MOST_CONNECTIONS,
            forwarded_allow_ips=proxies,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        settings.load()
        settings.ssl = tls
        self._server = uvicorn.Server(settings)

    def serve(self, listening: socket.socket) -> None:
        self._server.run([listening])

    def stop(self) -> None:
        self._server.should_exit = True
