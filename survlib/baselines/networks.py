"""pycox's networks: two layers of ``width`` units, stopped early on a held-out fifth."""

import copy
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np

from survlib.baselines.adaptor import Peer, ProportionalHazards, Sample, bin_times, stopping_rows
from survlib.distribution import Distribution
from survlib.outcome import Floats

PATIENCE = 10
LAYERS: dict[str, Any] = {"batch_norm": True, "dropout": 0.3}


class _Network(Peer):
    def __init__(
        self, max_epochs: int = 200, random_state: int | None = None, width: int = 64
    ) -> None:
        self.max_epochs = max_epochs
        self.random_state = random_state
        self.width = width

    def _train(
        self, build: Callable[[], Any], sample: Sample, labels: np.ndarray, status: Any = None
    ) -> None:
        """Fit the pycox model that ``build`` returns, and keep its best weights as ``net_``."""
        import torchtuples

        x, outcome = sample.x, sample.outcome
        rng = np.random.default_rng(self.random_state)
        train, held = stopping_rows(sample, rng, type(self).__name__)
        # Equal batches, large enough to hold events: pycox fails on one row, or on no event.
        batches = max(1, min(max(4, len(train) // 256), int(outcome.event[train].sum()) // 16))
        size = len(train) // batches
        status = _single(outcome.event) if status is None else status
        data = torchtuples.tuplefy(_single(x), (labels, status))
        best: dict[str, Any] = {"loss": np.inf, "epoch": 0}

        # torchtuples' own early stopping writes its checkpoints into the working folder.
        class KeepBest(torchtuples.callbacks.Callback):
            def on_epoch_end(self) -> bool:
                losses = self.model.val_metrics.scores["loss"]["score"]
                if losses[-1] < best["loss"] or len(losses) == 1:
                    net = copy.deepcopy(self.model.net)
                    best.update(loss=losses[-1], epoch=len(losses), net=net)
                return len(losses) - best["epoch"] >= PATIENCE

        with _seeded(int(rng.integers(2**31))), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Using a non-tuple sequence", module="torchtuples")
            model = build()
            model.optimizer = torchtuples.optim.Adam(0.01)
            model.fit(
                *data.iloc[train[: size * batches]],
                batch_size=size,
                epochs=self.max_epochs,
                callbacks=[KeepBest()],
                verbose=False,
                val_data=self._validation(data.iloc[held]),
            )
        self.net_, self.n_epochs_ = best["net"].eval(), best["epoch"]

    def _validation(self, data: Any) -> Any:
        return data


class DeepSurv(_Network, ProportionalHazards):
    """Katzman et al.'s Cox model with a network for the log risk."""

    def _fit_log_risk(self, sample: Sample) -> None:
        x, outcome = sample.x, sample.outcome

        def build() -> Any:
            return _pycox().CoxPH(_mlp(x.shape[1], 1, self.width, output_bias=False), device="cpu")

        # Only the order of the times matters, and ranks survive float32 in any unit.
        self._train(build, sample, _single(np.unique(outcome.time, return_inverse=True)[1]))

    def _log_risk(self, x: Floats) -> Floats:
        with _seeded():
            return _pycox().CoxPH(self.net_, device="cpu").predict(_single(x))[:, 0]


class CoxTime(_Network):
    """Kvamme et al.'s Cox model whose log risk also depends on time.

    Its baseline hazard, whose cost is rows by times, is computed on ``time_bins`` bins of time.
    None keeps every event time, as pycox does.
    """

    def __init__(
        self, max_epochs: int = 200, time_bins: int | None = 100, random_state: int | None = None
    ) -> None:
        super().__init__(max_epochs, random_state)
        self.time_bins = time_bins

    def _fit(self, sample: Sample) -> None:
        x, outcome = sample.x, sample.outcome

        def build() -> Any:
            net = _pycox().cox_time.MLPVanillaCoxTime(x.shape[1], [self.width] * 2, **LAYERS)
            return _pycox().CoxTime(net, device="cpu")

        def clock(time: Floats) -> np.ndarray:
            return _single(2 * np.log1p(time / (outcome.time.mean() or 1.0)) - 1)

        self._train(build, sample, clock(outcome.time))
        edges, index = bin_times(outcome, self.time_bins or len(outcome))
        order = np.argsort(index)
        binned = clock(edges[index[order]]), _single(outcome.event[order])
        model = _pycox().CoxTime(self.net_, device="cpu")
        with _seeded():
            self.baseline_ = model.compute_baseline_hazards(_single(x[order]), binned)
        self.edges_ = edges[np.searchsorted(clock(edges), self.baseline_.index)]

    def _validation(self, data: Any) -> Any:
        # The loss samples a control for each event: repeats steady it.
        return data.repeat(10).cat()

    def _distribution(self, x: Floats) -> Distribution:
        model = _pycox().CoxTime(self.net_, device="cpu")
        with _seeded():
            survival = model.predict_surv_df(_single(x), baseline_hazards_=self.baseline_)
        return self._interpolated(self.edges_, survival.to_numpy(float).T)


class LogisticHazard(_Network):
    """A network that gives the hazard in each of 10 to 50 bins of time, about 20 events a bin."""

    def _model(self, net: Any) -> Any:
        return _pycox().LogisticHazard(net, device="cpu")

    def _fit(self, sample: Sample) -> None:
        x, outcome = sample.x, sample.outcome

        self.edges_, index = bin_times(outcome, int(np.clip(outcome.event.sum() // 20, 10, 50)))
        self._train(
            lambda: self._model(_mlp(x.shape[1], len(self.edges_), self.width)), sample, index
        )

    def _distribution(self, x: Floats) -> Distribution:
        with _seeded():
            survival = self._model(self.net_).predict_surv(_single(x))
        return self._interpolated(self.edges_, survival.astype(float))


class DeepHit(LogisticHazard):
    """Lee et al.'s network for the probability of each bin, on ``LogisticHazard``'s bins.

    Its ranking loss is softened (sigma = 1), since a sharp one spoils the calibration.
    """

    def _model(self, net: Any) -> Any:
        return _pycox().DeepHitSingle(net, device="cpu", alpha=0.5, sigma=1.0)


def _pycox() -> Any:
    # On import pycox makes a data folder, inside site-packages unless it is given one.
    with patch.dict(os.environ, PYCOX_DATA_DIR=tempfile.gettempdir()), warnings.catch_warnings():
        import pycox.models
    return pycox.models


def _mlp(inputs: int, outputs: int, width: int = 64, **options: Any) -> Any:
    from torchtuples.practical import MLPVanilla

    return MLPVanilla(inputs, [width, width], out_features=outputs, **LAYERS, **options)


def _single(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, dtype=np.float32)


@contextmanager
def _seeded(seed: int = 0) -> Iterator[None]:
    """pycox draws from the global generators, even to predict: seed them, then put them back."""
    import torch

    state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
