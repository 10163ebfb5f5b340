import os

# ONNX Runtime reports to its maker, and keeps a device id on disk, unless this is set before it is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
