"""The paper's hierarchies, each as stages of bases that take turns along the flow's time s.

The latent sits at s = 0 and the data at s = 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Cut(NamedTuple):
    """The flow cut short at s = ``until``; unless ``conditional``, it also ignores covariates."""

    until: float = 1.0
    conditional: bool = True


WHOLE = Cut()


class Hierarchy(nn.Module):
    """No hierarchy: one stage, always on.

    Attributes
    ----------
    sizes : list of int
        Bases in each stage.
    shared : int
        How many of the first bases have pi = 1 for everyone.
    losses : dict
        The objective is the sum of these cuts' log-likelihoods, each times its weight here.
    """

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.sizes, self.shared, self.losses = sizes, 0, {WHOLE: 1.0}
        self.stage = nn.Buffer(torch.repeat_interleave(torch.tensor(sizes)))  # of each basis

    @property
    def conditional_bases(self) -> int:
        """How many bases have a pi that depends on the covariates."""
        return sum(self.sizes) - self.shared

    def gates(self, s: Tensor) -> Tensor:
        """Each stage's weight, between 0 and 1, of shape (members or 1, len(s), stages)."""
        return s.new_ones(1, len(s), 1)

    def together(self) -> Tensor:
        """Which bases (rows) can be on at the same s as which (columns, or one for all)."""
        return torch.ones(len(self.stage), 1)


class Discrete(Hierarchy):
    """Stage h is on for s in (ends[h - 1], ends[h]], and may have a loss of its own."""

    def __init__(self, sizes: list[int], ends: list[float], stage_weight: float) -> None:
        super().__init__(sizes)
        self.ends = ends
        if stage_weight:
            self.losses |= {Cut(end): stage_weight for end in ends[:-1]}

    def gates(self, s: Tensor) -> Tensor:
        current = torch.bucketize(s, s.new_tensor(self.ends[:-1]))
        return nn.functional.one_hot(current, len(self.ends)).to(s)[None]

    def together(self) -> Tensor:
        return (self.stage[:, None] == self.stage).float()


class Shared(Discrete):
    """A first stage H that is the same for everyone, and must fit the population on its own."""

    def __init__(self, bases: int, until: float, conditional_weight: float) -> None:
        super().__init__([bases, bases], [until, 1.0], stage_weight=0)
        self.shared = bases
        self.losses = {WHOLE: conditional_weight, Cut(until, conditional=False): 1.0}


class Continuous(Hierarchy):
    """Stages that fade in and out as exp(c (s - t)^2), with c < 0 and t learned."""

    def __init__(self, sizes: list[int], members: int) -> None:
        super().__init__(sizes)
        centres = (torch.arange(len(sizes)) + 0.5) / len(sizes)
        self.centre = nn.Parameter(centres.repeat(members, 1, 1))
        self.log_sharpness = nn.Parameter(torch.full_like(self.centre, len(sizes) ** 2).log())

    def gates(self, s: Tensor) -> Tensor:
        return torch.exp(-self.log_sharpness.exp() * (s[:, None] - self.centre) ** 2)
