"""The censored quantile forest against a row-by-row reading of its equation."""

import numpy as np
import pytest

from survlib import target
from survlib.baselines.quantile_forest import LEVELS, Percentiles, QuantileForest
from survlib.distribution import StepDistribution, product_limit


@pytest.mark.parametrize("neighbours", [1, 12, 200])
@pytest.mark.parametrize("decimals", [0, 6])
def test_equals_a_loop_over_rows(neighbours, decimals):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    time, event = rng.exponential(5, 150).round(decimals), rng.random(150) < 0.6
    order = np.lexsort((~event, time))
    X, time, event, new = X[order], time[order], event[order], rng.normal(size=(8, 2))
    model = QuantileForest(20, neighbours, random_state=0).fit(X, target(time, event))
    found = model.predict_distribution(new).quantile(LEVELS)
    for leaves, quantiles in zip(model.forest_.apply(new), found, strict=True):
        together = model.forest_.apply(X) == leaves
        weight = (together / together.sum(axis=0)).mean(axis=1)
        near = np.argsort(-weight.round(12), kind="stable")[: min(neighbours, (weight > 0).sum())]
        G = product_limit(time[near], event[near], weight=weight[near], censoring=True)
        above = (time > G.times[:, None]) @ weight
        for level, quantile in zip(LEVELS, quantiles, strict=True):
            roots = (above <= (1 - level + 1e-9) * G.survival) & (G.survival > 1e-9)
            assert quantile == G.times[roots].min(initial=np.inf)


def test_with_every_neighbour_it_is_the_weighted_kaplan_meier_curve():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(200, 2)), target(rng.exponential(size=200), rng.random(200) < 0.5)
    model = QuantileForest(30, neighbours=200, random_state=0).fit(X, y)
    d = model.predict_distribution(X[:20] + 0.01)
    for row, (rows, weight) in enumerate(model.weights(X[:20] + 0.01)):
        table = product_limit(model.time_[rows], model.event_[rows], weight=weight)
        expected = StepDistribution(table.times, table.survival).quantile(LEVELS)
        np.testing.assert_array_equal(d.quantiles[row], expected[0])
    assert np.isinf(d.quantiles).any() and np.isfinite(d.lower_bound(0.01)).all()


def test_corrects_for_censoring():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4000, 1))
    time, censoring = rng.exponential(1 + X[:, 0]), rng.uniform(0, 5, 4000)
    y = target(np.minimum(time, censoring), time <= censoring)
    d = QuantileForest(3, 4000, random_state=0).fit(X, y).predict_distribution([[0], [1]])
    np.testing.assert_allclose(d.median(), np.log(2) * np.array([1, 2]), rtol=0.1)


def test_percentiles_are_a_step_curve():
    times = np.arange(1.0, 100) ** 2
    d, steps = Percentiles(times[None], times[-1]), StepDistribution(times, 1 - LEVELS)
    levels = [0, 0.004, 0.07, 0.5, 0.9, 0.99, 1]
    for method, values in [
        ("sf", [0, 1, 50, times[-1]]),
        ("restricted_mean", [0, 50, times[-1]]),
        ("quantile", levels),
        ("lower_bound", levels),
    ]:
        np.testing.assert_allclose(getattr(d, method)(values), getattr(steps, method)(values))
