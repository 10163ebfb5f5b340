"""Teaches the encoder to give, from a small face, what dlib's ResNet gives from the sharp one and its mirror image."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamwatch.arrays import Image
from streamwatch.faces.alignment import CHIP_SIZE, TEMPLATE, align, framed
from streamwatch.research.networks import augment, onnx_weights
from streamwatch.research.networks.chips import Chips
from streamwatch.research.networks.optimisation import DEVICE, Checkpoint, Schedule, batch, fit, half_precision
from streamwatch.research.networks.resnet import Encoder, load_teacher

FACES_PER_STEP = 256 if DEVICE.type == "cuda" else 32
TEACHER_SIZE = 150
TEACHER_TEMPLATE = framed(TEACHER_SIZE, span=150 / 152)
SMALLEST, COMMONEST, LARGEST = np.log((4.5, 7, 28))
SHARP_SHARE = 0.2
MORPHED_SHARE = 0.5
MEMORY = 4096
TEMPERATURE = 0.07


def train(chips: Path, start: Path, output: Path, schedule: Schedule) -> Iterator[Checkpoint[Encoder]]:
    student = Encoder()
    onnx_weights.restore(student, start)
    lesson = _Lesson(Chips(chips), student, schedule.seed)
    for checkpoint in fit(student, lesson.next_loss, schedule):
        example = torch.zeros(1, 3, CHIP_SIZE, CHIP_SIZE)
        outputs = {"embedding": {0: "n"}, "log_variance": {0: "n"}}
        onnx_weights.export(checkpoint.network, example, output, {"rgb": {0: "n"}}, outputs)
        yield checkpoint


class _Lesson:
    def __init__(self, chips: Chips, student: Encoder, seed: int) -> None:
        self._chips, self._student = chips, student
        self._random = np.random.default_rng(seed)
        self._teacher = load_teacher().to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
        drawn = chips.draw(min(MEMORY, 2 * len(chips.people)), self._random)
        parts = np.array_split(drawn, len(drawn) // FACES_PER_STEP + 1)
        embeddings = torch.cat([self._teach([chips[index][0] for index in part])[0] for part in parts])
        self._centre, self._whitening = _partial_whitening(embeddings)
        self._remembered = functional.normalize((embeddings - self._centre) @ self._whitening)
        self._remembered_people = torch.as_tensor(chips.people[drawn], device=DEVICE)

    def next_loss(self) -> Tensor:
        faces, people = self._draw()
        embeddings, hints = self._teach(faces)
        targets = (embeddings - self._centre) @ self._whitening
        kept = len(self._remembered) - len(faces)
        self._remembered = torch.cat([functional.normalize(targets), self._remembered[:kept]])
        self._remembered_people = torch.cat([people, self._remembered_people[:kept]])

        views = [self._view(face) for face in faces] + [self._view(face[:, ::-1].copy()) for face in faces]
        with half_precision():
            early, middle, pooled = self._student.stages(batch(views).flip(1))
        answers, log_variance = self._student.heads(early, pooled)
        error = (answers - targets.repeat(2, 1)).square().sum(1)
        # Hopeless views would otherwise swamp the ones that can still be told apart.
        weight = 1 / (log_variance.detach().exp() + 0.1)
        weight = weight / weight.mean()
        return (
            (weight * (error + 0.04 * self._confusion(answers, people))).mean()
            + 0.5 * functional.mse_loss(middle.float(), hints) / hints.var()
            + 0.1 * (error.detach() * (-log_variance).exp() + log_variance).mean()
        )

    def _draw(self) -> tuple[list[Image], Tensor]:
        drawn = self._chips.draw(min(FACES_PER_STEP, len(self._remembered)), self._random)
        faces, people = [self._chips[index][0] for index in drawn], self._chips.people[drawn]
        for index in range(int(len(faces) * MORPHED_SHARE)):
            faces[index] = augment.morph(faces[index], faces[index - 1], self._random)
            people[index] = -self._random.integers(1, 2**62)
        return faces, torch.as_tensor(people, device=DEVICE)

    def _teach(self, faces: list[Image]) -> tuple[Tensor, Tensor]:
        """The teacher's embedding of each face, and its middle maps of the faces and then of their mirror images."""
        rgb = batch([align(face, augment.SOURCE_POINTS, TEACHER_TEMPLATE, TEACHER_SIZE) for face in faces]).flip(1)
        with half_precision():
            _, middle, pooled = self._teacher.stages(torch.cat([rgb, rgb.flip(3)]))
        return self._teacher.fc(pooled.view(2, len(faces), -1).mean(0)), middle.float()

    def _view(self, face: Image) -> Image:
        random = self._random
        if random.random() < SHARP_SHARE:
            face = augment.relight(face, random) if random.random() < 0.5 else face
            return align(face, augment.SOURCE_POINTS, augment.misplace(TEMPLATE, 0.015, random)).astype(np.float32)
        eye_distance = float(np.exp(random.triangular(SMALLEST, COMMONEST, LARGEST)))
        template = augment.misplace(TEMPLATE, (0.01 + 0.17 / eye_distance) * random.uniform(0.4, 1.3), random)
        return augment.degrade(face, eye_distance, template, CHIP_SIZE, random)

    def _confusion(self, answers: Tensor, people: Tensor) -> Tensor:
        """The cross-entropy of picking the right person's photos among the recent targets."""
        chances = (functional.normalize(answers) @ self._remembered.T / TEMPERATURE).log_softmax(1)
        same = (people.repeat(2)[:, None] == self._remembered_people).float()
        return -(chances * same).sum(1) / same.sum(1)


def _partial_whitening(embeddings: Tensor) -> tuple[Tensor, Tensor]:
    """A centre, and a symmetric matrix that evens out the directions part of the way and gives mean length one."""
    centre = embeddings.mean(0)
    energy, directions = torch.linalg.eigh(torch.cov(embeddings.T))
    whitening = directions * (energy + 0.5 * energy.mean()) ** -0.35 @ directions.T
    return centre, whitening / ((embeddings - centre) @ whitening).norm(dim=1).mean()
