"""Any table as a pandas frame with the training columns."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse


def as_frame(X: Any, columns: pd.Index | None = None) -> pd.DataFrame:
    """``X`` as a frame; given the training ``columns``, exactly those and in that order.

    Named columns, whether of pandas, polars or Arrow, are matched by name, and others by
    position. A Series labelled by the training columns is one row.
    """
    if isinstance(X, pd.Series) and columns is not None and _named(columns) and _named(X.index):
        X = X.to_frame().T
    if not isinstance(X, pd.DataFrame):
        X = _to_pandas(X)
    if X.columns.has_duplicates:
        raise ValueError(f"X has several columns named {X.columns[X.columns.duplicated()][0]!r}.")
    if columns is None or X.columns.equals(columns):
        return X
    if _named(columns) and _named(X.columns):
        if missing := [name for name in columns if name not in X.columns]:
            new = [name for name in X.columns if name not in columns]
            raise ValueError(
                f"X lacks the training columns {missing}"
                + (f", and has {new}, which training did not." if new else ".")
            )
        return X[columns]
    if X.shape[1] != len(columns):
        raise ValueError(f"X has {X.shape[1]} columns, but training had {len(columns)}.")
    return X.set_axis(columns, axis=1)


def _to_pandas(X: Any) -> pd.DataFrame:
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        # Column by column, since polars' own conversion needs pyarrow.
        frame = pd.DataFrame({column.name: column.to_numpy() for column in table.iter_columns()})
        labels = [name for name, kind in table.schema.items() if kind in (nw.Categorical, nw.Enum)]
        return frame.astype(dict.fromkeys(labels, "category"))
    X = X.toarray() if issparse(X) else X
    if np.ndim(X) != 2:
        raise ValueError(
            f"X must have rows and columns, but has shape {np.shape(X)}. For one subject use "
            "X.iloc[[i]] or x.reshape(1, -1); for one covariate, x.reshape(-1, 1)."
        )
    return pd.DataFrame(X, copy=False)


def _named(columns: pd.Index) -> bool:
    return not columns.equals(pd.RangeIndex(len(columns)))
