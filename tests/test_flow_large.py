"""What the flow does only on large tables, and on several cores."""

import numpy as np
import pytest
import torch

from survlib import IndividualCPS, SurvivalFlow, target
from survlib.benchmark import law_split
from survlib.datasets.shapes import SHAPES
from survlib.flow.additions import ramps


@pytest.fixture(scope="module")
def thresholds():
    law, _ = SHAPES["large, with thresholds"]
    split = law_split(law, 10_000, seed=7)
    return law, split, SurvivalFlow(random_state=0).fit(split.X_train, split.y_train)


def test_ramps_rise_between_quantiles_and_spare_flags():
    x = torch.column_stack([torch.linspace(0, 32, 1001), torch.arange(1001) % 2])
    assert ramps.ramps_for(x, events=4000) is None
    encoded = ramps.ramps_for(x, events=10**6)(torch.tensor([[[2.75, 1.0]]]))
    assert encoded[0, 0].tolist() == pytest.approx([2.75, 1, 1, 1, 0.5, *[-1] * 29], abs=1e-4)


def test_ramps_sharpen_thresholds(thresholds, monkeypatch):
    law, split, with_ramps = thresholds
    monkeypatch.setattr(ramps, "MIN_EVENTS", np.inf)
    without = SurvivalFlow(random_state=0).fit(split.X_train, split.y_train)
    sharp, blunt = (
        law.curve_error(split.X_test, m.predict_distribution(split.X_test))
        for m in (with_ramps, without)
    )
    assert sharp < 0.7 * blunt


def test_answers_depend_on_neither_the_threads_nor_the_batch(thresholds):
    _, split, flow = thresholds
    X, times, before = split.X_train[:3000], np.linspace(0, 3, 40), torch.get_num_threads()
    answers = []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            d = flow.predict_distribution(X)
            answers.append(np.hstack([d.sf(times), d.sample(60, random_state=0)]))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    np.testing.assert_allclose(*answers, rtol=1e-10)
    np.testing.assert_allclose(flow.predict_distribution(X[7:8]).sf(times), answers[0][7:8, :40])
    assert (np.diff(answers[0][:, :40]) <= 0).all()


@pytest.mark.parametrize(("asked", "fitted"), [(None, 3), (5, 5)])
def test_fold_flows_are_smaller_unless_their_size_was_given(asked, fitted):
    X, y = np.arange(40.0)[:, None], target(np.arange(1, 41), np.ones(40))
    flow = SurvivalFlow(members=asked, max_steps=1)
    assert IndividualCPS(flow).fit(X, y).estimators_[0].flow_.network.members == fitted
    assert flow.members == asked and flow.fit(X, y).flow_.network.members == 5
