"""Fitting the model that a split conformal system wraps, apart from its calibration rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator

from survlib.crossfit import fit_copy, hold_out, seeded, subject_numbers
from survlib.distribution.hooks import Rows
from survlib.outcome import Outcome


def fit_and_hold_out(
    estimator: Any,
    X: pd.DataFrame,
    outcome: Outcome,
    groups: ArrayLike | None,
    calibration_size: float,
    random_state: int | None,
) -> tuple[Any, Rows]:
    """A fitted model and the rows left to calibrate it: all of them, if it is frozen."""
    if isinstance(estimator, FrozenEstimator):
        return estimator, np.arange(len(X))
    if not 0 < calibration_size < 1:
        raise ValueError(
            f"calibration_size must be a share between 0 and 1, but is {calibration_size}. To "
            "calibrate a fitted model on every row, wrap it in sklearn.frozen.FrozenEstimator."
        )
    rng, subjects = np.random.default_rng(random_state), subject_numbers(groups, len(X))
    # The events are not shared out evenly: that would make calibration and test rows differ in law.
    train, calibration = hold_out(np.zeros(len(X), bool), subjects, calibration_size, rng)
    if not outcome.event[train].any():
        # The model cannot be fitted without an event, so one subject with one moves over.
        moving = subjects[calibration] == subjects[outcome.event.argmax()]
        train, calibration = np.append(train, calibration[moving]), calibration[~moving]
    if not len(calibration):
        raise ValueError("There are too few subjects both to train a model and to calibrate it.")
    y, own = outcome[train].to_target(), None if groups is None else subjects[train]
    return fit_copy(seeded(estimator, rng), X.iloc[train], y, groups=own), calibration
