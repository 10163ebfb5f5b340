"""The inner feature maps of YuNet (Wu, Peng and Yu), for the detector to learn from."""

from pathlib import Path

import onnx
from torch import Tensor

from streamwatch.errors import InputError
from streamwatch.research.networks.teacher import Teacher, read_model

YUNET_CHANNELS = 64


class YuNetMaps:
    def __init__(self, path: Path) -> None:
        model = read_model(path)
        try:
            makers = {node.output[0]: node for node in model.graph.node}

            def before_head(stride: int) -> str:
                name = f"cls_{stride}"
                while makers[name].op_type != "Relu":
                    name = makers[name].input[0]
                return name

            middle, fine = (node.input[0] for node in model.graph.node if node.op_type == "Add")
            names = [fine, middle, before_head(32), before_head(16), before_head(8)]
            maps = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
            graph = maps.extract_model([model.graph.input[0].name], names).graph
        except Exception:  # ONNX's errors share no other base class.
            raise InputError(f"{path}: not YuNet's ONNX file with free input sizes") from None
        self._teacher = Teacher(path, graph)
        self._spreads: list[Tensor] = []

    def __call__(self, bgr: Tensor) -> list[Tensor]:
        """In the order of `DetectorNetwork.maps`, each with a spread of about one."""
        maps = [each.float() for each in self._teacher.outputs(bgr)]
        self._spreads = self._spreads or [each.var((0, 2, 3)).mean().sqrt() for each in maps]
        return [each / spread for each, spread in zip(maps, self._spreads, strict=True)]
