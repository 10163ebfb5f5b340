"""Distils the encoder from a teacher: from a poor view, it learns to give the teacher's embedding of the sharp face.

The loss is the squared error to a target of fixed length. The best answer is then the mean of the faces that the view
could show, so the answer's length says how sure it is.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamwatch.arrays import Image
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import ARCFACE_SIZE, ARCFACE_TEMPLATE, align
from streamwatch.faces.covering import cover
from streamwatch.faces.encoders import FULL_LENGTH
from streamwatch.research.networks import augment, onnx_weights
from streamwatch.research.networks.chips import Chips
from streamwatch.research.networks.mobilenet import encoder_network
from streamwatch.research.networks.optimisation import DEVICE, Checkpoint, Schedule, batch, half_precision, optimise
from streamwatch.research.networks.teacher import Teacher

PARTS, PART_SCALE = (2, 8) if DEVICE.type == "cuda" else (6, 1)
FACES, SHARP_VIEWS, POOR_VIEWS = 8 * PART_SCALE, 5 * PART_SCALE, 11 * PART_SCALE
"""In each part of a step."""
SMALLEST, COMMONEST, LARGEST = np.log((4, 6.5, 24))
MORPHED_SHARE, COVERED_SHARE, TURNED_SHARE = 0.4, 0.07, 0.015
HINT_STAGES, LATE_STAGES = (0, 2, 4, 7, 9, 11, 14), (4, 11, 14)
"""Where a sharp view's maps, and a poor view's, are drawn towards the teacher's."""
HINT_WEIGHT, LATE_WEIGHT, CONTRAST_WEIGHT = 0.2, 0.1, 0.04
MEMORY, TEMPERATURE = 4096, 0.06
WEANING = (0.2, 0.6)


def train(
    archives: Sequence[Path], teacher: Path, start: Path | None, output: Path, schedule: Schedule
) -> Iterator[Checkpoint]:
    """Without weights to `start` from, a new network only learns to imitate the teacher, stage by stage."""
    torch.manual_seed(schedule.seed)
    student = encoder_network().to(DEVICE)
    if start:
        onnx_weights.restore(student, start)
    lesson = _Distillation(Chips(archives, Aligner().refine), teacher, student, schedule.seed)
    for checkpoint in optimise(student, lesson.restoration if start else lesson.imitation, schedule):
        example = torch.zeros(1, 3, ARCFACE_SIZE, ARCFACE_SIZE)
        onnx_weights.export(student, example, output, {"input": {0: "n"}}, {"embedding": {0: "n"}})
        yield checkpoint


class _Distillation:
    def __init__(self, chips: Chips, teacher: Path, student: nn.Sequential, seed: int) -> None:
        self._chips, self._teacher, self._student = chips, Teacher(teacher), student
        self._random = np.random.default_rng(seed)
        sharp = [self._sharp(self._face()) for _ in range(48)]
        maps, hidden = self._taught(sharp), _input(sharp[:1])
        if [each.shape[1:] for each in maps] != [(hidden := stage(hidden)).shape[1:] for stage in student]:
            raise InputError(f"{teacher}: its feature maps are not those of a MobileFaceNet with 512 outputs")
        self._variances = [each.float().transpose(0, 1).flatten(1).var(1).mean() for each in maps]
        self._remembered = functional.normalize(maps[-1].float())

    def imitation(self, progress: float) -> Iterator[Tensor]:
        """Each stage starts on the teacher's own input, and is weaned onto that of the stage before it."""
        own_share = float(np.interp(progress, WEANING, (0, 1)))
        for _ in range(2 * PARTS):
            views = [
                self._sharp(face) if self._random.random() < 0.75 else self._small(face, self._random.uniform(7, 24))
                for face in (self._face() for _ in range(FACES))
            ]
            hidden, errors = _input(views), []
            with half_precision():
                for stage, target, variance in zip(self._student, self._taught(views), self._variances, strict=True):
                    answer = stage(hidden)
                    errors.append(functional.mse_loss(answer, target).float() / variance)
                    hidden = torch.lerp(target, answer, own_share)
            yield torch.stack(errors).mean() + errors[-1]

    def restoration(self, _: float) -> Iterator[Tensor]:
        return (self._restoration_loss() for _ in range(PARTS))

    def _restoration_loss(self) -> Tensor:
        faces = [self._face() for _ in range(FACES)]
        clean = [self._sharp(face, varied=number < SHARP_VIEWS) for number, face in enumerate(faces)]
        maps = self._taught(clean)
        targets = functional.normalize(maps[-1].float())
        self._remembered = torch.cat([targets, self._remembered[: MEMORY - FACES]])

        sources = [FACES - 1 - number % FACES for number in range(POOR_VIEWS)]
        poor, upright = zip(*(self._poor(faces[source]) for source in sources), strict=True)
        shown = targets.new_tensor(upright)
        hidden, hints = _input([*clean[:SHARP_VIEWS], *poor]), targets.new_zeros(())
        with half_precision():
            for number, (stage, target, variance) in enumerate(zip(self._student, maps, self._variances, strict=True)):
                hidden = stage(hidden)
                if number in HINT_STAGES:
                    hints += HINT_WEIGHT * functional.mse_loss(hidden[:SHARP_VIEWS], target[:SHARP_VIEWS]) / variance
                if number in LATE_STAGES:
                    errors = (hidden[SHARP_VIEWS:] - target[sources]).float().square().mean((1, 2, 3))
                    hints += LATE_WEIGHT * (errors * shown).mean() / variance
        from_sharp, from_poor = (hidden.float() / FULL_LENGTH).tensor_split([SHARP_VIEWS])
        logits = functional.normalize(from_poor) @ self._remembered.T / TEMPERATURE
        confusion = functional.cross_entropy(logits, torch.tensor(sources, device=DEVICE), reduction="none")
        return (
            0.7 * (from_sharp - targets[:SHARP_VIEWS]).square().sum(1).mean()
            + (from_poor - targets[sources] * shown[:, None]).square().sum(1).mean()
            + CONTRAST_WEIGHT * (confusion * shown).mean()
            + hints
        )

    def _taught(self, views: list[Image]) -> list[Tensor]:
        return self._teacher.stages(_input(views))[-len(self._student) :]

    def _face(self) -> Image:
        first, second = self._chips.draw(2, self._random)
        face = self._chips[first][0]
        if self._random.random() < MORPHED_SHARE:
            face = augment.morph(face, self._chips[second][0], self._random)
        return face[:, ::-1].copy() if self._random.random() < 0.5 else face

    def _sharp(self, face: Image, varied: bool = True) -> Image:
        if varied and self._random.random() < 0.5:
            face = augment.relight(face, self._random)
        template = augment.misplace(ARCFACE_TEMPLATE, 0.02 * varied, self._random)
        return align(face, augment.SOURCE_POINTS, template, ARCFACE_SIZE)

    def _small(self, face: Image, eye_distance: float) -> Image:
        error = (0.01 + 0.12 / eye_distance) * self._random.uniform(0.4, 1.3)
        template = augment.misplace(ARCFACE_TEMPLATE, error, self._random)
        return augment.degrade(face, eye_distance, template, ARCFACE_SIZE, self._random)

    def _poor(self, face: Image) -> tuple[Image, bool]:
        """A view, and whether it is upright. One that is not should give an embedding of no length."""
        random = self._random
        if (luck := random.random()) < TURNED_SHARE:
            return self._small(np.rot90(face, int(random.integers(1, 4))).copy(), random.uniform(5, 30)), False
        if luck < TURNED_SHARE + COVERED_SHARE:
            return self._small(cover((face, augment.SOURCE_POINTS), random), random.uniform(7, 33)), True
        return self._small(face, float(np.exp(random.triangular(SMALLEST, COMMONEST, LARGEST)))), True


def _input(views: Sequence[Image]) -> Tensor:
    return (batch([view[..., ::-1] for view in views]) - 127.5) / 127.5
