"""What the notebooks on the Mondrian paper share: timing a method, and the tables' layout."""

from time import process_time
from typing import Any

import pandas as pd

from survlib.covariates import familiar_rows
from survlib.distribution import Distribution
from survlib.outcome import Target


def timed(model: Any, X: Any, y: Target, X_test: Any) -> tuple[Distribution, float, float]:
    """The test rows' curves, and the processor seconds spent on training and on testing."""
    start = process_time()
    model.fit(X, y)
    fitted = process_time()
    with familiar_rows():  # they were held out at random from the same cohort
        d = model.predict_distribution(X_test)
    return d, fitted - start, process_time() - fitted


def beside_published(published: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """One row per quantity and method: the paper's value, ours over the splits, and the gap.

    ``runs`` has a row per method and split, a ``method`` column, and one per quantity. ``ours`` is
    the mean over splits and ``sd`` their spread. ``gap in sd`` allows for the noise of both the
    paper's single split and our mean.

    Examples
    --------
    >>> runs = pd.DataFrame({"method": "A", "error": [1.0, 2, 3]})
    >>> beside_published(pd.DataFrame({"A": {"error": 1}}), runs).round(2).to_numpy()
    array([[1.  , 2.  , 1.  , 1.  , 3.  , 3.  , 0.87]])
    """
    index = pd.MultiIndex.from_product([published.index, published], names=["quantity", "method"])
    table = pd.DataFrame({"published": published.to_numpy().ravel()}, index)
    statistics = {"ours": "mean", "sd": "std", "least": "min", "most": "max", "splits": "count"}
    for column, statistic in statistics.items():
        table[column] = runs.groupby("method").agg(statistic).unstack()
    noise = table["sd"].where(table["sd"] > 0) * (1 + 1 / table["splits"]) ** 0.5
    table["gap in sd"] = (table["ours"] - table["published"]) / noise
    return table
