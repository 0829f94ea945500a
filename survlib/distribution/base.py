"""The public methods of a distribution, written once over the hooks, and the views they return."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survlib.distribution import display
from survlib.distribution.hooks import NOTHING_KNOWN, TINY, Hooks, Rows, Seed, column
from survlib.refusals import check_row_order
from survlib.times import Floats, as_times, just_before, rounded_up

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A curve this low at the end of follow-up cannot be far wrong afterwards, so it keeps its tail.
NEGLIGIBLE = 0.01


class Distribution(Hooks):
    """One distribution of the event time T per row.

    Methods that take times or levels broadcast alike: a scalar gives shape ``(n,)``, a 1-D
    array of m values ``(n, m)``, and a 2-D array is read row by row.

    The data cannot say what happens after ``follow_up``, the study's last time. There
    probabilities are NaN, quantiles and samples infinite, and lower bounds stop.
    ``extrapolated()`` continues the curves for those who ask.
    """

    # Probabilities

    def sf(self, t: ArrayLike) -> Floats:
        """Survival, P(T > t)."""
        return self._at_times(self._sf, t)

    def cdf(self, t: ArrayLike) -> Floats:
        """P(T <= t)."""
        return self._at_times(lambda t: 1 - self._sf(t), t)

    def pdf(self, t: ArrayLike) -> Floats:
        """Density. Step curves have none."""
        return self._at_times(lambda t: self._hazard(t) * self._sf(t), t)

    def hazard(self, t: ArrayLike) -> Floats:
        """Rate of events among those still at risk, pdf / sf. Step curves have none."""
        return self._at_times(self._hazard, t)

    def incidence(self, t: ArrayLike, cause: Any) -> Floats:
        """The chance that the first event comes by t, and is of this cause."""
        self._check_cause(cause)
        return self._at_times(lambda t: self._incidence(t, NOTHING_KNOWN, cause=cause), t)

    def band(
        self, t: ArrayLike, confidence: float = 0.95, cause: Any = None
    ) -> tuple[Floats, Floats]:
        """How sure the model is of S(t), or of a cause's incidence: lower and upper limits.

        A band is about the curve, and narrows as the training data grow. ``interval`` is about
        the event time, which stays uncertain however well the curve is known.
        """
        if not self.has_band:
            raise ValueError(
                "This model does not say how sure it is of its curves. For a band, fit "
                "Bootstrap(model) in its place. For the range of the event time, use interval()."
            )
        if cause is not None:
            self._check_cause(cause)
        if np.ndim(confidence) or not 0 < confidence < 1:
            raise ValueError(
                f"confidence must be one number between 0 and 1, but is {confidence}. "
                "Write 95% as 0.95."
            )
        limits = partial(self._band, survived=NOTHING_KNOWN, confidence=confidence, cause=cause)
        low, high = self._at_times(lambda t: np.array(limits(t)), t)
        return low, high

    def restricted_mean(self, until: ArrayLike) -> Floats:
        """E[min(T, until)], the area under the survival curve."""
        ends = as_times(until, "until")
        if not (np.isfinite(ends) & (ends >= 0)).all():
            raise ValueError(f"until must be finite and not negative, but got {ends}.")
        return self._at_times(lambda end: self._area(np.zeros((1, 1)), end), until, "until")

    # Times

    def quantile(self, q: ArrayLike) -> Floats:
        """The smallest t whose CDF reaches q; infinite if it does not within follow-up."""
        return self._at_levels(lambda q: self._within_follow_up(self._isf(1 - q)), q, "q")

    def median(self) -> Floats:
        """The time by which the event is as likely as not."""
        return self.quantile(0.5)

    def sample(self, size: int, random_state: Seed = None) -> Floats:
        """Independent draws, of shape ``(n, size)``; infinite if they fall past follow-up."""
        self._warn_if_untrusted(stacklevel=3)
        return self._within_follow_up(self._sample(size, np.random.default_rng(random_state)))

    def lower_bound(self, confidence: ArrayLike) -> Floats:
        """A time that T reaches with at least this probability; at most the row's horizon."""

        def bound(level: Floats) -> Floats:
            return np.minimum(self._lower(level, NOTHING_KNOWN), self._last_supported())

        return self._at_levels(bound, confidence, "confidence")

    def interval(self, confidence: ArrayLike) -> tuple[Floats, Floats]:
        """Lower and upper ends of a central interval for T."""
        self._rows_or_grid(confidence, "confidence")
        level = (1 + _levels(confidence, "confidence")) / 2
        return self.lower_bound(level), self.quantile(level)

    # Checking against what happened

    def sf_range(self, times: ArrayLike) -> tuple[Floats, Floats]:
        """For one event time per row, the highest and lowest survival that it can stand for.

        They differ where the curve steps, and past the horizon, where all that is known is that
        the event lies somewhere in the remaining mass.
        """
        t, last = self._per_row(times, "times"), self._last_supported()
        high, low = self._sf_range(t)
        if (past := t > rounded_up(last)).any():
            high, low = np.where(past, self._sf(last), high), np.where(past, 0.0, low)
        return high[:, 0], low[:, 0]

    def p_value(self, times: ArrayLike, random_state: Seed = None) -> Floats:
        """The CDF at one time per row, drawn uniformly across ``sf_range``.

        At the true event times, these are uniform if the distributions are right.
        """
        high, low = self.sf_range(times)
        return 1 - high + (high - low) * np.random.default_rng(random_state).random(len(self))

    # Other views of the same curves

    def given_survival(self, t: ArrayLike) -> "Distribution":
        """The distribution of T given T > t, on the same clock; t is one time, or one per row."""
        return Conditional(self, self._per_row(t, "t"))

    def remaining(self, t: ArrayLike) -> "Distribution":
        """The distribution of the time left, T - t given T > t; t is one time, or one per row."""
        survived = self._per_row(t, "t")
        if not (np.isfinite(survived) & (survived >= 0)).all():
            raise ValueError("t is the time survived so far, so must be finite and not negative.")
        return Shifted(Conditional(self, survived), -survived, np.ones_like(survived))

    def extrapolated(self) -> "Distribution":
        """The same curves, continued where the data say nothing.

        A smooth model gives its own tail, and a step curve goes on at its recent hazard. Either
        is a guess: wear-out that starts after the study ends is not in it.
        """
        whole = copy.copy(self if np.isinf(self.follow_up).all() else self._continued())
        whole.follow_up, whole.trusted_from = np.inf, 0.0
        whole._index, whole._labelled = self._index, self._labelled
        return whole

    def _continued(self) -> "Distribution":
        """A distribution whose hooks go on past follow-up. A smooth model returns itself."""
        return Continued(self)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, pd.Series) and rows.dtype == bool:
            self._check_order(rows, "the mask")
        if isinstance(rows, slice):
            return self._take(np.arange(*rows.indices(len(self))))
        return self._take(np.atleast_1d(np.arange(len(self))[rows]))

    # Seeing it

    @property
    def index(self) -> pd.Index:
        """The row labels of the frame that was predicted; 0, 1, 2, ... for an array."""
        return self._index

    @index.setter
    def index(self, labels: Any) -> None:
        if len(labels) != len(self):
            raise ValueError(f"There are {len(labels)} labels for {len(self)} rows.")
        self._index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
        self._labelled = True

    def to_frame(self, times: ArrayLike, cause: Any = None) -> pd.DataFrame:
        """Survival, or a cause's incidence, with a labelled row a subject and a column a time."""
        grid = pd.Index(np.atleast_1d(np.asarray(times)), name="time")
        values = self.sf(grid) if cause is None else self.incidence(grid, cause)
        return pd.DataFrame(values, self.index, grid)

    def plot(self, ax: "Axes | None" = None, unit: str | None = None) -> "Axes":
        """Draw each row's curve up to its horizon, with its band if it has one.

        With competing causes, one row's incidences are stacked. ``unit`` names the unit of time.
        """
        return display.draw(self, ax, unit=unit)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    # The rules that every kind of curve shares

    def _at_times(self, hook: Callable[[Floats], Floats], values: Any, name: str = "t") -> Floats:
        """A hook's values at these times, and NaN where the data cannot give them."""
        self._warn_if_untrusted(stacklevel=4)
        t = self._rows_or_grid(values, name)
        result = hook(t)
        if (unknown := self._unknown(t)).any():
            end = np.broadcast_to(column(self.follow_up), unknown.shape)[unknown].min()
            warnings.warn(
                f"Follow-up ends at {end:g}, the horizon of these curves, and the data say nothing "
                f"of later times. So {unknown.any(axis=1).sum():,} of {len(self):,} rows have NaN. "
                "To continue the curves by assumption, use d.extrapolated().",
                stacklevel=3,
            )
            result = np.where(unknown, np.nan, result)
        return result[..., 0] if np.ndim(values) == 0 else result

    def _at_levels(self, hook: Callable[[Floats], Floats], values: Any, name: str) -> Floats:
        self._warn_if_untrusted(stacklevel=4)
        result = hook(_levels(self._rows_or_grid(values, name), name))
        return result[:, 0] if np.ndim(values) == 0 else result

    def _unknown(self, t: Floats, follow_up: Floats | None = None) -> np.ndarray:
        """Which times lie past follow-up, on curves that had not all but ended by then."""
        end = column(self.follow_up if follow_up is None else follow_up)
        past = t > rounded_up(end)
        return past & (self._sf(end) >= NEGLIGIBLE) if past.any() else past

    def _within_follow_up(self, t: Floats) -> Floats:
        return np.where(self._unknown(t), np.inf, t)

    def _last_supported(self) -> Floats:
        """Each row's horizon, unless the curves are to be believed at all times."""
        return column(np.where(np.isinf(self.follow_up), np.inf, self.horizon))

    def _warn_if_untrusted(self, stacklevel: int) -> None:
        if self.trusted_from > 0:
            warnings.warn(
                f"Few subjects or none were under observation before time {self.trusted_from:g}, "
                "so the chance of reaching it is not known, and these curves can be trusted only "
                f"from then on. Use d.given_survival({float(self.trusted_from)!r}), or a later "
                "time.",
                stacklevel=stacklevel,
            )

    def _check_order(self, values: Any, name: str) -> None:
        if self._labelled:
            check_row_order(values, name, self._index, "the predicted rows")

    def _check_cause(self, cause: Any) -> None:
        if not self.causes:
            raise ValueError(
                "These curves have one kind of event, whose incidence is cdf(t). For several, fit "
                "CompetingRisks(model) to target(time, event, cause=...)."
            )
        if cause not in self.causes:
            raise ValueError(f"There is no cause {cause!r}. The causes are {list(self.causes)}.")

    def _rows_or_grid(self, values: Any, name: str) -> Floats:
        """The argument as hooks take it."""
        array = as_times(values, name)
        is_series = type(values).__name__ == "Series"  # of pandas or of polars
        if is_series and len(array) == len(self) > 1:
            raise ValueError(
                f"{name} is a Series with as many values as there are rows, which could mean two "
                f"things. For each row at its own value, pass {name}.to_numpy()[:, None]. For "
                f"every row at every value, pass {name}.to_numpy()."
            )
        if array.ndim > 2 or (array.ndim == 2 and len(array) not in (1, len(self))):
            raise ValueError(
                f"{name} must be a number, a 1-D array, or a 2-D array with {len(self)} rows, "
                f"but has shape {array.shape}."
            )
        if array.ndim == 2:
            self._check_order(values, name)
        return np.atleast_2d(array)

    def _per_row(self, values: Any, name: str) -> Floats:
        array = as_times(values, name)
        if array.shape not in ((), (len(self),)):
            raise ValueError(
                f"{name} must be one time, or one for each of the {len(self)} rows, "
                f"but has shape {array.shape}."
            )
        self._check_order(values, name)
        return np.broadcast_to(array, len(self))[:, None]


def _levels(values: ArrayLike, name: str) -> Floats:
    array = as_times(values, name)
    if (outside := (array < 0) | (array > 1)).any():
        raise ValueError(
            f"{name} must lie between 0 and 1, but got {array[outside][0]:g}. Write 90% as 0.9."
        )
    return array


class View(Distribution):
    """A distribution made from another, ``base``, whose rows, labels and causes it keeps."""

    def __init__(
        self, base: Distribution, horizon: float | Floats, follow_up: float | Floats
    ) -> None:
        super().__init__(len(base), horizon, follow_up)
        self.base, self.trusted_from = base, base.trusted_from
        self._index, self._labelled = base._index, base._labelled
        self.causes, self.has_band = base.causes, base.has_band

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.base = self.base._take(rows)
        return part


class Conditional(View):
    """T given T > s."""

    def __init__(self, base: Distribution, survived: Floats) -> None:
        self.survived, self._reached = survived, base._alive(survived) * np.ones_like(survived)
        s = survived[:, 0]
        # Of a subject whom the curve had ruled out, it knows nothing more.
        ruled_out = (self._reached[:, 0] == TINY) & np.isfinite(base.follow_up)
        horizon, follow_up = (
            np.where(ruled_out, s, np.maximum(end, s)) for end in (base.horizon, base.follow_up)
        )
        super().__init__(base, _one_if_shared(horizon), _one_if_shared(follow_up))
        if (rounded_up(s) >= base.trusted_from).all():
            self.trusted_from = 0.0

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.survived, part._reached = self.survived[rows], self._reached[rows]
        return part

    def _continued(self) -> Distribution:
        return Conditional(self.base.extrapolated(), self.survived)

    def _sf(self, t: Floats) -> Floats:
        return self._rescaled(self.base._sf(t), t)

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        high, low = self.base._sf_range(t)
        return self._rescaled(high, t), self._rescaled(low, t)

    def _rescaled(self, survival: Floats, t: Floats) -> Floats:
        later = np.minimum(survival, self._reached) / self._reached
        return np.where(t <= self.survived, 1.0, later)

    def _isf(self, level: Floats) -> Floats:
        t = np.maximum(self.base._isf(level * self._reached), self.survived)
        at_once = np.nextafter(rounded_up(self.survived), np.inf)
        return np.where(self._reached == TINY, at_once, t)

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        survived = np.maximum(survived, self.survived)
        bound = np.maximum(self.base._lower(level, survived), survived)
        return np.where(self._reached == TINY, survived, bound)

    def _hazard(self, t: Floats) -> Floats:
        return np.where(t < self.survived, 0.0, self.base._hazard(t))

    def _area(self, start: Floats, end: Floats) -> Floats:
        middle = np.maximum(start, self.survived)
        later = self.base._area(middle, np.maximum(end, middle)) / self._reached
        return np.minimum(end, middle) - start + later

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        survived = np.maximum(survived, self.survived)
        return self.base._incidence(np.maximum(t, survived), survived, cause=cause)

    def _band(self, t: Floats, survived: Floats, **which: Any) -> tuple[Floats, Floats]:
        survived = np.maximum(survived, self.survived)
        return self.base._band(np.maximum(t, survived), survived, **which)


class Shifted(View):
    """The distribution of shift + scale × T, with one shift and scale a row."""

    def __init__(self, base: Distribution, shift: Floats, scale: Floats) -> None:
        self.shift, self.scale = shift, scale
        horizon, follow_up = (
            _one_if_shared(self._forward(column(end))[:, 0])
            for end in (base.horizon, base.follow_up)
        )
        super().__init__(base, horizon, follow_up)

    def _forward(self, t: Floats) -> Floats:
        return self.shift + self.scale * t

    def _back(self, t: Floats) -> Floats:
        return (t - self.shift) / self.scale

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.shift, part.scale = self.shift[rows], self.scale[rows]
        return part

    def _continued(self) -> Distribution:
        return Shifted(self.base.extrapolated(), self.shift, self.scale)

    def _sf(self, t: Floats) -> Floats:
        return self.base._sf(self._back(t))

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        return self.base._sf_range(self._back(t))

    def _isf(self, level: Floats) -> Floats:
        original = self.base._isf(level)
        t = self._forward(original)
        # Rounding can leave t just short of the step that it stands for.
        short = self._back(t) < original
        t[short] += 4 * np.spacing((np.abs(t) + np.abs(self.shift))[short])
        return t

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        return self._forward(self.base._lower(level, self._back(survived)))

    def _hazard(self, t: Floats) -> Floats:
        return self.base._hazard(self._back(t)) / self.scale

    def _area(self, start: Floats, end: Floats) -> Floats:
        return self.scale * self.base._area(self._back(start), self._back(end))

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        return self.base._incidence(self._back(t), self._back(survived), cause=cause)

    def _band(self, t: Floats, survived: Floats, **which: Any) -> tuple[Floats, Floats]:
        return self.base._band(self._back(t), self._back(survived), **which)


class Continued(View):
    """A step curve that goes on past follow-up at its recent hazard, with no band there."""

    #: "Recent" is the last quarter of a row's horizon, or longer if that holds under a tenth of
    #: the curve's fall.
    RECENT_TIME, RECENT_FALL = 0.25, 0.1
    #: A curve that has reached zero is held here, so that it can still be conditioned on.
    FLOOR = 1e-100

    def __init__(self, base: Distribution) -> None:
        super().__init__(base, base.horizon, np.inf)

    def _knots(self) -> Floats:
        return self.base._knots()

    @property
    def _end(self) -> Floats:
        return column(self.base.follow_up)

    def _recent(self) -> tuple[Floats, Floats]:
        """The start and the end of each row's recent stretch."""
        last = column(self.base.horizon)
        left = self.base._sf(last)
        fell = self.base._isf(left + self.RECENT_FALL * (1 - left))
        return np.minimum((1 - self.RECENT_TIME) * last, just_before(fell)), last

    def _rate(self) -> Floats:
        """Events over time at risk in the recent stretch, as the curve has them."""
        first, last = self._recent()
        events = self.base._sf(first) - self.base._sf(last)
        return np.maximum(events / np.maximum(self.base._area(first, last), 1e-300), 1e-300)

    def _tail(self, t: Floats) -> Floats:
        """The chance of lasting from the end of follow-up to t."""
        extra = np.maximum(t - self._end, 0)
        return np.exp(-self._rate() * extra) if extra.any() else np.ones((1, 1))

    def _sf(self, t: Floats) -> Floats:
        return np.maximum(self.base._sf(np.minimum(t, self._end)), self.FLOOR) * self._tail(t)

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        high, low = self.base._sf_range(t)
        past, later = t > rounded_up(self._end), self._sf(t)
        return np.where(past, later, high), np.where(past, later, low)

    def _isf(self, level: Floats) -> Floats:
        left = self._sf(self._end)
        with np.errstate(divide="ignore", over="ignore"):
            later = self._end + np.log(left / level) / self._rate()
        # A curve that never fell has no hazard to go on with.
        later = np.where(left < 1, later, np.inf)
        return np.where(level < left, later, np.minimum(self.base._isf(level), self._end))

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        goal = level * self._alive(survived)
        within = np.minimum(self.base._lower(level, survived), self._end)
        return np.where(goal < self._sf(self._end), self._isf(goal), within)

    def _area(self, start: Floats, end: Floats) -> Floats:
        within = self.base._area(np.minimum(start, self._end), np.minimum(end, self._end))
        first, last, rate = np.maximum(start, self._end), np.maximum(end, self._end), self._rate()
        return within + self._sf(first) * -np.expm1(-rate * (last - first)) / rate

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        """Past follow-up, each cause keeps its recent share of the events."""
        end = self._end
        within = self.base._incidence(np.minimum(t, end), np.minimum(survived, end), cause=cause)
        if (t <= end).all():
            return within
        first, last = self._recent()
        recent = {c: self.base._incidence(last, first, cause=c) + TINY for c in self.causes}
        since = np.maximum(survived, end)
        later = np.where(t > since, self._alive(since) - self._sf(t), 0) / self._alive(survived)
        return within + later * recent[cause] / sum(recent.values())

    def _band(self, t: Floats, survived: Floats, **which: Any) -> tuple[Floats, Floats]:
        low, high = self.base._band(t, survived, **which)
        past = t > rounded_up(self._end)
        return np.where(past, np.nan, low), np.where(past, np.nan, high)


def _one_if_shared(values: Floats) -> float | Floats:
    return float(values[0]) if len(values) and (values == values[0]).all() else values
