"""Moves weights between PyTorch modules and the bundled ONNX files."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from streamwatch.files import write_atomically
from streamwatch.outputs import NETWORK

HALF_SUFFIX = ".half"
HALVE_ABOVE = 50_000
FreeAxes = dict[str, dict[int, str]]


def restore(module: torch.nn.Module, path: Path) -> None:
    stored = {
        tensor.name.removesuffix(HALF_SUFFIX): torch.tensor(numpy_helper.to_array(tensor)).float()
        for tensor in onnx.load(path).graph.initializer
    }
    module.load_state_dict({name: stored[name] for name in module.state_dict()})


def export(module: torch.nn.Module, example: torch.Tensor, path: Path, inputs: FreeAxes, outputs: FreeAxes) -> None:
    """Write `module` under its own parameter names, with the large tensors stored as float16."""
    plain = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(module).cpu().eval(),
            (example,),
            plain,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            dynamo=False,
            opset_version=17,
            do_constant_folding=False,
        )
    model = onnx.load_from_string(plain.getvalue())
    for tensor in model.graph.initializer:
        value, name = numpy_helper.to_array(tensor), tensor.name
        if value.dtype == np.float32 and value.size > HALVE_ABOVE:
            tensor.CopyFrom(numpy_helper.from_array(value.astype(np.float16), name + HALF_SUFFIX))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    write_atomically(path, model.SerializeToString(), NETWORK)
