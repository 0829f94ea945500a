"""The files that come with survlib, and the papers' published tables among them."""

from pathlib import Path

import pandas as pd


def packaged(folder: str) -> Path:
    """``notebooks`` or ``data``: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def published(name: str) -> pd.DataFrame:
    """A paper's table from ``data/published``, indexed by its first column."""
    return pd.read_csv(packaged("data") / "published" / f"{name}.csv", index_col=0)
