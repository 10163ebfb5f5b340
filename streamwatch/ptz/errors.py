"""What goes wrong with ONVIF."""

WRONG_LOGIN = "the camera refuses the ONVIF username or password"
RECALIBRATE = "the camera's moves are not those that it was calibrated with; calibrate it again"


class PtzError(Exception):
    """Its text never holds the camera's address or login."""


class Refusal(PtzError):
    """The camera is there and takes the login, but will not do this."""
