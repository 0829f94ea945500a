"""The training rows as subjects: how many there are, and which each member holds out."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from survlib.crossfit import subject_numbers, turns
from survlib.outcome import Floats, Outcome, are_counts

FOLDS = 5
MAX_HELD_OUT = 4_000
#: Counts are written out to about this many rows. Beyond it, each copy stands for several subjects.
MAX_COPIES = 200_000


class Sample:
    """Rows of positive weight, with their subjects.

    Whole-number weights are counts. Such a row is written out as so many copies, each a subject
    who may be held out alone. Other weights cannot be counts, so only their ratios matter. The
    same holds with ``groups``, where the subjects are the groups.

    Attributes
    ----------
    count, weight
        For each row, how many times it was observed, and the weight of each of its copies.
    source, subjects
        For each copy, its row and its subject.
    size
        The number of subjects.
    worth
        How many independent rows a copy of average weight is worth.
    """

    def __init__(self, outcome: Outcome, weight: Floats, groups: ArrayLike | None) -> None:
        self.outcome, rows = outcome, len(outcome)
        if groups is None and are_counts(weight):
            self.count = weight
        else:
            self.count, weight = np.ones(rows), weight / weight.mean()

        if groups is None:
            self.size = float(self.count.sum())
            copies = np.ceil(self.count / max(1, self.size / MAX_COPIES)).astype(int)
            self.source = np.repeat(np.arange(rows), copies)
            self.subjects, self.weight = np.arange(len(self.source)), weight / copies
            self.worth = self.size / len(self.source)
        else:
            self.source = np.arange(rows)
            self.subjects, self.weight = subject_numbers(groups, rows), weight
            self.size = float(self.subjects.max() + 1)
            # Landmark rows repeat their subject's event; start/stop rows do not.
            self.worth = len(np.unique(self.subjects[outcome.event])) / outcome.event.sum()
        if self.size < 2:
            raise ValueError(
                "SurvivalFlow needs at least two rows (two groups, if given): "
                "one to learn from, one to check on."
            )

    @property
    def relative_weight(self) -> Floats:
        """Each row's ``weight`` over that of the average copy."""
        return self.weight / self.weight[self.source].mean()

    def written_out(self) -> tuple[Outcome, Floats]:
        """The outcome and the weight of every copy."""
        return self.outcome[self.source], self.weight[self.source]

    def all_rows(self, members: int, rng: np.random.Generator) -> Tensor:
        """For each member, all the rows, shuffled."""
        return _shuffled_lines([self.source] * members, len(self.source), rng)

    def split(self, members: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """For each member, rows to train on, and the rows of its own fold of subjects."""
        place = turns(self.outcome.event[self.source], self.subjects, rng)
        subjects = place.max() + 1
        folds = min(subjects, max(FOLDS, math.ceil(subjects / MAX_HELD_OUT)))
        is_held = [place % folds == member % folds for member in range(members)]
        own = _shuffled_lines([self.source[~held] for held in is_held], len(self.source), rng)
        return own, _shuffled_lines([self.source[held] for held in is_held], MAX_HELD_OUT, rng)


def _shuffled_lines(lines: list[np.ndarray], limit: int, rng: np.random.Generator) -> Tensor:
    """Members train side by side, so a shorter line repeats its first rows to match the longest."""
    length = min(limit, max(map(len, lines)))
    return torch.from_numpy(np.array([np.resize(rng.permutation(line), length) for line in lines]))
