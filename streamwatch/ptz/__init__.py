"""A wide camera that steers a PTZ camera: ONVIF, calibration and steering."""
