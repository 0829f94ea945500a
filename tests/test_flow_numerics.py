"""The kernel, the engines and the distribution, against calculus and each other."""

import copy

import numpy as np
import pytest
import torch
from awkward import awkward
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.stats import fisk, kstest, lognorm

from survlib import SurvivalFlow, target
from survlib.flow.additions.linear import ProportionalOdds
from survlib.flow.additions.ties import rounding_of_ties
from survlib.flow.clock import Clock
from survlib.flow.engines import Fused, Torchdiffeq
from survlib.flow.field import SplineField
from survlib.flow.hierarchies import Continuous, Discrete, Hierarchy, Shared
from survlib.flow.kernel import CELLS, RANGE, WIDTH, Heun
from survlib.flow.latent import LATENTS
from survlib.flow.likelihood import Observations, Spans, log_likelihood
from survlib.outcome import Outcome

HIERARCHIES = {
    "none": lambda: Hierarchy([4]),
    "shared": lambda: Shared(2, 0.5, 1.0),
    "discrete": lambda: Discrete([1, 1, 2], [1 / 3, 2 / 3, 1], 0),
    "continuous": lambda: Continuous([1, 1, 2], 2),
}


def problem(hierarchy="none", size=1.0, seed=0):
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        field = SplineField(HIERARCHIES[hierarchy](), 2).double()
        return field, size * torch.randn(2, 3, 4).double(), 3 * torch.randn(2, 3, 5).double()


@pytest.fixture(scope="module", params=["skewed", "zeros", "point mass"])
def d(request):
    x, y, *_ = awkward(request.param, 600, seed=0)
    model = SurvivalFlow(max_steps=60, random_state=0).fit(x, y)
    return model.predict_distribution(x[:4]).extrapolated()


def every_kind_of_row():
    """Censored, exact, interval, left-censored, and exact after late entry; the clock is log t."""
    time, upper = np.array([2.0, 3, 1, 0, 4]), np.array([np.inf, 3, 5, 2, 4])
    outcome = Outcome(time, upper < np.inf, np.array([0, 0, 0.5, 0, 2]), upper)
    clock = Clock(np.zeros(1), np.zeros(1), tail=1, floor=0)
    return Observations.of(Spans.of(outcome), np.array([1, 2, 1, 3, 1.0]), clock)


@pytest.mark.parametrize(("latent", "law"), [("logistic", fisk(1)), ("normal", lognorm(1))])
def test_the_likelihood_of_every_kind_of_row(latent, law):
    rows = every_kind_of_row()
    ours = log_likelihood(LATENTS[latent], rows.readings, 0 * rows.readings, rows)
    # On the clock, a density is t times that in time.
    terms = [law.sf(2), 3 * law.pdf(3), (law.sf(1) - law.sf(5)) / law.sf(0.5), law.cdf(2)]
    terms.append(4 * law.pdf(4) / law.sf(2))
    assert float(ours) == pytest.approx(np.log(terms) @ rows.weight.numpy(), rel=1e-5)


def test_the_linear_starts_score_is_the_likelihoods_gradient():
    rows, shift = every_kind_of_row(), torch.linspace(-1, 1, 5).requires_grad_()
    z = rows.readings + shift[:, None]
    log_likelihood(LATENTS["logistic"], z, 0 * z, rows).backward()
    score, _ = ProportionalOdds(rows, unit=1, worth=1).derivatives(shift.detach().numpy())
    np.testing.assert_allclose(score, shift.grad, atol=1e-5)


def test_a_crowd_fills_the_gap_before_it_and_other_ties_one_unit():
    outcome = Outcome(np.array([1.0, 2, 6, 12, 9, 5.5]), np.array([1, 1, 1, 1, 0, 0], bool))
    rounding = rounding_of_ties(outcome, count=np.array([2, 1, 2, 5, 1, 1]))
    assert rounding.widen(Spans.of(outcome)).start.tolist() == [0, 1, 5, 6, 6, 5]
    assert not len(rounding_of_ties(outcome, count=np.ones(6)).ends)


def test_kernel_passes_gradcheck():
    field, pi, u = problem()
    sigma, g = field.sigma(torch.tensor([0.2, 0.7]).double()), field.coefficients()
    inputs = [t.detach().requires_grad_() for t in (pi, sigma, g, u)]
    assert torch.autograd.gradcheck(Heun.apply, [*inputs, -0.1])


def test_kernel_solves_a_linear_field_as_heun_should():
    # Coefficients on a line give v(z) = a z, so each step multiplies z by 1 + a + a^2 / 2.
    a, line = -0.3, (torch.arange(WIDTH).double() - 1) * 2 * RANGE / CELLS - RANGE
    u = torch.linspace(-5, 5, 450).double()[None, None]
    ones = torch.ones(1, 6, 1).double()
    z, log_slope = Heun.apply(ones[:, :1], ones, line[None, None], u, a)
    np.testing.assert_allclose(z, u * (1 + a + a * a / 2) ** 6, atol=1e-6)
    np.testing.assert_allclose(log_slope, 6 * np.log(1 + a + a * a / 2), atol=1e-6)


def test_bases_are_scipys_b_splines():
    field, pi, z = problem()
    value, slope = (v.detach()[0, 0] for v in field.velocity(pi, z))
    knots = (np.arange(WIDTH + 4) - 3) * 2 * RANGE / CELLS - RANGE
    spline = BSpline(knots, (pi @ field.coefficients()).detach()[0, 0], 3)
    inside = z[0, 0].clamp(-RANGE, RANGE)
    np.testing.assert_allclose([value, slope], [spline(inside), spline(inside, 1)], atol=1e-9)


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
def test_engines_agree_on_values_and_gradients_as_steps_shrink(hierarchy):
    field, pi, u = problem(hierarchy)
    pi.requires_grad_()

    def solve(engine):
        z, log_slope = engine(field, field.restrain(pi), u, 1, 0)
        gradients = torch.autograd.grad((z.sin() + log_slope).sum(), [pi, *field.parameters()])
        return torch.cat([v.detach().flatten() for v in (z, log_slope, *gradients)])

    adjoint = solve(Torchdiffeq(tolerance=1e-6))
    coarse, fine = ((solve(Fused(steps)) - adjoint).abs().max() for steps in (6, 192))
    assert fine < 3e-3 and fine < coarse / 10


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(list(HIERARCHIES)), st.integers(0, 10**6), st.integers(-1, 8))
def test_the_map_increases_whatever_pi_is(hierarchy, seed, power):
    field, pi, _ = problem(hierarchy, 10.0**power, seed)
    field.requires_grad_(False).level += 10
    u = torch.linspace(-9, 9, 2000).double().expand(2, 3, -1)
    z, log_slope = Fused()(field, field.restrain(pi), u, 1, 0)
    assert (z.diff() > 0).all() and log_slope.isfinite().all()


def test_density_integrates_to_the_cdf(d):
    edges = np.unique([1e-6, d.clock.floor or 1e-6, *np.exp(d.clock.x), 60])
    edges = np.geomspace(edges[:-1], edges[1:], 40).T.ravel()
    edges = np.unique(np.r_[edges, *d.rounding])
    nodes, weights = np.polynomial.legendre.leggauss(5)
    half = np.diff(edges)[:, None] / 2
    density = d.pdf((edges[:-1, None] + half * (1 + nodes)).ravel()).reshape(len(d), -1, 5)
    area = (density * half * weights).sum(axis=2).cumsum(axis=1)
    fall, level = d.cdf(edges[1:]) - d.cdf(edges[:1]), d.rounding.round_up(edges[1:]) == edges[1:]
    np.testing.assert_allclose(area[:, level], fall[:, level], atol=1e-6)  # not within a step


def test_quantiles_invert_the_cdf(d):
    q = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 0.999999])
    t = d.quantile(q)
    assert (d.cdf(t) >= q - 1e-7).all() and (d.cdf(t * (1 - 1e-8) - 1e-300) <= q + 1e-7).all()
    assert (d.quantile([0, 1]) == [0, np.inf]).all()
    assert (d.sf([-1, np.inf]) == [1, 0]).all()


def test_samples_follow_the_cdf(d):
    draws = d.sample(3000, random_state=0)
    p = d[np.arange(4).repeat(3000)].p_value(draws.ravel(), random_state=1)
    assert kstest(p, "uniform").pvalue > 0.001
    np.testing.assert_array_equal(draws, d.sample(3000, random_state=0))


def test_restricted_mean_is_the_area(d):
    for until in (2.0, 15.0, 300.0):
        t = np.linspace(0, until**0.5, 20_000) ** 2
        np.testing.assert_allclose(d.restricted_mean(until), np.trapezoid(d.sf(t), t), rtol=1e-3)


def test_conditioning_works_far_into_the_tail(d):
    later = d.given_survival(1e4)
    np.testing.assert_allclose(later.sf(later.median()[:, None]), 0.5, atol=1e-6)


def test_leaving_out_the_slopes_moves_no_point(d):
    u = torch.linspace(-9, 9, 301, dtype=torch.float64)[None, None]
    z, _ = d.flow.to_latent(d.conditions, u)
    torch.testing.assert_close(d.flow.latent_of(d.conditions, u), z, rtol=0, atol=1e-12)


def test_a_fitted_flow_gives_the_same_curves_on_the_other_engine(d):
    other = copy.deepcopy(d)
    other.flow.engine = Torchdiffeq(tolerance=1e-3)
    np.testing.assert_allclose(other.sf([1, 4, 9]), d.sf([1, 4, 9]), atol=3e-3)
    np.testing.assert_allclose(other.cdf(other.quantile([0.95])), 0.95, atol=1e-6)


@pytest.mark.parametrize("kind", ["skewed", "whole years", "zeros"])
def test_results_depend_on_neither_batch_nor_unit_and_repeat(kind):
    x, y, times, _ = awkward(kind, 400, seed=1)

    def fit(unit, seed=0):
        model = SurvivalFlow(max_steps=40, random_state=seed)
        return model.fit(x, target(y["time"] * unit, y["event"]))

    model = fit(1)
    d = model.predict_distribution(x)
    alone = model.predict_distribution(x[[300]])
    np.testing.assert_allclose(alone.sf(times), d.sf(times)[[300]], rtol=1e-12)
    np.testing.assert_allclose(alone.lower_bound(0.7), d.lower_bound(0.7)[[300]], rtol=1e-12)
    np.testing.assert_array_equal(fit(1).predict(x), model.predict(x))
    assert not np.array_equal(fit(1, seed=1).predict(x), model.predict(x))
    in_seconds = fit(3.15e7).predict_distribution(x)
    np.testing.assert_allclose(in_seconds.sf(times * 3.15e7), d.sf(times), atol=1e-4)
    with pytest.warns(UserWarning, match="outside its training range"):
        far = model.predict_distribution(np.vstack([x[:5] * 1e9, x[:5] + 10]))
    far = far.extrapolated().sf(np.linspace(0, 99, 999))
    assert (np.diff(far) <= 0).all() and ((far >= 0) & (far <= 1)).all()
