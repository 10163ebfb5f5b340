"""Real servers, and the service itself, on loopback."""

import json
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamwatch.config import Database

TOOLS = Path(__file__).parents[1] / ".tools"
DEPLOY = Path(__file__).parents[1] / "deploy"
PASSWORD = "p@ss#1%2f/:x"


def tool(name):
    folders = TOOLS / "bin", TOOLS / "sbin", os.environ["PATH"], "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None:
        unavailable(f"{name} is not installed")
    return found


def unavailable(reason):
    """In CI, a test that cannot run is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]).returncode:
        unavailable("a small file system cannot be mounted here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


_ports = iter(range(15000 + os.getpid() % 50 * 300, 32000, 2))


def free_port():
    """Even, and below the ports that the system hands out, so that it stays free while its server restarts."""
    for port in _ports:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no free port")


def wait_for(condition, seconds=30, what=None):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, what() if what else "timed out"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Program:
    def __init__(self, folder, port, *command, **environment):
        self.port, self._command, self._folder = port, [*map(str, command)], folder
        self._environment, self._log = os.environ | environment, folder / f"{port}.log"
        self.process = None

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self._folder, env=self._environment, stdout=log, stderr=log, start_new_session=True
            )
        wait_for(lambda: listening(self.port), what=lambda: self.log)
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Service(Program):
    def __init__(self, folder, kind, settings, **environment):
        port, self.page_port = free_port(), free_port()
        self.page = f"http://127.0.0.1:{self.page_port}"
        self.config = folder / f"{kind}-{port}.toml"
        super().__init__(
            folder, port, sys.executable, "-m", "streamwatch", kind, "--config", self.config, **environment
        )
        self.configure(settings)

    def configure(self, settings):
        listeners = f'metrics.listen = "127.0.0.1:{self.port}"\nweb.listen = "127.0.0.1:{self.page_port}"'
        self.config.write_text(f'state_dir = "state"\n{listeners}\n{settings}')

    def get(self, path):
        return httpx.get(f"http://127.0.0.1:{self.port}{path}", timeout=30)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (each for family in families for each in family.samples if each.name == f"streamwatch_{name}")
        return sum(each.value for each in samples if labels.items() <= each.labels.items())

    def expect(self, condition, seconds=30):
        return wait_for(condition, seconds, lambda: self.log)

    def descendants(self):
        return descendants(self.process.pid)


def descendants(pid):
    found = [int(n) for task in Path(f"/proc/{pid}/task").iterdir() for n in (task / "children").read_text().split()]
    return found + [grandchild for child in found for grandchild in descendants(child)]


class Prometheus(Program):
    """With the project's own scrape config and rules."""

    def __init__(self, folder, service):
        scrape = (DEPLOY / "prometheus.yml").read_text().replace("15s", "500ms").replace("9750", str(service.port))
        (folder / "prometheus.yml").write_text(scrape.replace("rules.yml", str(DEPLOY / "rules.yml")))
        port = free_port()
        flags = "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"
        super().__init__(folder, port, tool("prometheus"), *flags)

    def query(self, expression):
        expression = expression.replace("$__rate_interval", "2m").replace("$__range", "5m")
        answer = httpx.get(f"http://127.0.0.1:{self.port}/api/v1/query", params={"query": expression})
        rows = answer.json()["data"]["result"] if answer.is_success else []
        return [value for row in rows if not math.isnan(value := float(row["value"][1]))]

    def expect_dashboard(self, ptz):
        panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
        for expression in (target["expr"] for panel in panels for target in panel.get("targets", ())):
            if ("_ptz_" in expression) == ptz:
                wait_for(partial(self.query, expression), what=partial(str, expression))


def mediamtx(folder, paths, transports="tcp, udp", auth="digest", password="s3cretPW"):
    """Loops each clip of `paths` as an RTSP stream. A path without a clip waits for a publisher."""
    port, media = free_port(), free_port()
    streams = {
        name: {"alwaysAvailable": True, "alwaysAvailableFile": str(clip)} if clip else {}
        for name, clip in paths.items()
    }
    settings = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtpAddress": f"127.0.0.1:{media}",
        "rtcpAddress": f"127.0.0.1:{media + 1}",
        "rtspTransports": transports.split(", "),
        "rtspAuthMethods": [auth],
        "authInternalUsers": [
            {"user": "cam", "pass": password, "permissions": [{"action": "read"}, {"action": "publish"}]}
        ],
        "paths": streams,
    }
    (folder / f"{port}.yml").write_text(json.dumps(settings | dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)))
    return Program(folder, port, tool("mediamtx"), f"{port}.yml")


def mosquitto(folder, settings=""):
    port = free_port()
    (folder / f"{port}.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nuser root\n{settings}\n")
    return Program(folder, port, tool("mosquitto"), "-c", f"{port}.conf")


def ntfy(folder, *flags):
    port = free_port()
    (folder / "ntfy.yml").touch()
    address = f"--listen-http=127.0.0.1:{port}", f"--base-url=http://127.0.0.1:{port}"
    return Program(
        folder, port, tool("ntfy"), "serve", "-c", "ntfy.yml", *address, "--attachment-cache-dir=files", *flags
    )


class Postgres:
    """A server of its own, in a folder that its user can reach. PostgreSQL refuses to run as root."""

    def __init__(self, parent=None):
        self.port, self._numbers = free_port(), count()
        self._user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="streamwatch-postgres-", dir=parent))

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "sw", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"
        )
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", settings, "-w", "start")
        return self

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def database(self):
        """The settings of a new, empty one."""
        name = f"store{next(self._numbers)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "sw", name)
        return Database(url=f"postgresql://127.0.0.1:{self.port}/{name}", username="sw", password=PASSWORD)

    def _run(self, program, *arguments):
        environment = os.environ | {"PGPASSWORD": PASSWORD}
        command = [tool(program), *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self._user, env=environment, stdout=subprocess.DEVNULL, check=True
        )


def database_settings(database):
    return (
        f'database = {{url = "{database.url}", username = "{database.username}", password = "{database.password}"}}\n'
    )


class Hook:
    """Takes webhooks. `status` may be a function of the message, and "drip" answers a byte at a time for ever."""

    def __init__(self, tls=None):
        self.port, self.received, self.status, self._tls = free_port(), [], 200, tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook?token=T0KEN"

    def __enter__(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = hook.status(json.loads(body)) if callable(hook.status) else hook.status
                if status == "drip":
                    with suppress(OSError):
                        self.wfile.write(b"HTTP/1.1 200 ")
                        while self.wfile.write(b"O"):
                            time.sleep(0.1)
                    return
                if status == 200:
                    hook.received.append((time.time(), self.headers, body))
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def messages(self, kind="alert"):
        return [message for *_, body in self.received if (message := json.loads(body))["type"] == kind]
