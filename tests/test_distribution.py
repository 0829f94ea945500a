import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from scipy.stats import kstest

from survlib import KaplanMeier, target
from survlib.distribution import StepDistribution


def kaplan_meier(*columns, weights=None, **extra):
    model = KaplanMeier().fit(None, target(*columns, **extra), weights)
    return model.predict_distribution([[0]])


def random_curves(rows, knots, seed=0):
    rng = np.random.default_rng(seed)
    drops = rng.random((rows, knots)) * (rng.random((rows, knots)) < 0.5)
    return StepDistribution(np.cumsum(rng.random(knots)), np.cumprod(1 - drops / 3, axis=1))


def test_median_and_restricted_mean_by_hand():
    d = kaplan_meier([1, 2, 3, 4, 5], [1, 1, 1, 1, 1])
    assert (d.median()[0], d.restricted_mean(5)[0]) == pytest.approx((3, 3))
    d = kaplan_meier([1, 2, 3, 4, 5], [1, 0, 0, 0, 0])
    assert (d.median()[0], d.restricted_mean(5)[0]) == pytest.approx((np.inf, 4.2))
    assert d.sf(np.arange(6))[0].tolist() == [1] + [0.8] * 5


def test_weights_are_repeated_rows():
    time, event, weights = np.arange(1, 7), np.array([1, 1, 0, 1, 1, 0]), [2, 1, 1, 0, 1, 1]
    repeated = kaplan_meier(time.repeat(weights), event.repeat(weights))
    np.testing.assert_allclose(
        kaplan_meier(time, event, weights=weights).sf(time), repeated.sf(time)
    )


def test_late_entry_by_hand():
    assert kaplan_meier([2, 5, 4], [1, 1, 1], entry=[0, 0, 3]).sf([2, 4]).tolist() == [[0.5, 0.25]]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 10**6))
def test_kaplan_meier_agrees_with_lifelines(seed):
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 3, 60)
    time, event, weights = (
        entry + rng.integers(1, 9, 60),
        rng.random(60) < 0.7,
        rng.integers(1, 4, 60),
    )
    theirs = KaplanMeierFitter().fit(time, event, entry=entry, weights=weights).predict(range(9))
    ours = kaplan_meier(time, event, entry=entry, weights=weights).sf(np.arange(9))[0]
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 12), st.integers(0, 10**6), st.floats(0.01, 0.99), st.floats(0, 8))
def test_vectorised_methods_equal_a_row_by_row_reference(knots, seed, q, until):
    d = random_curves(40, knots, seed)
    until = min(until, d.horizon)
    results = zip(
        d.survival, d.quantile(q), d.lower_bound(q), d.restricted_mean(until), strict=True
    )
    for survival, quantile, bound, mean in results:
        steps = np.append(1, survival)
        assert quantile == d.times[1 - survival >= q].min(initial=np.inf)
        # Each step is spread over the gap before it, and the bound stops at the horizon.
        assert np.interp(bound, np.append(0, d.times), steps) == pytest.approx(max(q, steps[-1]))
        edges = np.concatenate([[0], d.times, [np.inf]]).clip(max=until)
        assert mean == pytest.approx(steps @ np.diff(edges), abs=1e-12)


def test_shapes_and_indexing():
    d = random_curves(5, 6).extrapolated()
    assert d.sf(1).shape == (5,) and d.sf([1, 2]).shape == (5, 2) and d.sample(3).shape == (5, 3)
    each = np.arange(5.0)[:, None]
    assert d.sf(each)[:, 0].tolist() == [d[i].sf(float(i))[0] for i in range(5)]
    assert len(d[np.arange(5) > 2]) == 2 and len(d[:0].median()) == 0
    with pytest.raises(ValueError, match="5 rows"):
        d.sf(np.ones((3, 2)))
    with pytest.raises(ValueError, match="Write 90% as 0.9"):
        d.lower_bound(90)
    with pytest.raises(ValueError, match="NaN at position"):
        d.sf([1, np.nan])
    with pytest.raises(NotImplementedError, match="no density or hazard"):
        d.pdf(1)


def test_conditioning_on_survival():
    d, times = kaplan_meier([1, 2, 3, 4, 5], [1, 1, 1, 1, 1]), np.arange(7)
    np.testing.assert_array_equal(d.given_survival(0).sf(times), d.sf(times))
    later = d.given_survival(3)
    np.testing.assert_allclose(later.sf(times)[0], [1, 1, 1, 1, 0.5, 0, 0])
    assert (later.median()[0], later.restricted_mean(9)[0]) == pytest.approx((4, 4.5))
    assert (d.given_survival(6).median()[0], d.given_survival(6).lower_bound(0.9)[0]) == (np.inf, 6)
    zeros = kaplan_meier([0, 0, 1, 2], [1, 0, 1, 1])
    assert zeros.sf(0)[0] == 0.75 and zeros.given_survival(0).sf(1)[0] == 0.5


def test_p_values_are_uniform_across_steps_and_past_the_horizon():
    d = StepDistribution([1, 2], [[0.7, 0.4]], curve=np.zeros(5000))
    times = d.sample(1, random_state=0)[:, 0]
    assert kstest(d.p_value(times, random_state=1), "uniform").pvalue > 0.01


def test_memory_follows_the_answer():
    model = KaplanMeier().fit(None, target(np.arange(1, 2001), np.ones(2000)))
    tracemalloc.start()
    model.predict_distribution(np.zeros((5000, 1))).sf([1, 2, 3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 5000 * 3 * 8
