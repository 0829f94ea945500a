"""What the notebooks on the Mondrian paper share: timing a method, and the tables' layout."""

from time import process_time
from typing import Any

import pandas as pd

from survlib.distribution import Distribution
from survlib.outcome import Target


def timed(model: Any, X: Any, y: Target, X_test: Any) -> tuple[Distribution, float, float]:
    """The test rows' curves, and the processor seconds spent on training and on testing."""
    start = process_time()
    model.fit(X, y)
    fitted = process_time()
    return model.predict_distribution(X_test), fitted - start, process_time() - fitted


def beside_published(
    published: pd.DataFrame, runs: pd.DataFrame, resampled: pd.DataFrame
) -> pd.DataFrame:
    """One row per quantity and method: the paper's value, our mean over splits, and the gap.

    ``runs`` and ``resampled`` have a ``method`` column and one per quantity; their rows are
    splits, and resamples of one split's test rows. ``sd`` is the spread over splits, or over
    resamples for a method with one split. ``gap in sd`` allows for the noise of both the paper's
    single split and our mean.

    Examples
    --------
    >>> runs = pd.DataFrame({"method": "A", "error": [1.0, 2, 3]})
    >>> beside_published(pd.DataFrame({"A": {"error": 1}}), runs, runs).round(2).to_numpy()
    array([[1.  , 2.  , 1.  , 3.  , 1.  , 0.87]])
    """
    index = pd.MultiIndex.from_product([published.index, published], names=["quantity", "method"])

    def per_method(frame: pd.DataFrame, statistic: str) -> pd.Series:
        return frame.groupby("method").agg(statistic).unstack().reindex(index)

    table = pd.DataFrame(index=index)
    table["published"] = published.to_numpy().ravel()
    table["ours"] = per_method(runs, "mean")
    table["sd"] = per_method(runs, "std").fillna(per_method(resampled, "std"))
    table["splits"] = per_method(runs, "count")
    table["difference"] = table["ours"] - table["published"]
    noise = table["sd"].where(table["sd"] > 0) * (1 + 1 / table["splits"]) ** 0.5
    table["gap in sd"] = table["difference"] / noise
    return table
