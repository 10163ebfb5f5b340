"""The SOAP optimiser (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM, SECOND_MOMENTUM, COVARIANCE_MOMENTUM = 0.93, 0.99, 0.97
REFRESH_STEPS, EARLY_REFRESHES = 40, (1, 5, 15)
SMALLEST_SIDE, LARGEST_SIDE, MOST_WEIGHTS = 17, 1024, 1_000_000
"""Outside these limits a rotation gains nothing or costs too much, and the tensor gets plain Adam."""


class Soap:
    def __init__(self, parameters: Iterable[nn.Parameter], dtype: torch.dtype) -> None:
        """The rotations are multiplied out in `dtype`."""
        self._states = [_State(parameter, dtype) for parameter in parameters]
        self._steps = 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self._steps += 1
        unbiased = rate * (1 - SECOND_MOMENTUM**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        for turn, state in enumerate(self._states):
            # The tensors take turns, so that no step pays for all the decompositions.
            state.step(unbiased, refresh=self._steps in EARLY_REFRESHES or (self._steps + turn) % REFRESH_STEPS == 0)


class _State:
    def __init__(self, parameter: nn.Parameter, dtype: torch.dtype) -> None:
        self._parameter, self._dtype = parameter, dtype
        matrix = _as_matrix(parameter.detach())
        self._mean, self._square = torch.zeros_like(matrix), torch.zeros_like(matrix)
        # Without normalisation layers, a step must shrink with the number of inputs that it adds up.
        self._scale = matrix.shape[1] ** -0.5 if matrix.ndim == 2 else 0.1
        rotated = matrix.ndim == 2 and min(matrix.shape) >= SMALLEST_SIDE and matrix.numel() < MOST_WEIGHTS
        sides = {axis: side for axis, side in enumerate(matrix.shape) if rotated and side <= LARGEST_SIDE}
        self._covariances = {axis: matrix.new_zeros(side, side) for axis, side in sides.items()}
        self._bases = {axis: torch.eye(side, dtype=dtype, device=matrix.device) for axis, side in sides.items()}

    def step(self, rate: float, refresh: bool) -> None:
        assert self._parameter.grad is not None
        gradient = _as_matrix(self._parameter.grad)
        for axis, covariance in self._covariances.items():
            rows = gradient.to(self._dtype).transpose(0, axis)
            covariance.lerp_((rows @ rows.T).float(), 1 - COVARIANCE_MOMENTUM)
        if refresh:
            self._refresh_bases()
        gradient = self._rotated(gradient)
        self._mean.lerp_(gradient, 1 - MOMENTUM)
        self._square.lerp_(gradient.square(), 1 - SECOND_MOMENTUM)
        update = self._rotated(self._mean / self._square.sqrt().add_(1e-12), back=True)
        weights = self._parameter.permute(0, 2, 3, 1) if self._parameter.ndim == 4 else self._parameter
        weights.sub_(update.reshape(weights.shape), alpha=rate * self._scale)

    def _refresh_bases(self) -> None:
        """One step of power iteration towards each covariance's eigenvectors."""
        self._mean = self._rotated(self._mean, back=True)
        for axis, covariance in self._covariances.items():
            basis = self._bases[axis].float()
            pushed = covariance / covariance.trace().clamp(min=1e-30) @ basis + 1e-7 * basis
            order = (basis * pushed).sum(0).argsort(descending=True)
            self._square = self._square.index_select(axis, order)
            self._bases[axis] = torch.linalg.qr(pushed[:, order])[0].to(self._dtype)
        self._mean = self._rotated(self._mean)

    def _rotated(self, matrix: Tensor, back: bool = False) -> Tensor:
        for axis, basis in self._bases.items():
            basis, matrix = basis.T if back else basis, matrix.to(self._dtype)
            matrix = matrix @ basis if axis else basis.T @ matrix
        return matrix.float()


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1).flatten(1) if tensor.ndim == 4 else tensor
