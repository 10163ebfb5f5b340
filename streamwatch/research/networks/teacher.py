"""Runs a teacher's ONNX file in PyTorch, so that it shares the student's device and shows its inner feature maps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from streamwatch.errors import InputError
from streamwatch.research.networks.optimisation import DEVICE, PRECISION

OPERATIONS: dict[str, Callable[[list[Tensor], dict[str, Any]], Tensor]] = {
    "Conv": lambda x, a: functional.conv2d(
        x[0], x[1], x[2] if len(x) > 2 else None, a["strides"], a["pads"][:2], 1, a.get("group", 1)
    ),
    "Gemm": lambda x, a: functional.linear(x[0], x[1] if a.get("transB") else x[1].T, *x[2:]),
    "PRelu": lambda x, _: functional.prelu(x[0], x[1].flatten()),
    "Relu": lambda x, _: functional.relu(x[0]),
    "Add": lambda x, _: x[0] + x[1],
    "Mul": lambda x, _: x[0] * x[1],
    "MaxPool": lambda x, a: functional.max_pool2d(x[0], a["kernel_shape"], a["strides"]),
    "Resize": lambda x, _: functional.interpolate(x[0], scale_factor=2.0),
    "Flatten": lambda x, _: x[0].flatten(1),
    "Identity": lambda x, _: x[0],
    "Cast": lambda x, _: x[0],
}


def read_model(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path)
    except Exception:  # ONNX's errors share no other base class.
        raise InputError(f"{path}: missing or not an ONNX file") from None


class Teacher:
    def __init__(self, path: Path, graph: onnx.GraphProto | None = None) -> None:
        """`graph` is the part of the file to run, if not all."""
        graph = graph or read_model(path).graph
        if unknown := {node.op_type for node in graph.node} - OPERATIONS.keys():
            raise InputError(f"{path}: a teacher cannot use {', '.join(sorted(unknown))}")
        self._input = graph.input[0].name
        weights = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)).float() for tensor in graph.initializer}
        self._nodes = []
        for node in graph.node:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if all(name in weights for name in node.input):  # It only unpacks stored weights.
                weights[node.output[0]] = OPERATIONS[node.op_type]([weights[name] for name in node.input], attributes)
            else:
                self._nodes.append((node, attributes))
        self._weights = {
            name: each.to(DEVICE, PRECISION, memory_format=torch.channels_last if each.ndim == 4 else None)
            for name, each in weights.items()
        }
        sums = {name for node in graph.node if node.op_type == "Add" for name in (node.input[0], node.output[0])}
        self._outputs = [each.name for each in graph.output]
        self._stage_ends = [node.output[0] for node in graph.node if node.output[0] in {*sums, self._outputs[0]}]

    def stages(self, pixels: Tensor) -> list[Tensor]:
        """The map before and after each residual block, and then the embedding."""
        return self._run(pixels, self._stage_ends)

    def outputs(self, pixels: Tensor) -> list[Tensor]:
        return self._run(pixels, self._outputs)

    @torch.no_grad()
    def _run(self, pixels: Tensor, wanted: list[str]) -> list[Tensor]:
        values = {self._input: pixels.to(PRECISION), **self._weights}
        for node, attributes in self._nodes:
            values[node.output[0]] = OPERATIONS[node.op_type]([values[name] for name in node.input], attributes)
        return [values[name] for name in wanted]
