"""Errors about a user's columns, worded in one place."""

from typing import Any

import numpy as np
import pandas as pd


def refuse(column: pd.Series, bad: Any, rule: str, advice: str = "", name: str = "") -> None:
    """If any cell is ``bad``, raise an error that names the column, the first such row and why.

    Examples
    --------
    >>> age = pd.Series([50, -1], name="age")
    >>> refuse(age, age < 0, "must not be negative", "Mend the row.")
    Traceback (most recent call last):
    ValueError: Column 'age' must not be negative, but row 1 has -1. Mend the row.
    """
    rows = np.flatnonzero(bad)
    if not len(rows):
        return
    value = column.iloc[rows[0]]
    if isinstance(value, str):
        found = f"has {value[:60]!r}" if value.strip() else "is blank"
    else:
        found = "is blank" if pd.isna(value) else f"has {value}"
    if len(rows) > 1:
        found += f" ({len(rows):,} such rows)"
    name = name or f"Column {column.name!r}"
    raise ValueError(f"{name} {rule}, but row {column.index[rows[0]]} {found}. {advice}".strip())


def check_row_order(values: Any, name: str, labels: pd.Index | None, whose: str) -> None:
    """Refuse a Series whose labels say that pairing it with these rows by position is wrong.

    A fresh index 0, 1, 2, ... says nothing, unless the other side has the same labels shuffled.
    """
    if labels is None or not isinstance(values, pd.Series | pd.DataFrame):
        return
    own = values.index
    if len(own) != len(labels) or own.equals(labels):
        return
    fresh = pd.RangeIndex(len(own))
    shuffled = own.isin(labels).all() and labels.isin(own).all()
    if shuffled or not (own.equals(fresh) or labels.equals(fresh)):
        raise ValueError(
            f"The index of {name} is not that of {whose}, or is in another order, and rows are "
            f"paired by position. If the labels say which row is which, put {name} in the same "
            "order with .loc[labels]. If the positions do, pass its .to_numpy()."
        )
