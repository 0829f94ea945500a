"""Hierarchies, encoders and the paper's own model."""

import numpy as np
import pytest
import torch
from awkward import awkward
from torch import nn

from survlib import KaplanMeier, SurvivalFlow, metrics, target
from survlib.flow import paper_flow, sampled_risk

X, Y, TIMES, TRUTH = awkward("cured", 800, seed=0)
S = (torch.arange(6).double() + 0.5) / 6


def fit(**settings):
    defaults = {"members": 1, "plain": True, "max_steps": 150, "random_state": 0}
    return SurvivalFlow(**defaults | settings).fit(X, Y)


@pytest.mark.parametrize("engine", ["fused", "torchdiffeq"])
@pytest.mark.parametrize("hierarchy", ["shared", "discrete", "continuous"])
def test_every_hierarchy_learns_on_both_engines(hierarchy, engine):
    untrained, model = (
        fit(hierarchy=hierarchy, engine=engine, max_steps=steps, tolerance=0.1, learning_rate=0.03)
        for steps in (1, 10)
    )
    before, after = (
        np.abs(m.predict_distribution(X).sf(TIMES) - TRUTH).mean() for m in (untrained, model)
    )
    assert after < 0.7 * before


def test_shared_stage_is_the_same_for_all_and_fits_the_population():
    # A small lambda leaves only the unconditional loss to put the stage on Kaplan–Meier.
    model = fit(hierarchy="shared", conditional_weight=0.1, max_steps=300)
    first = model.predict_distribution(X).stage(0.5, conditional=False).sf(TIMES)
    marginal = KaplanMeier().fit(X, Y).predict_distribution(X[:1]).sf(TIMES)
    assert np.abs(first - marginal).max() < 0.04
    # Even given its covariates, a row's first stage is everyone's.
    np.testing.assert_allclose(model.predict_distribution(X).stage(0.5).sf(TIMES), first)


def test_discrete_stages_grow_and_take_turns():
    schedule = fit(hierarchy="discrete", max_steps=1).flow_.field.schedule(S)[0]
    on = [row.nonzero().flatten().tolist() for row in schedule]
    assert on == [[*range(4)]] * 2 + [[*range(4, 12)]] * 2 + [[*range(12, 28)]] * 2


def test_stage_losses_make_the_first_stage_a_model_of_its_own():
    def first_stage(weight):
        d = fit(hierarchy="discrete", stage_weight=weight).predict_distribution(X)
        return np.abs(d.stage(1 / 3).sf(TIMES) - TRUTH).mean()

    assert first_stage(1.0) < 0.6 * first_stage(0.0)


def test_a_stage_is_a_whole_distribution():
    whole = fit(hierarchy="discrete").predict_distribution(X[:20])
    first = whole.stage(1 / 3)[:3]
    assert np.abs(first.sf(TIMES) - whole[:3].sf(TIMES)).max() > 0.05
    np.testing.assert_allclose(first.cdf(first.quantile([0.1])), 0.1, atol=1e-6)
    drawn = first.sample(5000, random_state=0)[:, :, None]
    np.testing.assert_allclose((drawn > TIMES).mean(axis=1), first.sf(TIMES), atol=0.025)


def test_continuous_gates_are_learned_and_scale_the_field():
    field = fit(hierarchy="continuous").flow_.field
    gates = field.hierarchy
    assert (gates.centre - torch.tensor([1, 3, 5]) / 6).abs().min() > 1e-3
    expected = torch.exp(-gates.log_sharpness.exp() * (S[:, None] - gates.centre) ** 2)
    np.testing.assert_allclose((field.schedule(S) / field.sigma(S))[..., [0, 4, 12]], expected)


def test_an_encoder_reads_signals_and_is_left_untouched():
    # The height of a spike, wherever it falls in the signal, sets the time.
    rng = np.random.default_rng(0)
    height, signals = rng.uniform(0, 3, 900), rng.normal(0, 0.1, (900, 1, 24))
    signals[np.arange(900), 0, rng.integers(24, size=900)] += height
    y = target(np.exp(-height) * rng.weibull(3, 900), np.ones(900))
    encoder = nn.Sequential(nn.Conv1d(1, 4, 3), nn.AdaptiveMaxPool1d(1), nn.Dropout(0.05))
    before = encoder[0].weight.clone()
    model = SurvivalFlow(encoder=encoder, members=2, max_steps=80, random_state=0)
    model.fit(signals[:600], y[:600])
    assert model.score(signals[600:], y[600:]) > metrics.concordance(y[600:], height[600:]) - 0.03
    assert torch.equal(encoder[0].weight, before)
    assert not torch.equal(model.flow_.encoder.copies[0][0].weight.float(), before)
    signals[3, 0, 5] = np.nan
    with pytest.raises(ValueError, match="row 3"):
        model.predict(signals)


@pytest.mark.parametrize("early_stopping", [True, False])
def test_an_encoder_is_in_training_mode_for_every_step(early_stopping):
    x, y = np.linspace(0, 1, 100)[:, None], target(np.arange(1, 101), np.ones(100))
    model = SurvivalFlow(encoder=nn.BatchNorm1d(1), members=1, max_steps=15, random_state=0)
    model.set_params(early_stopping=early_stopping).fit(x, y)
    assert model.flow_.encoder.copies[0].num_batches_tracked == 15


def test_an_encoder_may_take_tokens():
    words = np.random.default_rng(0).integers(10, size=(400, 3))
    y = target(1 + 5.0 * (words == 7).any(axis=1) + np.linspace(0, 1, 400), np.ones(400))
    model = SurvivalFlow(encoder=nn.EmbeddingBag(10, 4), members=1, max_steps=150, random_state=0)
    short, long = model.fit(words, y).predict_distribution([[1, 2, 3], [1, 7, 3]]).median()
    assert short < 2.5 and long > 5


def test_the_papers_model_has_its_sizes_and_learns():
    x, y, *_ = awkward("skewed", 500, seed=0)
    x = np.log(x)
    model = paper_flow("whas", random_state=0).set_params(max_steps=15).fit(x, y)
    shapes = [tuple(model.flow_.network.layer(i)[0].shape[1:]) for i in range(4)]
    assert shapes == [(12, 4), (12, 12), (12, 12), (32, 12)]
    d = model.predict_distribution(x[:100])
    assert metrics.concordance(y[:100], sampled_risk(d, 20, random_state=0)) > 0.6
    t = np.linspace(1, 8, 200)
    np.testing.assert_allclose(
        np.trapezoid(d[0].pdf(t), t), -np.diff(d[0].sf([1, 8]))[0], atol=5e-3
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hierarchy": "share"}, "hierarchy must be one of"),
        ({"members": 0}, "members must be a positive whole number"),
        ({"bases": "networks"}, "unless engine='torchdiffeq'"),
        ({"device": "cuda"}, "unless engine='torchdiffeq'"),
        ({"shared_until": 0.4}, "multiple of 1/6"),
        ({"solver_steps": 4}, "multiple of 6"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(**settings)


def test_progress_is_shown_only_on_request(capsys):
    fit(max_steps=10)
    assert capsys.readouterr() == ("", "")
    fit(max_steps=10, verbose=True)
    shown = capsys.readouterr().err
    assert "10 steps" in shown and "held-out log-likelihood" in shown


def test_a_steep_network_field_still_gives_falling_curves_whatever_the_batch():
    d = (
        paper_flow("rgbsg", random_state=0)
        .set_params(max_steps=3)
        .fit(X, Y)
        .predict_distribution(X[:3])
    )
    steepness = d.flow.field.steepest(d.flow.field.restrain(d.conditions))
    d.conditions *= (torch.tensor([5, 30, 90]) / steepness)[:, None]
    d, t = d.extrapolated(), np.geomspace(0.01, 100, 150)
    assert (np.diff(d.sf(t)) <= 1e-12).all()
    np.testing.assert_allclose(d[0].sf(t), d.sf(t)[:1], atol=1e-12)
