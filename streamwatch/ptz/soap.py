"""Makes ONVIF calls, one at a time.

onvif-zeep-async supplies the WSDL, the token and the transport. Its own `ONVIFCamera` is not used, as that checks no
certificate and knows no HTTP Digest.
"""

import asyncio
import logging
import threading
from collections.abc import Coroutine
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import zeep.exceptions
from zeep.wsdl import Document

from streamwatch.config.cameras import CameraLogin
from streamwatch.errors import InputError
from streamwatch.ptz.errors import WRONG_LOGIN, PtzError, Refusal
from streamwatch.video.certificates import camera_context

# Importing the library sets logging up for the whole program, unless that seems done already.
logging.root.addHandler(_placeholder := logging.NullHandler())
import onvif.client  # noqa: E402

logging.root.removeHandler(_placeholder)

TIMEOUT_SECONDS = 3
UNREACHABLE = "the camera's ONVIF service cannot be reached"
SERVICES = {"devicemgmt": "Device", "media": "Media", "ptz": "PTZ"}
"""Each one's name in the library, and among a camera's capabilities."""


class Connection:
    """Any thread may use it. They take turns."""

    def __init__(self, url: str, login: CameraLogin) -> None:
        parts = urlsplit(url)
        self._device = parts._replace(path=parts.path if parts.path.strip("/") else "/onvif/device_service")
        self._addresses = {"devicemgmt": self._device.geturl()}
        self._username, self._password = login.username, login.secret()
        self._clock_error = timedelta()
        try:
            secure = parts.scheme == "https" and camera_context(login, parts.hostname or "", parts.port or 443)
        except InputError as error:
            raise PtzError(f"ONVIF: {error}") from None
        except OSError:
            raise PtzError(UNREACHABLE) from None
        self._loop, self._turn = asyncio.new_event_loop(), threading.Lock()
        self._session = self._run(self._open(secure or True))
        try:
            self._read_clock()
            self._find_services()
        except PtzError:
            self.close()
            raise

    def close(self) -> None:
        if not self._loop.is_closed():
            self._run(self._session.close())
            self._loop.close()

    def offers(self, service: str) -> bool:
        return service in self._addresses

    def call(self, service: str, operation: str, with_token: bool = True, **arguments: Any) -> Any:
        try:
            try:
                return self._run(self._send(service, operation, with_token, arguments))
            except aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError:
                # Cameras close a kept-alive connection without saying so.
                return self._run(self._send(service, operation, with_token, arguments))
        except TimeoutError:
            raise PtzError("the camera does not answer ONVIF in time") from None
        except aiohttp.ClientError, OSError:
            raise PtzError(UNREACHABLE) from None
        except zeep.exceptions.Fault as fault:
            reason = " ".join([str(fault.message), *(code.localname for code in fault.subcodes or ())])
            if any(sign in reason.lower().replace(" ", "") for sign in ("notauthorized", "failedauthentication")):
                raise PtzError(WRONG_LOGIN) from None
            raise Refusal(f"the camera refuses: {reason[:200]}") from None
        except zeep.exceptions.TransportError as error:
            if error.status_code in (401, 403):
                raise PtzError(WRONG_LOGIN) from None
            raise Refusal(f"the camera's answer is not ONVIF (HTTP status {error.status_code})") from None
        except zeep.exceptions.Error, ValueError, IndexError, AttributeError:
            raise Refusal("the camera's answer is not ONVIF") from None

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        with self._turn:
            return self._loop.run_until_complete(work)

    async def _open(self, secure: Any) -> aiohttp.ClientSession:
        may_digest = self._username is not None and ":" not in self._username
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=secure),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
            middlewares=[aiohttp.DigestAuthMiddleware(self._username or "", self._password)] if may_digest else [],
        )

    async def _send(self, service: str, operation: str, with_token: bool, arguments: dict[str, Any]) -> Any:
        token = onvif.client.UsernameDigestTokenDtDiff(
            self._username, self._password, self._clock_error, use_digest=True
        )
        client = onvif.client.ZeepAsyncClient(
            wsdl=_description(service),
            wsse=token if with_token and self._username else None,
            transport=onvif.client.AIOHTTPTransport(self._session),
            settings=onvif.client.DEFAULT_SETTINGS,
        )
        binding = "{{{ns}}}{binding}".format(**onvif.SERVICES[service])
        return await client.create_service(binding, self._addresses[service])[operation](**arguments)

    def _read_clock(self) -> None:
        """First without a token, which a camera whose clock is off would refuse. Some insist on one."""
        for with_token in False, True:
            try:
                told = self.call("devicemgmt", "GetSystemDateAndTime", with_token).UTCDateTime
                day, time = told.Date, told.Time
                now = datetime(day.Year, day.Month, day.Day, time.Hour, time.Minute, time.Second, tzinfo=UTC)
            except PtzError as error:
                if not isinstance(error, Refusal) and (with_token or str(error) != WRONG_LOGIN):
                    raise
            except AttributeError, TypeError, ValueError:  # It need not know the time in UTC.
                return
            else:
                self._clock_error = now - datetime.now(UTC)
                return

    def _find_services(self) -> None:
        try:
            listed = {
                each.Namespace: each.XAddr for each in self.call("devicemgmt", "GetServices", IncludeCapability=False)
            }
            found = {name: listed.get(onvif.SERVICES[name]["ns"]) for name in SERVICES}
        except Refusal:  # Cameras from before 2012.
            capabilities = self.call("devicemgmt", "GetCapabilities", Category="All")
            found = {name: getattr(capabilities[key], "XAddr", None) for name, key in SERVICES.items()}
        for name, address in found.items():
            # Behind NAT a camera names an address that cannot be reached, and the login goes to no other host.
            named = urlsplit(address or "")
            same = (named.scheme, named.hostname) == (self._device.scheme, self._device.hostname)
            if address:
                self._addresses.setdefault(name, (named if same else self._device._replace(path=named.path)).geturl())


@cache
def _description(service: str) -> Document:
    path = Path(onvif.__file__).with_name("wsdl") / onvif.SERVICES[service]["wsdl"]
    return Document(str(path), onvif.client.ASYNC_TRANSPORT, settings=onvif.client.DEFAULT_SETTINGS)
