"""The table of predictions, one row per subject, and its CSV file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from survlib.analysis.study import Study, subject_numbers
from survlib.distribution import Distribution, row_chunks
from survlib.outcome import Floats

BEYOND = "beyond follow-up"
CONFIDENCES = (95, 90, 80)


def chosen_times(study: Study) -> list[float]:
    """The times asked for, or else the quartiles of the event times, rounded to two digits."""
    if study.options.at:
        return sorted(set(map(float, study.options.at)))
    time = study.subjects["time"]
    events = time[study.subjects["event"] & (time > 0)]
    quartiles = events.quantile([0.25, 0.5, 0.75], interpolation="lower")
    rounded = [(float(f"{t:.2g}"), t) for t in quartiles]
    return sorted({short if short <= time.max() else t for short, t in rounded})


def prediction_table(
    study: Study, times: Sequence[float], d: Distribution, new: Distribution | None = None
) -> pd.DataFrame:
    """Training rows from ``d`` in input order, then the new subjects from ``new``.

    A value past the row's follow-up is infinite here, and one that does not apply is NaN.
    """
    parts = [(study.subjects, study.X, d, "training")]
    if new is not None:
        parts.append((study.new_subjects, study.new_X, new, "new"))
    tables = []
    for subjects, X, curves, source in parts:
        if study.late_entry:
            # Nothing is known of the time before the earliest entry.
            entry = subjects.reindex(columns=["entry"])["entry"].fillna(0)
            entry = entry.clip(lower=study.subjects["entry"].min())
            curves = curves.given_survival(entry.where(entry > 0, -1))
        subjects = subjects.assign(at_risk=_still_at_risk(subjects))
        chunks = row_chunks(len(X), 16)
        table = pd.concat(_predict(curves[rows], subjects.iloc[rows], times) for rows in chunks)
        table.insert(0, "source", source)
        if "id" in study.subjects:
            table.insert(0, "id", subjects.get("id", ""))
        table["note"] = _notes(study, X, subjects) if source == "new" else ""
        tables.append(table)
    table = pd.concat(tables).rename_axis("row").reset_index()
    name = study.options.id
    return table if name is None or name in table else table.rename(columns={"id": name})


def as_written(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text: numbers rounded, and words for what follow-up cannot support."""
    numbers = table.select_dtypes(float)
    text = {name: _format(values, name.startswith("survival")) for name, values in numbers.items()}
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


def _still_at_risk(subjects: pd.DataFrame) -> pd.Series:
    """Censored rows, unless another row of the same subject enters where they end."""
    rows = subjects.reindex(columns=["entry", "time"])
    censored = ~subjects["event"] & rows["time"].notna()
    if "entry" not in subjects:
        return censored
    rows["id"] = subject_numbers(subjects)
    later = rows[rows["entry"] < rows["time"]]
    ends = pd.MultiIndex.from_frame(rows[["id", "time"]])
    continued = ends.isin(pd.MultiIndex.from_frame(later[["id", "entry"]]))
    return censored & ~continued


def _predict(d: Distribution, subjects: pd.DataFrame, times: Sequence[float]) -> pd.DataFrame:
    horizon = np.broadcast_to(d.horizon, len(d))

    def supported(values: Floats, time: Floats | float) -> Floats:
        return np.where(time <= horizon, values, np.inf)

    columns = {f"survival_at_{t:.12g}": supported(d.sf(t), t) for t in times}
    ends = {
        "median": d.median(),
        **{f"lower_bound_{c}": d.lower_bound(c / 100) for c in CONFIDENCES},
    }
    columns |= {name: supported(end, end) for name, end in ends.items()}
    now = subjects.reindex(columns=["time"])["time"].fillna(0).to_numpy()
    later = d.given_survival(now)
    for name, end in {"median": later.median(), "lower_bound_90": later.lower_bound(0.9)}.items():
        left = np.where(now < horizon, supported(end - now, end), np.inf)
        columns[f"remaining_{name}"] = np.where(subjects["at_risk"], left, np.nan)
    return pd.DataFrame(columns, subjects.index)


def _notes(study: Study, X: pd.DataFrame, subjects: pd.DataFrame) -> pd.Series:
    """Why a new subject's prediction deserves less trust."""
    reasons = {}
    for name, seen in study.X.items():
        if isinstance(seen.dtype, pd.CategoricalDtype):
            reasons[f"{name} has an unseen label"] = X[name].notna() & ~X[name].isin(seen.unique())
        else:
            outside = (X[name] < seen.min()) | (X[name] > seen.max())
            reasons[f"{name} is outside the training range"] = outside
    if "id" in subjects:
        known = subjects["id"].isin(study.subjects["id"]) & (subjects["id"] != "")
        reasons["this id was trained on"] = known
    notes = pd.Series("", X.index)
    for reason, rows in reasons.items():
        notes[rows] += f"; {reason}"
    return notes.str.removeprefix("; ")


def _format(values: pd.Series, probability: bool) -> pd.Series:
    spelled = values.map(("{:.4f}" if probability else "{:.6g}").format)
    return spelled.mask(np.isinf(values), BEYOND).mask(values.isna(), "")


def _defuse(text: pd.Series) -> pd.Series:
    formula = text.str.match(r"[=+\-@\t\r]") & ~text.str.fullmatch(r"-\d+")
    return text.mask(formula, "'" + text)
