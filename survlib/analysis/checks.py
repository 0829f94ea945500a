"""What a table must pass once it is read: no leaks, enough events, and nothing hard to believe."""

from typing import TYPE_CHECKING

import numpy as np

from survlib.analysis.reading.cells import counts_dates
from survlib.analysis.reading.columns import wild_value
from survlib.analysis.reading.leaks import find_leaks

if TYPE_CHECKING:
    from survlib.analysis.study import Study

MIN_ROWS, MIN_EVENTS = 10, 3


def leave_out_leaks(study: "Study", account: dict[str, tuple[str, str]]) -> None:
    """Drop the covariates that give the outcome away, unless kept, and say so in ``account``."""
    leaks, keep = find_leaks(study.X, study.y), set(study.options.keep)
    for name in (name for name in leaks if name not in keep):
        account[name] = ("left out", f"gives the outcome away: {leaks[name]}")
        del study.X[name]
        study.cautions.append(
            f"{name!r} was left out because it gives the outcome away: {leaks[name]}. If it is "
            "really known at the start, name it after --keep."
        )
    if keep & leaks.keys():  # one that leaked only beside another is harmless once that has gone
        for name, how in find_leaks(study.X, study.y).items():
            if name in keep:
                study.cautions.append(f"{name!r} is used as asked, although {how}.")


def check_study(study: "Study") -> None:
    """Refuse a table that cannot be cross-validated, and note what weakens one that can."""
    X, groups, event = study.X, study.groups, study.subjects["event"].to_numpy()
    subjects, events = len(np.unique(groups)), len(np.unique(groups[event]))
    if subjects < MIN_ROWS or events < MIN_EVENTS:
        raise ValueError(
            f"Cross-validation needs {MIN_ROWS} subjects and {MIN_EVENTS} with an event, but there "
            f"are {subjects} and {events}. survlib.KaplanMeier works with fewer."
        )
    if not study.subjects["time"][event].any() or study.subjects["time"].nunique() == 1:
        raise ValueError("Every event is at one time, so there is no curve to estimate.")
    for name, values in X.select_dtypes(float).items():
        if wild := wild_value(values):
            study.cautions.append(
                f"In {name!r}, {wild}. That distorts its hazard ratio, though not the flow. If it "
                "is a code for a blank, name it after --missing."
            )
    if wild := wild_value(study.subjects["time"]):
        study.cautions.append(f"Among the times, {wild}. Check that it is no slip or code.")
    if study.options.time and counts_dates(study.subjects["time"]):
        study.cautions.append(
            f"{study.options.time!r} is used as a duration, but its numbers could be dates. If so, "
            "save them as dates, and give --start and --end in place of --time."
        )
    if events < 50:
        study.cautions.append(f"Only {events} subjects had the event, so every estimate is rough.")
    if subjects < len(X):
        study.notes.append("Some subjects have several rows. Each subject stays in one fold.")
    elif study.options.id is None:
        copies = X.assign(**{" time": study.subjects["time"]}).duplicated().sum()
        # Where the covariates alone repeat far more often, chance explains the copies.
        if copies > max(len(X) / 20, X.duplicated().sum() / 2):
            study.cautions.append(
                f"{copies:,} rows repeat another's covariates and time. If they are the same "
                "subjects, the scores are too good: name the subjects' column with --id."
            )
    if study.late_entry:
        study.cautions.append(
            "With entry times, the curves are not recalibrated, and only the models and scores "
            "that allow for late entry are shown. Each prediction is for a subject known to "
            "have been event-free at their entry."
        )
    if not X.shape[1]:
        raise ValueError(
            "No covariate is left to predict from: "
            + ("; ".join(f"{n!r} ({why})" for n, why in study.left_out.items()) or "none exists")
            + ". To use one, name it after --keep. For one curve, use survlib.KaplanMeier."
        )
