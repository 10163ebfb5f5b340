"""The process in which one notification sink runs Apprise."""

import logging
import os
import signal
import ssl
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamwatch.sinks.failures import Refusal, SinkError, explained, status_error

if TYPE_CHECKING:
    from apprise import Apprise

UNKNOWN = SinkError("Apprise could not send it")
DECLINED = Refusal("the service answered, but did not take it; check the address")


def serve(pipe: Connection, url: str, trust: Path | None) -> None:
    """Answers with None or a `SinkError`: first about the address, and then about each notification."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _set_environment(trust)
    witness = _Witness()
    from apprise import Apprise, AppriseAsset

    # Without the masks, a phone would fetch Apprise's logo from the internet.
    asset = AppriseAsset(
        app_id="streamwatch",
        app_desc="streamwatch",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        interpret_emojis=False,
    )
    services = Apprise(asset=asset)
    if not services.add(url) or len(services) != 1:
        pipe.send(Refusal("url is not one address that Apprise knows, such as ntfys://HOST/TOPIC"))
        return
    with suppress(EOFError, OSError):
        pipe.send(None)
        while True:
            witness.failure = UNKNOWN
            pipe.send(None if _notify(services, *pipe.recv()) else witness.failure)


def _notify(services: Apprise, title: str, body: str, picture: bytes | None) -> bool:
    from apprise import NotifyFormat
    from apprise.attachment.memory import AttachMemory

    attach = None
    if picture and all(service.attachment_support for service in services):
        attach = AttachMemory(picture, "alert.jpg", "image/jpeg")
    return bool(services.notify(body, title, body_format=NotifyFormat.TEXT, attach=attach))


def _set_environment(trust: Path | None) -> None:
    """As for a webhook: no proxy or login that the settings do not name, and the system's trust unless a file is."""
    os.environ.update(no_proxy="*", NETRC=os.devnull)
    if trust:
        os.environ.update(SSL_CERT_FILE=str(trust), SSL_CERT_DIR=os.devnull)
    system = ssl.get_default_verify_paths()
    if authorities := system.cafile or system.capath:
        os.environ["REQUESTS_CA_BUNDLE"] = authorities


class _Witness(logging.Handler):
    """Apprise says only that a notification failed. This sees why, in HTTP answers and the exceptions that it logs."""

    def __init__(self) -> None:
        import requests

        super().__init__()
        self.failure = UNKNOWN
        logging.getLogger().addHandler(logging.NullHandler())
        logging.getLogger("apprise").addHandler(self)
        logging.getLogger("apprise").setLevel(logging.DEBUG)
        send = requests.Session.send

        def sending(*arguments: Any, **options: Any) -> requests.Response:
            response = send(*arguments, **options)
            if not response.ok:
                self.failure = status_error(response.status_code)
            elif self.failure is UNKNOWN:  # Some services say no in the body.
                self.failure = DECLINED
            return response

        requests.Session.send = sending  # type: ignore[method-assign]

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(error := sys.exception(), OSError):
            self.failure = explained(error)
