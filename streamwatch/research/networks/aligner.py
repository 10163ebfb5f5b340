"""Teaches the aligner to put the landmarks of a roughly aligned small face where the sharp face has them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from streamwatch.arrays import Floats, Image
from streamwatch.faces.aligner import INPUT_SIZE, INPUT_TEMPLATE
from streamwatch.faces.alignment import align, mirrored, similarity, transform
from streamwatch.faces.dlib_faces import DlibLandmarks
from streamwatch.research.networks import augment, onnx_weights
from streamwatch.research.networks.chips import Chips
from streamwatch.research.networks.optimisation import Checkpoint, Schedule, batch, half_precision, optimise

FACES_PER_STEP = 32
VIEWS_PER_FACE = 3
SMALLEST, COMMONEST, LARGEST = np.log((3.5, 6, 33))


class AlignerNetwork(nn.Module):
    """A BGR chip to how far each of the five points lies from its place in the template, in pixels."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, stride in (3, 16, 2), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1), (64, 64, 2):
            layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(inplace=True)]
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 9, 128), nn.ReLU())
        self.offsets = nn.Linear(128, 10)

    def forward(self, bgr: Tensor) -> Tensor:
        centred = bgr - bgr.mean((2, 3), keepdim=True)
        levelled = centred / (centred.abs().mean((1, 2, 3), keepdim=True) + 4)
        offsets: Tensor = self.offsets(self.features(levelled))
        return offsets


def train(archives: Sequence[Path], start: Path, output: Path, schedule: Schedule) -> Iterator[Checkpoint]:
    network = AlignerNetwork()
    onnx_weights.restore(network, start)
    examples = _Examples(Chips(archives, DlibLandmarks().points), network, schedule.seed)
    for checkpoint in optimise(network, examples.losses, schedule):
        example = torch.zeros(1, 3, INPUT_SIZE, INPUT_SIZE)
        onnx_weights.export(network, example, output, {"bgr": {0: "n"}}, {"offsets": {0: "n"}})
        yield checkpoint


class _Examples:
    def __init__(self, chips: Chips, network: AlignerNetwork, seed: int) -> None:
        self._chips, self._network = chips, network
        self._random = np.random.default_rng(seed)

    def losses(self, _: float) -> Iterator[Tensor]:
        drawn = self._chips.draw(FACES_PER_STEP, self._random)
        views, offsets = zip(*(example for index in drawn for example in self._views_of(index)), strict=True)
        with half_precision():
            answers = self._network(batch(list(views))).float().view(-1, 5, 2)
        yield (answers - answers.new_tensor(np.array(offsets))).norm(dim=2).mean()

    def _views_of(self, index: int) -> Iterator[tuple[Image, Floats]]:
        random = self._random
        chip, labels = mirrored(self._chips[index]) if random.integers(2) else self._chips[index]
        eye_distance = float(np.exp(random.triangular(SMALLEST, COMMONEST, LARGEST)))
        lit = augment.side_light(augment.relight(chip, random), random)
        [(picture, points)] = augment.photograph(lit, eye_distance, 1, random)
        for _ in range(VIEWS_PER_FACE):
            template = augment.misplace(INPUT_TEMPLATE, (0.07 + 0.35 / eye_distance) * random.uniform(0.2, 1.3), random)
            truth = transform(labels, similarity(augment.SOURCE_POINTS, template))
            yield align(picture, points, template, INPUT_SIZE), truth - INPUT_TEMPLATE
