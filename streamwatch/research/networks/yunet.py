"""The inner feature maps of YuNet (Wu, Peng and Yu), for the detector to learn from."""

from pathlib import Path

import onnx
import onnxruntime
import torch
from torch import Tensor

from streamwatch.errors import InputError

YUNET_CHANNELS = 64


class YuNetMaps:
    def __init__(self, path: Path) -> None:
        try:
            model = onnx.load(path)
            makers = {node.output[0]: node for node in model.graph.node}

            def before_head(stride: int) -> str:
                name = f"cls_{stride}"
                while makers[name].op_type != "Relu":
                    name = makers[name].input[0]
                return name

            middle, fine = (node.input[0] for node in model.graph.node if node.op_type == "Add")
            names = [fine, middle, before_head(32), before_head(16), before_head(8)]
            maps = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
            graph = maps.extract_model([model.graph.input[0].name], names).SerializeToString()
        except Exception:  # ONNX's errors share no other base class.
            raise InputError(f"{path}: missing, or not YuNet's ONNX file with free input sizes") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self._session = onnxruntime.InferenceSession(graph, options)
        self._spreads: list[Tensor] = []

    def __call__(self, bgr: Tensor) -> list[Tensor]:
        """In the order of `DetectorNetwork.maps`, each with a spread of about one."""
        feed = {self._session.get_inputs()[0].name: bgr.cpu().contiguous().numpy()}
        maps = [torch.from_numpy(each).to(bgr.device) for each in self._session.run(None, feed)]
        self._spreads = self._spreads or [each.var((0, 2, 3)).mean().sqrt() for each in maps]
        return [each / spread for each, spread in zip(maps, self._spreads, strict=True)]
