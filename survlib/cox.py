"""Cox's partial likelihood: the one routine behind ``Cox``, the censoring model and the scores.

Row i has the hazard h(t) exp(x_i · β), and is at risk on (entry, time]. Each event is compared with
the total risk of those at risk at its time. Ties follow Efron: the k-th of d tied events faces a
risk set from which k/d of each of them has gone. All of it takes time linear in the rows.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from survlib.outcome import Floats, Outcome

#: Weights can make one time stand for thousands of events; this many terms then stand for them.
MAX_TERMS_FOR_WEIGHT = 20
#: Log risks are kept within this of zero, so that their exponentials stay finite.
MAX_LOG_RISK = 100


class RiskSets:
    """Who is at risk at each event. A row of weight 3 counts as three rows.

    Attributes
    ----------
    times, events : ndarray
        The distinct event times, and the number of events at each.

    Examples
    --------
    With equal risks the baseline is Nelson and Aalen's estimate, here 1/4 and then 1/4 + 1/2.

    >>> outcome = Outcome(np.array([1.0, 2, 3, 4]), np.array([True, False, True, False]))
    >>> RiskSets(outcome).baseline(log_risk=np.zeros(4))
    array([0.25, 0.75])
    """

    def __init__(self, outcome: Outcome, weight: Floats | None = None) -> None:
        self.weight = np.ones(len(outcome)) if weight is None else weight
        self.event = outcome.event & (self.weight > 0)
        self.times, self._time_of_event = np.unique(outcome.time[self.event], return_inverse=True)
        self._sum_by_time = _summing(self._time_of_event, len(self.times))
        self.events = self._sum_by_time @ self.weight[self.event]

        # A row is at risk at the event times numbered first, ..., last - 1.
        entry = np.zeros(len(outcome)) if outcome.entry is None else outcome.entry
        first = np.where(entry > 0, np.searchsorted(self.times, entry, "right"), 0)
        last = np.searchsorted(self.times, outcome.time, "right")
        self._changes = _summing(last, len(self.times) + 1) - _summing(first, len(self.times) + 1)

        # The likelihood has one term for each event: its time, and how much of the tie has gone.
        rows = np.bincount(self._time_of_event)
        terms = np.clip(np.ceil(self.events), 1, np.maximum(rows, MAX_TERMS_FOR_WEIGHT)).astype(int)
        self._time_of_term = time = np.repeat(np.arange(len(terms)), terms)
        k = np.arange(len(time)) - (np.cumsum(terms) - terms)[time]
        # This is k/d, unless fewer terms stand for the d events.
        self._gone = np.maximum((k + 0.5) / terms[time] - 0.5 / self.events[time], 0)[:, None]
        self._term_weight = (self.events / terms)[time, None]
        self._sum_terms = _summing(time, len(self.times))

    def fit(self, x: Floats, penalty: float = 0.0) -> Floats:
        """The β that maximises the log likelihood less penalty × |β|² / 2. Standardise x first."""
        observed, size = self.weight * self.event, float(self.events.sum())

        def loss(beta: Floats) -> tuple[float, Floats]:
            risk, total, expected = self._expected(x @ beta)
            log_likelihood = self._log_likelihood(risk, total)
            gradient = (self.weight * expected[:, 0] - observed) @ x + penalty * beta
            return (penalty * float(beta @ beta) / 2 - log_likelihood) / size, gradient / size

        start = np.zeros(x.shape[1])
        if not (len(start) and len(self.times)):
            return start
        options = {"ftol": 1e-14, "gtol": 1e-9, "maxcor": 30, "maxiter": 1000}
        return minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x

    def covariance(
        self, x: Floats, beta: Floats, penalty: float = 0.0, subjects: np.ndarray | None = None
    ) -> Floats:
        """The covariance of β; Lin and Wei's robust one if ``subjects`` numbers repeat."""
        risk, total, expected = self._expected(x @ beta)
        weight = self.weight[:, None]
        mean = self._over_risk_set(risk * x) / total
        information = x.T @ (weight * expected * x) - mean.T @ (self._term_weight * mean)
        inverse = np.linalg.pinv(information + penalty * np.eye(len(beta)), 1e-12, hermitian=True)
        if subjects is None or subjects.max() + 1 == len(subjects):
            return inverse
        # Each row's share of the gradient; a subject's rows pull together.
        score = risk * self._over_events(mean / total) - expected * x
        mean_at_time = self._sum_terms @ (self._term_weight * mean) / self.events[:, None]
        score[self.event] += x[self.event] - mean_at_time[self._time_of_event]
        influence = _summing(subjects, subjects.max() + 1) @ (weight * score) @ inverse
        return influence.T @ influence + penalty * inverse @ inverse

    def log_likelihood(self, log_risk: Floats) -> float:
        """The log partial likelihood of any model's log risks."""
        risk, total, _ = self._expected(log_risk)
        return self._log_likelihood(risk, total)

    def baseline(self, log_risk: Floats) -> Floats:
        """The cumulative hazard at ``times`` of a subject whose log risk is zero."""
        _, total, _ = self._expected(log_risk)
        return np.cumsum(self._sum_terms @ (self._term_weight / total))

    def _log_likelihood(self, risk: Floats, total: Floats) -> float:
        own = self.weight[self.event] @ np.log(risk[self.event, 0])
        return float(own - np.vdot(self._term_weight, np.log(total)))

    def _expected(self, log_risk: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's risk, each term's total risk, and each row's expected number of events."""
        risk = relative_risk(log_risk)[:, None]
        # Late entry subtracts, and rounding must not take a total below the events' own share.
        total = np.maximum(self._over_risk_set(risk), (1 - self._gone) * self._over_tie(risk))
        return risk, total, risk * self._over_events(1 / total)

    def _over_tie(self, values: Floats) -> Floats:
        """For each term, the weighted sum of a value over the rows with an event at its time."""
        weighted = self.weight[self.event, None] * values[self.event]
        return (self._sum_by_time @ weighted)[self._time_of_term]

    def _over_risk_set(self, values: Floats) -> Floats:
        """For each term, the weighted sum of a value over the rows at risk.

        Going back in time, a row joins the sum at its exit and leaves it at its entry.
        """
        changes = self._changes @ (self.weight[:, None] * values)
        at_risk = np.cumsum(changes[:0:-1], axis=0)[::-1]
        return at_risk[self._time_of_term] - self._gone * self._over_tie(values)

    def _over_events(self, values: Floats) -> Floats:
        """For each row, the weighted sum of a value over the terms at which it was at risk."""
        weighted = self._term_weight * values
        running = np.pad(np.cumsum(self._sum_terms @ weighted, axis=0), ((1, 0), (0, 0)))
        total = self._changes.T @ running
        total[self.event] -= (self._sum_terms @ (self._gone * weighted))[self._time_of_event]
        return total


def relative_risk(log_risk: Floats) -> Floats:
    """exp(log risk), kept finite."""
    return np.exp(np.clip(np.asarray(log_risk, dtype=float), -MAX_LOG_RISK, MAX_LOG_RISK))


def _summing(index: np.ndarray, size: int) -> csr_array:
    """The matrix that adds up rows by their ``index``."""
    return csr_array((np.ones(len(index)), (index, np.arange(len(index)))), (size, len(index)))
