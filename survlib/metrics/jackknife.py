"""The noise in any estimate, from how it moves when a part of the subjects is left out.

Leaving out one of g parts moves an estimate by about 1 / sqrt(g - 1) of its standard error (Kott,
2001). That takes g recomputations where a bootstrap takes hundreds, and repeats no row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from survlib.distribution.hooks import Seed
from survlib.outcome import Floats

#: With this many, an interval's width varies by about a tenth from seed to seed.
PARTS = 50
CONFIDENCE = 0.95


def deal_parts(rows: int, groups: Any, random_state: Seed) -> NDArray[np.intp]:
    """Each row's part, at random. The rows of one group, which is one subject, stay together."""
    subject = np.arange(rows) if groups is None else pd.factorize(np.asarray(groups))[0]
    if len(subject) != rows or subject.min() < 0:
        raise ValueError(f"groups must name the subject of each of the {rows} rows, with no blank.")
    if subject.max() < 2:
        raise ValueError(f"An interval needs three subjects or more, not {subject.max() + 1}.")
    return np.random.default_rng(random_state).permutation(subject.max() + 1)[subject] % PARTS


def deviations(estimate: Callable[[NDArray[np.bool_]], Floats], part: NDArray[np.intp]) -> Floats:
    """One row for each part left out, scaled so that the sums of squares are the variances.

    ``estimate`` takes a mask of the rows to use, and gives an array of numbers.
    """
    parts = part.max() + 1
    without = np.array([estimate(part != k) for k in range(parts)])
    return (without - without.mean(axis=0)) * np.sqrt((parts - 1) / parts)


def margin(deviation: Floats) -> Floats:
    """Half the width of each estimate's 95% interval, by Student's t."""
    standard_error = np.sqrt((deviation**2).sum(axis=0))
    return stdtrit(len(deviation) - 1, (1 + CONFIDENCE) / 2) * standard_error


def draw_errors(deviation: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Errors that the estimates could have had together, one set a row: a multivariate t."""
    freedom = len(deviation) - 1
    normal = rng.standard_normal((draws, len(deviation))) @ deviation
    return normal / np.sqrt(rng.chisquare(freedom, (draws, 1)) / freedom)
