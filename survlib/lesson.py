"""What every notebook does besides its experiment: read, save and check results."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from survlib.datasets.published import packaged, published

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["check_claims", "packaged", "published", "save"]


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
