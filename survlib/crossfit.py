"""Keep rows from a model so that they can judge it: folds, hold-outs, and the copies they fit.

Rows of one subject say much the same thing, so a subject is always kept or held out whole.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import has_fit_parameter

from survlib.covariates import Covariates, familiar_rows
from survlib.distribution import Distribution, Gathered
from survlib.distribution.hooks import Rows
from survlib.estimator import SurvivalEstimator, predict_distribution
from survlib.outcome import Floats, Target
from survlib.parallel import in_parallel


def subject_numbers(groups: ArrayLike | None, rows: int) -> Rows:
    """Each row's subject, numbered from 0. A row without a label is a subject of its own.

    Examples
    --------
    >>> subject_numbers(["ann", "bo", None, "ann", None], 5)
    array([0, 1, 2, 0, 3])
    """
    if groups is None:
        return np.arange(rows)
    if np.shape(groups) != (rows,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but y has {rows} rows.")
    numbers = pd.factorize(pd.Series(groups))[0]
    unlabelled = numbers < 0
    numbers[unlabelled] = numbers.max() + 1 + np.arange(unlabelled.sum())
    return numbers


def turns(event: np.ndarray, subjects: Rows, rng: np.random.Generator) -> Rows:
    """Shuffle the subjects into a queue, those with an event first; each row's place in it.

    Dealing from this queue gives every share its due of the events. If ``event`` numbers their
    kinds from 1, it does so for each kind, and a subject with several queues with the highest.
    """
    kind = np.zeros(subjects.max() + 1)
    np.maximum.at(kind, subjects, event.astype(float))
    place = np.empty(len(kind), np.intp)
    place[np.lexsort((rng.random(len(place)), -kind))] = np.arange(len(place))
    return place[subjects]


def deal_folds(
    event: NDArray[np.bool_], subjects: Rows, count: int, rng: np.random.Generator
) -> Rows:
    """Each row's fold, from 0 to ``count`` - 1."""
    if len(np.unique(subjects[event])) < 2:
        raise ValueError(
            "Cross-fitting needs events in at least two rows (two groups, if given), so that "
            "every fold model has one to learn from. KaplanMeier needs only one."
        )
    return turns(event, subjects, rng) % count


def hold_out(
    event: NDArray[np.bool_], subjects: Rows, share: float, rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """Shuffled rows to train on, and those of an evenly spaced ``share`` of the queue to hold out.

    The first subject in the queue is held out, so there is an event to judge by.
    """
    place = turns(event, subjects, rng)
    held = np.ceil((place + 1) * share - 1e-9) > np.ceil(place * share - 1e-9)
    return rng.permutation(np.flatnonzero(~held)), np.flatnonzero(held)


def final_step(model: Any) -> Any:
    """The model inside any pipelines, searches and freezers."""
    if isinstance(model, Pipeline):
        return final_step(model[-1])
    if isinstance(model, FrozenEstimator) or hasattr(model, "refit"):
        return final_step(model.estimator)
    return model


def require_curves(estimator: Any, who: str) -> None:
    """Refuse a model without survival curves before any time is spent on fitting it."""
    model = final_step(estimator)
    if not (hasattr(model, "predict_distribution") or hasattr(model, "predict_survival_function")):
        raise TypeError(
            f"{who} needs a model that gives survival curves, and {type(model).__name__} does "
            "not. MondrianCPS takes regressors and risk scores."
        )


def require_unfrozen(wrapper: Any, why: str) -> None:
    """Refuse a wrapper with a frozen part; ``why`` says what would have been fitted."""
    if any(isinstance(part, FrozenEstimator) for part in wrapper.get_params().values()):
        raise ValueError(f"{why}, which a FrozenEstimator forbids. Pass the model itself.")


def seeded(estimator: Any, rng: np.random.Generator) -> Any:
    """An unfitted copy, seeded from ``rng`` wherever it has no seed of its own."""
    model = clone(estimator)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return model.set_params(**{name: int(rng.integers(2**31)) for name in unseeded})


def to_be_averaged(estimator: Any) -> Any:
    """An unfitted copy that knows its predictions will be averaged with those of others."""
    model = clone(estimator)
    if isinstance(final := final_step(model), SurvivalEstimator):
        final._prepare_to_be_averaged()
    return model


def fit_copy(
    estimator: Any,
    X: pd.DataFrame,
    y: Target,
    sample_weight: Floats | None = None,
    groups: Rows | None = None,
) -> Any:
    """A copy fitted to the target or, if it is a regressor, to the observed times.

    Other libraries' models get the table as a numeric matrix, unless they come in a Pipeline,
    which is then trusted to prepare it. ``groups`` reach a model only if it takes them.
    """
    model, final = clone(estimator), final_step(estimator)
    if not isinstance(final, SurvivalEstimator) and "entry" in (y.dtype.names or ()):
        raise ValueError(
            f"{type(final).__name__} cannot use entry times, and ignoring them would overstate "
            "survival. SurvivalFlow, Cox and KaplanMeier can."
        )
    searched = model.estimator if hasattr(model, "refit") else model
    if not isinstance(searched, Pipeline | SurvivalEstimator):
        model = make_pipeline(Covariates(), model)

    extras: dict[str, Any] = {}
    if sample_weight is not None:
        if not has_fit_parameter(final, "sample_weight"):
            raise ValueError(
                f"{type(final).__name__} cannot use sample weights. "
                "SurvivalFlow, Cox and KaplanMeier can."
            )
        extras[_route(model) + "sample_weight"] = sample_weight
    # A search would keep the groups for its own folds, and by default ignore them.
    if groups is not None and has_fit_parameter(final, "groups") and not hasattr(model, "refit"):
        extras[_route(model) + "groups"] = groups
    # scikit-survival's IPCRidge calls itself a regressor, but takes a censored target.
    on_times = is_regressor(final) and not hasattr(final, "_predict_risk_score")
    with familiar_rows():
        return model.fit(X, y["time"] if on_times else y, **extras)


def fit_folds(
    estimator: Any,
    X: pd.DataFrame,
    y: Target,
    folds: Rows,
    rng: np.random.Generator,
    n_jobs: int | None = None,
    groups: Rows | None = None,
    progress: str | None = None,
) -> list[Any]:
    """One fitted copy per fold; number k does not see fold k.

    They are fitted ``n_jobs`` at a time, unless the model can fit them all at once more quickly.
    """
    count = folds.max() + 1
    calls = (
        (seeded(estimator, rng), X[own], y[own], None, None if groups is None else groups[own])
        for own in (folds != fold for fold in range(count))
    )
    even = np.ptp(np.bincount(folds)) <= 1 + len(folds) / 20
    if even and isinstance(estimator, SurvivalEstimator) and estimator._is_quicker_together(X, y):
        with familiar_rows():
            return estimator._fit_together(calls, verbose=bool(progress))
    return in_parallel(fit_copy, calls, n_jobs, progress, count)


def out_of_fold(models: Sequence[Any], folds: Rows, X: pd.DataFrame) -> Distribution:
    """Each row's distribution from the model that did not see its fold."""
    used, part = np.unique(folds, return_inverse=True)
    with familiar_rows():
        parts = [predict_distribution(models[fold], X[folds == fold]) for fold in used]
    d = Gathered(parts, part, pd.Series(folds).groupby(folds).cumcount().to_numpy())
    d.index = X.index
    return d


def _route(model: Any) -> str:
    """The prefix that takes an argument of ``fit`` through pipelines to the model inside."""
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{_route(model[-1])}"
    return _route(model.estimator) if hasattr(model, "refit") else ""
