"""What every notebook does besides its experiment: save and check results, and mark exercises."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survlib.datasets.published import packaged, published

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["check_claims", "expect", "marking", "packaged", "published", "save"]


def save(result: "Figure | pd.DataFrame", out: str, name: str) -> None:
    """Write a figure as ``name.png`` or a table as ``name.csv`` in the folder ``out``."""
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(result, pd.DataFrame):
        result.to_csv(folder / f"{name}.csv", float_format="%.6g")
    else:
        result.savefig(folder / f"{name}.png", metadata={"Software": None})


def check_claims(claims: Mapping[str, Any], strict: bool) -> None:
    """Print whether each claim holds; if ``strict``, fail unless all do.

    Examples
    --------
    >>> check_claims({"two exceeds one": 2 > 1, "two exceeds three": 2 > 3}, strict=False)
    holds: two exceeds one
    DOES NOT HOLD: two exceeds three
    """
    for claim, holds in claims.items():
        print(f"{'holds' if holds else 'DOES NOT HOLD'}: {claim}")
    if strict and (failed := [claim for claim, holds in claims.items() if not holds]):
        raise AssertionError(f"The results contradict the text: {'; '.join(failed)}")


@contextmanager
def marking(number: int) -> Iterator[None]:
    """Run the checks of one exercise, and print the verdict.

    The checks are calls of ``expect``, or ``assert`` statements whose message says what is wrong.
    An exercise is unanswered while its function raises ``NotImplementedError``, or its value is
    ``...``. Any other error is left to show its traceback.

    Parameters
    ----------
    number
        The exercise's number in its notebook.

    Examples
    --------
    >>> for answer in (..., 5, 4):
    ...     with marking(1):
    ...         expect("2 + 2", answer, 4, "Count again.")
    Exercise 1: not answered yet.
    Exercise 1: wrong. For 2 + 2 you have 5, but it should be 4. Count again.
    Exercise 1: right.
    """
    try:
        yield
    except NotImplementedError:
        print(f"Exercise {number}: not answered yet.")
    except AssertionError as complaint:
        print(f"Exercise {number}: wrong. {complaint}")
    else:
        print(f"Exercise {number}: right.")


def expect(what: str, found: Any, wanted: Any, hint: str, tolerance: float = 1e-6) -> None:
    """Within ``marking``, compare a student's answer with the right one.

    Parameters
    ----------
    what
        The quantity, in words, such as "S(5) for the five subjects".
    found, wanted
        The student's answer and the right one: a word, a number or an array of numbers.
    hint
        A sentence on the likeliest mistake, shown if they differ.
    tolerance
        The largest difference between numbers that still counts as equal.
    """
    if found is ...:
        raise NotImplementedError
    if isinstance(wanted, str):
        # With few words to choose from, to name the right one would leave nothing to work out.
        if str(found).strip().casefold() != wanted.casefold():
            raise AssertionError(f"For {what} you have {found!r}. {hint}")
    elif problem := _difference(np.asarray(found), np.asarray(wanted, dtype=float), tolerance):
        raise AssertionError(f"For {what} you have {problem}. {hint}")


def _difference(found: np.ndarray, wanted: np.ndarray, tolerance: float) -> str | None:
    """The first way in which two arrays differ, in words."""
    if found.dtype.kind not in "biuf":
        return f"{found.tolist()!r:.60}, but it should be made of numbers"
    if found.shape != wanted.shape:
        return f"shape {found.shape}, but it should have shape {wanted.shape}"
    wrong = np.argwhere(~np.isclose(found, wanted, rtol=0, atol=tolerance))
    if len(wrong) == 0:
        return None
    first = tuple(wrong[0])
    place = f" at position {', '.join(map(str, first))}" if first else ""
    return f"{found[first]:.7g}{place}, but it should be {wanted[first]:.7g}"
