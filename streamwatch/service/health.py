"""Serves /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest

from streamwatch import metrics
from streamwatch.addresses import host_and_port
from streamwatch.errors import InputError
from streamwatch.service.role import Role

ProcessCollector(registry=metrics.DAEMON)


class HealthServer(ThreadingHTTPServer):
    def __init__(self, listen: str) -> None:
        self.roles: Sequence[Role] = ()
        host, port = host_and_port(listen)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InputError(f"metrics.listen: cannot listen on {listen}: {error.strerror}") from None

    def serve_in_background(self, roles: Sequence[Role]) -> None:
        self.roles = roles
        metrics.READY.set_function(lambda: not self.not_ready())
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def unhealthy(self) -> str | None:
        return None if all(role.healthy for role in self.roles) else "a loop has stopped responding"

    def not_ready(self) -> str | None:
        return self.unhealthy() or next(filter(None, (role.not_ready() for role in self.roles)), None)


class _Handler(BaseHTTPRequestHandler):
    server: HealthServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        checks = {"/healthz": self.server.unhealthy, "/readyz": self.server.not_ready}
        if path == "/metrics":
            registries = metrics.DAEMON, *(role.registry for role in self.server.roles)
            self._answer(200, b"".join(map(generate_latest, registries)))
        elif path in checks:
            trouble = checks[path]()
            self._answer(503 if trouble else 200, f"{trouble or 'ok'}\n".encode())
        else:
            self._answer(404, b"try /metrics, /healthz or /readyz\n")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
