"""Training, in which each member's own held-out rows choose the weights that it keeps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from survlib.flow.layers import take_rows
from survlib.flow.likelihood import Observations
from survlib.flow.model import ConditionalFlow
from survlib.flow.optimiser import MANY, Optimiser, Penalty


@dataclass(frozen=True)
class Job:
    """An untrained flow, and all that it is to be trained with.

    Attributes
    ----------
    fallback
        A flow of the same shape. A member that never beats its twin there becomes that twin.
    x, rows
        The covariates and the observations of every training row.
    own, held
        For each member, the numbers of the rows that it learns from, and is checked on.
    rng
        Shuffles the batches.
    ensembles
        The members form so many ensembles of one size, each of which stops in its own time.
    """

    flow: ConditionalFlow
    fallback: ConditionalFlow
    x: Tensor
    rows: Observations
    own: Tensor
    held: Tensor
    penalty: Penalty | None
    subjects: float
    rng: np.random.Generator
    ensembles: int = 1


def train_to_the_end(optimiser: Optimiser, job: Job, batches: tqdm) -> None:
    """Step through every batch, and keep the averaged weights."""
    for batch in batches:
        optimiser.step(take_rows(job.x, batch), job.rows[batch])
    optimiser.weights.copy_(optimiser.average)


def train_until_stalled(optimiser: Optimiser, job: Job, batches: tqdm) -> None:
    """Step through the batches until the members have stopped gaining on their held-out rows."""
    x, rows = take_rows(job.x, job.held), job.rows[job.held]

    def scores_now() -> Tensor:
        with optimiser.averaged() as flow:
            return scores_of(flow, x, rows)

    rule = StoppingRule(scores_now(), job.ensembles, job.held.shape[1], job.subjects)
    kept = KeptWeights(optimiser, job.fallback, scores_of(job.fallback, x, rows))
    for batch in batches:
        optimiser.step(take_rows(job.x, batch), job.rows[batch])
        if rule.check_is_due(optimiser.steps):
            scores = scores_now()
            kept.update(scores, rule.learning)
            rule.note(optimiser.steps, scores)
            batches.set_postfix_str(f"held-out log-likelihood {kept.best.mean():.4f}")
            if not rule.learning.any():
                break
    else:  # the batches ran out, perhaps between checks
        kept.update(scores_now(), rule.learning)
    kept.restore()


def scores_of(flow: ConditionalFlow, x: Tensor, rows: Observations) -> Tensor:
    """Each member's log-likelihood per row, with any dropout turned off for the while."""
    with torch.no_grad():
        scores = flow.eval().objective(x, rows) / x.shape[1]
    flow.train()
    return scores


class StoppingRule:
    """When to check the members' held-out scores, and which members are still ``learning``.

    It assumes that gains come ever more slowly. So checks grow further apart, and the wait for
    another gain is in proportion to how long the last one took. An ensemble is judged by the mean
    of its members' best scores, and they stop together.
    """

    def __init__(self, scores: Tensor, ensembles: int, held_rows: int, subjects: float) -> None:
        # A check of many rows costs as much as many steps.
        self.least_gap = max(10, held_rows // 100)
        # With many subjects, a smaller gain is more than noise.
        self.least_gain = 2e-3 * min(1, (MANY / subjects) ** 0.5)
        self.next_check, self.ensembles = self.least_gap, ensembles
        self.best, self.score_to_beat = scores, self._of_ensemble(scores)
        self.step_of_last_gain = torch.zeros_like(scores)
        self.learning = torch.ones_like(scores, dtype=torch.bool)

    def check_is_due(self, step: int) -> bool:
        """Whether to score the held-out rows now."""
        return step >= self.next_check

    def note(self, step: int, scores: Tensor) -> None:
        """Note a check's scores, and stop those who have gone too long without a gain."""
        self.next_check = step + max(self.least_gap, step // 10)
        self.best = torch.fmax(self.best, scores)
        score = self._of_ensemble(self.best)
        gained = score > self.score_to_beat + self.least_gain
        self.score_to_beat[gained], self.step_of_last_gain[gained] = score[gained], step
        patience = 0.3 * self.step_of_last_gain + 4 * self.least_gap
        self.learning &= step - self.step_of_last_gain < patience

    def _of_ensemble(self, scores: Tensor) -> Tensor:
        """For each member, the mean score of its ensemble."""
        grouped = scores.view(self.ensembles, -1)
        return grouped.mean(1).repeat_interleave(grouped.shape[1])


class KeptWeights:
    """Each member's averaged weights, as they were one check after its ``best`` held-out score.

    A member that is best alone is too timid for a mixture, in which the members' noise partly
    cancels. The first score to beat is the fallback's.
    """

    def __init__(self, optimiser: Optimiser, fallback: ConditionalFlow, its_scores: Tensor) -> None:
        self.optimiser, self.fallback = optimiser, fallback
        self.member_of_weight = optimiser.flat(optimiser.flow.members_of)
        self.weights, self.best = optimiser.average.clone(), its_scores
        self.was_best = torch.zeros_like(self.best, dtype=torch.bool)  # at the previous check
        self.ever_kept = self.was_best.clone()

    def update(self, now: Tensor, learning: Tensor) -> None:
        """Keep the present weights of those still learning who are at their best, or just were."""
        is_best = now > self.best
        keep = (is_best | self.was_best) & learning & now.isfinite()
        self.best, self.was_best = torch.where(is_best, now, self.best), is_best
        self.ever_kept |= keep
        take = keep[self.member_of_weight]
        self.weights = torch.where(take, self.optimiser.average, self.weights)

    def restore(self) -> None:
        """Give each member its kept weights, or the fallback's if it has none."""
        self.optimiser.weights.copy_(self.weights)
        pairs = zip(self.optimiser.flow.by_member(), self.fallback.by_member(), strict=True)
        for mine, theirs in pairs:
            mine.data[~self.ever_kept] = theirs.data[~self.ever_kept]


def endless_batches(rows: Tensor, size: int, rng: np.random.Generator) -> Iterator[Tensor]:
    """Pass after pass through each member's rows, in even batches of at most ``size``."""
    count = math.ceil(rows.shape[1] / size)
    while True:
        shuffled = rows[:, torch.from_numpy(rng.permutation(rows.shape[1]))]
        yield from (batch.contiguous() for batch in shuffled.tensor_split(count, dim=1))
