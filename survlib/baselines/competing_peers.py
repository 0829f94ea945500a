"""Other libraries' models of competing risks, which learn the incidences directly."""

from typing import Any

import numpy as np

from survlib.baselines.adaptor import Peer, Sample, bin_times
from survlib.baselines.networks import _mlp, _Network, _pycox, _seeded, _single
from survlib.baselines.peers import _seed
from survlib.distribution import Distribution
from survlib.distribution.competing_steps import CompetingSteps
from survlib.outcome import Floats, Outcome


class _CompetingPeer(Peer):
    supports = ("cause",)

    def _status(self, outcome: Outcome) -> np.ndarray:
        """0 where censored, and otherwise the cause's number, from 1."""
        if outcome.cause is None:
            raise ValueError(f"{type(self).__name__} needs target(time, event, cause=...).")
        self.causes_ = outcome.causes
        return np.select(
            [outcome.cause == c for c in self.causes_], range(1, len(self.causes_) + 1)
        )

    def _curves(self, edges: Floats, incidence: Floats) -> Distribution:
        """From ``incidence[cause, row, edge]``, filled in as the other peers' curves are."""
        falls = np.diff(incidence, prepend=0) / np.maximum(incidence.sum(axis=0)[:, -1:], 1)
        survival = np.maximum(1 - falls.sum(axis=0).cumsum(axis=1), 0)
        steps, end = self._interpolated(edges, survival), self.horizon_
        by_cause = dict(zip(self.causes_, falls, strict=True))
        return CompetingSteps(
            steps.times, steps.position[1:], by_cause, survival[:, -1], end, end, steps.tied
        )


class CompetingSurvivalBoost(_CompetingPeer):
    """hazardous' SurvivalBoost at its own defaults, seeded by ``random_state``.

    Its incidences can fall, so each is sorted. Fewer rounds than ``n_iter``'s 100 are for trials.
    """

    def __init__(self, n_iter: int = 100, random_state: int | None = None) -> None:
        self.n_iter = n_iter
        self.random_state = random_state

    def _fit(self, sample: Sample) -> None:
        import hazardous

        y = {"event": self._status(sample.outcome), "duration": sample.outcome.time}
        seed = _seed(self.random_state)
        model = hazardous.SurvivalBoost(
            n_iter=self.n_iter, show_progressbar=False, random_state=seed
        )
        with _seeded(seed):  # on large tables its trees draw from NumPy's global generator
            self.model_ = model.fit(sample.x, y)

    def _distribution(self, x: Floats) -> Distribution:
        edges = np.union1d(0.0, self.model_.time_grid_)
        chances = self.model_.predict_cumulative_incidence(x, edges)
        return self._curves(edges, np.sort(chances[:, 1:].transpose(1, 0, 2)))


class CompetingDeepHit(_CompetingPeer, _Network):
    """Lee et al.'s network for the chance of each cause in each bin of time.

    Its bins, layers, softened ranking loss, ``max_epochs`` and ``random_state`` are as in
    ``DeepHit``.
    """

    def _fit(self, sample: Sample) -> None:
        from torch import nn

        outcome, status = sample.outcome, self._status(sample.outcome)
        self.edges_, index = bin_times(outcome, int(np.clip(outcome.event.sum() // 20, 10, 50)))
        shape = len(self.causes_), len(self.edges_)

        def build() -> Any:
            layers = _mlp(sample.x.shape[1], shape[0] * shape[1])
            return self._model(nn.Sequential(layers, nn.Unflatten(1, shape)))

        self._train(build, sample, index, status)

    def _model(self, net: Any) -> Any:
        return _pycox().DeepHit(net, device="cpu", alpha=0.5, sigma=1.0)

    def _distribution(self, x: Floats) -> Distribution:
        with _seeded():
            chances = self._model(self.net_).predict_pmf(_single(x)).astype(float)
        return self._curves(self.edges_, chances.transpose(0, 2, 1).cumsum(axis=2))
