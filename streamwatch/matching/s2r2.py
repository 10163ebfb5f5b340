"""Simultaneous super-resolution and recognition (Hennings-Yeomans, Baker and Kumar), in closed form.

For gallery entry k, the template x minimises

    Σ_cameras ε² ‖B x − y‖² + α² ‖L x‖² + β² ‖F x − f_k‖² + γ² ‖F_L B x − f_Lk‖²

and a linear discriminant over the residual norms scores the entry. The normal matrix does not depend on k, so
x_k = x_0 + M g_k for the entry's stacked features g_k, and one factorisation serves the whole gallery.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from streamwatch.arrays import Floats


@dataclass(frozen=True)
class Weights:
    cameras: tuple[float, ...]
    """ε for each camera; 1 for the first."""
    smoothness: float
    """α."""
    features: tuple[float, ...]
    """β, then γ if the low-resolution features are used."""


class ProbeTerms(NamedTuple):
    """The parts of each squared residual that no entry changes."""

    linear: Floats
    """terms × probes × features."""
    constant: Floats

    def residuals(self, gallery: Floats, entry_terms: Floats) -> Floats:
        rows = self.linear.reshape(-1, gallery.shape[1]).astype(gallery.dtype, copy=False)
        squares: Floats = (rows @ gallery.T).reshape(*self.constant.shape, -1)
        squares += self.constant[:, :, None]
        squares += entry_terms[:, None]
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


class Solver:
    def __init__(
        self, cameras: Sequence[Floats], smoothness: Floats, features: Sequence[Floats], weights: Weights
    ) -> None:
        """`cameras` holds each camera's B: its frames' rows stacked, scaled by the root of each frame's share.

        `features` holds F, then perhaps F_L B.
        """
        self._terms = [*cameras, smoothness, *features]
        self._squares = np.square([*weights.cameras, weights.smoothness, *weights.features])
        normal = sum(square * (term.T @ term) for square, term in zip(self._squares, self._terms, strict=True))
        self._factor = cho_factor(normal, check_finite=False)
        pulls = np.vstack([weight**2 * term for weight, term in zip(weights.features, features, strict=True)])
        response = cho_solve(self._factor, pulls.T, check_finite=False)  # M.
        # How each term's residual moves with g_k. A feature term also has its own part of g_k as the target.
        self._slopes = [term @ response for term in self._terms]
        targets = np.split(np.eye(len(pulls)), np.cumsum([len(term) for term in features])[:-1])
        for slope, target in zip(self._slopes[-len(features) :], targets, strict=True):
            slope -= target

    def entry_terms(self, gallery: Floats) -> Floats:
        """terms × entries: the part of each squared residual that no probe changes."""
        forms = ((slope.T @ slope).astype(gallery.dtype) for slope in self._slopes)
        return np.array([np.einsum("kd,kd->k", gallery @ form, gallery) for form in forms])

    def probe_terms(self, probes: Sequence[Floats]) -> ProbeTerms:
        """`probes` holds each camera's y, a row for each probe."""
        seen = sum(square * y @ b for square, y, b in zip(self._squares, probes, self._terms, strict=False))
        base = cho_solve(self._factor, np.transpose(seen), check_finite=False).T  # x_0.
        offsets = [base @ term.T - (probes[i] if i < len(probes) else 0) for i, term in enumerate(self._terms)]
        linear = np.array([2 * offset @ slope for offset, slope in zip(offsets, self._slopes, strict=True)])
        return ProbeTerms(linear, np.array([np.square(offset).sum(1) for offset in offsets]))

    def residuals(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        """terms × probes × entries residual norms."""
        return self.probe_terms(probes).residuals(gallery, self.entry_terms(gallery))


def discriminant(residuals: Floats, genuine: Floats) -> Floats:
    """Fisher's direction between the residuals of right and wrong entries. A higher projection is a better fit."""
    # Each probe is only ever compared with itself, so what all of its entries share carries no information.
    centred = residuals - residuals.mean(2, keepdims=True)
    right, wrong = centred[:, genuine], centred[:, ~genuine]
    scatter = np.cov(right) + np.cov(wrong)
    scatter += np.diag(0.02 * scatter.diagonal() + 1e-18)
    direction: Floats = np.linalg.solve(scatter, right.mean(1) - wrong.mean(1))
    return direction


def identification_loss(scores: Floats, genuine: Floats) -> float:
    """A smooth stand-in for the mean log rank of the right entry."""
    right = (scores * genuine).sum(1) / genuine.sum(1)
    margins = (scores - right[:, None]) / (0.2 * scores.std(1, keepdims=True) + 1e-12)
    return float(np.log1p(((1 + np.tanh(margins / 2)) / 2 * ~genuine).sum(1)).mean())


def learn(
    residuals_for: Callable[[Weights], Floats], genuine: Floats, start: Weights, trials: int = 60
) -> tuple[Weights, Floats]:
    """The weights, and the discriminant that goes with them, that best pick the `genuine` entry of each probe."""
    from scipy.optimize import minimize  # Slow to import, and matching has no need of it.

    extra_cameras = len(start.cameras) - 1

    def weights_at(point: Floats) -> Weights:
        values = np.exp(np.clip(point, -7, 7)).tolist()
        return Weights((1.0, *values[:extra_cameras]), values[extra_cameras], tuple(values[extra_cameras + 1 :]))

    def loss(point: Floats) -> float:
        residuals = residuals_for(weights_at(point))
        return identification_loss(np.tensordot(discriminant(residuals, genuine), residuals, 1), genuine)

    origin = np.log([*start.cameras[1:], start.smoothness, *start.features])
    simplex = np.vstack([origin, origin + np.eye(len(origin))])
    best = weights_at(
        minimize(loss, origin, method="Nelder-Mead", options={"maxfev": trials, "initial_simplex": simplex}).x
    )
    return best, discriminant(residuals_for(best), genuine)
