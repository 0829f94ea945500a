"""The one warning about new rows that are unlike the training rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MAX_NAMED = 10

_SILENT = ContextVar("familiar_rows", default=False)


class UnfamiliarRows(UserWarning):
    """Some rows have labels or values that the model did not learn from."""


@contextmanager
def familiar_rows() -> Iterator[None]:
    """Give no ``UnfamiliarRows`` warning in this block, and in this thread only.

    For a model's inner copies, which each saw part of the rows, and for held-out folds.
    """
    token = _SILENT.set(True)
    try:
        yield
    finally:
        _SILENT.reset(token)


def warn_of(findings: list[str]) -> None:
    """One warning for all the findings, if there are any."""
    if not findings or _SILENT.get():
        return
    named = findings[:MAX_NAMED]
    if len(findings) > MAX_NAMED:
        named.append(f"and {len(findings) - MAX_NAMED} more")
    warnings.warn(
        f"Some rows are unlike the training rows: {'; '.join(named)}. "
        "Check their spelling and units, or trust their predictions less.",
        UnfamiliarRows,
        stacklevel=3,
    )


def count_rows(count: int) -> str:
    """The count in words: "1 row", "1,200 rows"."""
    return "1 row" if count == 1 else f"{count:,} rows"
