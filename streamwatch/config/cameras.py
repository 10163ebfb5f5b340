"""The settings of a camera node: its cameras, their pairs, and how they are decoded."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from streamwatch.config.sections import Fraction, Login, Name, Section, check_url

CAMERA_SCHEMES = ("rtsp", "rtsps", "http", "https")
Polygon = Annotated[list[tuple[Fraction, Fraction]], Meta(min_length=3)]


class Camera(Login, kw_only=True):
    name: Name
    source: Annotated[str, Meta(min_length=1)]
    rtsp_transport: Literal["auto", "tcp", "udp"] = "auto"
    webcam_size: Annotated[str, Meta(pattern=r"^\d{2,4}x\d{2,4}$")] | None = None
    webcam_format: Literal["mjpeg", "h264", "yuyv422"] | None = None
    loop: bool = False
    ignore: list[Polygon] = field(default_factory=list)
    zones: dict[Name, Polygon] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheme and self.scheme not in CAMERA_SCHEMES:
            raise ValueError("source must be an rtsp://, rtsps://, http:// or https:// address, a device or a file")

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


class Pair(Login, kw_only=True):
    master: Name
    slave: Name
    calibration: Path
    onvif: str | None = None
    profile: str | None = None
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
