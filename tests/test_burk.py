"""Our reading of Burk et al.'s benchmark gives their own Kaplan–Meier and Cox scores."""

import os

import numpy as np
import pandas as pd
import pytest

from survlib import KaplanMeier, target
from survlib.baselines.peers import Cox
from survlib.benchmark.burk import burk_brier, burk_score
from survlib.datasets import CohortUnavailable
from survlib.datasets.burk import CAVEATS, burk_folds, burk_names, burk_published
from survlib.distribution import StepDistribution


def test_their_brier_score_by_hand():
    # Nobody is censored, and under a fifth are never at risk, so all four times count.
    y, d = target([1, 2, 3, 4], [1] * 4), StepDistribution([1, 4], [[0.75, 0.75]], [0] * 4)
    at_times = [(k * 0.75**2 + (4 - k) * 0.25**2) / 4 for k in (1, 2, 3, 4)]
    assert burk_brier(y, d, y) == pytest.approx(np.trapezoid(at_times) / 3)


def test_the_files_are_verified_and_a_missing_one_says_where_it_goes(tmp_path, monkeypatch):
    assert len(burk_names()) == 34 and len(set(CAVEATS) & set(burk_names())) == 11
    monkeypatch.setenv("SURVLIB_DATA", str(tmp_path))
    with pytest.raises(CohortUnavailable, match="as burk/datasets/ova.csv"):
        burk_folds("ova")
    (tmp_path / "burk/datasets").mkdir(parents=True)
    (tmp_path / "burk/datasets/ova.csv").write_text("time,status\n1,1\n")
    with pytest.raises(ValueError, match="checksum differs"):
        burk_folds("ova")


@pytest.mark.skipif(not os.environ.get("SURVLIB_DATA"), reason="needs the files in SURVLIB_DATA")
def test_their_published_rows_are_reproduced():
    try:
        published = {measure: burk_published(measure) for measure in ("harrell_c", "isbs")}
    except CohortUnavailable as problem:
        pytest.skip(str(problem))
    for name in ("ova", "dataSTR", "kidtran"):
        for theirs, model in {"KM": KaplanMeier(), "CPH": Cox(alpha=0)}.items():
            ours = pd.DataFrame([burk_score(model, split) for split in burk_folds(name)]).mean()
            for measure, table in published.items():
                assert ours[measure] == pytest.approx(table.loc[name, theirs], rel=1e-3)
