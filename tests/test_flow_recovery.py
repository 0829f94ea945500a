"""With default settings, the flow finds known laws in awkward data."""

import numpy as np
import pytest
from awkward import AWKWARD, SCARCE, awkward, scarce, weibull

from survlib import KaplanMeier, SurvivalFlow, metrics, target

TIMES = np.arange(1.0, 9)


@pytest.fixture
def law():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2))
    time, sf = weibull(x, rng)

    def error(y, rows=slice(None), weight=None, **settings):
        weight = None if weight is None else weight[rows]
        model = SurvivalFlow(random_state=0, **settings).fit(x[rows], y[rows], weight)
        return np.abs(model.predict_distribution(x).sf(TIMES) - sf(TIMES)).mean()

    return rng, time, error


@pytest.mark.parametrize("latent", ["logistic", "normal"])
def test_weibull_under_heavy_censoring(law, latent):
    rng, time, error = law
    censor = rng.exponential(2.6, len(time))
    assert 0.68 < np.mean(time > censor) < 0.75
    assert error(target(np.minimum(time, censor), time <= censor), latent=latent) < 0.03


def test_late_entry(law):
    rng, time, error = law
    entry = rng.uniform(-1, 5, len(time)).clip(0)
    seen, event = time > entry, np.ones(len(time))
    assert error(target(time, event, entry * seen), seen) < 0.03
    assert error(target(time, event), seen) > 0.06


def test_interval_censoring(law):
    rng, time, error = law
    offset = rng.uniform(0, 3, len(time))
    upper = offset + 3 * np.ceil((time - offset) / 3)
    event = np.ones(len(time))
    assert error(target((upper - 3).clip(0), event, upper=upper)) < 0.03
    assert error(target(upper, event)) > 0.06


def test_one_inspection_each_gives_only_left_and_right_censoring(law):
    rng, time, error = law
    visit = rng.uniform(0, 10, len(time))
    found = time <= visit
    assert error(target(visit * ~found, found, upper=np.where(found, visit, np.inf))) < 0.035


def test_weights_undo_biased_sampling(law):
    rng, time, error = law
    chance = np.where(time > 4, 0.3, 1)
    kept, y = rng.random(len(time)) < chance, target(time, np.ones(len(time)))
    assert error(y, kept, 1 / chance) < 0.03
    assert error(y, kept) > 0.06


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_tables(kind):
    x, y, times, truth = awkward(kind, 2500, seed=0)
    gap = SurvivalFlow(random_state=0).fit(x, y).predict_distribution(x).sf(times) - truth
    assert np.abs(gap).mean() < 0.035 and np.abs(gap.mean(axis=0)).max() < 0.035


@pytest.mark.parametrize("kind", SCARCE)
@pytest.mark.parametrize("seed", range(3))
def test_scarce_information_costs_little_beside_kaplan_meier(kind, seed):
    x, y, x_test, y_test = scarce(kind, seed)
    times = np.linspace(0, np.quantile(y["time"], 0.9), 20)[1:]
    flow, reference = (
        metrics.integrated_brier_score(y_test, model.fit(x, y).predict_distribution(x_test), times)
        for model in (SurvivalFlow(random_state=0), KaplanMeier())
    )
    assert flow < 1.05 * reference


@pytest.mark.parametrize(
    "y",
    [
        target([0, 0, 1, 2, 3], [1, 0, 1, 1, 0]),
        target([0, 0, 1, 2], [1, 1, 0, 0]),
        target([0, 1, 5], [1, 1, 0], upper=[2, 4, np.inf]),
        target([2, 5, 4], [1, 1, 1], entry=[0, 0, 3]),
        target([0.3, 0.1 + 0.2] * 10, [1] * 20),
        target([7, 7], [1, 0]),
        target(np.arange(1, 201), np.arange(200) % 70 == 0),
    ],
)
def test_tiny_and_degenerate_outcomes_give_finite_curves(y):
    x = np.random.default_rng(0).normal(size=(len(y), 2))
    d = SurvivalFlow(random_state=0).fit(x, y).predict_distribution(x).extrapolated()
    assert (np.diff(d.sf(np.linspace(0, 20, 200))) <= 0).all()
    assert np.isfinite(d.hazard([0, 1, 5])).all() and not np.isnan(d.median()).any()
