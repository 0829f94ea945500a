"""A column of numbers, in its own units or as standard scores."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survlib.covariates.labels import BLANK
from survlib.covariates.tails import TAIL_ROWS, Tally, familiar_range, sound_range
from survlib.covariates.unfamiliar import count_rows
from survlib.outcome import Floats
from survlib.refusals import refuse

KNOTS = 200
#: A column is skewed if its standardised values and ranks differ by this, in mean square.
SKEWED = 0.1


class Numbers:
    """The column with blanks filled in, or its ``Scores``; then a flag, if training had blanks."""

    def __init__(self, column: pd.Series, weight: Floats, scores: bool) -> None:
        values = to_numbers(column)
        tally = Tally.of(values, weight)
        blank = np.isnan(values)
        self.had_blanks = bool(blank.any())
        self.flag = self.had_blanks and not blank.all()
        self.median = float(np.mean(tally.middle()))
        self.range = tally.values[0], tally.values[-1]
        self.familiar = familiar_range(tally)
        self.scores = Scores(tally) if scores else None
        self.names = [str(column.name)]
        if self.scores is not None and self.scores.skewed:
            self.names.append(f"{column.name} (rank)")
        if self.flag:
            self.names.append(f"{column.name} {BLANK}")

    def encode(self, column: pd.Series, out: Floats) -> list[str]:
        """Write the numbers into ``out``, and describe any that are unlike those of training."""
        values = to_numbers(column)
        blank = np.isnan(values)
        values = np.where(blank, self.median, values)
        out[:, 0] = values if self.scores is None else self.scores.standard(values)
        if self.scores is not None and self.scores.skewed:
            out[:, 1] = self.scores.rank(values)
        if self.flag:
            out[:, -1] = blank

        findings = []
        outside = (values < self.familiar[0]) | (values > self.familiar[1])
        if outside.any():
            findings.append(
                f"{column.name!r} is well outside its training range of {self.range[0]:g} to "
                f"{self.range[1]:g} in {count_rows(outside.sum())} (such as {values[outside][0]:g})"
            )
        if blank.any() and not self.had_blanks:
            findings.append(
                f"{column.name!r}, never blank in training, is blank in "
                f"{count_rows(blank.sum())}, read as the median"
            )
        return findings


class Scores:
    """Two readings of a number, each with a mean near 0 and a spread near 1.

    ``standard`` is a straight line between the column's fences, and ``rank`` is the normal score
    of its rank. A skewed column needs both, since its effect may be linear in either.
    """

    def __init__(self, tally: Tally) -> None:
        self.fences = sound_range(tally)
        clipped = tally.values.clip(*tally.bulk)
        self.centre, self.spread = _centre_and_spread(clipped, tally.rows)

        normal = ndtri((tally.rows_up_to - tally.rows / 2) / tally.total)
        centre, spread = _centre_and_spread(normal, tally.rows)
        keep = _knots(tally.rows_up_to)
        self.knots, self.ranks = tally.values[keep], (normal[keep] - centre) / spread

        # The rows at the median have no say, or a dose that few received could never be skewed.
        gap = self.standard(clipped) - self.rank(tally.values)
        say = tally.rows * (tally.values != np.mean(tally.middle()))
        self.skewed = bool(say @ gap**2 > SKEWED * say.sum())

    def standard(self, values: Floats) -> Floats:
        """Clipped to the fences, less the mean, over the spread."""
        return (values.clip(*self.fences) - self.centre) / self.spread

    def rank(self, values: Floats) -> Floats:
        """The normal score of the rank that each value would have had in training."""
        return np.interp(values, self.knots, self.ranks)


def _centre_and_spread(values: Floats, count: Floats) -> tuple[float, float]:
    """The mean and standard deviation; a floor on the latter keeps a rare flag from blowing up."""
    width = np.ptp(values)
    if width == 0:
        return values[0], 1.0
    centre = np.average(values, weights=count)
    variance = np.average(((values - centre) / width) ** 2, weights=count)
    return centre, width * max(np.sqrt(variance), 1 / 8)


def _knots(rows_up_to: Floats) -> np.ndarray:
    """Which distinct values to remember: evenly among the rows, among the values, and each end."""
    distinct = len(rows_up_to)
    among_rows = np.searchsorted(rows_up_to, np.linspace(0, rows_up_to[-1], KNOTS))
    among_values = np.linspace(0, distinct - 1, KNOTS).astype(int)
    end = np.arange(min(TAIL_ROWS, distinct))
    return np.unique(np.concatenate([among_rows, among_values, end, distinct - 1 - end]))


def to_numbers(column: pd.Series) -> Floats:
    """The column as floats, with NaN for a blank. A word or an infinity is refused."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(float, na_value=np.nan)
        bad = np.isinf(values)
    else:
        cells = column.astype(object)
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        bad = ~np.isfinite(values) & cells.notna().to_numpy()
    advice = (
        "Mend the cell or leave it blank; if the column is a set of labels, train with it as "
        ".astype('category')."
    )
    refuse(column, bad, "holds numbers", advice)
    return values
