"""Two ways to solve one field. Both carry points from s = start to s = end, in either direction.

``pi`` has shape (members, rows, bases) and the points (members, rows, points).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from survlib.flow.field import STEPS, Field, SplineField
from survlib.flow.kernel import Heun, heun_ends


class Engine(ABC):
    """A way to solve a field."""

    @abstractmethod
    def __call__(
        self, field: Field, pi: Tensor, z: Tensor, start: float, end: float
    ) -> tuple[Tensor, Tensor]:
        """Where the points end, and the log of the map's derivative there."""

    def ends(self, field: Field, pi: Tensor, z: Tensor, start: float, end: float) -> Tensor:
        """Only where the points end, for prediction."""
        return self(field, pi, z, start, end)[0]


@dataclass(frozen=True)
class Fused(Engine):
    """A few Heun steps in one compiled kernel, with sigma taken at the middle of each."""

    steps: int = STEPS

    def __call__(
        self, field: Field, pi: Tensor, z: Tensor, start: float, end: float
    ) -> tuple[Tensor, Tensor]:
        sigma, g, h = self._steps(field, start, end, z.dtype)
        return Heun.apply(pi, sigma, g, z, h)

    def ends(self, field: Field, pi: Tensor, z: Tensor, start: float, end: float) -> Tensor:
        sigma, g, h = self._steps(field, start, end, z.dtype)
        return heun_ends(pi, sigma, g, z, h)

    def _steps(
        self, field: Field, start: float, end: float, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor, float]:
        """sigma at each step, the coefficients of g, and the steps' length."""
        assert isinstance(field, SplineField)
        steps = math.ceil(abs(end - start) * self.steps - 1e-6)
        h = (end - start) / steps
        s = torch.linspace(start + h / 2, end - h / 2, steps, dtype=dtype)
        return field.schedule(s), field.coefficients(), h


@dataclass(frozen=True)
class Torchdiffeq(Engine):
    """The paper's method: an adaptive solver, with gradients by the adjoint equation.

    An adaptive solver's answer depends on the batch, so a fitted flow takes fixed steps: as many
    as each row's own field needs for its survival never to rise.
    """

    tolerance: float
    steps: int = STEPS

    def __call__(
        self, field: Field, pi: Tensor, z: Tensor, start: float, end: float
    ) -> tuple[Tensor, Tensor]:
        from torchdiffeq import odeint, odeint_adjoint  # slow to import

        # pi rides along as a constant state. Among the adjoint's parameters it would count twice,
        # since it depends on the field's own.
        def derivatives(s: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            z, _, pi = state
            return *field.velocity(pi * field.schedule(s.reshape(1)), z), torch.zeros_like(pi)

        span = z.new_tensor([start, end])
        if field.training:
            bold = {"first_step": 0.5}  # the solver's own timid start nearly doubles the work
            options: dict = {"rtol": self.tolerance, "atol": self.tolerance, "options": bold}
            state, parameters = (z, torch.zeros_like(z), pi), tuple(field.parameters())
            path = odeint_adjoint(derivatives, state, span, **options, adjoint_params=parameters)
            return path[0][-1], path[1][-1]

        # A fourth-order step is increasing while its length times the field's slope is at most 1.
        least = 2 * self.steps
        steps = least * (field.steepest(pi) / least).ceil().clamp(min=1)
        z, log_slope = z.clone(), torch.zeros_like(z)
        for count in steps.unique().tolist():
            rows = steps == count
            # "perturb" keeps each step on its own side of a boundary between stages.
            options = {"step_size": 1 / count, "perturb": True}
            state = z[:, rows], log_slope[:, rows], pi[:, rows]
            path = odeint(derivatives, state, span, method="rk4", options=options)
            z[:, rows], log_slope[:, rows] = path[0][-1], path[1][-1]
        return z, log_slope
