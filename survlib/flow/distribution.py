"""A fitted flow's predictions: for each row, the mixture of its members' laws."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survlib.distribution import Distribution, row_chunks
from survlib.flow.clock import Clock
from survlib.flow.kernel import one_blas_thread
from survlib.flow.latent import LATENTS
from survlib.flow.model import ConditionalFlow
from survlib.outcome import Floats

_FAR = 1e6  # on the clock, as good as infinite
_CHUNK = 2**17  # points solved together, which bounds the memory


class FlowDistribution(Distribution):
    """Smooth curves, whose own tails ``extrapolated()`` gives."""

    def __init__(
        self, flow: ConditionalFlow, conditions: Tensor, clock: Clock, horizon: float
    ) -> None:
        super().__init__(conditions.shape[1], horizon)
        self.flow, self.conditions, self.clock, self.until = flow, conditions, clock, 1.0

    def stage(self, until: float, conditional: bool = True) -> Self:
        """The law that the flow has reached by s = ``until``; optionally, ignoring covariates."""
        partway = copy.copy(self)
        partway.conditions, partway.until = self.conditions * conditional, until
        return partway

    def _take(self, rows: np.ndarray) -> Self:
        part = super()._take(rows)
        part.conditions = self.conditions[:, rows]
        return part

    def _continued(self) -> Self:
        return self

    def _sf(self, t: Floats) -> Floats:
        def survival(conditions: Tensor, t: Floats) -> Floats:
            z, _ = self.flow.to_latent(conditions, self._read(t), self.until)
            return np.where(t < 0, 1.0, LATENTS[self.flow.latent].sf(z).mean(0).numpy())

        return self._by_chunks(survival, t)

    def _hazard(self, t: Floats) -> Floats:
        def hazard(conditions: Tensor, t: Floats) -> Floats:
            return self._mixture(conditions, self._read(t))[1].numpy() * self.clock.rate(t)

        return self._by_chunks(hazard, t)

    def _isf(self, level: Floats) -> Floats:
        def quantile(conditions: Tensor, level: Floats) -> Floats:
            inside = torch.from_numpy(level.clip(1e-300, 1 - 1e-15))
            z = LATENTS[self.flow.latent].isf(inside)
            guess = self.flow.from_latent(conditions, z[None], self.until).mean(0, keepdim=True)
            u = _solve(
                self._log_odds, conditions, (torch.log1p(-inside) - inside.log())[None], guess
            )
            return np.select([level >= 1, level <= 0], [0.0, np.inf], self.clock.time(u[0].numpy()))

        return self._by_chunks(quantile, level)

    def _sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Pick a member for each draw, and push a latent draw through that member alone."""

        def draw(conditions: Tensor, shape: Floats) -> Floats:
            members, rows, _ = conditions.shape
            member = rng.integers(members, size=(rows, shape.shape[1]))
            # Each member solves all its draws for a row together; a draw's turn is its place.
            row, turn = np.arange(rows)[:, None], np.zeros_like(member)
            for m in range(members):
                turn += (member == m) * (np.cumsum(member == m, axis=1) - 1)
            level = rng.random((members, rows, turn.max() + 1)).clip(1e-300)
            z = LATENTS[self.flow.latent].isf(torch.from_numpy(level))
            guess = self.flow.from_latent(conditions, z, self.until)
            u = _solve(partial(self.flow.to_latent, until=self.until), conditions, z, guess, 1e-4)
            return self.clock.time(u.numpy()[member, row, turn])

        return self._by_chunks(draw, np.empty((1, size)), members=1)

    def _knots(self) -> Floats:
        return np.unique(
            self.clock.time(np.union1d(self.clock.u, np.arange(-10, self.clock.u[-1], 0.3)))
        )

    def _read(self, t: Floats) -> Tensor:
        return torch.from_numpy(self.clock(t).clip(-_FAR, _FAR))[None]

    def _mixture(self, conditions: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        """The mixture's log survival and its hazard on the clock."""
        latent = LATENTS[self.flow.latent]
        z, log_slope = self.flow.to_latent(conditions, u, self.until)
        log_sf = latent.log_sf(z)
        top = log_sf.amax(0)
        alive = (log_sf - top).exp()
        hazard = (alive * (latent.log_hazard(z) + log_slope).exp()).sum(0) / alive.sum(0)
        return top + alive.mean(0).log(), hazard

    def _log_odds(self, conditions: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        """log(F / S), which is nearly linear in u, and the log of its slope."""
        log_sf, hazard = self._mixture(conditions, u)
        cdf = -torch.expm1(log_sf).clamp(max=-1e-300)
        return (cdf.log() - log_sf)[None], (hazard / cdf).log()[None]

    @torch.no_grad()
    def _by_chunks(
        self, function: Callable[[Tensor, Floats], Floats], values: Floats, members: int = 0
    ) -> Floats:
        members = members or len(self.conditions)
        result = np.empty((len(self), values.shape[1]))
        for columns in row_chunks(values.shape[1], members, _CHUNK):
            # A row's splines take about as much room as 16 points.
            width = members * (values[:, columns].shape[1] + 16)
            for rows in row_chunks(len(self), width, _CHUNK):
                part = values[rows if len(values) > 1 else slice(None), columns]
                with one_blas_thread():
                    result[rows, columns] = function(self.conditions[:, rows], part)
        return result


def _solve(
    function: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    conditions: Tensor,
    goal: Tensor,
    u: Tensor,
    tolerance: float = 1e-8,
) -> Tensor:
    """Where an increasing function meets its goal: Newton's method, kept inside a bracket."""
    root, rows, goal = torch.empty_like(u), torch.arange(u.shape[1]), goal.expand_as(u)
    low, high = torch.full_like(u, -math.inf), torch.full_like(u, math.inf)
    for attempt in range(60):
        value, log_slope = function(conditions, u)
        miss, root[:, rows] = value - goal, u
        done = (miss.abs() < tolerance) | (high - low < 1e-10)
        if done.all():
            break
        low, high = torch.where(miss < 0, u, low), torch.where(miss > 0, u, high)
        reach = 2.0 ** (attempt + 1)
        newton, middle = u - (miss / log_slope.exp()).clamp(-reach, reach), (low + high) / 2
        bisect = (newton <= low) | (newton >= high)
        if attempt % 4 == 3:  # Newton's steps can bounce between the bracket's ends
            bisect |= miss.abs() > 1e-3
        u = torch.where(done, u, torch.where(bisect & middle.isfinite(), middle, newton))
        if not (busy := ~done.all(dim=(0, 2))).all():
            rows = rows[busy]
            conditions, goal, u, low, high = (v[:, busy] for v in (conditions, goal, u, low, high))
    return root
