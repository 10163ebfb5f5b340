"""Opens networks in ONNX Runtime."""

from pathlib import Path

import onnxruntime

WEIGHTS = Path(__file__).parent / "weights"


def open_network(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Cores are shared out by camera or file. One thread also makes the sums repeatable.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Inputs change shape from call to call, and a plan kept for each shape would grow without end.
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
