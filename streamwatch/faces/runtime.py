"""Opens networks in ONNX Runtime."""

from pathlib import Path

import onnxruntime

from streamwatch.errors import InputError

WEIGHTS = Path(__file__).parent / "weights"
CPU = "CPUExecutionProvider"
REMOTE = "AzureExecutionProvider"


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
