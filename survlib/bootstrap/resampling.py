"""Draw subjects with replacement, whether they are rows, counts or groups of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survlib.covariates import as_frame
from survlib.distribution.hooks import Rows
from survlib.outcome import Floats, Target, are_counts


@dataclass
class Resampler:
    """The training rows, and resamples of them, as the arguments of ``crossfit.fit_copy``."""

    table: Any
    y: Target
    weight: Floats
    subjects: Rows | None
    weighted: bool

    def whole(self) -> tuple:
        """The rows as they were given."""
        return self.table, self.y, self.weight if self.weighted else None, self.subjects

    def subject_count(self) -> float:
        """Groups, if given; else the sum of the counts, if the weights are counts; else rows."""
        if self.subjects is not None:
            return len(np.unique(self.subjects[self.weight > 0]))
        return float(self.weight.sum() if are_counts(self.weight) else np.sum(self.weight > 0))

    def draw(self, rng: np.random.Generator) -> tuple:
        """As many subjects again; drawn afresh if they have too few events to fit a model to."""
        needed = min(2, np.count_nonzero(self.y["event"] & (self.weight > 0)))
        while True:
            rows, weight, subjects = self._resample(rng)
            if self.y["event"][rows].sum() >= needed:
                break
        return (
            take_rows(self.table, rows),
            self.y[rows],
            weight if self.weighted else None,
            subjects,
        )

    def _resample(self, rng: np.random.Generator) -> tuple[Rows, Floats, Rows | None]:
        """The rows drawn, their weights, and their subjects, of whom each copy is a new one."""
        present, size = np.flatnonzero(self.weight), int(self.subject_count())
        if self.subjects is not None:
            rows = pd.DataFrame({"row": present, "subject": self.subjects[present]})
            drawn = pd.DataFrame({"subject": rng.choice(rows["subject"].unique(), size)})
            rows = drawn.assign(copy=np.arange(size)).merge(rows, on="subject")
            return rows["row"].to_numpy(), self.weight[rows["row"]], rows["copy"].to_numpy()
        if self.weighted and are_counts(self.weight):
            counts = rng.multinomial(size, self.weight / size)
            return np.flatnonzero(counts), counts[counts > 0].astype(float), None
        chosen = rng.choice(present, size)
        return chosen, self.weight[chosen], None


def as_table(X: Any, columns: pd.Index | None = None) -> Any:
    """A frame, unless X has more axes, as for a flow's encoder."""
    if len(getattr(X, "shape", ())) > 2:
        return np.asarray(X)
    if columns is not None and columns.empty:  # Kaplan–Meier was fitted without covariates
        return as_frame(X).iloc[:, :0]
    return as_frame(X, columns)


def take_rows(table: Any, rows: Rows) -> Any:
    """Rows by position."""
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
