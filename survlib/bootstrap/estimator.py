"""Bootstrap: fit a model, and refit it to resampled subjects."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from survlib import crossfit
from survlib.bootstrap.banded import Banded, Refits, measure_drift
from survlib.bootstrap.resampling import Resampler, as_table, take_rows
from survlib.distribution import Distribution
from survlib.estimator import SurvivalEstimator, predict_distribution
from survlib.outcome import Target
from survlib.parallel import in_parallel

#: The drift is measured on at most this many training rows.
DRIFT_ROWS = 300


class Bootstrap(SurvivalEstimator):
    """Any survival model, with ``band``: how sure it is of each subject's curve.

    The curves are those of the model fitted to all the rows. It is also refitted to subjects drawn
    with replacement, and the band is Student's t times the refits' root-mean-square distance from
    the full fit, plus an allowance for bias.

    A subject who is drawn twice counts as two, on purpose. A model that stops early on held-out
    subjects then meets their copies there, trains longer, and smooths less. So the refits stray
    towards whatever the full fit smoothed away, and the band takes in that bias. It cannot take in
    a shape that the model is unable to express, such as a curved effect in ``Cox``.

    Parameters
    ----------
    estimator
        A model with survival curves: ours, scikit-survival's, or a Pipeline of either. Causes,
        entry times, intervals, weights and groups are passed on to it.
    refits
        Fewer are quicker, and give wider and noisier bands.
    random_state
        Seeds the resampling, the refits, and a model that has no seed of its own.
    n_jobs
        Refits to run at once, in separate processes.
    verbose
        Show a progress bar on standard error.

    Attributes
    ----------
    estimator_
        The model fitted to all the rows.
    refits_ : Refits
        The refitted ``models``, and what the band needs to know of them.

    Examples
    --------
    >>> from survlib import KaplanMeier, target
    >>> y = target(np.arange(1, 101), np.ones(100))
    >>> d = Bootstrap(KaplanMeier(), random_state=0).fit(None, y).predict_distribution([[0]])
    >>> low, high = d.band(50)
    >>> bool(0.3 < low[0] < d.sf(50)[0] < high[0] < 0.7)
    True
    """

    supports = ("entry", "upper", "cause", "sample_weight")

    def __init__(
        self,
        estimator: Any,
        refits: int = 20,
        random_state: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.refits = refits
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model and its refits. With ``groups``, a subject's rows are drawn together."""
        self._check_settings()
        outcome, weight = self._start_fit(X, y, sample_weight, groups)
        table = pd.DataFrame(index=range(len(y))) if X is None else as_table(X)
        self.columns_ = getattr(table, "columns", None)
        subjects = None if groups is None else crossfit.subject_numbers(groups, len(y))
        resampler = Resampler(
            table, outcome.to_target(), weight, subjects, sample_weight is not None
        )

        rng = np.random.default_rng(self.random_state)
        self.estimator_ = crossfit.fit_copy(
            crossfit.seeded(self.estimator, rng), *resampler.whole()
        )
        calls = ((_reseeded(self.estimator, rng), *resampler.draw(rng)) for _ in range(self.refits))
        title = "Bootstrap" if self.verbose else None
        models = in_parallel(crossfit.fit_copy, calls, self.n_jobs, title, self.refits)

        some = take_rows(table, rng.choice(len(y), DRIFT_ROWS, p=weight / weight.sum()))
        times = np.unique(np.append(self.risk_times_, self.horizon_))
        drift = measure_drift(self.estimator_, models, some, times, self.trusted_from_)
        self.refits_ = Refits(models, resampler.subject_count(), times, drift)
        return self

    def predict_distribution(self, X: Any) -> Distribution:
        """The full fit's distribution of each row, with ``band``."""
        check_is_fitted(self, "refits_")
        table = as_table(X, self.columns_).copy()  # the band reads it later
        d = predict_distribution(self.estimator_, table)
        return self._finish(Banded(d, self.refits_, table, d.follow_up), X)

    def _check_settings(self) -> None:
        crossfit.require_curves(self.estimator, "Bootstrap")
        if not isinstance(self.refits, int | np.integer) or self.refits < 2:
            raise ValueError(f"refits must be a whole number, at least 2, but is {self.refits!r}.")
        crossfit.require_unfrozen(self, "Bootstrap refits the model")


def _reseeded(estimator: Any, rng: np.random.Generator) -> Any:
    """A copy with seeds of its own, so that the band takes in the luck of the fit too."""
    seeds = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    return crossfit.seeded(clone(estimator).set_params(**dict.fromkeys(seeds)), rng)
