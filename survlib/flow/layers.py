"""Networks for a whole ensemble at once: every tensor's first axis is the member."""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """One multilayer perceptron per member, from (members, rows, sizes[0]) to sizes[-1]."""

    def __init__(
        self, members: int, sizes: Sequence[int], activation: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.members, self.outputs, self.activation = members, sizes[-1], activation
        self.depth = len(sizes) - 1
        for i, (inputs, outputs) in enumerate(pairwise(sizes)):
            weight = torch.randn(members, outputs, inputs) / max(inputs, 1) ** 0.5
            self.register_parameter(f"weight{i}", nn.Parameter(weight))
            self.register_parameter(f"bias{i}", nn.Parameter(torch.zeros(members, outputs, 1)))

    def layer(self, i: int) -> tuple[Tensor, Tensor]:
        """Layer i's weights and biases; -1 is the last."""
        return getattr(self, f"weight{i % self.depth}"), getattr(self, f"bias{i % self.depth}")

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        """The outputs, plus ``skip`` times the first inputs if given."""
        # With the rows innermost in memory, these and all later operations vectorise.
        x = inputs = x.mT
        for i in range(self.depth):
            weight, bias = self.layer(i)
            if i > 0:
                x = self.activation(x)
            x = torch.baddbmm(bias, weight, x)  # bias + weight @ x, for each member
        if skip is not None:
            x = torch.baddbmm(x, skip, inputs[:, : skip.shape[-1]])
        return x.mT


class Copies(nn.Module):
    """A user's encoder, copied for each member so that none sees its held-out rows."""

    def __init__(self, encoder: nn.Module, members: int) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copy.deepcopy(encoder) for _ in range(members))

    def forward(self, x: Tensor) -> Tensor:
        features = [encoder(rows) for encoder, rows in zip(self.copies, x, strict=True)]
        return torch.stack(features).reshape(*x.shape[:2], -1)


def take_rows(values: Tensor, rows: Tensor) -> Tensor:
    """``values[rows]``, several times faster; ``rows`` has one line of row numbers a member."""
    if values.ndim == 1:
        return values.take(rows)
    return values.index_select(0, rows.flatten()).view(*rows.shape, *values.shape[1:])
