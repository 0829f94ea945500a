"""What the notebooks on the flow paper share: its model on a budget, and its risk score."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from survlib.covariates import familiar_rows
from survlib.distribution import Distribution
from survlib.flow import SurvivalFlow, paper_flow
from survlib.outcome import Target
from survlib.times import Floats

#: Each scheme's ``hierarchy``, and its share of the training steps. A step of a hierarchy costs
#: about four without one, so all cost about the same but "none, briefly", which shows what a
#: hierarchy adds step for step.
SCHEMES = {
    "none": (None, 1),
    "none, briefly": (None, 1 / 4),
    "shared": ("shared", 1 / 4),
    "discrete": ("discrete", 1 / 4),
    "continuous": ("continuous", 1 / 4),
}


def rebuilt_flow(cohort: str, scheme: str, steps: int, random_state: int) -> SurvivalFlow:
    """The paper's model at ``cohort``'s sizes, under one of the ``SCHEMES``.

    It is slow, so it trains for at most its share of ``steps``, at twice ``paper_flow``'s rate.
    """
    hierarchy, share = SCHEMES[scheme]
    model = paper_flow(cohort, random_state)
    return model.set_params(hierarchy=hierarchy, max_steps=ceil(share * steps), learning_rate=0.02)


def try_schemes(cohort: str, steps: int, X: Any, y: Target) -> pd.Series:
    """Each scheme's ``rebuilt_flow``, scored on a held-out fifth of the training rows X and y."""
    X_fit, X_held, y_fit, y_held = train_test_split(
        X, y, test_size=0.2, stratify=y["event"], random_state=0
    )
    concordance = {}
    for scheme in SCHEMES:
        model = rebuilt_flow(cohort, scheme, steps, random_state=0).fit(X_fit, y_fit)
        with familiar_rows():
            concordance[scheme] = model.score(X_held, y_held)
    return pd.Series(concordance)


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
