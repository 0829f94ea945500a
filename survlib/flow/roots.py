"""Solve many increasing equations at once."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

MAX_ATTEMPTS = 60


def solve(
    function: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    conditions: Tensor,
    goal: Tensor,
    u: Tensor,
    tolerance: float = 1e-8,
) -> Tensor:
    """The u at which ``function(conditions, u)`` meets its goal, from a guess.

    The function increases, and returns its value and the log of its slope. Rows are the second
    axis of every tensor. The method is Newton's, but each root is kept inside a bracket, which is
    halved whenever Newton's step would leave it.
    """
    root, rows, goal = torch.empty_like(u), torch.arange(u.shape[1]), goal.expand_as(u)
    low, high = torch.full_like(u, -math.inf), torch.full_like(u, math.inf)
    for attempt in range(MAX_ATTEMPTS):
        root[:, rows] = u
        value, log_slope = function(conditions, u)
        miss = value - goal
        done = (miss.abs() < tolerance) | (high - low < 1e-10)
        if done.all():
            break
        low, high = torch.where(miss < 0, u, low), torch.where(miss > 0, u, high)

        reach = 2.0 ** (attempt + 1)  # where the function is flat, Newton's step is far too long
        newton = u - (miss / log_slope.exp()).clamp(-reach, reach)
        middle = (low + high) / 2
        bisect = (newton <= low) | (newton >= high)
        if attempt % 4 == 3:  # Newton's steps can bounce between the bracket's ends
            bisect |= miss.abs() > 1e-3
        u = torch.where(done, u, torch.where(bisect & middle.isfinite(), middle, newton))

        unfinished = ~done.all(dim=(0, 2))
        if not unfinished.all():
            rows, conditions = rows[unfinished], conditions[:, unfinished]
            goal, u, low, high = (values[:, unfinished] for values in (goal, u, low, high))
    return root
