"""Adam with averaged weights, on one flat vector.

The networks are so small that a step's time goes on calls, not arithmetic. With every parameter a
view of one vector, an update is a dozen calls in all, where ``torch.optim`` makes that many each.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from survlib.flow.layers import Network
from survlib.flow.likelihood import Observations
from survlib.flow.model import ConditionalFlow

#: Shrinks pi's network in place after each update, given the learning rate and the step's number.
Penalty = Callable[[Network, float, int], None]

#: Adam's memory of the gradient and of its square.
BETA_1, BETA_2 = 0.9, 0.99
#: Beyond so many subjects, the rate falls and training runs longer.
MANY = 10_000


class Optimiser:
    """Raises ``flow.objective``, and keeps a running ``average`` of the ``weights``."""

    def __init__(
        self, flow: ConditionalFlow, rate: float, penalty: Penalty | None, subjects: float
    ) -> None:
        self.flow, self.penalty = flow.train(), penalty
        self.rate = rate * min(1, (MANY / subjects) ** 0.25)
        self.window = max(50, subjects / 500)  # steps in the average

        self.named = {name: p for name, p in flow.named_parameters() if p.requires_grad}
        self.parameters = list(self.named.values())
        self.weights = self.flat(lambda _, p: p.detach())
        parts = self.weights.split([p.numel() for p in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.data = part.view_as(parameter)
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.average, self.steps = self.weights.clone(), 0

    def flat(self, values: Callable[[str, Tensor], Tensor]) -> Tensor:
        """``values(name, parameter)`` for every parameter, laid out like ``weights``."""
        return torch.cat([values(name, p).flatten() for name, p in self.named.items()])

    def step(self, x: Tensor, rows: Observations) -> None:
        """One update, from one batch for each member. ``a.lerp_(b, w)`` moves a to b by share w."""
        objective = self.flow.objective(x, rows).sum()
        gradients = torch.autograd.grad(objective, self.parameters, materialize_grads=True)
        gradient = torch.cat([g.flatten() for g in gradients]).nan_to_num_(0, 0, 0)

        self.steps += 1
        self.mean.lerp_(gradient, (1 - BETA_1) / (1 - BETA_1**self.steps))
        self.square.lerp_(gradient.square_(), (1 - BETA_2) / (1 - BETA_2**self.steps))
        size = self.square.sqrt().add_(1e-6)
        self.weights.addcdiv_(self.mean, size, value=self.rate)  # += rate * mean / size
        if self.penalty is not None:
            self.penalty(self.flow.network, self.rate, self.steps)
        # Early on the window is shorter, so that the average soon forgets the start.
        window = min(self.window, 1 + self.steps / 8)
        self.average.lerp_(self.weights, 1 / window)

    @contextmanager
    def averaged(self) -> Iterator[ConditionalFlow]:
        """The flow with the averaged weights in place."""
        current = self.weights.clone()
        self.weights.copy_(self.average)
        yield self.flow
        self.weights.copy_(current)
