"""LightGBM on discrete hazards: the peer to beat on large tables with thresholds."""

import numpy as np

from survlib.baselines.adaptor import Peer, Sample, bin_times, stopping_rows
from survlib.distribution import Distribution, row_chunks
from survlib.distribution.hooks import Rows
from survlib.outcome import Floats

BINS, PATIENCE = 15, 20


class LightGBM(Peer):
    """Boosted trees that say, for a subject who reaches a bin of time, whether the event is in it.

    Each subject gives one row for each bin reached. The trees start from the pooled hazards, and
    stop early on a held-out fifth of the subjects.
    """

    def __init__(self, max_trees: int = 1000, random_state: int | None = None) -> None:
        self.max_trees = max_trees
        self.random_state = random_state

    def _fit(self, sample: Sample) -> None:
        import lightgbm

        rng, event = np.random.default_rng(self.random_state), sample.outcome.event
        self.edges_, last = bin_times(sample.outcome, BINS)
        events = np.bincount(last, event, len(self.edges_))
        at_risk = np.cumsum(np.bincount(last, minlength=len(self.edges_))[::-1])[::-1]
        self.pooled_ = np.log((events + 0.01) / (at_risk - events + 0.01))
        # The first edge is time zero, which is a bin only if events happen then.
        self.first_ = 0 if events[0] else 1

        def bins_reached(rows: Rows) -> lightgbm.Dataset:
            row, k = np.nonzero(np.arange(self.first_, len(self.edges_)) <= last[rows, None])
            row, k = rows[row], k + self.first_
            happened = event[row] & (k == last[row])
            inputs = np.column_stack([k, sample.x[row]])
            return lightgbm.Dataset(inputs, happened.astype(float), init_score=self.pooled_[k])

        train, held = map(bins_reached, stopping_rows(sample, rng, "LightGBM"))
        settings = {
            "objective": "binary",
            "learning_rate": 0.05,
            "num_leaves": int(np.clip(event.sum() // 100, 4, 31)),
            "min_data_in_leaf": 40,
            "lambda_l2": 10,
            "feature_fraction": 0.7,
            "early_stopping_round": PATIENCE,
            "seed": int(rng.integers(2**31)),
            "force_row_wise": True,
            "verbosity": -1,
        }
        self.booster_ = lightgbm.train(settings, train, self.max_trees, [held])

    def _distribution(self, x: Floats) -> Distribution:
        bins = np.arange(self.first_, len(self.edges_))
        survival = np.ones((len(x), len(self.edges_)))
        for rows in row_chunks(len(x), len(bins) * x.shape[1]):
            inputs = np.column_stack([np.tile(bins, len(x[rows])), x[rows].repeat(len(bins), 0)])
            lift = np.reshape(self.booster_.predict(inputs, raw_score=True), (-1, len(bins)))
            survival[rows, self.first_ :] = np.cumprod(
                1 / (1 + np.exp(lift + self.pooled_[bins])), 1
            )
        return self._interpolated(self.edges_, survival)
