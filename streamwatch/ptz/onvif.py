"""The ONVIF calls that steering needs. Positions are pan, tilt and zoom, in ONVIF's generic spaces."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import urlsplit

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.config.cameras import CameraLogin, Pair
from streamwatch.ptz.errors import RECALIBRATE, PtzError, Refusal

if TYPE_CHECKING:
    from streamwatch.ptz.soap import Connection

Mode = Literal["Absolute", "Relative", "Continuous"]
Modes = tuple[Mode | None, Mode | None]
"""How pan and tilt are moved, and how zoom is. None for what only presets can move."""
GROUPS = "PanTilt", "Zoom"
SPACES: dict[Mode, tuple[str, str]] = {
    "Absolute": ("Position", "PositionGenericSpace"),
    "Relative": ("Translation", "TranslationGenericSpace"),
    "Continuous": ("Velocity", "VelocityGenericSpace"),
}
"""Best first: what the move's vector is called, and its space."""


class Status(NamedTuple):
    """A camera need not report either."""

    position: Floats | None
    moving: bool | None


def space(group: str, mode: Mode) -> str:
    return f"http://www.onvif.org/ver10/tptz/{group}Spaces/{SPACES[mode][1]}"


def stream_address(url: str, login: CameraLogin) -> str:
    """The RTSP address of the camera's largest picture, without a login."""
    with closing(_connect(url, login)) as connection, _well_formed():
        profiles = _profiles(connection)
        sizes = [getattr(each.VideoEncoderConfiguration, "Resolution", None) for each in profiles]
        largest = profiles[int(np.argmax([size.Width * size.Height if size else 0 for size in sizes]))]
        setup = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}
        stream = urlsplit(connection.call("media", "GetStreamUri", StreamSetup=setup, ProfileToken=largest.token).Uri)
        host = urlsplit(url).hostname or ""  # Behind NAT, the camera's own idea of its address is of no use.
        place = (f"[{host}]" if ":" in host else host) + (f":{stream.port}" if stream.port else "")
        return str(stream._replace(netloc=place).geturl())


class Onvif:
    def __init__(self, pair: Pair, slave: CameraLogin, calibrated: Modes | None = None) -> None:
        """Connects, and finds out what the camera can do. It is moved as it was `calibrated`, if it was."""
        account, trusting = pair if pair.username else slave, pair if pair.trust or pair.fingerprint else slave
        login = CameraLogin(
            username=account.username,
            password=account.secret() if account.username else None,
            trust=trusting.trust,
            fingerprint=trusting.fingerprint,
        )
        self._connection = _connect(pair.onvif or "", login)
        self._takes_timeouts = True
        try:
            with _well_formed():
                self._explore(pair.profile)
            self._choose(pair.moves, calibrated)
        except PtzError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def give_up_mode(self, group: int) -> bool:
        """Goes over to the next best kind of move for pan and tilt (0) or zoom (1). Returns whether there is one."""
        if len(self._usable[group]) < 2:
            return False
        del self._usable[group][0]
        return True

    @property
    def modes(self) -> Modes:
        pan_tilt, zoom = (next(iter(modes), None) for modes in self._usable)
        return pan_tilt, pan_tilt and zoom

    def move(self, mode: Mode, vector: Floats, seconds: float = 0) -> None:
        """Moves the axes that use `mode`. A continuous move needs `stop_turning`. Where the camera keeps to time-outs,
        it also ends soon after `seconds`, whatever happens to us."""
        arguments = {SPACES[mode][0]: _vector(mode, vector, [each == mode for each in self.modes])}
        if mode == "Continuous" and self._takes_timeouts:
            timeout = min(max(math.ceil(seconds + 0.2), self.timeouts[0]), self.timeouts[1])
            with suppress(Refusal):
                self._call("ContinuousMove", **arguments, Timeout=timedelta(seconds=timeout))
                return
        self._call(f"{mode}Move", **arguments)
        self._takes_timeouts &= mode != "Continuous"

    def stop_turning(self) -> None:
        """Ends a continuous move, and no other."""
        try:
            self.move("Continuous", np.zeros(3))
        except Refusal:
            self._call("Stop", **{group: mode == "Continuous" for group, mode in zip(GROUPS, self.modes, strict=True)})

    def stop(self) -> None:
        try:
            self._call("Stop", PanTilt=True, Zoom=True)
        except Refusal:  # Although ONVIF requires it, some cameras lack it.
            if any(turns := ["Continuous" in modes for modes in self._offered]):
                self._call("ContinuousMove", Velocity=_vector("Continuous", np.zeros(3), turns))

    def go_home(self) -> None:
        self._call("GotoHomePosition")

    def go_to_preset(self, token: str) -> None:
        self._call("GotoPreset", PresetToken=token)

    def presets(self) -> dict[str, str]:
        """Each preset's name, by its token."""
        with _well_formed():
            return {each.token: each.Name or "" for each in self._call("GetPresets") or ()}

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
        try:
            found = self._call("GetStatus")
        except Refusal:
            return Status(None, None)
        place, motion = getattr(found, "Position", None), getattr(found, "MoveStatus", None)
        states = {str(getattr(motion, group, "")).upper() for group in GROUPS}
        position = None
        with suppress(AttributeError, TypeError):
            axes = place.PanTilt.x, place.PanTilt.y, getattr(place.Zoom, "x", 0)  # type: ignore[union-attr]
            position = np.fromiter(map(float, axes), float)
        return Status(position, "MOVING" in states if states & {"MOVING", "IDLE"} else None)

    def _explore(self, wanted_profile: str | None) -> None:
        steerable = [each for each in _profiles(self._connection) if each.PTZConfiguration]
        profile = next((each for each in steerable if wanted_profile in (None, each.token, each.Name)), None)
        if profile is None or not self._connection.offers("ptz"):
            names = ", ".join(each.Name for each in steerable if profile is None)
            raise PtzError(f"the camera has no such profile, only {names}" if names else "the camera has no PTZ")
        self._profile, configuration = profile.token, profile.PTZConfiguration
        nodes = self._connection.call("ptz", "GetNodes")
        if (node := next((each for each in nodes if each.token == configuration.NodeToken), None)) is None:
            raise PtzError("the camera does not describe its PTZ")

        def offers(group: str, mode: Mode) -> bool:
            spaces = getattr(node.SupportedPTZSpaces, f"{mode}{group}{SPACES[mode][0]}Space", ())
            return any(each.URI.strip() == space(group, mode) for each in spaces)

        self._offered = [[mode for mode in SPACES if offers(group, mode)] for group in GROUPS]
        self.has_home, self.timeouts = bool(node.HomeSupported), (1.0, 10.0)
        with suppress(Refusal, AttributeError):
            options = self._connection.call("ptz", "GetConfigurationOptions", ConfigurationToken=configuration.token)
            self.timeouts = options.PTZTimeout.Min.total_seconds(), max(options.PTZTimeout.Max.total_seconds(), 1)

    def _choose(self, forced: str | None, calibrated: Modes | None) -> None:
        self._usable = [[mode for mode in modes if forced in (None, mode.lower())] for modes in self._offered]
        if forced not in (None, "presets") and not self._usable[0]:
            raise PtzError(f"moves: the camera does not offer {forced} moves")
        self._usable[1] = self._usable[1] or list(self._offered[1])
        if calibrated is not None:
            if any(mode and mode not in modes for mode, modes in zip(calibrated, self._usable, strict=True)) or (
                forced and calibrated[0] != self.modes[0]
            ):
                raise PtzError(RECALIBRATE)
            self._usable = [[mode] if mode else [] for mode in calibrated]

    def _call(self, operation: str, **arguments: Any) -> Any:
        return self._connection.call("ptz", operation, ProfileToken=self._profile, **arguments)


def _connect(url: str, login: CameraLogin) -> Connection:
    from streamwatch.ptz.soap import Connection  # Its libraries are large, and most cameras need none of them.

    with _well_formed():
        return Connection(url, login)


def _profiles(connection: Connection) -> list[Any]:
    if not connection.offers("media") or not (profiles := connection.call("media", "GetProfiles")):
        raise PtzError("the camera has no ONVIF media profile")
    return list(profiles)


def _vector(mode: Mode, values: Floats, groups: list[bool]) -> dict[str, dict[str, object]]:
    pan, tilt, zoom = (f"{value:.6f}" for value in values)  # Cameras do not read exponents.
    parts: list[dict[str, object]] = [{"x": pan, "y": tilt}, {"x": zoom}]
    return {
        group: part | {"space": space(group, mode)}
        for group, part, used in zip(GROUPS, parts, groups, strict=True)
        if used
    }


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except AttributeError, TypeError, ValueError:
        raise PtzError("the camera's answer lacks what ONVIF requires") from None
