"""Cox hazard ratios for a user's table, whose columns may be too many, or repeat each other."""

import numpy as np
import pandas as pd

from survlib.baselines.peers import Cox
from survlib.covariates import MAX_CATEGORIES
from survlib.outcome import Target

MAX_TERMS, EVENTS_PER_TERM = 300, 3
#: The penalty that keeps a ratio finite. It is worth about one event, so the others hardly move.
GENTLE = 1.0


def hazard_ratios(X: pd.DataFrame, y: Target, groups: np.ndarray | None = None) -> pd.DataFrame:
    """One row per term: ``ratio`` with its 95% interval ``low`` to ``high``, ``p`` and a ``note``.

    A number's ratio is per unit, and ``step`` is its standard deviation (its range, if it has two
    values); a label's is against the commonest label. If ``groups`` repeat, the variance is the
    robust one. With under three events a term, each column is fitted alone and ``adjusted`` is
    False. A term that only repeats earlier ones is NaN, and they carry its effect.
    """
    blocks = [block for name in X if (block := _terms(X[name], y["event"])).shape[1]]
    width = sum(block.shape[1] for block in blocks)
    if adjusted := len(blocks) == 1 or width <= min(MAX_TERMS, y["event"].sum() / EVENTS_PER_TERM):
        blocks = [pd.concat(blocks, axis=1)] if blocks else []
    tables = [_fit(terms, y, groups) for terms in blocks]
    empty = pd.DataFrame(columns=["ratio", "low", "high", "p", "step", "note"])
    return (pd.concat(tables) if tables else empty).assign(adjusted=adjusted).rename_axis("term")


def _terms(column: pd.Series, event: np.ndarray) -> pd.DataFrame:
    """A number and a flag for its blanks, or an indicator for each label but the reference."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = column.astype(object).fillna("(blank)")
        common = labels.value_counts().index[: MAX_CATEGORIES - 1]
        labels = labels.where(labels.isin(common), "(other)")
        # Against a label with no events, no other label would have a ratio.
        counts = labels.value_counts()
        reference = next(label for label in counts.index if event[labels == label].any())
        others = sorted(set(counts.index) - {reference})
        terms = {f"{column.name}={one} (against {reference})": labels == one for one in others}
    else:
        filled = column.fillna(column.median() if column.count() else 0)
        terms = {str(column.name): filled, f"{column.name} (blank)": column.isna()}
    return pd.DataFrame({name: 1.0 * term for name, term in terms.items() if term.nunique() > 1})


def _fit(terms: pd.DataFrame, y: Target, groups: np.ndarray | None) -> pd.DataFrame:
    x = terms.to_numpy()
    two_valued, repeated = (terms.nunique() == 2).to_numpy(), _repeated(x)
    one_sided = two_valued & (np.ptp(x[y["event"]], axis=0) == 0) & ~repeated
    model = Cox(GENTLE if one_sided.any() else 0)
    table = model.fit(pd.DataFrame(x[:, ~repeated]), y, groups=groups).hazard_ratios()
    table = table.set_axis(np.flatnonzero(~repeated)[table.index.astype(int)])
    notes = ["repeats the terms above", "one side has no events, so read only the interval"]
    return (
        table.reindex(range(x.shape[1]))
        .set_axis(terms.columns)
        .assign(step=np.where(two_valued, np.ptp(x, axis=0), x.std(axis=0)))
        .assign(note=np.select([repeated, one_sided], notes, ""))
    )


def _repeated(x: np.ndarray) -> np.ndarray:
    """Which columns are all but exactly a weighted sum of those before them."""
    left = np.atleast_2d(np.corrcoef(x, rowvar=False))
    repeated = np.zeros(len(left), bool)
    for j in range(len(left)):
        # left holds the covariances of what the earlier columns leave unexplained.
        repeated[j] = left[j, j] < 1e-4
        if not repeated[j]:
            left = left - np.outer(left[j], left[j]) / left[j, j]
    return repeated
