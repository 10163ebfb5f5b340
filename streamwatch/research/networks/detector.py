"""Trains the detector: a score, a box and five points for each cell of a grid."""

import copy
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamwatch.arrays import Floats
from streamwatch.faces.detector import BASE_SIZE, STRIDE
from streamwatch.research.networks import onnx_weights
from streamwatch.research.networks.optimisation import DEVICE, Checkpoint, Schedule, batch, half_precision, optimise
from streamwatch.research.networks.scenes import BOX, HAS_POINTS, IGNORE, POINTS, WINDOW, Scenes
from streamwatch.research.networks.yunet import YUNET_CHANNELS, YuNetMaps

PARTS, WINDOWS_PER_PART = (1, 256) if DEVICE.type == "cuda" else (2, 32)
HINT_WEIGHT = 2.0
SMALLEST_FACE = 7
CELLS = np.stack(np.meshgrid(*[(np.arange(WINDOW // STRIDE) + 0.5) * STRIDE] * 2), axis=-1)
# A cell's target holds the box's centre and size and the points, all in pixels from the cell, and then these.
POINTS_WEIGHT, FACE_WEIGHT, SCORE_WEIGHT = 14, 15, 16
POINT_IMPORTANCE = (1.5, 1.5, 0.6, 0.7, 0.7)


def _layers(*plan: tuple[int, int, int]) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Sequential(nn.Conv2d(i, o, 3, stride, 1), nn.ReLU(inplace=True)) for i, o, stride in plan)
    )


class DetectorNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.s8 = _layers((3, 16, 2), (16, 24, 2), (24, 32, 2), (32, 32, 1), (32, 32, 1))
        self.s16 = _layers((32, 48, 2), (48, 48, 1), (48, 48, 1))
        self.s32 = _layers((48, 64, 2), (64, 64, 1), (64, 64, 1))
        self.l32 = nn.Conv2d(64, 48, 1)
        self.f16 = _layers((48, 32, 1))
        self.f8 = _layers((32, 32, 1))
        self.out = nn.Conv2d(32, 16, 1)

    def maps(self, bgr: Tensor) -> list[Tensor]:
        """Down the pyramid at strides 8, 16 and 32, and back up at 16 and 8."""
        fine = self.s8(bgr)
        middle = self.s16(fine)
        coarse = self.s32(middle)
        merged = self.f16(middle + functional.interpolate(self.l32(coarse), scale_factor=2.0))
        return [fine, middle, coarse, merged, self.f8(fine + functional.interpolate(merged, scale_factor=2.0))]

    def forward(self, bgr: Tensor) -> Tensor:
        grid: Tensor = self.out(self.maps(bgr)[-1])
        return grid

    def scale_input(self, factor: float) -> None:
        self.get_parameter("s8.0.0.weight").data *= factor


def train(archive: Path, teacher: Path | None, start: Path, output: Path, schedule: Schedule) -> Iterator[Checkpoint]:
    """With YuNet as the `teacher`, each of our maps also learns to predict YuNet's at the same stride."""
    network, scenes, random = DetectorNetwork(), Scenes(archive), np.random.default_rng(schedule.seed)
    onnx_weights.restore(network, start)
    network.scale_input(255)  # It learns on 0..1, so that its gradients are of one size, and is used on 0..255.
    yunet = YuNetMaps(teacher) if teacher else None
    widths = [each.shape[1] for each in network.maps(torch.zeros(1, 3, WINDOW, WINDOW))]
    adapters = nn.ModuleList(nn.Conv2d(width, YUNET_CHANNELS, 1) for width in widths if yunet)
    for weights in adapters.parameters():
        nn.init.zeros_(weights)

    def losses(progress: float) -> Iterator[Tensor]:
        for _ in range(PARTS):
            windows, faces = zip(*(scenes.window(random) for _ in range(WINDOWS_PER_PART)), strict=True)
            pixels = batch(list(windows))
            with half_precision():
                maps = network.maps(pixels / 255)
                grid = network.out(maps[-1]).float().permute(0, 2, 3, 1)
                guesses = [adapter(each).float() for adapter, each in zip(adapters, maps, strict=False)]
            hints = sum(map(functional.mse_loss, guesses, yunet(pixels), strict=True)) if yunet else 0
            targets = torch.tensor(np.array([*map(_targets, faces)]), device=DEVICE)
            yield _loss(grid, targets) + HINT_WEIGHT * (1.1 - progress) * hints

    for checkpoint in optimise(nn.ModuleList([network, adapters]), losses, schedule):
        shipped = copy.deepcopy(network)
        shipped.scale_input(1 / 255)
        inputs, outputs = {"bgr": {0: "n", 2: "h", 3: "w"}}, {"grid": {0: "n", 2: "rows", 3: "columns"}}
        onnx_weights.export(shipped, torch.zeros(1, 3, 64, 96), output, inputs, outputs)
        yield checkpoint


def _targets(faces: Floats) -> Floats:
    targets = np.zeros((*CELLS.shape[:2], 17), np.float32)
    targets[..., SCORE_WEIGHT] = 1
    faces = faces[((faces[:, :2] < WINDOW) & (faces[:, :2] + faces[:, 2:4] > 0)).all(1)]
    # Small faces come last, and so keep the cells that they share with large ones.
    for face in faces[np.argsort(-faces[:, 2] * faces[:, 3])]:
        corner, size = face[BOX].reshape(2, 2)
        centre = corner + size / 2
        distance = np.abs(CELLS - centre)
        if face[IGNORE] or np.sqrt(size.prod()) < SMALLEST_FACE or not ((centre >= 0) & (centre < WINDOW)).all():
            unsure = (distance < np.maximum(0.4 * size, 6)).all(-1) & (targets[..., FACE_WEIGHT] == 0)
            targets[unsure, SCORE_WEIGHT] = 0
            continue
        own = (distance <= np.maximum(0.22 * size, np.clip(0.45 * size, 4.01, 5.5))).all(-1)
        share = own.sum() ** -0.5
        points = face[POINTS] + 0.5 - np.tile(centre, 5)
        targets[own] = (*centre, *size, *points, share * face[HAS_POINTS], share, share)
        targets[own, :2] -= CELLS[own]
    return targets


def _loss(grid: Tensor, targets: Tensor) -> Tensor:
    on_face = targets[..., FACE_WEIGHT] > 0
    guess, truth = grid[on_face], targets[on_face]
    weight, points_weight = truth[:, FACE_WEIGHT], truth[:, POINTS_WEIGHT]
    centre, size = guess[:, 1:3] * STRIDE, guess[:, 3:5].clamp(-4, 4).exp() * BASE_SIZE
    true_centre, true_size = truth[:, :2], truth[:, 2:4]
    extent = true_size.prod(1, keepdim=True).sqrt()

    far = torch.minimum(centre + size / 2, true_centre + true_size / 2)
    shared = (far - torch.maximum(centre - size / 2, true_centre - true_size / 2)).clamp(min=0).prod(1)
    overlap = shared / (size.prod(1) + true_size.prod(1) - shared)
    box = 1 - overlap + (0.5 * (centre - true_centre).abs() / extent + 0.25 * (size / true_size).log().abs()).sum(1)

    points = centre.repeat(1, 5) + guess[:, 5:15] * size.prod(1, keepdim=True).sqrt().detach()
    errors = ((points - true_centre.repeat(1, 5) - truth[:, 4:14]).abs() / extent).view(-1, 5, 2).sum(2)
    landmarks = (errors * errors.new_tensor(POINT_IMPORTANCE)).mean(1)
    trust = functional.binary_cross_entropy_with_logits(guess[:, 15], (points_weight > 0).float(), reduction="none")

    # Quality focal loss: the score learns how good its own box is.
    quality = torch.zeros_like(grid[..., 0])
    quality[on_face] = 0.4 + 0.6 * overlap.detach()
    score = functional.binary_cross_entropy_with_logits(grid[..., 0], quality, reduction="none")
    score = score * (grid[..., 0].sigmoid() - quality).abs() ** 1.5 * targets[..., SCORE_WEIGHT]
    total = 2.5 * score.sum() + (weight * (1.5 * box + 0.2 * trust)).sum() + 3 * (points_weight * landmarks).sum()
    loss: Tensor = total / (weight.sum() + 1)
    return loss
