"""A column of labels as indicators."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from survlib.covariates.unfamiliar import count_rows
from survlib.outcome import Floats

MAX_CATEGORIES = 50
BLANK = "(blank)"
OTHER = "(other)"


def match_labels(new: Iterable[Any], seen: Iterable[Any]) -> np.ndarray:
    """``new``, with each label respelled as the one ``seen`` label that it matches, if any.

    Labels match if they differ only in letter case or spacing. One that matches several is left
    as it is, and so is anything that is not text.

    Examples
    --------
    >>> match_labels(["monthly ", "aa", "Weekly"], seen=["Monthly", "AA", "Aa"]).tolist()
    ['Monthly', 'aa', 'Weekly']
    """

    def bare(label: str) -> str:
        return "".join(label.split()).casefold()

    spellings = defaultdict(set)
    for label in seen:
        if isinstance(label, str):
            spellings[bare(label)].add(label)
    only = {key: labels.pop() for key, labels in spellings.items() if len(labels) == 1}
    matched = [only.get(bare(label), label) if isinstance(label, str) else label for label in new]
    return np.fromiter(matched, dtype=object)


class Labels:
    """One indicator for each label; with over 50, all but the 49 commonest share the last."""

    def __init__(self, column: pd.Series, weight: Floats) -> None:
        codes, labels = _factorise(column)
        count = pd.Series(np.bincount(codes, weight), labels).groupby(level=0).sum()
        own = count.index
        if len(count) > MAX_CATEGORIES:
            own = count.nlargest(MAX_CATEGORIES - 1).index.sort_values()
        names = list(own) if len(own) == len(count) else [*own, OTHER]
        self.names = [f"{column.name}={name}" for name in names]
        self.seen = count.index
        # For each seen label, the indicator that it sets.
        self.indicator = np.where(self.seen.isin(own), own.get_indexer(self.seen), len(own))
        self.average = np.bincount(self.indicator, count) / count.sum()

    def encode(self, column: pd.Series, out: Floats) -> list[str]:
        """Write the indicators into ``out``, and describe any labels unseen in training."""
        codes, labels = _factorise(column)
        place = self.seen.get_indexer(labels)
        if (place < 0).any():
            place = self.seen.get_indexer(match_labels(labels, self.seen))
        unseen = place < 0
        row_of_label = np.eye(len(self.names))[self.indicator[place]]
        row_of_label[unseen] = self.average
        for j, indicator in enumerate(row_of_label.T):
            out[:, j] = indicator[codes]
        if not unseen.any():
            return []
        examples = ", ".join(map(repr, labels[unseen][:3])) + (", ..." if unseen.sum() > 3 else "")
        return [
            f"{column.name!r} has a label unseen in training ({examples}) in "
            f"{count_rows(unseen[codes].sum())}, read as the average label"
        ]


def _factorise(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes and text labels, alike for 1 and 1.0: one blank turns a column of codes to floats."""
    codes, values = pd.factorize(column)
    labels = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]
    if (codes < 0).any():
        codes = np.where(codes < 0, len(labels), codes)
        labels.append(BLANK)
    return codes, np.array(labels, dtype=object)
