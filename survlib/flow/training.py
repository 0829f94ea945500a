"""Training, in which each member keeps the weights that did best on its own held-out rows."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from survlib.flow.layers import take_rows
from survlib.flow.likelihood import Observations
from survlib.flow.optimiser import MANY, Optimiser


def train_to_the_end(optimiser: Optimiser, x: Tensor, rows: Observations, batches: tqdm) -> None:
    """Step through every batch, and keep the averaged weights."""
    for batch in batches:
        optimiser.step(take_rows(x, batch), rows[batch])
    optimiser.weights.copy_(optimiser.average)


def train_until_stalled(
    optimiser: Optimiser,
    x: Tensor,
    rows: Observations,
    batches: tqdm,
    held: Tensor,
    subjects: float,
) -> None:
    """Step through the batches until the members have stopped gaining on their ``held`` rows."""
    best = BestWeights(optimiser, take_rows(x, held), rows[held])
    rule = StoppingRule(best.score, held.shape[1], subjects)
    for batch in batches:
        optimiser.step(take_rows(x, batch), rows[batch])
        if rule.check_is_due(optimiser.steps):
            best.update()
            batches.set_postfix_str(f"held-out log-likelihood {best.score:.4f}")
            if rule.has_stalled(optimiser.steps, best.score):
                break
    else:  # the batches ran out, perhaps between checks
        best.update()
    optimiser.weights.copy_(best.weights)


class StoppingRule:
    """When to check the held-out score, and when to stop.

    It assumes that gains come ever more slowly. So checks grow further apart, and the wait for
    another gain is in proportion to how long the last one took.
    """

    def __init__(self, score: float, held_rows: int, subjects: float) -> None:
        # A check of many rows costs as much as many steps.
        self.least_gap = max(10, held_rows // 100)
        # With many subjects, a smaller gain is more than noise.
        self.least_gain = 2e-3 * min(1, (MANY / subjects) ** 0.5)
        self.next_check = self.least_gap
        self.score_to_beat, self.step_of_last_gain = score, 0

    def check_is_due(self, step: int) -> bool:
        """Whether to score the held-out rows now."""
        return step >= self.next_check

    def has_stalled(self, step: int, score: float) -> bool:
        """Note a check's score, and say whether too long has passed without a gain."""
        self.next_check = step + max(self.least_gap, step // 10)
        if score > self.score_to_beat + self.least_gain:
            self.score_to_beat, self.step_of_last_gain = score, step
        patience = 0.3 * self.step_of_last_gain + 4 * self.least_gap
        return step - self.step_of_last_gain >= patience


class BestWeights:
    """Each member's averaged weights, as they were when it did best on its held-out rows."""

    def __init__(self, optimiser: Optimiser, x: Tensor, rows: Observations) -> None:
        self.optimiser, self.x, self.rows = optimiser, x, rows
        self.member_of_weight = optimiser.flat(optimiser.flow.members_of)
        self.weights, self.scores = optimiser.average.clone(), self._scores_now()

    @property
    def score(self) -> float:
        """The members' best log-likelihood per held-out row, on average."""
        return float(self.scores.mean())

    def update(self) -> None:
        """Keep the present weights of the members that have improved."""
        now = self._scores_now()
        improved = now > self.scores
        self.scores = torch.where(improved, now, self.scores)
        take = improved[self.member_of_weight]
        self.weights = torch.where(take, self.optimiser.average, self.weights)

    def _scores_now(self) -> Tensor:
        with self.optimiser.averaged() as flow:
            return flow.objective(self.x, self.rows) / self.x.shape[1]


def endless_batches(rows: Tensor, size: int, rng: np.random.Generator) -> Iterator[Tensor]:
    """Pass after pass through each member's rows, in even batches of at most ``size``."""
    count = math.ceil(rows.shape[1] / size)
    while True:
        shuffled = rows[:, torch.from_numpy(rng.permutation(rows.shape[1]))]
        yield from (batch.contiguous() for batch in shuffled.tensor_split(count, dim=1))
