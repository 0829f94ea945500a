"""What was observed of each subject, and the one place that validates it."""

from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survlib.refusals import check_row_order, refuse
from survlib.times import Floats, merge_close

Target: TypeAlias = NDArray[np.void]


@dataclass(frozen=True)
class Outcome:
    """A validated target. ``entry``, ``upper`` and ``cause`` are None unless they are needed."""

    time: Floats
    event: NDArray[np.bool_]
    entry: Floats | None = None
    upper: Floats | None = None
    cause: NDArray[np.object_] | None = None

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Outcome":
        return Outcome(**{role: values[rows] for role, values in self._columns().items()})

    @property
    def causes(self) -> tuple:
        """The kinds of event that occur, in sorted order."""
        if self.cause is None:
            return ()
        return tuple(sorted(set(self.cause[self.event]), key=lambda c: (isinstance(c, str), c)))

    def of_cause(self, cause: Any) -> "Outcome":
        """The outcome in which only this cause is an event, and the others are censoring."""
        return replace(self, event=self.event & (self.cause == cause), cause=None)

    def to_target(self) -> Target:
        """The outcome as a ``y``."""
        columns = {"event": self.event} | self._columns()  # scikit-survival wants the event first
        y = np.empty(len(self), dtype=[(role, values.dtype) for role, values in columns.items()])
        for role, values in columns.items():
            y[role] = values
        return y

    def _columns(self) -> dict[str, NDArray[Any]]:
        every = {field.name: getattr(self, field.name) for field in fields(self)}
        return {role: values for role, values in every.items() if values is not None}


def target(
    time: ArrayLike,
    event: ArrayLike,
    entry: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    cause: ArrayLike | None = None,
) -> Target:
    """Build the ``y`` that estimators and metrics take. The columns are paired by position.

    Parameters
    ----------
    time
        Time of the event, or of the last follow-up, in any unit.
    event
        1 or True where the event was observed, 0 or False where the row is censored.
    entry
        Time at which each subject came under observation (late entry).
    upper
        An event lies in ``(time, upper]``: time 0 makes it left-censored, and ``upper == time``
        exact. Censored rows have no upper end, so leave theirs blank or infinite.
    cause
        Which kind of event it was, as a word or a code, where several kinds compete. It is
        ignored in censored rows. ``CompetingRisks`` takes such a target.

    Examples
    --------
    >>> target(time=[2, 5], event=[1, 0]).tolist()
    [(True, 2.0), (False, 5.0)]
    """
    given = {"time": time, "event": event, "entry": entry, "upper": upper, "cause": cause}
    labelled = {role: values for role, values in given.items() if isinstance(values, pd.Series)}
    for role, values in labelled.items():
        for other, reference in labelled.items():
            check_row_order(reference, other, values.index, role)
    columns = {role: _Column(values, role) for role, values in given.items() if values is not None}
    return _validate(columns).to_target()


def check_target(
    y: Target, who: str, *, entry: bool = False, upper: bool = False, cause: bool = False
) -> Outcome:
    """Validate ``y`` for ``who``, refusing entry times, intervals and causes unless it uses them.

    Times that differ only by rounding are made equal, so they tie in every model and score.
    """
    names = y.dtype.names if isinstance(y, np.ndarray) else None
    if not names or len(names) < 2 or not set(names[2:]) <= {"entry", "upper", "cause"}:
        raise TypeError(
            f"{who} needs y from survlib.target(time, event), or a scikit-survival structured "
            f"array with the event first and the time second, but got {type(y).__name__}."
        )
    roles = zip(("event", "time", *names[2:]), names, strict=True)
    outcome = _validate({role: _Column(y[name], name) for role, name in roles})
    if outcome.entry is not None and not outcome.entry.any():
        outcome = replace(outcome, entry=None)
    if outcome.upper is not None and not (outcome.upper > outcome.time)[outcome.event].any():
        outcome = replace(outcome, upper=None)

    if outcome.cause is not None and not cause:
        raise ValueError(
            f"{who} cannot use competing causes. Wrap a model in CompetingRisks(model), and give "
            "a score its cause=. For the time to the first event of any kind, leave cause out of "
            "the target."
        )
    if outcome.entry is not None and not entry:
        raise ValueError(
            f"{who} cannot use entry times, and ignoring them would overstate survival. "
            "SurvivalFlow, Cox, KaplanMeier and IndividualCPS can."
        )
    if outcome.upper is not None and not upper:
        raise ValueError(f"{who} cannot use left- or interval-censored events. SurvivalFlow can.")
    return outcome


def are_counts(weight: Floats) -> bool:
    """Whether weights can be numbers of subjects. If not, they say only what each row is worth."""
    return bool((weight % 1 == 0).all())


def check_weights(sample_weight: ArrayLike, rows: int) -> Floats:
    """Validate one finite, non-negative weight per row."""
    column = _Column(sample_weight, "sample_weight")
    if len(column.raw) != rows:
        raise ValueError(f"sample_weight has {len(column.raw)} rows, but y has {rows}.")
    return column.non_negative()


class _Column:
    """One column of an outcome, which remembers its name and row labels for error messages."""

    def __init__(self, values: Any, role: str) -> None:
        if np.ndim(values) != 1:
            raise ValueError(f"{role} must be one column, but has shape {np.shape(values)}.")
        self.raw = pd.Series(values)
        self.name = role if self.raw.name in (None, role) else f"{role} (column {self.raw.name!r})"
        if self.raw.infer_objects().dtype.kind in "mM":
            raise ValueError(
                f"{self.name} holds dates or durations, not numbers. Choose a unit, "
                "as in (end - start) / pd.Timedelta(days=1)."
            )

    def refuse(self, bad: Any, rule: str, advice: str = "") -> None:
        refuse(self.raw, bad, rule, advice, self.name)

    def numbers(self) -> Floats:
        """The cells as numbers, and NaN where they are none."""
        return pd.to_numeric(self.raw, errors="coerce").to_numpy(float, na_value=np.nan)

    def non_negative(self, advice: str = "") -> Floats:
        numbers = self.numbers()
        self.refuse(~np.isfinite(numbers), "must be a finite number", "Mend or drop the row.")
        self.refuse(numbers < 0, "must not be negative", advice)
        return numbers


def _validate(columns: dict[str, _Column]) -> Outcome:
    sizes = {role: len(column.raw) for role, column in columns.items()}
    if len(set(sizes.values())) > 1 or not sizes["time"]:
        raise ValueError(f"The outcome needs columns of one length, and some rows: got {sizes}.")
    times = {
        "time": columns["time"].non_negative(
            "If it is end minus start, check that the two dates are not swapped."
        )
    }
    event = _events(columns["event"])
    if "entry" in columns:
        times["entry"] = columns["entry"].non_negative()
    if "upper" in columns:
        times["upper"] = columns["upper"].numbers()
    # All together, so that one row's entry also ties with another's event.
    times = dict(zip(times, merge_close(np.array(list(times.values()))), strict=True))

    time, entry, upper = times["time"], times.get("entry"), times.get("upper")
    if upper is not None:
        _check_upper(columns["upper"], upper, time, event)
        upper = np.where(event, upper, np.inf)
    if entry is not None:
        columns["entry"].refuse(entry > time, "must not be after the time")
        columns["entry"].refuse(
            event & (entry > 0) & (entry == (time if upper is None else upper)),
            "must be before the event",
            "A subject who enters at the event was never at risk: drop the row.",
        )
    cause = _causes(columns["cause"], event) if "cause" in columns else None
    return Outcome(time, event, entry, upper, cause)


def _events(column: _Column) -> NDArray[np.bool_]:
    column.refuse(column.raw.isna(), "must be 0 or 1", "Mend or drop the row.")
    codes = column.numbers()
    column.refuse(
        (codes != 0) & (codes != 1),
        "must be 1 (observed) or 0 (censored)",
        "Which code is the event? Pass a comparison, such as status == 2. If several kinds of "
        "event compete, pass status != 0, where 0 is your code for censored, and cause=status.",
    )
    return codes == 1


def _check_upper(column: _Column, upper: Floats, time: Floats, event: NDArray[np.bool_]) -> None:
    column.refuse(
        event & ~(np.isfinite(upper) & (upper >= time)),
        "must be finite and at least the time where the event was observed",
        "An event with no upper end is a censored row.",
    )
    column.refuse(
        ~event & np.isfinite(upper) & (upper != time),
        "must be blank, infinite or equal to the time in a censored row",
        "If the event happened in (time, upper], set event to 1.",
    )


def _causes(column: _Column, event: NDArray[np.bool_]) -> NDArray[np.object_]:
    """Each event's cause as a plain Python value, and None in censored rows."""
    codes, labels = pd.factorize(column.raw)
    # One blank turns a column of codes to floats, but 1.0 is still cause 1.
    plain = [int(v) if isinstance(v, float) and v.is_integer() else v for v in labels.tolist()]
    blank = np.array([*(isinstance(v, str) and not v.strip() for v in plain), True])
    column.refuse(
        event & blank[codes],
        "must be filled in where the event was observed",
        "If the cause is not known, give such rows a cause of their own, such as 'unknown'.",
    )
    return np.array([*plain, None], dtype=object)[np.where(event, codes, -1)]
