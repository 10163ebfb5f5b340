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
    "Flatten": lambda x, _: x[0].flatten(1),
    "Identity": lambda x, _: x[0],
    "Cast": lambda x, _: x[0],
}


class Teacher:
    def __init__(self, path: Path) -> None:
        try:
            graph = onnx.load(path).graph
        except Exception:  # ONNX's errors share no other base class.
            raise InputError(f"{path}: missing or not an ONNX file") from None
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
        sums = [node for node in graph.node if node.op_type == "Add"]
        self._stage_ends = {name for node in sums for name in (node.input[0], node.output[0])} | {graph.output[0].name}

    @torch.no_grad()
    def stages(self, rgb: Tensor) -> list[Tensor]:
        """The map before and after each residual block, and then the embedding."""
        values, maps = {self._input: rgb.to(PRECISION), **self._weights}, []
        for node, attributes in self._nodes:
            values[node.output[0]] = OPERATIONS[node.op_type]([values[name] for name in node.input], attributes)
            if node.output[0] in self._stage_ends:
                maps.append(values[node.output[0]])
        return maps
