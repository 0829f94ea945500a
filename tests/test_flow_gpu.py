"""Training on a GPU gives the CPU's flow. Skipped where there is none."""

import numpy as np
import pytest
import torch
from awkward import awkward
from torch import nn

from survlib import SurvivalFlow, target

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
X, Y, TIMES, _ = awkward("cured", 400, seed=0)
SHORT = {"engine": "torchdiffeq", "members": 2, "max_steps": 12, "random_state": 0}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hierarchy": "shared"},
        {"hierarchy": "discrete", "stage_weight": 1.0},
        {"hierarchy": "continuous", "early_stopping": False},
        {"bases": "networks", "latent": "normal", "plain": True},
        {"encoder": nn.Linear(X.shape[1], 4)},
    ],
)
def test_the_gpu_learns_what_the_cpu_does(settings):
    time, event = Y["time"], Y["event"]
    y = target(time, event, entry=time / 10, upper=np.where(event, 1.2 * time, np.inf))
    weight = 1 + np.arange(len(y)) % 2

    def curves(**more):
        model = SurvivalFlow(**SHORT | settings | more).fit(X, y, weight)
        return model.predict_distribution(X).sf(TIMES)

    on_cpu = curves()
    learned = np.abs(on_cpu - curves(max_steps=1)).mean()
    assert np.abs(curves(device="cuda") - on_cpu).mean() < learned / 10


def test_dropout_on_the_gpu_is_seeded_and_leaves_global_random_state_alone():
    encoder = nn.Sequential(nn.Linear(X.shape[1], 8), nn.Dropout(0.5)).cuda()
    before = torch.get_rng_state(), torch.cuda.get_rng_state()
    model = SurvivalFlow(**SHORT, encoder=encoder, device="cuda")
    np.testing.assert_allclose(model.fit(X, Y).predict(X), model.fit(X, Y).predict(X), atol=1e-5)
    assert all(map(torch.equal, before, (torch.get_rng_state(), torch.cuda.get_rng_state())))
    assert not any(tensor.is_cuda for tensor in model.flow_.state_dict().values())
