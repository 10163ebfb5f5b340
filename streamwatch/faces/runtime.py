"""Opens networks in ONNX Runtime."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from streamwatch.arrays import Floats, Image
from streamwatch.errors import InputError

WEIGHTS = Path(__file__).parent / "weights"
CPU = "CPUExecutionProvider"
PIXELS = "bgra"
"""The input of an 8-bit copy."""
CENTRED = "input"
"""The input of a network that takes RGB from −1 to 1, as ArcFace networks do."""
REMOTE = "AzureExecutionProvider"


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def eight_bit_copy(path: Path) -> Path:
    return path.with_suffix(".int8.onnx")


class Network:
    """One of our own networks. Unless `exact`, its 8-bit copy runs on the CPU, if made from these weights."""

    def __init__(self, path: Path, provider: str = CPU, exact: bool = False) -> None:
        self.fingerprint, copy = fingerprint(path), eight_bit_copy(path)
        session = open_network(copy) if provider == CPU and not exact and copy.exists() else None
        current = session and session.get_modelmeta().custom_metadata_map.get("source") == self.fingerprint
        self._session = session if session and current else open_network(path, provider)
        self.input: str = self._session.get_inputs()[0].name

    def run(self, pictures: Sequence[Image], size: tuple[int, int]) -> list[Floats]:
        """On BGR pictures, each padded with black to a width and height."""
        batch: Floats = np.zeros((len(pictures), size[1], size[0], 4), np.uint8)
        for picture, slot in zip(pictures, batch, strict=True):
            cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA, slot[: picture.shape[0], : picture.shape[1]])
        if self.input != PIXELS:
            planes = batch.transpose(0, 3, 1, 2)[:, [0, 1, 2] if self.input == "bgr" else [2, 1, 0]].astype(np.float32)
            batch = (planes - 127.5) / 127.5 if self.input == CENTRED else planes
        outputs: list[Floats] = self._session.run(None, {self.input: batch})
        return outputs


def open_network(path: Path, provider: str = CPU) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Cores are shared out by camera or file. One thread also makes the sums repeatable.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Inputs change shape from call to call, and a plan kept for each shape would grow without end.
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    offered = [each for each in onnxruntime.get_available_providers() if each != REMOTE]
    if provider not in offered:
        raise InputError(f'speed.provider: this ONNX Runtime offers {", ".join(offered)}, not "{provider}"')
    network = onnxruntime.InferenceSession(path, options, providers=[provider])
    if provider not in network.get_providers():  # It falls back to the CPU without a word.
        raise InputError(f"speed.provider: {provider} found no device or driver on this machine")
    return network
