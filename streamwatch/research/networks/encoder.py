"""Distils the encoder from a teacher: from a poor view, it learns to give the teacher's embedding of the sharp face.

The loss is the squared error to a target of fixed length. The best answer is then the mean of the faces that the view
could show, so the answer's length says how sure it is.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import ARCFACE_SIZE
from streamwatch.faces.encoders import FULL_LENGTH
from streamwatch.research.networks import onnx_weights
from streamwatch.research.networks.chips import Chips
from streamwatch.research.networks.encoder_examples import Examples
from streamwatch.research.networks.feeding import feed, planes
from streamwatch.research.networks.mobilenet import encoder_network
from streamwatch.research.networks.optimisation import DEVICE, Checkpoint, Schedule, half_precision, optimise
from streamwatch.research.networks.teacher import Teacher

PARTS, PART_SCALE = (1, 48) if DEVICE.type == "cuda" else (6, 1)
FACES, SHARP_VIEWS, POOR_VIEWS = 8 * PART_SCALE, 6 * PART_SCALE, 8 * PART_SCALE
"""In each part of a step."""
HINT_STAGES, LATE_STAGES = (0, 2, 4, 7, 9, 11, 14), (4, 11, 14)
"""Where a sharp view's maps, and a poor view's, are drawn towards the teacher's."""
HINT_WEIGHT, LATE_WEIGHT, CONTRAST_WEIGHT = 0.2, 0.1, 0.04
LAST_HINT_SHARE = 0.3
"""The hints fade to this share of their weight, and leave the network to find its own way."""
MEMORY, TEMPERATURE = 8192, 0.06
WEANING = (0.2, 0.6)


def train(
    archives: Sequence[Path], teacher: Path, start: Path | None, output: Path, schedule: Schedule
) -> Iterator[Checkpoint]:
    """Without weights to `start` from, a new network only learns to imitate the teacher, stage by stage."""
    torch.manual_seed(schedule.seed)
    student, examples = encoder_network().to(DEVICE), Examples(Chips(archives, Aligner().refine))
    sample = torch.from_numpy(examples.fair_views(48, np.random.default_rng(schedule.seed))).to(DEVICE)
    distillation = _Distillation(teacher, student, sample)
    if start:
        onnx_weights.restore(student, start)
        lessons = feed(partial(examples.lesson, FACES, SHARP_VIEWS, POOR_VIEWS), schedule.seed)
        lessons = _repeated_in_mirror(lessons) if DEVICE.type == "cuda" else lessons
    else:
        lessons = feed(lambda random: [examples.fair_views(2 * FACES, random)], schedule.seed)
    loss = distillation.restoration if start else distillation.imitation

    def losses(progress: float) -> Iterator[Tensor]:
        return (loss(next(lessons), progress) for _ in range(PARTS))

    for checkpoint in optimise(student, losses, schedule):
        example = torch.zeros(1, 3, ARCFACE_SIZE, ARCFACE_SIZE)
        onnx_weights.export(student, example, output, {"input": {0: "n"}}, {"embedding": {0: "n"}})
        yield checkpoint


def _repeated_in_mirror(lessons: Iterator[list[Tensor]]) -> Iterator[list[Tensor]]:
    """A GPU learns faster than the cores can film. The repeat comes once the first has left the memory."""
    waiting: deque[list[Tensor]] = deque()
    for sharp, poor, *labels in lessons:
        yield [sharp, poor, *labels]
        waiting.append([sharp.flip(2), poor.flip(2), *labels])
        if len(waiting) * FACES > MEMORY:
            yield waiting.popleft()


class _Distillation:
    def __init__(self, teacher: Path, student: nn.Sequential, sample: Tensor) -> None:
        self._teacher, self._student = Teacher(teacher), student
        maps, hidden = self._taught(sample), _input(sample[:1])
        if [each.shape[1:] for each in maps] != [(hidden := stage(hidden)).shape[1:] for stage in student]:
            raise InputError(f"{teacher}: its feature maps are not those of a MobileFaceNet with 512 outputs")
        self._variances = [each.float().transpose(0, 1).flatten(1).var(1).mean() for each in maps]
        self._remembered = functional.normalize(maps[-1].float())

    def imitation(self, lesson: list[Tensor], progress: float) -> Tensor:
        """Each stage starts on the teacher's own input, and is weaned onto that of the stage before it."""
        own_share, [views] = float(np.interp(progress, WEANING, (0, 1))), lesson
        hidden, errors = _input(views), []
        with half_precision():
            for stage, target, variance in zip(self._student, self._taught(views), self._variances, strict=True):
                answer = stage(hidden)
                errors.append(functional.mse_loss(answer, target).float() / variance)
                hidden = torch.lerp(target, answer, own_share)
        return torch.stack(errors).mean() + errors[-1]

    def restoration(self, lesson: list[Tensor], progress: float) -> Tensor:
        sharp, poor, sources, upright = lesson
        maps = self._taught(sharp)
        targets = functional.normalize(maps[-1].float())
        self._remembered = torch.cat([targets, self._remembered[: MEMORY - FACES]])

        hidden, hints = _input(torch.cat([sharp[:SHARP_VIEWS], poor])), targets.new_zeros(())
        with half_precision():
            for number, (stage, target, variance) in enumerate(zip(self._student, maps, self._variances, strict=True)):
                hidden = stage(hidden)
                of_sharp, of_poor = hidden.split([SHARP_VIEWS, POOR_VIEWS])
                if number in HINT_STAGES:
                    hints += HINT_WEIGHT * functional.mse_loss(of_sharp, target[:SHARP_VIEWS]) / variance
                if number in LATE_STAGES:
                    errors = (of_poor - target[sources]).float().square().mean((1, 2, 3))
                    hints += LATE_WEIGHT * (errors * upright).mean() / variance
        from_sharp, from_poor = of_sharp.float() / FULL_LENGTH, of_poor.float() / FULL_LENGTH
        logits = functional.normalize(from_poor) @ self._remembered.T / TEMPERATURE
        loss: Tensor = (
            0.7 * (from_sharp - targets[:SHARP_VIEWS]).square().sum(1).mean()
            + (from_poor - targets[sources] * upright[:, None]).square().sum(1).mean()
            + CONTRAST_WEIGHT * (functional.cross_entropy(logits, sources, reduction="none") * upright).mean()
            + (1 - progress * (1 - LAST_HINT_SHARE)) * hints
        )
        return loss

    def _taught(self, views: Tensor) -> list[Tensor]:
        return self._teacher.stages(_input(views))[-len(self._student) :]


def _input(views: Tensor) -> Tensor:
    return (planes(views.flip(-1)) - 127.5) / 127.5
