"""At the edges of the data every model gives the right answer, or says that it has none."""

import datetime
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sksurv.nonparametric import kaplan_meier_estimator

from survlib import IndividualCPS, KaplanMeier, MondrianCPS, SurvivalFlow, crossfit, metrics, target
from survlib.baselines.peers import Cox, Forest, WeibullAFT
from survlib.conformal import CSDiPOT
from survlib.covariates import Covariates, UnfamiliarRows
from survlib.distribution import StepDistribution

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
FLOW = SurvivalFlow(members=2, max_steps=30, random_state=0)
STEP_MODELS = [
    KaplanMeier(),
    Cox(),
    Forest(10, random_state=0),
    MondrianCPS(Cox(), random_state=0),
    IndividualCPS(Cox(), random_state=0),
    CSDiPOT(Cox(), random_state=0),
]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def censor(time, end):
    return target(np.minimum(time, end), time <= end)


def cohort(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=rows), "plan": rng.choice(["Basic", "Gold"], rows)})
    return X, rng.exponential(10 * np.exp(0.4 * X["x"].to_numpy())), rng


def pooled(y):
    return KaplanMeier().fit(None, y).predict_distribution([[0]])


# Past follow-up


@each([*STEP_MODELS, FLOW, WeibullAFT()])
def test_a_sudden_end_after_the_study_breaks_no_bound(model):
    X, life, _ = cohort(600)
    life = np.minimum(30 * life, 5)
    d = clone(model).fit(X, censor(life, 4)).predict_distribution(X)
    assert d.lower_bound([0.9, 0.5]).max() == 4 and np.isinf(d.median()).all()
    with pytest.warns(UserWarning, match="Follow-up ends at 1,.*extrapolated"):
        assert np.isnan(d.remaining(3).cdf(2)).all()


@each(STEP_MODELS)
def test_steps_continue_at_their_recent_hazard_when_asked(model):
    X, _, rng = cohort(12_000)
    life = np.where(rng.random(12_000) < 0.3, rng.random(12_000), rng.exponential(10, 12_000))
    d = clone(model).fit(X, censor(life, 12)).predict_distribution(X[:200]).extrapolated()
    assert d.remaining(30).cdf(2).mean() == pytest.approx(1 - np.exp(-0.2), abs=0.03)


def test_a_curve_that_reached_zero_knows_nothing_of_an_older_subject():
    d = pooled(target(np.arange(1, 21), np.ones(20)))
    assert d.sf(50) == 0
    with pytest.warns(UserWarning, match="extrapolated"):
        assert np.isnan(d.remaining(25).cdf(1))
    assert 0.1 < d.remaining(25).extrapolated().cdf(1) < 0.5


# Bounds


@each(STEP_MODELS)
def test_bounds_on_quarters_are_whole_quarters_and_keep_their_promise(model):
    (X, life, _), (new, true, _) = cohort(3000), cohort(5000, seed=1)
    d = clone(model).fit(X, censor(3 * np.ceil(life / 3), 36)).predict_distribution(new)
    bound = d.lower_bound([0.9, 0.6])
    assert bound.min() >= 3 and np.mean(bound[:, 1] >= 6) > 0.7
    assert (np.mean(3 * np.ceil(true / 3)[:, None] < bound, axis=0) <= [0.11, 0.42]).all()


@each([KaplanMeier(), Cox(), IndividualCPS(Cox(), random_state=0)])
def test_an_old_subjects_bound_does_not_fall_back_to_the_last_event(model):
    bounds = []
    for seed in range(8):
        X, _, rng = cohort(150, seed)
        d = clone(model).fit(X, censor(rng.exponential(10, 150), 40)).predict_distribution(X)
        bounds.append(d.remaining(rng.uniform(15, 20, 150)).lower_bound(0.9))
    # The true bound is 1.05, and an exponential life fails a bound b with chance 1 - exp(-b / 10).
    assert np.mean(bounds) > 0.85 and np.mean(1 - np.exp(-np.array(bounds) / 10)) < 0.135


@pytest.mark.parametrize("rows", [60, 100, 400, 1500])
def test_mondrians_default_bins_suit_the_rows(rows):
    survival = []
    for seed in range(40):
        X, _, rng = cohort(rows, seed)
        y = censor(rng.exponential(10, rows), rng.uniform(0, 90, rows))
        d = MondrianCPS(Ridge(), random_state=seed).fit(X, y).predict_distribution(X)
        survival.append(d.extrapolated().sf(10 * np.log(5)).mean())
        assert (d.lower_bound(0.95) > 0).all()
    assert np.mean(survival) == pytest.approx(0.2, abs=0.06)


# Rounding


@each(STEP_MODELS)
def test_years_worked_out_from_dates_tie_as_their_days_do(model):
    X, life, rng = cohort(400)
    days, born, event = 7 * np.ceil(life), rng.integers(10**4, 10**5, 400), rng.random(400) < 0.6
    years = (born + days) / 365.25 - born / 365.25
    assert len(np.unique(years)) > len(np.unique(days))
    exact, noisy = (
        clone(model).fit(X, target(t, event)).predict_distribution(X) for t in (days, years)
    )
    np.testing.assert_allclose(noisy.sf(years[:20]), exact.sf(days[:20]), atol=1e-6)
    np.testing.assert_allclose(noisy.p_value(years, 0), exact.p_value(days, 0), atol=1e-6)
    scores = (metrics.concordance(target(t, event), X["x"]) for t in (days, years))
    assert next(scores) == next(scores)


# Late entry


def test_conditional_curves_survive_any_number_of_collapses_and_gaps():
    early = [(10, 11), (12, 13), (15, 17)]
    entry, time = np.transpose([*early, *[(20, t) for t in range(21, 41)]])
    d = pooled(target(time, np.ones(23), entry))
    assert d.trusted_from == 20
    with pytest.warns(UserWarning, match=r"given_survival\(20.0\)"):
        d.sf(30)
    later, alone = d.remaining(20), pooled(target(np.arange(1, 21), np.ones(20)))
    for ask in (lambda d: d.sf([5, 10]), lambda d: d.restricted_mean(12), lambda d: d.median()):
        np.testing.assert_allclose(ask(later), ask(alone))
    np.testing.assert_allclose(later.band([5, 10]), alone.band([5, 10]))
    assert "given survival to 20" in repr(d)


@each([KaplanMeier(), Cox(), IndividualCPS(Cox(), random_state=0), FLOW, WeibullAFT()])
def test_a_curve_on_the_age_scale_says_from_when_it_holds(model):
    X, life, rng = cohort(500)
    entry = rng.uniform(50, 60, 500)
    fitted = clone(model).fit(X, target(entry + life, np.ones(500), entry))
    with pytest.warns(UserWarning, match="before time 50"):
        fitted.predict_distribution(X).median()
    assert np.isfinite(fitted.predict(X)).all()
    assert (fitted.predict_distribution(X).remaining(55).sf(5) > 0.05).all()


def test_individual_cps_mends_a_wrong_model_under_late_entry():
    def sample(seed):
        rng = np.random.default_rng(seed)
        x, entry = rng.normal(size=(12_000, 1)), rng.uniform(0, 4, 12_000)
        life = np.exp(
            x[:, 0] / 3 + np.where(rng.random(12_000) < 0.5, 1, 2) + rng.normal(0, 0.2, 12_000)
        )
        seen = life > entry
        return x[seen], life[seen], entry[seen], entry[seen] + rng.exponential(8, seen.sum())

    (x, life, entry, end), (new, true, came, _) = sample(0), sample(1)
    y = target(np.minimum(life, end), life <= end, entry)
    raw, mended = (
        metrics.ks_distance(
            m.fit(x, y).predict_distribution(new).given_survival(came).p_value(true, 0)
        )
        for m in (Cox(), IndividualCPS(Cox(), random_state=0))
    )
    assert mended < min(0.025, raw)


# Bands


def test_greenwoods_band_is_scikit_survivals():
    _, life, rng = cohort(200)
    y = censor(life.round(), rng.uniform(0, 30, 200))
    times, _, theirs = kaplan_meier_estimator(
        y["event"], y["time"], conf_level=0.9, conf_type="log-log"
    )
    np.testing.assert_allclose(np.vstack(pooled(y).band(times, 0.9)), theirs, atol=1e-9)


@each([KaplanMeier(), MondrianCPS(None, bins="plan")])
def test_bands_cover_early_and_late(model):
    times, covered = np.array([0.1, 3, 20]), []
    for seed in range(150):
        X, _, rng = cohort(100, seed)
        fitted = clone(model).fit(X, censor(rng.exponential(10, 100), rng.uniform(10, 60, 100)))
        low, high = fitted.predict_distribution(X[:1]).band(times)
        covered.append((low <= np.exp(-times / 10)) & (np.exp(-times / 10) <= high))
    assert np.mean(covered, axis=0).min() > 0.9


def test_a_model_without_a_band_names_the_way_to_one():
    X, life, _ = cohort(50)
    with pytest.raises(ValueError, match=r"Bootstrap\(model\)"):
        Cox().fit(X, censor(life, 9)).predict_distribution(X).band(1)


# New rows, and input that could be misread


@each([*STEP_MODELS[1:], IndividualCPS(make_pipeline(Covariates(), Cox()), random_state=0)])
def test_one_warning_however_many_models_are_inside(model):
    X, life, _ = cohort(300)
    fitted = clone(model).fit(X, censor(life, 20))
    np.testing.assert_array_equal(
        fitted.predict(X.assign(plan=" gold")), fitted.predict(X.assign(plan="Gold"))
    )
    with pytest.warns(UnfamiliarRows, match="'x'.* 7 rows.*'plan'.* 7 rows") as caught:
        fitted.predict_distribution(X[:7].assign(x=90, plan="Platinum"))
    assert len(caught) == 1


@pytest.mark.parametrize(
    "duration",
    [
        np.timedelta64(3, "D"),
        pd.Timedelta(days=3),
        [datetime.timedelta(3)],
        pd.to_timedelta([3], "D"),
    ],
)
@pytest.mark.parametrize("method", ["sf", "restricted_mean", "remaining", "p_value", "to_frame"])
def test_durations_are_refused_everywhere(method, duration):
    with pytest.raises(ValueError, match="unit"):
        getattr(pooled(target([1, 5], [1, 1])), method)(duration)


def test_series_are_never_paired_against_their_labels():
    X, life, _ = cohort(40)
    X.index = X.index + 100
    ages, y = pd.Series(life / 9, X.index), censor(life, 20)
    d = Cox().fit(X, y).predict_distribution(X)
    for call in [
        lambda: target(ages, (ages > 1).sort_values()),
        lambda: target(ages, np.ones(40), entry=ages.set_axis(X.index + 1) / 2),
        lambda: Cox().fit(X, y, sample_weight=ages[::-1]),
        lambda: Cox().fit(X, y, groups=ages[::-1]),
        lambda: d.remaining(ages[::-1]),
        lambda: d.p_value(ages[::-1]),
        lambda: d.sf(ages[::-1].to_frame()),
        lambda: d[ages[::-1] > 1],
    ]:
        with pytest.raises(ValueError, match="index"):
            call()
    # A fresh index says nothing, so it goes by position.
    np.testing.assert_array_equal(
        d.remaining(ages).sf(1), d.remaining(ages.reset_index(drop=True)).sf(1)
    )
    with pytest.raises(ValueError, match=r"to_numpy\(\)\[:, None\].*to_numpy\(\)\."):
        d.sf(ages)
    assert d.sf(ages[:3]).shape == (40, 3)


def test_curves_are_checked_but_single_precision_is_forgiven():
    with pytest.raises(ValueError, match="never rise.*row 1 has 0.7 at time 2"):
        StepDistribution([1, 2], [[1, 0.5], [0.6, 0.7]])
    with pytest.raises(ValueError, match="row 0 has nan"):
        StepDistribution([1], [[np.nan]])
    assert StepDistribution([1, 2, 3], [[1 + 1e-7, 0.5, 0.5 + 1e-7]]).sf([1, 3]).tolist() == [
        [1, 0.5]
    ]


# Subjects with several rows


def test_held_out_rows_are_whole_subjects_with_their_share_of_events():
    subjects, rng = np.arange(1000) // 5, np.random.default_rng(0)
    event = np.arange(1000) % 20 == 4
    train, held = crossfit.hold_out(event, subjects, 0.2, rng)
    assert (len(held), event[held].sum()) == (200, 10) and len(train) == 800
    assert not set(subjects[train]) & set(subjects[held])


def test_groups_reach_a_model_inside_a_pipeline_inside_a_wrapper():
    class Spy(Cox):
        def fit(self, X, y, sample_weight=None, groups=None):
            self.sizes_ = set(pd.Series(groups).value_counts())
            return super().fit(X, y, sample_weight, groups)

    X, life, _ = cohort(200)
    inner, y, groups = make_pipeline(Covariates(), Spy()), censor(life, 20), np.arange(200) // 4
    assert IndividualCPS(inner).fit(X, y, groups=groups).estimators_[0][-1].sizes_ == {4}
    assert MondrianCPS(inner).fit(X, y, groups=groups).estimator_[-1].sizes_ == {4}


# Seeing it


@each([*STEP_MODELS, FLOW])
def test_curves_and_models_show_the_users_labels_as_text(model):
    X, life, _ = cohort(200)
    X = X.set_axis([f"<b>${i}^$" for i in range(200)]).rename(columns={"x": "<i>x"})
    fitted = clone(model).fit(X, censor(life, 20))
    d = fitted.predict_distribution(X)[[5, 2]]
    assert d.to_frame([1, 2]).loc["<b>$2^$", 2] == d.sf(2)[1]
    assert "&lt;b&gt;$5^$" in d._repr_html_() and "<b>" not in d._repr_html_()
    shown = fitted._repr_mimebundle_()["text/html"]
    assert f"200 rows with {(life <= 20).sum()} events, on 2 columns: &lt;i&gt;x, plan" in shown
    figure, ax = plt.subplots()
    with warnings.catch_warnings(action="error"):
        d.plot(ax)
        figure.canvas.draw()
    assert (ax.get_xlabel(), len(ax.lines), len(ax.collections)) == ("time", 2, 2 * d.has_band)
    plt.close(figure)
