"""The scale on which the flow sees time: an increasing map from t to a reading u, with no unit."""

import numpy as np

from survlib.outcome import Floats, Outcome


class Clock:
    """A smooth increasing curve in x = log(t - origin), through the knots ``(x, u)``.

    Beyond the knots it is straight, with slope ``tail``; so with one knot, as in the paper, it is
    standardised log time. Between knots it is a rational-quadratic spline (Gregory and Delbourgo,
    1982), which never falls and has an inverse in closed form.

    Times below ``floor`` read as ``floor``, which gives events at zero their probability.
    """

    def __init__(self, x: Floats, u: Floats, tail: float, floor: float, origin: float = 0) -> None:
        # One more knot at each end lets the spline join the straight lines without a corner.
        self.x = np.concatenate([x[:1] - 1, x, x[-1:] + 1])
        self.u = np.concatenate([u[:1] - tail, u, u[-1:] + tail])
        self.tail, self.floor, self.origin = tail, floor, origin
        self.secant = np.diff(self.u) / np.diff(self.x)
        # The harmonic mean follows the flatter neighbour, so a steep piece does not spill over.
        inner = 2 / (1 / self.secant[1:] + 1 / self.secant[:-1])
        self.slope = np.concatenate([[tail], inner, [tail]])
        self.bend = self.slope[1:] + self.slope[:-1] - 2 * self.secant

    def __call__(self, t: Floats) -> Floats:
        """The reading at each time."""
        k, f, beyond = _place(self._log(t), self.x)
        secant, slope, bend = self.secant[k], self.slope[k], self.bend[k]
        risen = f * (secant * f + slope * (1 - f)) / (secant + bend * f * (1 - f))
        return self.u[k] + np.diff(self.u)[k] * risen + self.tail * beyond

    def rate(self, t: Floats) -> Floats:
        """du/dt."""
        k, f, _ = _place(self._log(t), self.x)
        secant, bend = self.secant[k], self.bend[k]
        blend = self.slope[k + 1] * f**2 + 2 * secant * f * (1 - f) + self.slope[k] * (1 - f) ** 2
        du_dx = blend * (secant / (secant + bend * f * (1 - f))) ** 2
        elapsed = t - self.origin
        return np.divide(du_dx, elapsed, out=np.zeros_like(du_dx), where=elapsed > self.floor)

    def time(self, u: Floats) -> Floats:
        """The first time with each reading."""
        k, risen, beyond = _place(u, self.u)
        secant = self.secant[k]
        # The formula for ``risen`` rearranges to a f^2 + b f = c.
        b = self.slope[k] - risen * self.bend[k]
        a, c = secant - b, secant * risen
        f = 2 * c / (b + np.sqrt(np.maximum(b * b + 4 * a * c, 0)))
        with np.errstate(over="ignore"):
            elapsed = np.exp(self.x[k] + np.diff(self.x)[k] * f + beyond / self.tail)
        return self.origin + np.where(elapsed <= self.floor, 0.0, elapsed)

    def _log(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(t - self.origin, self.floor))


def _place(values: Floats, knots: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """Each value's piece k, the fraction f of the way through it, and any distance outside."""
    inside = values.clip(knots[0], knots[-1])
    k = np.searchsorted(knots[1:-1], inside)
    return k, (inside - knots[k]) / np.diff(knots)[k], values - inside


def rough_times(outcome: Outcome) -> tuple[Floats, float]:
    """One time a row to set a clock by, and the clock's floor.

    Events known only to lie in intervals are spread evenly through them. If some events are at
    zero, the floor is half the smallest positive time.
    """
    time = outcome.time
    if outcome.upper is not None:
        # Multiples of the golden ratio fill (0, 1) evenly, with no need of a seed.
        spread = np.arange(1, len(time) + 1) * (5**0.5 - 1) / 2 % 1
        time = time + spread * np.where(outcome.event, outcome.upper - time, 0).clip(0)
    if not time.any():
        raise ValueError("SurvivalFlow needs a positive time, but every time is zero.")
    events_at_zero = (outcome.event & (time == 0)).any()
    return time, time[time > 0].min() / 2 if events_at_zero else 0.0
