"""SplitCPS against the paper's formula and against crepes."""

import numpy as np
import pytest
from crepes import ConformalPredictiveSystem
from hypothesis import given, settings
from hypothesis import strategies as st

from survlib import SplitCPS, metrics


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(-4, 4), min_size=1, max_size=12), st.integers(-10, 10))
def test_p_values_follow_the_papers_rule_for_ties(residuals, twice_y):
    y, knots = twice_y / 2, np.sort(residuals) + 1.0
    tau = np.random.default_rng(0).random()
    if y in knots:
        first, last = np.flatnonzero(knots == y)[[0, -1]] + 1
        rank = first - 1 + (last - first + 2) * tau
    else:
        rank = (knots < y).sum() + tau
    p = SplitCPS().fit(residuals).predict_distribution([1]).p_value(y, random_state=0)
    assert p == pytest.approx(rank / (len(knots) + 1))


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("mondrian", [False, True])
def test_agrees_with_crepes(normalised, mondrian):
    rng = np.random.default_rng(0)
    residuals, h, y = rng.normal(size=(3, 600))
    sigmas = rng.uniform(0.5, 2, (2, 600)) if normalised else (None, None)
    bins = rng.integers(3, size=(2, 600)) if mondrian else (None, None)
    d = SplitCPS().fit(residuals, sigmas[0], bins[0]).predict_distribution(h, sigmas[1], bins[1])
    peer = ConformalPredictiveSystem().fit(residuals, sigmas[0], bins[0])
    new = {"sigmas": sigmas[1], "bins": bins[1]}
    unsmoothed = peer.predict_p(h, y, smoothing=False, **new)
    np.testing.assert_allclose(1 - d.sf_range(y)[1], unsmoothed)
    theirs = peer.predict_percentiles(h, lower_percentiles=[10], higher_percentiles=[90], **new)
    np.testing.assert_allclose(np.column_stack(d.interval(0.8)), theirs)


def test_p_values_are_exactly_uniform_with_three_tied_scores():
    rng = np.random.default_rng(0)
    systems = np.arange(4000)
    cps = SplitCPS().fit(rng.integers(3, size=12000), categories=np.repeat(systems, 3))
    d = cps.predict_distribution(np.zeros(4000), categories=systems)
    assert metrics.ks_test(d.p_value(rng.integers(3, size=4000), random_state=1)) > 0.01


def test_quantiles_invert_the_cdf_and_means_are_exact():
    rng = np.random.default_rng(0)
    scores, h, sigma = rng.normal(size=19), rng.normal(0, 100, 50), rng.uniform(0.1, 3, 50)
    d = SplitCPS().fit(scores, np.ones(19)).predict_distribution(h, sigma)
    levels = np.arange(1, 20) / 20
    np.testing.assert_allclose(d.cdf(d.quantile(levels)), np.tile(levels, (50, 1)))
    atoms = h[:, None] + sigma[:, None] * np.append(scores, np.inf)
    np.testing.assert_allclose(d.restricted_mean(40), atoms.clip(0, 40).mean(axis=1), atol=1e-9)
    np.testing.assert_array_equal(d[[7, 3]].median(), d.median()[[7, 3]])


def test_an_unseen_category_is_vacuous_and_blank_is_a_category():
    cps = SplitCPS().fit([1, 2, 3, 4], categories=["a", "a", None, None])
    with pytest.warns(UserWarning, match="unseen in calibration"):
        d = cps.predict_distribution([0, 0, 0], categories=["a", np.nan, "new"])
    with pytest.warns(UserWarning, match="1 of 3 rows.*too few"):
        assert d.lower_bound(0.6).tolist() == [1, 3, -np.inf]
    assert d.median().tolist() == [2, 4, np.inf]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SplitCPS().fit([]), "empty"),
        (lambda: SplitCPS().fit([1, np.nan]), "residuals must be finite, but row 1"),
        (lambda: SplitCPS().fit([[1], [2]]), "one column"),
        (lambda: SplitCPS().fit([1, 2], [1, 0]), "positive, but row 1"),
        (lambda: SplitCPS().fit([1, 2], [1]), "difficulty has 1 rows"),
        (lambda: SplitCPS().fit([1, 2], categories=["a"]), "each of the 2 rows"),
        (lambda: SplitCPS().fit([1], [1]).predict_distribution([0]), "difficulty to both"),
        (lambda: SplitCPS().fit([1]).predict_distribution([0], None, [1]), "categories to both"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
