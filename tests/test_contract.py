"""One contract, held against every kind of distribution and every view of each."""

import importlib
import pkgutil
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import survlib
from survlib import (
    Bootstrap,
    CompetingRisks,
    IndividualCPS,
    KaplanMeier,
    MondrianCPS,
    SplitCPS,
    SurvivalFlow,
    crossfit,
    target,
)
from survlib.baselines.peers import Cox, Forest
from survlib.baselines.quantile_forest import QuantileForest
from survlib.conformal import CSDiPOT
from survlib.distribution import Distribution, IncidenceCurves, StepDistribution
from survlib.distribution.weibull import WeibullMixture

ROWS, END = 6, 8.0
rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=300)}, index=pd.Index(np.arange(300) + 1000, name="id"))
LIFE = (6 * rng.weibull(1.3, 300) * np.exp(X["x"].to_numpy() / 2)).round(1) + 0.1
STOP = rng.uniform(1, 16, 300).clip(max=END)
Y = target(np.minimum(LIFE, STOP), LIFE <= STOP)
CAUSES = target(Y["time"], Y["event"], cause=np.resize(["a", "a", "b"], 300))
NEW = X[:ROWS]


def fitted(model, y=Y):
    return lambda: model.fit(X, y).predict_distribution(NEW)


def folds():
    fold = np.arange(300) % 3
    return crossfit.out_of_fold(crossfit.fit_folds(Cox(), X, Y, fold, rng), fold, X)[:ROWS]


KINDS = {
    "table": lambda: StepDistribution(
        [1, 2, 5], np.sort(rng.random((ROWS, 3)))[:, ::-1], None, END
    ),
    "incidence tables": lambda: IncidenceCurves(
        [1, 2, 5], {cause: np.sort(rng.random((ROWS, 3))) / 2 for cause in "ab"}, END
    ),
    "Weibull": lambda: WeibullMixture(
        [[1], [3]], rng.uniform(3, 9, (2, ROWS)), horizon=END, follow_up=END
    ),
    "Kaplan-Meier": fitted(KaplanMeier()),
    "Cox": fitted(Cox()),
    "forest": fitted(Forest(5, random_state=0)),
    "quantile forest": fitted(QuantileForest(20, random_state=0)),
    "flow": fitted(SurvivalFlow(members=2, max_steps=10, random_state=0)),
    "Mondrian": fitted(MondrianCPS(Ridge(), random_state=0)),
    "IndividualCPS": fitted(IndividualCPS(Cox(), random_state=0)),
    "CSD-iPOT": fitted(CSDiPOT(Cox(), random_state=0)),
    "split": lambda: (
        SplitCPS().fit(rng.uniform(-1, 5, 99)).predict_distribution(1 + rng.random(ROWS))
    ),
    "out of fold": folds,
    "Aalen-Johansen": fitted(CompetingRisks(KaplanMeier()), CAUSES),
    "competing": fitted(CompetingRisks(Cox()), CAUSES),
    "bootstrap": fitted(Bootstrap(CompetingRisks(Cox()), refits=2, random_state=0), CAUSES),
}
AGES = np.linspace(0, 3, ROWS)
VIEWS = {
    "itself": lambda d: d,
    "given survival": lambda d: d.given_survival(AGES),
    "remaining": lambda d: d.remaining(AGES),
    "extrapolated": lambda d: d.extrapolated(),
    "remaining, extrapolated": lambda d: d.remaining(AGES).extrapolated(),
}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*too few calibration")


@cache
def made(kind, view="itself"):
    return KINDS[kind]() if view == "itself" else VIEWS[view](made(kind))


def answers(d, t, level):
    """Everything that can be asked, with one row of arguments for each row of d."""
    results = [d.sf(t), d.quantile(level), d.lower_bound(level), d.restricted_mean(t)]
    results += [np.column_stack(d.sf_range(t[:, 0]))]
    results += [d.incidence(t, cause) for cause in d.causes]
    return np.hstack([*results, *(d.band(t) if d.has_band else [])])


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, max_examples=3, deadline=None, database=None)
@given(seed=st.integers(0, 10**6))
def test_the_contract(kind, view, seed):
    d, rng = made(kind, view), np.random.default_rng(seed)
    end = np.broadcast_to(np.minimum(d.follow_up, 2 * END), ROWS)[:, None]
    t, level = np.sort(rng.random((ROWS, 4))) * end, np.sort(rng.uniform(0.05, 0.95, (ROWS, 4)))

    survival = d.sf(t)
    assert ((survival >= 0) & (survival <= 1)).all() and (np.diff(survival) <= 1e-12).all()
    np.testing.assert_allclose(d.cdf(t), 1 - survival)

    # A quantile is the first time at which the CDF reaches its level.
    quantile = d.quantile(level)
    reached, there = np.isfinite(quantile), np.minimum(quantile, end)
    assert (d.cdf(there)[quantile <= end] >= level[quantile <= end] - 1e-6).all()
    assert (d.cdf(there - 1e-4) <= level + 1e-6).all()
    assert (d.cdf(end) < level)[~reached].all()

    # A bound keeps its promise under the curve itself, and shortens as the promise grows.
    bound = d.lower_bound(level)
    finite = np.where(np.isfinite(bound), bound, 0)
    if kind != "flow":  # which knows the times at which events are recorded
        assert (d.sf(finite - 1e-6) >= level - 1e-6).all()
    assert (bound[:, 1:] <= bound[:, :-1] + 1e-9).all()

    grid = t[:, -1:] * (np.arange(400) + 0.5) / 400
    area = d.sf(grid).mean(axis=1) * t[:, -1]
    np.testing.assert_allclose(d.restricted_mean(t)[:, -1], area, rtol=0.01)

    high, low = d.sf_range(t[:, 1])
    assert (low <= survival[:, 1] + 1e-9).all() or kind == "flow"
    assert (low <= high + 1e-12).all() and (low >= 0).all() and (high <= 1).all()

    if d.causes:
        total = sum(d.incidence(t, cause) for cause in d.causes)
        np.testing.assert_allclose(total + survival, 1, atol=1e-9)
    if d.has_band:
        low, high = d.band(t)
        assert not ((low > survival + 1e-9) | (high < survival - 1e-9)).any()

    # No answer depends on the other rows, or on whether they share their arguments.
    rows = rng.integers(ROWS, size=3)
    assert d[rows].index.equals(made(kind).index[rows])
    whole = answers(d, t, level)
    np.testing.assert_allclose(answers(d[rows], t[rows], level[rows]), whole[rows], 1e-6, 1e-9)
    shared = t.min(axis=0)
    np.testing.assert_allclose(d.sf(shared), d.sf(np.tile(shared, (ROWS, 1))), atol=1e-12)
    np.testing.assert_allclose(d.lower_bound(level[0]), d.lower_bound(level[[0] * ROWS]), 1e-6)


@pytest.mark.parametrize("view", ["itself", "given survival", "remaining"])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "split"])
def test_nothing_is_said_past_follow_up_unless_asked(kind, view):
    d = made(kind, view)
    end = np.broadcast_to(d.follow_up, ROWS)[:, None]
    unfinished = d.sf(end)[:, 0] >= 0.01
    assert unfinished.any()
    for ask in (d.sf, d.cdf, d.restricted_mean):
        with pytest.warns(UserWarning, match="Follow-up ends at .*extrapolated") as caught:
            np.testing.assert_array_equal(np.isnan(ask(end + 1))[:, 0], unfinished)
        assert len(caught) == 1 and caught[0].filename == __file__
    for times in (d.quantile([0.5, 0.995]), d.sample(50, 0), d.interval([0.99])[1]):
        assert ((times <= end) | np.isinf(times))[unfinished].all()
    assert (d.lower_bound([0.9, 0.02]) <= end + 1e-9).all()
    high, low = d.sf_range(end[:, 0] + 1)
    assert (low == 0).all() and (high >= d.sf(end)[:, 0] - 1e-12).all()

    with warnings.catch_warnings(action="error"):
        whole, within = d.extrapolated(), end * [0.2, 0.6, 1]
        np.testing.assert_allclose(whole.sf(within), d.sf(within), atol=1e-12)
        assert (whole.sf(end + 5) < whole.sf(end))[unfinished].all()
        assert np.isfinite(whole.median()).all()


@pytest.mark.parametrize("kind", KINDS)
def test_conditioning_divides_and_remaining_shifts(kind):
    d, ahead = made(kind), np.array([0.55, 2.05])
    later = AGES[:, None] + ahead
    expected = d.sf(later) / d.sf(AGES[:, None])
    np.testing.assert_allclose(d.given_survival(AGES).sf(later), expected)
    np.testing.assert_allclose(d.remaining(AGES).sf(ahead), expected)
    np.testing.assert_allclose(d.remaining(AGES / 2).remaining(AGES / 2).sf(ahead), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_follow_the_curve(kind):
    d = made(kind)
    np.testing.assert_allclose((d.sample(3000, 0) > 4.05).mean(axis=1), d.sf(4.05), atol=0.035)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_shows_itself_without_a_warning(kind, view):
    with warnings.catch_warnings(action="error"):
        assert "median" in made(kind, view)._repr_html_()
        assert repr(made(kind, view)[:0]) == "Survival curves of 0 rows"


def test_no_kind_of_distribution_escapes_the_contract():
    for module in pkgutil.walk_packages(survlib.__path__, "survlib."):
        if not module.name.startswith(("survlib.analysis", "survlib.course")):
            importlib.import_module(module.name)

    def family(kind):
        return {kind}.union(*map(family, kind.__subclasses__()))

    def inside(d):
        parts = [getattr(d, "base", None), *getattr(d, "parts", [])]
        return set(type(d).__mro__).union(*(inside(part) for part in parts if part is not None))

    tested = set().union(*(inside(made(kind, view)) for kind in KINDS for view in VIEWS))
    ours = {kind for kind in family(Distribution) if kind.__module__.startswith("survlib.")}
    assert ours - tested == set()
