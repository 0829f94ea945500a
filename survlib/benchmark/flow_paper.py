"""What the notebooks on the flow paper share: its model on a budget, and its risk score."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from survlib.covariates import familiar_rows
from survlib.distribution import Distribution
from survlib.flow import SurvivalFlow, paper_flow
from survlib.outcome import Target
from survlib.times import Floats

#: The paper's schemes by name, and the ``hierarchy`` setting of each.
SCHEMES = {"none": None, "shared": "shared", "discrete": "discrete", "continuous": "continuous"}


def rebuilt_flow(cohort: str, scheme: str, steps: int, random_state: int) -> SurvivalFlow:
    """The paper's model at ``cohort``'s sizes, with one of its ``SCHEMES``.

    It is slow, so it trains for at most ``steps`` steps, at twice ``paper_flow``'s rate.
    """
    model = paper_flow(cohort, random_state)
    return model.set_params(hierarchy=SCHEMES[scheme], max_steps=steps, learning_rate=0.02)


def try_schemes(model: SurvivalFlow, X: Any, y: Target) -> pd.Series:
    """The concordance of ``model`` under each scheme, on a fifth of the training rows X and y."""
    X_fit, X_held, y_fit, y_held = train_test_split(
        X, y, test_size=0.2, stratify=y["event"], random_state=0
    )
    scores = {}
    for scheme, hierarchy in SCHEMES.items():
        fitted = clone(model).set_params(hierarchy=hierarchy).fit(X_fit, y_fit)
        with familiar_rows():
            scores[scheme] = fitted.score(X_held, y_held)
    return pd.Series(scores)


def papers_risk(d: Distribution, random_state: int | None = None) -> Floats:
    """What the paper's ``sampled_risk`` of each row of ``d`` tends to as the draws grow.

    That risk is the chance that a row's time falls before the time of a row picked at random. So
    it is the row's CDF, averaged over the pooled times, for which 25 of their quantiles stand.
    ``random_state`` seeds the two draws a row from which those quantiles are read.
    """
    d = d.extrapolated()
    levels = (np.arange(25) + 0.5) / 25
    pooled = np.quantile(d.sample(2, random_state), levels, method="inverted_cdf")
    return d.cdf(pooled).mean(axis=1)
