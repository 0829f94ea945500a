"""A fitted flow's predictions: for each row, the mixture of its members' laws."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survlib.distribution import Distribution, row_chunks
from survlib.distribution.hooks import Rows, rows_of
from survlib.flow.clock import Clock
from survlib.flow.hierarchies import WHOLE, Cut
from survlib.flow.model import ConditionalFlow
from survlib.flow.roots import solve
from survlib.flow.rounding import Rounding
from survlib.flow.threads import for_each
from survlib.outcome import Floats

_FAR = 1e6  # on the clock, as good as infinite
_CHUNK = 2**18  # points solved together, which bounds the memory
#: Before the first inspection, a curve that falls by less than this cannot be far wrong.
_SMALL_FALL = 0.05


class FlowDistribution(Distribution):
    """Curves that are smooth, except for steps where the training times were rounded.

    ``first_inspection`` is 0 unless events were known only to lie in intervals.
    """

    def __init__(
        self,
        flow: ConditionalFlow,
        conditions: Tensor,
        clock: Clock,
        rounding: Rounding,
        first_inspection: float,
        horizon: float,
    ) -> None:
        super().__init__(conditions.shape[1], horizon)
        self.flow, self.conditions, self.cut = flow, conditions, WHOLE
        self.clock, self.rounding, self.first_inspection = clock, rounding, first_inspection

    def stage(self, until: float, conditional: bool = True) -> Self:
        """The law that the flow has reached by s = ``until``; optionally, ignoring covariates."""
        staged = copy.copy(self)
        staged.cut = Cut(until, conditional)
        return staged

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.conditions = self.conditions[:, rows]
        return part

    def _continued(self) -> Distribution:
        return self

    # The hooks: the smooth law, rounded as the training times were

    def _sf(self, t: Floats) -> Floats:
        self._warn_if_guessed(t)
        return self._by_chunks(self._smooth_sf, self.rounding.round_down(t))

    def _hazard(self, t: Floats) -> Floats:
        """Within a step, its probability is spread out as the smooth law has it."""
        return self._by_chunks(self._density_over_sf, t)

    def _isf(self, level: Floats) -> Floats:
        t = self._recorded_isf(level)
        self._warn_if_guessed(t)
        return t

    def _sample(self, size: int, rng: np.random.Generator) -> Floats:
        uniform = rng.random((len(self), size))
        return self.rounding.round_up(self._by_chunks(self._smooth_sample, uniform, members=1))

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        """For all the data say, events found at the first inspection came at once."""
        bound = self._recorded_isf(level * self._alive(survived))
        return np.where(self._guessed(bound), 0.0, bound)

    def _knots(self) -> Floats:
        readings = np.union1d(self.clock.u, np.arange(-10, self.clock.u[-1], 0.3))
        return np.unique(np.concatenate([self.clock.time(readings), *self.rounding]))

    def _recorded_isf(self, level: Floats) -> Floats:
        return self.rounding.round_up(self._by_chunks(self._smooth_isf, level))

    def _guessed(self, t: Floats) -> np.ndarray:
        """Which times precede the first inspection, unless guesses were asked for."""
        early = (t > self.clock.origin) & (t < 0.999 * self.first_inspection)
        return early & np.isfinite(self.follow_up)

    def _warn_if_guessed(self, t: Floats) -> None:
        if not self._guessed(t).any():
            return
        at_first = self._by_chunks(self._smooth_sf, np.full((1, 1), self.first_inspection))
        if (self._guessed(t) & (at_first < 1 - _SMALL_FALL)).any():
            warnings.warn(
                f"No event was seen before the first inspection, at {self.first_inspection:g}. "
                "The data say how many events came by then, but not when, so earlier parts of "
                "these curves are a guess. To accept the guess, use d.extrapolated().",
                stacklevel=5,
            )

    # The smooth law, for one chunk of rows

    def _smooth_sf(self, conditions: Tensor, t: Floats) -> Floats:
        z = self.flow.latent_of(conditions, self._read(t), self.cut)
        return np.where(t < 0, 1.0, self.flow.latent.sf(z).mean(0).numpy())

    def _density_over_sf(self, conditions: Tensor, t: Floats) -> Floats:
        log_sf, hazard = self._mixture(conditions, self._read(t))
        if len(self.rounding.ends):
            log_stepped_sf, _ = self._mixture(conditions, self._read(self.rounding.round_down(t)))
            hazard = hazard * (log_sf - log_stepped_sf).exp()
        return hazard.numpy() * self.clock.rate(t)

    def _smooth_isf(self, conditions: Tensor, level: Floats) -> Floats:
        """A mixture's quantile has no formula: start from the mean of the members' own."""
        inside = torch.from_numpy(level.clip(1e-300, 1 - 1e-15))[None]
        members_own = self.flow.from_latent(conditions, self.flow.latent.isf(inside), self.cut)
        log_odds = torch.log1p(-inside) - inside.log()
        u = solve(self._log_odds, conditions, log_odds, members_own.mean(0, keepdim=True))
        return np.select([level >= 1, level <= 0], [0.0, np.inf], self.clock.time(u[0].numpy()))

    def _smooth_sample(self, conditions: Tensor, uniform: Floats) -> Floats:
        """Each uniform number picks a member, and what is left of it a latent draw for that one."""
        members, rows, _ = conditions.shape
        member, row = (members * uniform).astype(np.intp), np.arange(rows)[:, None]
        # A member solves all its draws for a row together; a draw's turn is its place among them.
        turn = np.zeros_like(member)
        for m in range(members):
            turn += (member == m) * (np.cumsum(member == m, axis=1) - 1)
        level = np.full((members, rows, turn.max() + 1), 0.5)
        level[member, row, turn] = (members * uniform - member).clip(1e-300)
        z = self.flow.latent.isf(torch.from_numpy(level))
        guess = self.flow.from_latent(conditions, z, self.cut)
        u = solve(partial(self.flow.to_latent, cut=self.cut), conditions, z, guess, tolerance=1e-4)
        return self.clock.time(u.numpy()[member, row, turn])

    def _read(self, t: Floats) -> Tensor:
        return torch.from_numpy(self.clock(t).clip(-_FAR, _FAR))[None]

    def _mixture(self, conditions: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        """The mixture's log survival, and its hazard on the clock.

        That is the members' hazards, each weighted by its survival.
        """
        z, log_slope = self.flow.to_latent(conditions, u, self.cut)
        log_sf = self.flow.latent.log_sf(z)
        hazard = (self.flow.latent.log_hazard(z) + log_slope).exp()
        top = log_sf.amax(0)  # taken out, so that tiny survivals do not all round to zero
        alive = (log_sf - top).exp()
        return top + alive.mean(0).log(), (alive * hazard).sum(0) / alive.sum(0)

    def _log_odds(self, conditions: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        """log(F / S), which is nearly linear in u, and the log of its slope."""
        log_sf, hazard = self._mixture(conditions, u)
        cdf = -torch.expm1(log_sf).clamp(max=-1e-300)
        return (cdf.log() - log_sf)[None], (hazard / cdf).log()[None]

    def _by_chunks(
        self, function: Callable[[Tensor, Floats], Floats], values: Floats, members: int = 0
    ) -> Floats:
        """``function(conditions, values)``, where each value goes through so many ``members``."""
        members = members or len(self.conditions)
        result = np.empty((len(self), values.shape[1]))
        chunks = [
            (rows, columns)
            for columns in row_chunks(values.shape[1], members, _CHUNK)
            # A row's splines take about as much room as 16 points.
            for rows in row_chunks(len(self), members * (values[:, columns].shape[1] + 16), _CHUNK)
        ]

        def fill(chunk: tuple[slice, slice]) -> None:
            rows, columns = chunk
            result[chunk] = function(self.conditions[:, rows], rows_of(values[:, columns], rows))

        for_each(fill, chunks)
        return result
