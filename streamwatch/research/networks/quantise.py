"""Makes the 8-bit copy of the detector or the encoder that runs on the CPU."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization

from streamwatch.arrays import Image
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import ARCFACE_SIZE, ARCFACE_TEMPLATE
from streamwatch.faces.runtime import PIXELS, eight_bit_copy, fingerprint
from streamwatch.files import check_writable, write_atomically
from streamwatch.outputs import EIGHT_BIT_COPY
from streamwatch.research.networks.augment import degrade
from streamwatch.research.networks.chips import Chips
from streamwatch.research.networks.scenes import Scenes

PLANES = "planes"
BATCHES, BATCH = 24, 8
PERCENTILE = 99.9995
CHANNEL_BLOCK = 16
"""ONNX Runtime's fast kernel needs outputs in blocks of this many, and inputs in fours."""


def quantise(network: str, archive: Path, source: Path) -> Path:
    target = eight_bit_copy(source)
    check_writable(target, EIGHT_BIT_COPY)
    # A byte b stands for (b − zero) × step in the network's own input.
    pictures, zero, step = (_faces(archive), 128, 1 / 127.5) if network == "encoder" else (_scenes(archive), 0, 1)
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, "plain.onnx")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(plain)
        onnxruntime.InferenceSession(source, options)
        model = onnx.load(plain)
        _take_pixels(model.graph)
        _widen(model.graph)
        onnx.save(model, plain)
        logging.getLogger().setLevel(logging.ERROR)
        last = [node.name for node in model.graph.node if node.op_type == "Conv"][-1:] * (network == "detector")
        with redirect_stdout(None):
            quantization.quantize_static(
                plain,
                plain.with_name("quantised.onnx"),
                _Examples(pictures, zero, step),
                op_types_to_quantize=["Conv", "Add", "Relu", "Resize", "Flatten", "Gemm"],
                nodes_to_exclude=last,  # Its outputs are of very different sizes.
                per_channel=True,
                reduce_range=True,  # Without VNNI, sums of full 8-bit products overflow.
                activation_type=quantization.QuantType.QUInt8,
                calibrate_method=quantization.CalibrationMethod.Percentile,
                extra_options={
                    "CalibPercentile": PERCENTILE,
                    "TensorQuantOverrides": {
                        PLANES: [{"scale": np.array(step, np.float32), "zero_point": np.array(zero, np.uint8)}]
                    },
                },
            )
        model = onnx.load(plain.with_name("quantised.onnx"))
    _take_bytes(model.graph)
    helper.set_model_props(model, {"source": fingerprint(source)})
    write_atomically(target, model.SerializeToString(), EIGHT_BIT_COPY)
    return target


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pictures: Iterator[Image], zero: int, step: float) -> None:
        batches = ([cv2.cvtColor(next(pictures), cv2.COLOR_BGR2BGRA) for _ in range(BATCH)] for _ in range(BATCHES))
        self._feeds = ({PIXELS: (np.array(batch, np.float32) - zero) * step} for batch in batches)

    def get_next(self) -> dict[str, Image] | None:
        return next(self._feeds, None)


def _faces(archive: Path) -> Iterator[Image]:
    chips, random = Chips([archive], Aligner().refine), np.random.default_rng(0)
    for index in chips.draw(BATCHES * BATCH, random):
        eye_distance = np.exp(random.uniform(*np.log((4, 33))))
        yield degrade(chips[index][0], eye_distance, ARCFACE_TEMPLATE, ARCFACE_SIZE, random).astype(np.uint8)


def _scenes(archive: Path) -> Iterator[Image]:
    scenes, random = Scenes(archive), np.random.default_rng(0)
    while True:
        yield scenes.window(random)[0]


def _take_pixels(graph: Any) -> None:
    """Has the first layer read rows of BGRA."""
    first = next(node for node in graph.node if node.op_type == "Conv")
    [tensor] = [each for each in graph.initializer if each.name == first.input[1]]
    weights = numpy_helper.to_array(tensor)[:, :: 1 if graph.input[0].name == "bgr" else -1]
    tensor.CopyFrom(numpy_helper.from_array(np.pad(weights, ((0, 0), (0, 1), (0, 0), (0, 0))), tensor.name))
    count, _, rows, columns = (axis.dim_param or axis.dim_value for axis in graph.input[0].type.tensor_type.shape.dim)
    graph.input[0].CopyFrom(helper.make_tensor_value_info(PIXELS, onnx.TensorProto.FLOAT, (count, rows, columns, 4)))
    first.input[0] = PLANES
    graph.node.insert(0, helper.make_node("Transpose", [PIXELS], [PLANES], "to planes", perm=(0, 3, 1, 2)))
    del graph.value_info[:]


def _widen(graph: Any) -> None:
    """Pads odd channel counts with zeros. In both networks, such a layer feeds only the next."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    layers = [node for node in graph.node if node.op_type == "Conv"]
    for layer, following in pairwise(layers):
        extra = -tensors[layer.input[1]].dims[0] % CHANNEL_BLOCK
        for name, axis in (layer.input[1], 0), (layer.input[2], 0), (following.input[1], 1):
            value = numpy_helper.to_array(tensors[name])
            padding = [(0, extra * (each == axis)) for each in range(value.ndim)]
            tensors[name].CopyFrom(numpy_helper.from_array(np.pad(value, padding), name))


def _take_bytes(graph: Any) -> None:
    [rounding] = [node for node in graph.node if PLANES in node.input]
    for node in graph.node:
        node.input[:] = [PLANES if name == rounding.output[0] else name for name in node.input]
    graph.node.remove(rounding)
    del graph.value_info[:]
    graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
