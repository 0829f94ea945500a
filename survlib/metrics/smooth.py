"""The observed risk as a smooth function of the predicted risk, at one time.

Both are put on the scale log(-log(1 - risk)), the log of the cumulative hazard. There the observed
risk is regressed on the predicted: by a straight line for the calibration slope, and by a spline
for the calibration curve (Austin et al., 2020).

The regression is Cox's, as is usual, where the predicted curves have proportional hazards. Cox's
averages over all earlier times, so it would find fault with perfect curves of any other kind. For
those, and for a cause, it is a binomial regression of who is a case, with censoring weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from survlib.cox import RiskSets
from survlib.distribution import Distribution
from survlib.metrics.cases import for_one_cause
from survlib.metrics.censoring import fit_censoring
from survlib.outcome import Floats, Outcome
from survlib.times import rounded_up

#: The spline's knots, as quantiles of the predictions: Harrell's choice for three.
KNOTS = (0.1, 0.5, 0.9)
#: A chance this near 0 or 1 says "never" or "always".
CERTAIN = 1e-12
#: Keeps a coefficient finite where the predictions part the cases from the rest without error.
PENALTY = 1e-4
#: Hazard ratios that drift over time by less than this share are constant.
DRIFT = 0.02


class Snapshot:
    """The scored rows as of one time: what was predicted, and what had happened.

    Attributes
    ----------
    spared, log_hazard : ndarray
        Each row's predicted chance of not being a case, and the same on the regression's scale.
    outcome : Outcome
        The time to the event being scored, censored at the snapshot's time.
    case, weight : ndarray
        Who is a case, and how many subjects each row stands for.
    counted : ndarray
        The rows that the weighted ones stand for: all, unless some cannot be followed so long.
    """

    def __init__(
        self, outcome: Outcome, spared: Floats, time: float, cause: Any, X: Any, by_cox: bool
    ) -> None:
        self.spared, self.log_hazard = spared, to_log_hazard(spared)
        own = for_one_cause(outcome, cause)
        self.case = own.event & (own.time <= rounded_up(time))
        self.outcome = Outcome(np.minimum(own.time, rounded_up(time)), self.case)
        censoring = fit_censoring(outcome, None, X, "validate")
        self.weight, self.counted = censoring.weights_at(time), censoring.counted_at(time)
        self._risk_sets = RiskSets(self.outcome) if by_cox else None

    @property
    def informative(self) -> bool:
        """Whether there is both a case and a subject known to be spared."""
        return bool(self.weight[self.case].any() and self.weight[~self.case].any())

    def observed(self) -> float:
        """The share of cases: one minus Kaplan–Meier's estimate, or Aalen and Johansen's."""
        return float(np.average(self.case, weights=self.weight))

    def slope(self) -> float:
        """The calibration slope; NaN if every row has the same prediction."""
        if np.ptp(self.log_hazard) == 0:
            return np.nan
        return float(self._regress(self.log_hazard[:, None])[1][0])

    def curve(self) -> Callable[[Floats], Floats]:
        """The function from a predicted log cumulative hazard to the observed one."""
        knots = np.quantile(self.log_hazard, KNOTS)
        intercept, coefficients = self._regress(spline(self.log_hazard, knots))
        return lambda predicted: intercept + spline(predicted, knots) @ coefficients

    def _regress(self, terms: Floats) -> tuple[float, Floats]:
        """The intercept and coefficients of the observed log cumulative hazard on these terms."""
        # Terms made uncorrelated and of unit spread are fitted in a few steps. One that the
        # others determine, as when the predictions take only one or two values, drops out.
        centre = terms.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(terms.T)))
        kept = variances > max(1e-10 * variances.max(), 1e-20)
        rotation = axes[:, kept] / np.sqrt(variances[kept])
        x = (terms - centre) @ rotation

        if self._risk_sets is None:
            intercept, beta = _binomial_regression(x, self.case, self.weight)
        else:
            beta = self._risk_sets.fit(x, PENALTY)
            intercept = np.log(self._risk_sets.baseline(x @ beta)[-1])
        coefficients = rotation @ beta
        return float(intercept - centre @ coefficients), coefficients


def proportional_hazards(d: Distribution, outcome: Outcome, time: float) -> bool:
    """Whether every row is predicted to gather its hazard up to ``time`` at the same pace.

    The pace is read at the quartiles of the events so far, on curves that are clear of 0 and 1.
    """
    events = outcome.time[outcome.event & (outcome.time <= rounded_up(time))]
    survival = d.sf([*np.quantile(events, [0.25, 0.5, 0.75]), time])
    clear = survival[(survival[:, -1] > 1e-4) & (survival[:, -1] < 1 - 1e-4)]
    if not len(clear):
        return False
    share_gathered = np.log(clear[:, :-1]) / np.log(clear[:, -1:])
    return bool((np.ptp(share_gathered, axis=0) <= DRIFT * share_gathered.max(axis=0)).all())


def to_log_hazard(spared: Floats) -> Floats:
    """log(-log(1 - risk)). A risk of 0 or 1 is taken as a little beyond the most extreme other."""
    uncertain = spared[(spared > CERTAIN) & (spared < 1 - CERTAIN)]
    lowest = uncertain.min(initial=0.5) / 2
    highest = 1 - (1 - uncertain.max(initial=0.5)) / 2
    return np.log(-np.log(np.clip(spared, lowest, highest)))


def to_risk(log_hazard: Floats) -> Floats:
    """The way back."""
    return -np.expm1(-np.exp(np.minimum(log_hazard, 10)))


def spline(x: Floats, knots: Floats) -> Floats:
    """The two terms of a restricted cubic spline, which is straight outside its three knots."""
    first, middle, last = knots
    if not first < middle < last:  # too few distinct values to bend
        return x[:, None]
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bend = cubes @ [last - middle, first - last, middle - first]
    return np.column_stack([x, bend / (last - middle) / (last - first) ** 2])


def _binomial_regression(
    x: Floats, case: NDArray[np.bool_], weight: Floats
) -> tuple[float, Floats]:
    """Fit log(-log(1 - P(case))) = intercept + x · β to the weighted rows, by Fisher's scoring."""
    design = np.column_stack([np.ones(len(x)), x])
    beta = np.zeros(design.shape[1])
    beta[0] = np.log(-np.log(np.average(~case, weights=weight)))
    for _ in range(100):
        hazard = np.exp(np.clip(design @ beta, -30, 30))
        risk = -np.expm1(-hazard)
        gradient = design.T @ (weight * (case - risk) * hazard / risk) - PENALTY * beta
        curvature = weight * hazard**2 * (1 - risk) / risk
        information = (design.T * curvature) @ design + PENALTY * np.eye(len(beta))
        step = np.linalg.solve(information, gradient)
        beta += step / max(1, np.abs(step).max())  # a long step can overshoot
        if np.abs(step).max() < 1e-7:
            break
    return beta[0], beta[1:]
