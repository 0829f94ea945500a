"""Shifts and a scale around the flow, so that the commonest effects need no bending."""

from typing import Any

import torch
from torch import Tensor, nn

from survlib.flow.model import ConditionalFlow

#: The network's outputs beyond pi: before, log scale and after.
SHIFTS = 3
MAX_LOG_SCALE = 5


class ShiftedFlow(ConditionalFlow):
    """z = flow(scale(x) u + before(x); pi(x)) + after(x).

    ``skip`` adds to the network's outputs a linear function of its first so many ``columns`` of
    input, which is not trained.
    """

    def __init__(self, *parts: Any, columns: int) -> None:
        super().__init__(*parts)
        self.skip = nn.Buffer(torch.zeros(self.network.members, self.network.outputs, columns))

    def make_linear(self, member: int, beta: Tensor, constant: float) -> None:
        """Make one member's after(x) equal to x beta + constant, and its other outputs zero."""
        weight, bias = self.network.layer(-1)
        weight.data[member], bias.data[member] = 0, 0
        self.skip[member, -1], bias.data[member, -1] = beta.to(self.skip), constant

    def conditions(self, x: Tensor) -> Tensor:
        return self.network(self._features(x), self.skip)

    def _to_latent(self, conditions: Tensor, u: Tensor, until: float) -> tuple[Tensor, Tensor]:
        pi, before, log_scale, after = _split(conditions)
        z, log_slope = super()._to_latent(pi, torch.addcmul(before, u, log_scale.exp()), until)
        return z + after, log_slope + log_scale

    def _latent_of(self, conditions: Tensor, u: Tensor, until: float) -> Tensor:
        pi, before, log_scale, after = _split(conditions)
        return super()._latent_of(pi, torch.addcmul(before, u, log_scale.exp()), until).add_(after)

    def _from_latent(self, conditions: Tensor, z: Tensor, until: float) -> Tensor:
        pi, before, log_scale, after = _split(conditions)
        return (super()._from_latent(pi, z - after, until) - before) / log_scale.exp()


def _split(conditions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    bases = conditions.shape[-1] - SHIFTS
    pi, before, log_scale, after = conditions.split_with_sizes([bases, 1, 1, 1], -1)
    return pi, before, nn.functional.hardtanh(log_scale, -MAX_LOG_SCALE, MAX_LOG_SCALE), after
