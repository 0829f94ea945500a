"""What a table must pass once it is read: enough events, and nothing hard to believe."""

import numpy as np
import pandas as pd

from survlib.analysis.options import Options
from survlib.analysis.reading.cells import counts_dates
from survlib.analysis.reading.columns import wild_value
from survlib.analysis.reading.repeats import last_rows, subjects_of

MIN_SUBJECTS, MIN_EVENTS, FEW_EVENTS = 10, 3, 50


def check_outcome(subjects: pd.DataFrame, options: Options) -> None:
    """Refuse an outcome that cannot be cross-validated."""
    groups, event = subjects_of(subjects), subjects["event"].to_numpy()
    if not event.any():
        raise ValueError(
            f"Column {options.event!r} has no events: 1 means observed and 0 censored. "
            "If it is the other way round, add --event-value 0."
        )
    count, events = len(np.unique(groups)), len(np.unique(groups[event]))
    if count < MIN_SUBJECTS or events < MIN_EVENTS:
        raise ValueError(
            f"Cross-validation needs {MIN_SUBJECTS} subjects and {MIN_EVENTS} with an event, but "
            f"there are {count} and {events}. survlib.KaplanMeier works with fewer."
        )
    if not subjects["time"][event].any() or subjects["time"].nunique() == 1:
        raise ValueError("Every event is at one time, so there is no curve to estimate.")
    step = np.diff(np.unique(subjects["time"])).min()
    if options.within is not None and options.within < 0.999 * step:
        raise ValueError(
            f"The times are recorded in steps of {step:g}, so they cannot give a risk within "
            f"{options.within:g}. Give --within {step:g} or more."
        )
    if "cause" in subjects:
        counts = pd.Series(groups[event]).groupby(subjects["cause"][event].to_numpy()).nunique()
        if counts.min() < MIN_EVENTS:
            raise ValueError(
                f"Each kind of event needs {MIN_EVENTS} subjects, but {counts.idxmin()!r} has "
                f"{counts.min()}. In column {options.event!r}, give it the code of a like kind."
            )


def check_covariates(X: pd.DataFrame, left_out: dict[str, str]) -> None:
    """Refuse a table with nothing to predict from."""
    if not X.shape[1]:
        reasons = "; ".join(f"{name!r} ({why})" for name, why in left_out.items())
        raise ValueError(
            f"No covariate is left to predict from: {reasons or 'none exists'}. To use one, name "
            "it after --keep. For one curve, use survlib.KaplanMeier."
        )


def weaknesses(
    X: pd.DataFrame, subjects: pd.DataFrame, focus: str | None, options: Options
) -> list[str]:
    """Cautions about a table that can be analysed."""
    cautions = []
    for name, values in X.select_dtypes(float).items():
        if counts_dates(values.to_numpy()) and name not in (*options.keep, *options.use):
            cautions.append(
                f"{name!r} is used as a number, but could be dates as a computer counts them. If "
                "it is a date that came after the start, name it after --drop."
            )
        if wild := wild_value(values):
            cautions.append(
                f"In {name!r}, {wild}. If it is a code for a blank, name it after --missing."
            )
    if wild := wild_value(subjects["time"]):
        cautions.append(f"Among the times, {wild}. Check that it is no slip or code.")
    if options.time and counts_dates(subjects["time"].to_numpy()):
        cautions.append(
            f"{options.time[0]!r} is used as a duration, but its numbers could be dates. If so, "
            "save them as dates, and give --start and --end in place of --time."
        )
    wanted = subjects["event"] & (subjects["cause"] == focus) if focus else subjects["event"]
    if wanted.sum() < FEW_EVENTS:
        kind = f" of the kind {focus!r}" if focus else ""
        cautions.append(f"There are only {wanted.sum()} events{kind}, so every estimate is rough.")
    if subjects["event"][last_rows(subjects)].all():
        cautions.append(
            "Nobody is censored. If the file lists only those who had the event, and leaves out "
            "those still going, every curve is far too low: add them."
        )
    if options.id is None:
        copies = X.assign(**{" time": subjects["time"]}).duplicated().sum()
        # Where the covariates alone repeat far more often, chance explains the copies.
        if copies > len(X) / 20 and copies > X.duplicated().sum() / 2:
            cautions.append(
                f"{copies:,} rows repeat another's covariates and time. If they are the same "
                "subjects, the scores are too good: name the subjects' column with --id."
            )
    return cautions
