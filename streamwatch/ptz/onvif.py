"""The ONVIF calls that steering needs. Positions are pan, tilt and zoom, in ONVIF's generic spaces."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

import httpx
import numpy as np
from onveef import OnvifClient, exceptions, parsers

from streamwatch.arrays import Floats
from streamwatch.config.cameras import Pair
from streamwatch.config.sections import Login

TIMEOUT_SECONDS = 3
WRONG_LOGIN = "the camera refuses the ONVIF username or password"
Mode = Literal["Absolute", "Relative", "Continuous"]
Modes = tuple[Mode | None, Mode | None]
"""How pan and tilt are moved, and how zoom is. None for what only presets can move."""
SPACES: dict[Mode, tuple[str, str]] = {
    "Absolute": ("Position", "PositionGenericSpace"),
    "Relative": ("Translation", "TranslationGenericSpace"),
    "Continuous": ("Velocity", "VelocityGenericSpace"),
}
"""Best first: what the move's vector is called, and its space."""


class PtzError(Exception):
    """Its text never holds the camera's address or login."""


class Status(NamedTuple):
    """A camera need not report either."""

    position: Floats | None
    moving: bool | None


def space(group: str, mode: Mode) -> str:
    return f"http://www.onvif.org/ver10/tptz/{group}Spaces/{SPACES[mode][1]}"


class Onvif:
    def __init__(self, pair: Pair, slave: Login) -> None:
        """Connects, and finds out what the camera can do."""
        url, login = httpx.URL(pair.onvif or ""), pair if pair.username else slave
        address = str(url.copy_with(path="/onvif/device_service") if url.path == "/" else url)
        # A transport of its own, as a proxy from the environment would be a host that nobody named.
        self._client = OnvifClient(
            address,
            username=login.username or "",
            password=login.secret(),
            timeout_s=TIMEOUT_SECONDS,
            retries=0,
            http_auth="digest",
            transport=httpx.HTTPTransport(),
        )
        try:
            self._explore(pair.profile)
        except PtzError:
            self.close()
            raise

    def close(self) -> None:
        self._client.close()

    def move(self, mode: Mode, vector: Floats, seconds: float = 0) -> None:
        """Moves the axes that use `mode`. A continuous move ends by itself soon after `seconds`, whatever happens."""
        body = ""
        if self.modes[0] == mode:
            body += f'<tt:PanTilt x="{vector[0]:.6f}" y="{vector[1]:.6f}" space="{space("PanTilt", mode)}"/>'
        if self.modes[1] == mode:
            body += f'<tt:Zoom x="{vector[2]:.6f}" space="{space("Zoom", mode)}"/>'
        body = f"<tptz:{SPACES[mode][0]}>{body}</tptz:{SPACES[mode][0]}>"
        if mode == "Continuous":
            timeout = min(max(math.ceil(seconds + 0.2), self.timeouts[0]), self.timeouts[1])
            body += f"<tptz:Timeout>PT{timeout:g}S</tptz:Timeout>"
        self._call(f"{mode}Move", body)

    def stop(self) -> None:
        self._call("Stop")

    def go_home(self) -> None:
        self._call("GotoHomePosition")

    def go_to_preset(self, token: str) -> None:
        self._call("GotoPreset", f"<tptz:PresetToken>{escape(token)}</tptz:PresetToken>")

    def presets(self) -> dict[str, str]:
        """Each preset's name, by its token."""
        with _explained():
            return {each["token"]: each["name"] for each in self._client.ptz_get_presets(profile_token=self._profile)}

    def home_preset(self, name: str | None) -> str | None:
        """The token of the preset that is to be home, or None for the camera's own."""
        if name is None and not self.has_home:
            raise PtzError("the camera has no home position; name one of its presets as home_preset")
        if name is None:
            return None
        if (token := next((token for token, each in self.presets().items() if name in (token, each)), None)) is None:
            raise PtzError(f'home_preset: the camera has no preset "{name}"')
        return token

    def status(self) -> Status:
        with _explained():
            try:
                found = self._client.ptz_get_status(profile_token=self._profile)
            except (exceptions.OnvifOperationNotSupportedError, exceptions.OnvifFaultError):
                return Status(None, None)
        states = {state.upper() for state in found.get("move_status", {}).values()}
        position = np.array([found["pan"], found["tilt"], found.get("zoom", 0)]) if "tilt" in found else None
        return Status(position, "MOVING" in states if states & {"MOVING", "IDLE"} else None)

    def _explore(self, wanted_profile: str | None) -> None:
        with _explained():
            # Asked for outright, as the client's own discovery hides a refused login.
            self._client.endpoint.services.update(self._client.discover_services())
            steerable = [each for each in self._client.get_profiles() if "ptz" in each]
            profile = next((p for p in steerable if wanted_profile in (None, p["token"], p["name"])), None)
            if profile is None:
                names = ", ".join(each["name"] for each in steerable)
                raise PtzError(f"the camera has no such profile, only {names}" if names else "the camera has no PTZ")
            self._profile: str = profile["token"]
            answer = self._client.call(service="ptz", operation="GetNodes", body_inner="<tptz:GetNodes/>")
            nodes = (parsers.parse_xml(answer) or Element("empty")).findall(".//{*}PTZNode")
            node = next((each for each in nodes if each.get("token") == profile["ptz"]["node_token"]), None)
            if node is None:
                raise PtzError("the camera does not describe its PTZ")
            uris = {(uri.text or "").strip() for uri in node.iterfind(".//{*}URI")}
            pan_tilt, zoom = (next((m for m in SPACES if space(g, m) in uris), None) for g in ("PanTilt", "Zoom"))
            self.modes: Modes = pan_tilt, pan_tilt and zoom
            self.has_home = node.findtext("{*}HomeSupported", "").strip() in ("true", "1")
            self.timeouts = 1.0, 10.0
            if "Continuous" in self.modes:
                options = self._client.ptz_get_configuration_options(configuration_token=profile["ptz"]["token"])
                if limits := options.get("ptz_timeout"):
                    self.timeouts = _seconds(limits["min"]), max(_seconds(limits["max"]), 1)

    def _call(self, operation: str, body: str = "") -> None:
        profile = f"<tptz:ProfileToken>{escape(self._profile)}</tptz:ProfileToken>"
        with _explained():
            self._client.call(
                service="ptz", operation=operation, body_inner=f"<tptz:{operation}>{profile}{body}</tptz:{operation}>"
            )


def _seconds(duration: str) -> float:
    units = {"D": 86400, "H": 3600, "M": 60, "S": 1}
    return sum(float(number) * units[unit] for number, unit in re.findall(r"(\d+\.?\d*)([DHMS])", duration))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except exceptions.OnvifAuthError:
        raise PtzError(WRONG_LOGIN) from None
    except exceptions.OnvifTimeoutError:
        raise PtzError("the camera does not answer ONVIF in time") from None
    except exceptions.OnvifTransportError:
        raise PtzError("the camera's ONVIF service cannot be reached") from None
    except exceptions.OnvifError as error:
        raise PtzError(f"the camera refuses: {str(error)[:200]}") from None
