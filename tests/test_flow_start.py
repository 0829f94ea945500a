"""Where the members start, and which weights they keep."""

import copy

import numpy as np
import pytest
import torch
from scipy.special import logit

from survlib import SurvivalFlow, target
from survlib.benchmark import law_split
from survlib.datasets.shapes import SHAPES
from survlib.flow import additions
from survlib.flow.additions.bends import start_with_bends
from survlib.flow.layers import Network
from survlib.flow.training import StoppingRule


def linear_members(model):
    last_weight, _ = model.flow_.network.layer(-1)
    return (last_weight == 0).all(2).all(1)


def test_bends_take_one_column_of_numbers_each_and_lie_within_its_range():
    torch.manual_seed(0)
    x = torch.column_stack([5 + torch.rand(99), torch.arange(99) % 2, torch.rand(99) - 9])
    network = Network(5, [3, 32, 4], torch.relu)
    before = network.layer(0)[0].detach().clone()
    start_with_bends(network, x)
    weight, bias = (parameter.detach() for parameter in network.layer(0))
    assert weight[:3, :12].abs().sum(1).tolist() == [[6, 0, 6]] * 3
    before_activation = (weight @ x.T + bias)[:3, :12]
    assert (before_activation.amin(2) <= 0).all() and (before_activation.amax(2) >= 0).all()
    assert weight[3:].equal(before[3:]) and weight[:, 12:].equal(before[:, 12:])


def test_a_member_that_overfits_at_once_becomes_its_whole_linear_fit():
    law, rows = SHAPES["wide and linear"]
    split = law_split(law, rows, seed=50)
    model = SurvivalFlow(members=2, random_state=0).fit(split.X_train, split.y_train)
    assert linear_members(model).all()
    size = model.flow_.skip.norm(dim=(1, 2))
    assert size[1] > size[0] / 2 > 0  # it had started with none of it


def test_a_linear_member_has_proportional_odds():
    law, rows = SHAPES["wide and linear"]
    split = law_split(law, rows, seed=50)
    model = SurvivalFlow(members=1, random_state=0).fit(split.X_train, split.y_train)
    log_odds = logit(model.predict_distribution(split.X_train[:2]).sf([0.5, 1, 2]))
    gaps = log_odds[0] - log_odds[1]
    assert abs(gaps[0]) > 0.01 and gaps == pytest.approx(gaps[0])


def test_falling_back_lowers_the_error_on_wide_linear_tables(monkeypatch):
    law, rows = SHAPES["wide and linear"]

    def error(seed):
        split = law_split(law, rows, seed)
        model = SurvivalFlow(random_state=0).fit(split.X_train, split.y_train)
        return law.curve_error(split.X_test, model.predict_distribution(split.X_test))

    with_it = sum(map(error, range(50, 54)))
    monkeypatch.setattr(additions, "as_linear", lambda flow, _: copy.deepcopy(flow))
    assert with_it < 0.95 * sum(map(error, range(50, 54)))


def test_no_member_falls_back_where_risk_is_not_linear():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = target(np.exp(X[:, 0] * X[:, 1]) * rng.weibull(2, 1000), np.ones(1000))
    assert not linear_members(SurvivalFlow(random_state=0).fit(X, y)).any()


def test_each_ensemble_stops_in_its_own_time_and_stays_stopped():
    rule, last_step = StoppingRule(torch.zeros(4), 2, held_rows=100, subjects=500), np.zeros(4)
    for step in range(10, 101, 10):
        last_step[rule.learning.numpy()] = step
        rule.note(step, torch.tensor([step, 0.0, step > 60, 0.0]))
    assert last_step.tolist() == [100, 100, 40, 40]
