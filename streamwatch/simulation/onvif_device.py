"""Answers ONVIF for a simulated PTZ camera, with only the abilities that it is given."""

import base64
import hashlib
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal
from urllib.request import parse_http_list, parse_keqv_list
from xml.etree.ElementTree import Element, fromstring

from streamwatch.simulation.dome import HIGHEST, HOME, LOWEST, Dome

USERNAME, PASSWORD = "operator", "p@ss&<word>"
REALM, NONCE = "simulator", "0a4f113b"
OWN_ADDRESS = "camera.invalid"
"""As behind NAT, it is not the one by which it is reached."""
TOKEN_SECONDS, LONGEST_TIMEOUT = 5, 10
WSDL = "http://www.onvif.org/ver{}/wsdl"
SERVICES = {"Device": WSDL.format("10/device"), "Media": WSDL.format("10/media"), "PTZ": WSDL.format("20/ptz")}
MOVES = {
    "Absolute": ("Position", "PositionGenericSpace"),
    "Relative": ("Translation", "TranslationGenericSpace"),
    "Continuous": ("Velocity", "VelocityGenericSpace"),
}
ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?><s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" '
    'xmlns:tt="http://www.onvif.org/ver10/schema" xmlns:ter="http://www.onvif.org/ver10/error">'
    "<s:Body>{}</s:Body></s:Envelope>"
)
Answer = tuple[int, str]


@dataclass
class Abilities:
    pan_tilt: tuple[str, ...] = tuple(MOVES)
    zoom: tuple[str, ...] = tuple(MOVES)
    status: bool = True
    home: bool = True
    presets: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    digest: bool = False
    """HTTP Digest, in place of UsernameToken."""
    clock_error: float = 0
    refusing: bool = False
    ignored_moves: tuple[str, ...] = ()
    """Offered and accepted, to no effect."""
    stop: bool = True
    timeouts: Literal["kept", "ignored", "refused"] = "kept"
    always_idle: bool = False
    calls_per_connection: int | None = None
    """After these, a kept-alive connection is closed unannounced."""


_PRESETS = {f"{n}": (pan, -0.05, 0.5) for n, pan in enumerate((-0.17, -0.12, -0.07, -0.025, 0.02, 0.07, 0.12))}
KINDS = {
    "absolute": Abilities(),
    "relative": Abilities(("Relative", "Continuous"), ("Relative", "Continuous"), digest=True),
    "continuous": Abilities(("Continuous",), ("Continuous",), status=False, clock_error=-420),
    "mixed": Abilities(zoom=("Continuous",), status=False, digest=True),
    "presets": Abilities((), (), status=False, presets=_PRESETS),
}


class _Fault(Exception):
    pass


class Device:
    def __init__(self, dome: Dome, abilities: Abilities) -> None:
        self._dome, self.abilities = dome, abilities
        self.calls: list[str] = []

    def answer(self, request: bytes, authorization: str, host: str) -> Answer:
        envelope = fromstring(request)
        [call] = envelope.findall("{*}Body/*")
        namespace, operation = call.tag[1:].split("}")
        try:
            # The time needs no login, but a token that comes with the question is checked as any other.
            has_token = envelope.find(".//{*}UsernameToken") is not None
            if operation != "GetSystemDateAndTime" or (has_token and not self.abilities.digest):
                if self.abilities.digest and not _digest_holds(authorization):
                    return 401, ""
                if not self.abilities.digest and not self._token_holds(envelope):
                    raise _Fault("NotAuthorized")
            body = self._report(operation, call, host) if operation.startswith("Get") else self._obey(operation, call)
        except _Fault as fault:
            code = f"<s:Value>s:Sender</s:Value><s:Subcode><s:Value>ter:{fault}</s:Value></s:Subcode>"
            reason = f'<s:Reason><s:Text xml:lang="en">{fault}</s:Text></s:Reason>'
            return 400, ENVELOPE.format(f"<s:Fault><s:Code>{code}</s:Code>{reason}</s:Fault>")
        return 200, ENVELOPE.format(f'<{operation}Response xmlns="{namespace}">{body}</{operation}Response>')

    def _now(self) -> datetime:
        return datetime.fromtimestamp(time.time() + self.abilities.clock_error, UTC)

    def _token_holds(self, envelope: Element) -> bool:
        name, digest, nonce, created = (
            envelope.findtext(f".//{{*}}{key}", "") for key in ("Username", "Password", "Nonce", "Created")
        )
        expected = hashlib.sha1(base64.b64decode(nonce) + (created + PASSWORD).encode()).digest()
        return (name, base64.b64decode(digest)) == (USERNAME, expected) and abs(
            (datetime.fromisoformat(created) - self._now()).total_seconds()
        ) < TOKEN_SECONDS

    def _report(self, operation: str, call: Element, host: str) -> str:
        abilities, now = self.abilities, self._now()
        match operation:
            case "GetSystemDateAndTime":
                clock = _tags(Time=_tags(Hour=now.hour, Minute=now.minute, Second=now.second))
                clock += _tags(Date=_tags(Year=now.year, Month=now.month, Day=now.day))
                fields = _tags(DateTimeType="Manual", DaylightSavings="false", UTCDateTime=clock)
                return f"<SystemDateAndTime>{fields}</SystemDateAndTime>"
            case "GetServices":
                return "".join(
                    f"<Service><Namespace>{namespace}</Namespace><XAddr>http://{host}/onvif/{name}</XAddr>"
                    f"<Version>{_tags(Major=2, Minor=0)}</Version></Service>"
                    for name, namespace in SERVICES.items()
                )
            case "GetProfiles":
                steering = _tags(Name="ptz", UseCount=1, NodeToken="node")
                return "".join(
                    f'<Profiles token="{name.lower()}">{_tags(Name=name)}<tt:VideoEncoderConfiguration token="{name}">'
                    f"{_tags(Name=name, UseCount=1, Encoding='H264', Resolution=_tags(Width=width, Height=height))}"
                    f"</tt:VideoEncoderConfiguration>"
                    + f'<tt:PTZConfiguration token="ptz">{steering}</tt:PTZConfiguration>' * (name == "Main")
                    + "</Profiles>"
                    for name, width, height in (("Sub", 640, 360), ("Main", 1920, 1080))
                )
            case "GetStreamUri":
                address = f"rtsp://{OWN_ADDRESS}:554/{call.findtext('{*}ProfileToken')}?a=1&amp;b=2"
                fields = _tags(Uri=address, InvalidAfterConnect="false", InvalidAfterReboot="false", Timeout="PT0S")
                return f"<MediaUri>{fields}</MediaUri>"
            case "GetNodes":
                home = str(abilities.home).lower()
                fields = _tags(SupportedPTZSpaces=self._spaces(), MaximumNumberOfPresets=16, HomeSupported=home)
                return f'<PTZNode token="node">{fields}</PTZNode>'
            case "GetConfigurationOptions":
                fields = _tags(Spaces=self._spaces(), PTZTimeout=_tags(Min="PT1S", Max=f"PT{LONGEST_TIMEOUT}S"))
                return f"<PTZConfigurationOptions>{fields}</PTZConfigurationOptions>"
            case "GetPresets":
                return "".join(
                    f'<Preset token="{key}">{_tags(Name=f"Preset {key}")}</Preset>' for key in abilities.presets
                )
            case "GetStatus":
                pan, tilt, zoom = self._dome.position()
                state = "MOVING" if self._dome.moving and not abilities.always_idle else "IDLE"
                position = f'<tt:PanTilt x="{pan:.5f}" y="{tilt:.5f}"/><tt:Zoom x="{zoom:.5f}"/>'
                fields = _tags(Position=position, MoveStatus=_tags(PanTilt=state, Zoom=state))
                return f"<PTZStatus>{fields * abilities.status}{_tags(UtcTime=now.isoformat())}</PTZStatus>"
        raise _Fault("ActionNotSupported")

    def _spaces(self) -> str:
        spaces = ""
        for mode, (vector, _) in MOVES.items():
            for group, modes in ("PanTilt", self.abilities.pan_tilt), ("Zoom", self.abilities.zoom):
                extent = _tags(Min=0 if (group, mode) == ("Zoom", "Absolute") else -1, Max=1)
                fields = _tags(URI=_space(group, mode), XRange=extent) + _tags(YRange=extent) * (group == "PanTilt")
                spaces += _tags(**{f"{mode}{group}{vector}Space": fields}) * (mode in modes)
        return spaces

    def _obey(self, operation: str, call: Element) -> str:
        abilities = self.abilities
        if abilities.refusing:
            raise _Fault("Action")
        if call.findtext("{*}ProfileToken") != "main":
            raise _Fault("NoProfile")
        place = abilities.presets.get(call.findtext("{*}PresetToken", ""))
        if operation == "Stop" and abilities.stop:
            for axis in range(3):
                self._dome.turn(axis, 0, 0)
        elif (operation == "GotoHomePosition" and abilities.home) or (operation == "GotoPreset" and place):
            for axis, target in enumerate(place or HOME):
                self._dome.move_to(axis, target)
        elif (mode := operation.removesuffix("Move")) in MOVES:
            self._move(mode, call)
        else:
            raise _Fault("ActionNotSupported")
        self.calls = [*self.calls[-999:], operation]
        return ""

    def _move(self, mode: str, call: Element) -> None:
        values: dict[int, float] = {}
        for group, modes, axes in (
            ("PanTilt", self.abilities.pan_tilt, {0: "x", 1: "y"}),
            ("Zoom", self.abilities.zoom, {2: "x"}),
        ):
            if (vector := call.find(f"{{*}}{MOVES[mode][0]}/{{*}}{group}")) is not None:
                if mode not in modes or vector.get("space", _space(group, mode)) != _space(group, mode):
                    raise _Fault("SpaceNotSupported")
                values |= {axis: float(vector.attrib[key]) for axis, key in axes.items()}
        # Like many real ones, this camera turns on and on unless it is given a time.
        timeout = call.findtext("{*}Timeout")
        seconds = float(timeout.strip("PTS")) if timeout and self.abilities.timeouts == "kept" else 3600
        if timeout and self.abilities.timeouts != "ignored" and not 1 <= seconds <= LONGEST_TIMEOUT:
            raise _Fault("TimeoutNotSupported")
        if any(
            not (LOWEST[axis] if mode == "Absolute" else -1) <= value <= HIGHEST[axis] for axis, value in values.items()
        ):
            raise _Fault(f"Invalid{MOVES[mode][0]}")
        for axis, value in values.items() if mode not in self.abilities.ignored_moves else ():
            if mode == "Continuous":
                self._dome.turn(axis, value, seconds)
            else:
                self._dome.move_to(axis, value, relative=mode == "Relative")


def _tags(**children: object) -> str:
    return "".join(f"<tt:{name}>{value}</tt:{name}>" for name, value in children.items())


def _space(group: str, mode: str) -> str:
    return f"http://www.onvif.org/ver10/tptz/{group}Spaces/{MOVES[mode][1]}"


def _digest_holds(authorization: str) -> bool:
    def md5(*parts: str | None) -> str:
        return hashlib.md5(":".join(part or "" for part in parts).encode()).hexdigest()

    given = parse_keqv_list(parse_http_list(authorization.removeprefix("Digest ")))
    secret, request = md5(USERNAME, REALM, PASSWORD), md5("POST", given.get("uri"))
    return given.get("response") == md5(secret, NONCE, given.get("nc"), given.get("cnonce"), "auth", request)
