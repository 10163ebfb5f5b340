"""Real browsers, and the page served to them: directly, or through a TLS proxy."""

import os
import socket
import threading
import time
from contextlib import suppress

import httpx
import trustme
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from servers import Program, free_port, tool, wait_for

from streamwatch.alerts.routing import Routing
from streamwatch.faces.enrolment import Enroller
from streamwatch.store import users
from streamwatch.web.context import Context
from streamwatch.web.server import Server

PASSWORD = "correct horse battery"
QUIET = "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"
DESKTOP, PHONE = (1280, 900), (360, 700)
NOTE_FAULTS = """() => {
  const note = (text) => localStorage.setItem("faults", `${localStorage.getItem("faults") ?? ""}${text}\\n`);
  addEventListener("error", (event) => note(event.message));
  addEventListener("unhandledrejection", (event) => note(event.reason));
  addEventListener("securitypolicyviolation", (event) => note(`${event.violatedDirective} ${event.blockedURI}`));
}"""


def _driver(kind, downloads):
    if kind == "chromium":
        options, service = webdriver.ChromeOptions(), webdriver.ChromeService(tool("chromedriver"))
        options.binary_location = tool("chromium")
        for flag in "--headless", *QUIET, *["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    else:
        options, service = webdriver.FirefoxOptions(), webdriver.FirefoxService(tool("geckodriver"))
        options.binary_location = tool("firefox-esr")
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
    options.accept_insecure_certs = options.enable_bidi = True
    return (webdriver.Chrome if kind == "chromium" else webdriver.Firefox)(options=options, service=service)


class Browser:
    """Elements are found by a CSS selector and, optionally, some of their text. Everything waits for what it needs."""

    def __init__(self, kind, downloads):
        self.kind, self.downloads, self.driver = kind, downloads, _driver(kind, downloads)
        self.driver.script.pin(NOTE_FAULTS)
        self.resize(DESKTOP)

    def close(self):
        self.driver.quit()

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def open(self, address):
        self.driver.get(address)

    def all(self, selector, text=""):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((each) => each.checkVisibility({visibilityProperty: true}))
            .filter((each) => each.innerText.includes(arguments[1]))"""
        return self.run(script, selector, text)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", selector)

    def find(self, selector, text=""):
        return self.expect(lambda: self.all(selector, text), f"{selector} with {text!r}")[0]

    def expect(self, condition, what="that"):
        return wait_for(condition, what=lambda: f"waited for {what} in: {self.texts('body')} {self.faults()}")

    def expect_none(self, selector, text=""):
        self.expect(lambda: not self.all(selector, text), f"no {selector} with {text!r}")

    def centre(self, selector, text=""):
        """Where on the screen it is, once it can be clicked."""
        script = """arguments[0].scrollIntoView({block: "nearest"});
            const box = arguments[0].getClientRects()[0], at = [box.x + box.width / 2, box.y + box.height / 2];
            return box && arguments[0].contains(document.elementFromPoint(...at)) && at.map(Math.round)"""

        def place():
            with suppress(StaleElementReferenceException):
                return self.run(script, self.find(f"{selector}:not(:disabled)", text))

        return self.expect(place, f"{selector} with {text!r} to be clickable")

    def point(self, place, clicks=0, kind="mouse"):
        actions = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        actions.pointer_action.move_to_location(*place)
        for number in range(clicks):
            actions.pointer_action.pause(0.15 * bool(number)).pointer_down().pointer_up()
        actions.perform()

    def click(self, selector, text=""):
        self.point(self.centre(selector, text), clicks=1)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def fill(self, selector, text):
        field = self.find(selector)
        field.clear()
        field.send_keys(text.replace("\n", Keys.ENTER))

    def choose(self, selector, value):
        """For dates and menus, which each browser wants typed in its own way."""
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('change', {bubbles: true}))"
        self.run(script, self.find(selector), value)

    def value(self, selector):
        return self.find(selector).get_property("value")

    def upload(self, *paths):
        self.driver.find_element("css selector", "[type=file]").send_keys("\n".join(map(str, paths)))

    def log_in(self, name, password=PASSWORD):
        self.fill("#login [name=name]", name)
        self.fill("#login [name=password]", f"{password}\n")

    def await_refresh(self):
        self.driver.execute_async_script("document.addEventListener('refreshed', () => arguments[0](), {once: true})")

    def overflows(self):
        parts = "[...document.querySelectorAll('html, header, nav, nav a')]"
        return self.run(f"return {parts}.some((each) => each.scrollWidth > each.clientWidth + 8 * each.matches('a'))")

    def faults(self):
        return self.run("const noted = localStorage.getItem('faults'); localStorage.removeItem('faults'); return noted")


def nginx(folder, upstream):
    """Set up as the manual says."""
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "proxy.pem")
    port = free_port()
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ access_log off; {scratch}"
        f"server {{ listen 127.0.0.1:{port} ssl; ssl_certificate proxy.pem; ssl_certificate_key proxy.pem;"
        f"client_max_body_size 40m; location / {{ proxy_pass http://127.0.0.1:{upstream};"
        "proxy_set_header X-Forwarded-For $remote_addr; } } }"
    )
    return Program(folder, port, tool("nginx"), "-e", "stderr", "-c", folder / "nginx.conf")


class ServedPage:
    """The page of `store` in this process, so that it can be stopped and started in no time."""

    def __init__(self, store, encoders, port, address):
        self.store, self.address, self._port, self.snapshots = store, address, port, {}
        self.routing, enroller = Routing((), ("a",)), Enroller(encoders)
        self._context = Context(
            store, address, lambda: enroller, lambda: self.routing, lambda *camera: self.snapshots.get(camera)
        )

    def start(self):
        self._server, listening = Server(self._context, None, ["127.0.0.1"]), socket.create_server(self._local)
        self._thread = threading.Thread(target=self._server.serve, args=(listening,), daemon=True)
        self._thread.start()

    def stop(self):
        self._server.stop()
        self._thread.join()

    def add_user(self, name, role, password_hash=None):
        """Returns a client of the API that acts as them."""
        with self.store.writing() as connection:
            users.add(connection, name, role, password_hash, "test")
            headers = {"Authorization": f"Bearer {users.issue(connection, name, 'token', None, 'test')}"}
        return httpx.Client(base_url="http://{}:{}".format(*self._local), headers=headers, timeout=60)

    def link_for(self, name):
        """Logs in without the cost of a password's hash."""
        with self.store.writing() as connection:
            return f"{self.address}/enter/{users.issue(connection, name, 'link', time.time() + 600, 'test')}"

    @property
    def _local(self):
        return "127.0.0.1", self._port
