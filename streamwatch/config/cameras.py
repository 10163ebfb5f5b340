"""The settings of a camera node: its cameras, their pairs, and how they are decoded."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from streamwatch.config.sections import Fraction, Login, Name, Section, check_url

CAMERA_SCHEMES = ("rtsp", "rtsps", "http", "https")
Polygon = Annotated[list[tuple[Fraction, Fraction]], Meta(min_length=3)]


Rotation = Literal[0, 90, 180, 270]
Aspect = Annotated[str, Meta(max_length=32)]


class Framing(Section, kw_only=True):
    """What the user knows of a picture's geometry. What is None is found out from the faces."""

    rotate: Rotation | None = None
    aspect: Aspect | None = None

    def __post_init__(self) -> None:
        if self.aspect is not None and not 0.1 <= self.ratio <= 10:
            raise ValueError('aspect must be a width and a height, such as "16:9"')

    @property
    def ratio(self) -> float:
        sides = re.fullmatch(r"\s*(\d+\.?\d*)\s*[:/x×]\s*([1-9]\d*\.?\d*)\s*", self.aspect or "")
        return float(sides[1]) / float(sides[2]) if sides else 0


class CameraLogin(Login, kw_only=True):
    trust: Path | None = None
    fingerprint: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fingerprint is not None and not re.fullmatch(r"(?i)([\da-f]{2}:?){32}", self.fingerprint):
            raise ValueError("fingerprint must be a certificate's SHA-256, as `streamwatch doctor` prints it")
        if self.fingerprint and self.trust:
            raise ValueError("give trust or fingerprint, not both")


class Camera(CameraLogin, kw_only=True):
    name: Name
    source: Annotated[str, Meta(min_length=1)]
    rtsp_transport: Literal["auto", "tcp", "udp"] = "auto"
    webcam_size: Annotated[str, Meta(pattern=r"^\d{2,4}x\d{2,4}$")] | None = None
    webcam_format: Literal["mjpeg", "h264", "yuyv422"] | None = None
    loop: bool = False
    clips: bool = False
    video_track: Annotated[int, Meta(ge=1)] | None = None
    rotate: Rotation | None = None
    aspect: Aspect | None = None
    ignore: list[Polygon] = field(default_factory=list)
    zones: dict[Name, Polygon] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheme and self.scheme not in CAMERA_SCHEMES:
            raise ValueError("source must be an rtsp://, rtsps://, http:// or https:// address, a device or a file")
        _ = self.framing

    @property
    def framing(self) -> Framing:
        return Framing(rotate=self.rotate, aspect=self.aspect)

    @property
    def scheme(self) -> str:
        scheme, found, _ = self.source.partition("://")
        return scheme.lower() if found else ""


class Speed(Section, kw_only=True):
    longest_skip_seconds: Annotated[float, Meta(ge=0, le=60)] = 2
    hardware_decoder: str | None = None
    provider: str = "CPUExecutionProvider"


class Point(Section, kw_only=True):
    x: float
    y: float
    width: Annotated[float, Meta(gt=0)]
    pan: Annotated[float, Meta(ge=-1, le=1)] | None = None
    tilt: Annotated[float, Meta(ge=-1, le=1)] | None = None
    zoom: Fraction = 0
    preset: str | None = None


class Pair(CameraLogin, kw_only=True):
    master: Name
    slave: Name
    calibration: Path
    onvif: str | None = None
    profile: str | None = None
    moves: Literal["absolute", "relative", "continuous", "presets"] | None = None
    home_preset: str | None = None
    apart_metres: Annotated[float, Meta(ge=0, le=5)] = 0.5
    eye_distance: Annotated[float, Meta(ge=8, le=100)] = 24
    operator_seconds: Annotated[float, Meta(ge=1, le=86400)] = 60
    points: list[Point] = field(default=[], name="point")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.onvif is not None:
            check_url("onvif", self.onvif)
            if "@" in self.onvif:
                raise ValueError("give the login as username and password, not inside onvif")
