"""The table of predictions, one row per subject, and its CSV file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survlib.analysis.reading.repeats import last_rows
from survlib.analysis.study import Study
from survlib.analysis.task import SO_FAR, Task, carried_forward, rows_of
from survlib.covariates import familiar_rows
from survlib.distribution import Distribution, row_chunks
from survlib.distribution.display import BEYOND
from survlib.outcome import Floats

AT_RISK, EVENT, CONTINUED = "at risk", "event", "continued"
CONFIDENCES = (95, 90, 80)
CAPPED = "a lower bound stops where follow-up ends"
THIN = "few such subjects were followed this long"


def risk_column(window: float) -> str:
    """The name of the column of risks within ``window``."""
    return f"risk_within_{window:.12g}"


def prediction_table(
    study: Study, model: Any, times: Sequence[float], window: float
) -> pd.DataFrame:
    """The study's rows in input order, then the new subjects. A history gives only its last row.

    A value past follow-up is infinite here, and one that does not apply is NaN.
    """
    rows, tables = rows_of(study), []
    parts = [("training", study.X, study.subjects), ("new", study.new_X, study.new_subjects)]
    for source, X, subjects in (part for part in parts if len(part[1])):
        now = _as_of_now(subjects, study)
        X = (carried_forward(X, subjects) if study.layout == "history" else X).loc[now.index]
        with familiar_rows():  # the notes say which rows are not
            if study.layout == "history":
                d = model.predict_distribution(X.assign(**{SO_FAR: now["time_so_far"]}))
            else:
                d = model.out_of_fold() if source == "training" else model.predict_distribution(X)
        table = pd.concat(
            _predict(d[chunk], now.iloc[chunk], rows, study.layout == "history", times, window)
            for chunk in row_chunks(len(X), 16)
        )
        reasons = {reason: table.pop(reason) for reason in (CAPPED, THIN)}
        if source == "new":
            reasons = _unfamiliar(study, X, subjects.loc[now.index]) | reasons
        table = now[["status", "time_so_far"]].join(table).assign(note=_notes(reasons))
        table.insert(0, "source", source)
        if "id" in study.subjects:
            table.insert(0, "id", subjects.get("id", ""))
        tables.append(table)
    table = pd.concat(tables).rename_axis("row").reset_index()
    name = study.options.id
    return table if name is None or name in table else table.rename(columns={"id": name})


def as_written(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text: numbers rounded, and words for what follow-up cannot support."""
    numbers = table.select_dtypes(float)
    chances = ("survival_at_", "incidence_of_", "risk_within_")
    text = {name: _format(values, name.startswith(chances)) for name, values in numbers.items()}
    return table.assign(**text)


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV in which a spreadsheet can take nothing of the user's for a formula."""
    words = [name for name in table if table[name].dtype.kind not in "if"]
    header = _defuse(pd.Series(table.columns))
    # Excel needs a byte-order mark to read accents, and other readers are better off without.
    plain = all("".join(text).isascii() for text in (header, *(table[name] for name in words)))
    with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as file:
        for rows in row_chunks(len(table), table.shape[1]):
            part = as_written(table.iloc[rows])
            part[words] = part[words].apply(_defuse)
            part.to_csv(file, header=rows.start == 0 and list(header), index=False)


def _as_of_now(subjects: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Each row's ``status``, ``entry`` and ``time_so_far``, and whether that time is ``known``."""
    given = subjects.reindex(columns=["entry", "time"])
    entry = given["entry"].fillna(0)
    now = pd.DataFrame({"entry": entry, "time_so_far": given["time"].fillna(entry)})
    now["known"] = given["time"].notna()
    kind = EVENT + ": " + subjects["cause"].fillna("") if "cause" in subjects else EVENT
    now["status"] = pd.Series(AT_RISK, now.index, object).mask(subjects["event"], kind)
    if study.layout in ("history", "episodes") and "entry" in subjects:
        last = last_rows(subjects.assign(time=now["time_so_far"]))
        now["status"] = now["status"].mask(~last & ~subjects["event"], CONTINUED)
        if study.layout == "history":
            return now[last]
    return now


def _predict(
    d: Distribution,
    now: pd.DataFrame,
    rows: Task,
    history: bool,
    times: Sequence[float],
    window: float,
) -> pd.DataFrame:
    """The predicted columns, and two that say which rows need a note."""
    at_risk, so_far = (now["status"] == AT_RISK).to_numpy(), now["time_so_far"].to_numpy()
    # Whatever is read past the horizon is marked below, and never shown as a number.
    whole = d.extrapolated()
    if history:
        # A landmark model's curves count from now. Shift them onto the study's clock.
        origin, since_entry, since_now = so_far, whole, whole
    else:
        origin = np.zeros(len(d))
        since_entry = _having_reached(whole, np.maximum(now["entry"].to_numpy(), rows.start))
        # Whoever was censored at time zero is known to have passed it.
        since_now = whole.given_survival(np.where(now["known"] | (so_far > 0), so_far, -1))
    study_end = np.clip(rows.outcome.time.max(), origin, origin + np.max(d.follow_up))
    horizon = np.minimum(origin + d.horizon, study_end)
    observed = so_far >= rows.start

    risk = rows.risk(since_now, (so_far + window - origin)[:, None])[:, 0]
    risk = _unless_beyond(risk, observed & (so_far + window <= study_end))
    columns = {risk_column(window): np.where(at_risk, risk, np.nan)}

    for name, values in _on_the_study_clock(since_entry, origin, horizon, times).items():
        columns[name] = np.where(at_risk, values, np.nan) if history else values

    ends = {"median": since_now.median(), "lower_bound_90": since_now.lower_bound(0.9)}
    for name, end in ends.items():
        left = _unless_beyond(origin + end - so_far, observed & (origin + end < horizon))
        columns[f"remaining_{name}"] = np.where(at_risk & now["known"], left, np.nan)

    columns[CAPPED] = columns[f"lower_bound_{min(CONFIDENCES)}"] >= horizon
    columns[THIN] = at_risk & np.isfinite(risk) & (so_far + window > horizon)
    return pd.DataFrame(columns, now.index)


def _on_the_study_clock(
    d: Distribution, origin: Floats, horizon: Floats, times: Sequence[float]
) -> dict[str, Floats]:
    """Survival and incidences at ``times``, the median, and bounds, for curves from ``origin``."""
    columns: dict[str, Floats] = {}
    for t in times:
        since = (t - origin)[:, None]
        columns[f"survival_at_{t:.12g}"] = _unless_beyond(d.sf(since)[:, 0], t <= horizon)
        for cause in d.causes:
            incidence = d.incidence(since, cause)[:, 0]
            columns[f"incidence_of_{cause}_at_{t:.12g}"] = _unless_beyond(incidence, t <= horizon)
    median = origin + d.median()
    columns["median"] = _unless_beyond(median, median <= horizon)
    for confidence in CONFIDENCES:
        bound = origin + d.lower_bound(confidence / 100)
        columns[f"lower_bound_{confidence}"] = np.minimum(bound, horizon)
    return columns


def _having_reached(d: Distribution, entry: Floats) -> Distribution:
    """The curves given survival to entry. An entry at zero leaves an event at zero possible."""
    return d.given_survival(np.where(entry > 0, entry, -1)) if entry.any() else d


def _unless_beyond(values: Floats, supported: np.ndarray) -> Floats:
    return np.where(supported, values, np.inf)


def _unfamiliar(study: Study, X: pd.DataFrame, subjects: pd.DataFrame) -> dict[str, pd.Series]:
    """Why a new subject's prediction deserves less trust, with the rows that each reason fits."""
    reasons = {}
    for name, seen in study.X.items():
        if isinstance(seen.dtype, pd.CategoricalDtype):
            reasons[f"{name} has an unseen label"] = X[name].notna() & ~X[name].isin(seen.unique())
        else:
            outside = (X[name] < seen.min()) | (X[name] > seen.max())
            reasons[f"{name} is outside the training range"] = outside
        if seen.notna().all():
            reasons[f"{name} was never blank in training"] = X[name].isna()
    return reasons | {"this id was trained on": trained_on(study, subjects)}


def trained_on(study: Study, subjects: pd.DataFrame) -> pd.Series:
    """Which new subjects have the id of one in the study."""
    if "id" not in subjects:
        return pd.Series(False, subjects.index)
    ids = subjects["id"].str.lower()
    return (ids.isin(study.subjects["id"].str.lower()) & (ids != "")).astype(bool)


def _notes(reasons: dict[str, pd.Series]) -> pd.Series:
    notes = pd.Series("", reasons[CAPPED].index, object)
    for reason, rows in reasons.items():
        if rows.any():
            notes[rows] += f"; {reason}"
    return notes.str.removeprefix("; ")


def _format(values: pd.Series, probability: bool) -> pd.Series:
    spelled = values.map(("{:.4f}" if probability else "{:.6g}").format)
    return spelled.mask(np.isinf(values), BEYOND).mask(values.isna(), "")


def _defuse(text: pd.Series) -> pd.Series:
    formula = text.str.match(r"[=+\-@\t\r]") & ~text.str.fullmatch(r"-\d+")
    return text.mask(formula, "'" + text)
