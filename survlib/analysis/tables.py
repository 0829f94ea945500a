"""The report's tables, as text."""

import numpy as np
import pandas as pd

from survlib.analysis import wording
from survlib.analysis.drivers import Driver
from survlib.analysis.overview import Curve, Groups
from survlib.analysis.predictions import AT_RISK, BEYOND, THIN, risk_column
from survlib.analysis.study import Study
from survlib.analysis.validation import External

MEANINGS = {
    "concordance": "pairs put in the right order; 0.5 is chance",
    "AUC": "the same, for who has the event by this time",
    "Brier": "squared error of the risks; lower is better",
    "IPA": "share of that error saved by the columns; 0 is none",
    "O:E": "events observed over events expected; 1 is right",
    "slope": "below 1, the risks are too extreme; above, too timid",
    "ICI": "mean gap between predicted and observed risk",
}


def most_at_risk(
    predictions: pd.DataFrame, source: str, window: float, study: Study, count: int = 10
) -> pd.DataFrame:
    """The subjects with the highest risk within the window. A * marks thin follow-up."""
    risk = risk_column(window)
    rows = predictions[(predictions["source"] == source) & (predictions["status"] == AT_RISK)]
    rows = rows[np.isfinite(rows[risk])].nlargest(count, risk)
    marks = np.where(rows["note"].str.contains(THIN), " *", "")
    table = pd.DataFrame(
        {
            "row": rows["row"],
            f"{study.unit} so far": rows["time_so_far"].map(wording.number),
            "risk": rows[risk].map(wording.percent).astype(object) + marks,
        }
    )
    if "id" not in study.subjects or (rows.iloc[:, 1] == "").any():
        return table.set_index("row")
    return table.set_axis(pd.Index(rows.iloc[:, 1], name=study.options.id))


def driver(driver: Driver) -> pd.DataFrame:
    """The risk at each label, highest first."""
    risk = driver.risk.sort_values(ascending=False).map(wording.percent)
    names = [
        v if isinstance(v, str) else "(blank)" if np.isnan(v) else f"{v:g}" for v in risk.index
    ]
    return pd.DataFrame({"risk": risk.to_numpy()}, pd.Index(names, name="value"))


def curve_at(curve: Curve, times: list[float], cause: str | None, study: Study) -> pd.DataFrame:
    """Survival or a cause's incidence with its interval, and the number at risk, at each time."""

    def spell(row: pd.Series) -> str:
        if np.isnan(row["estimate"]):
            return "not followed then"
        interval = f" ({100 * row['low']:.1f} to {100 * row['high']:.1f})"
        return f"{row['estimate']:.1%}{interval if np.isfinite(row['low']) else ''}"

    shares = curve.at(np.array(times), cause).apply(spell, axis=1)
    at_risk = [f"{curve.at_risk(time):,}" for time in times]
    table = pd.DataFrame({"have had it" if cause else "event-free": shares, "at risk": at_risk})
    return table.rename(lambda t: wording.number(t, 6)).rename_axis(study.unit)


def median(curve: Curve) -> str:
    """The time by which half have had an event."""
    time = curve.d.median()[0]
    return wording.number(time, 4) if time <= curve.end else BEYOND


def group_sizes(groups: Groups, study: Study) -> pd.DataFrame:
    """Each group's size, its events against those of a common hazard, and its median."""
    rows = {
        name: {
            "size": f"{curve.subjects:,}",
            "events": f"{curve.rows.wanted.event.sum():,}",
            "expected if alike": f"{groups.test.events['expected'][name]:,.1f}",
            "median": median(curve),
        }
        for name, curve in groups.curves.items()
    }
    return pd.DataFrame(rows).T.rename_axis(study.options.by)


def scores(by_fold: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean score over the folds, ± its standard error."""

    def spell(values: pd.Series) -> str:
        mean, error = values.mean(), values.sem()
        return "undefined" if np.isnan(error) else f"{mean:.3f} ± {error:.3f}"

    return by_fold.groupby("model", sort=False).agg(spell)


def external(validation: External) -> pd.DataFrame:
    """Each score of the new subjects, its interval, and what it means."""
    rows = {
        name: ["undefined", ""] if np.isnan(value) else [f"{value:.3f}", f"{low:.3f} to {high:.3f}"]
        for name, value, low, high in validation.scores[["estimate", "low", "high"]].itertuples()
    }
    table = pd.DataFrame(rows, ["estimate", "95% interval"]).T
    return table.assign(meaning=table.index.map(MEANINGS)).rename_axis("score")


def importance(falls: pd.DataFrame) -> pd.DataFrame:
    """Each column's fall in concordance, in pairs per hundred, ± two standard errors."""
    spelled = [
        f"{100 * fall:z.1f} ± {200 * error:.1f}" if np.isfinite(error) else "undefined"
        for fall, error in zip(falls["fall"], falls["error"], strict=True)
    ]
    return pd.DataFrame({"pairs in 100 lost": spelled}, falls.index)


def columns(study: Study) -> pd.DataFrame:
    """Each column of the file, and in a few words how it was read."""
    account = study.columns
    blanks = ("; " + account["blanks"] + " blank").where(~account["blanks"].isin(["", "0"]), "")
    return (account["use"] + ": " + account["details"] + blanks).to_frame("read as")


def ratios(terms: pd.DataFrame) -> pd.DataFrame:
    """Each term's hazard ratio, interval and p-value."""

    def spell(term: pd.Series) -> list[str]:
        if np.isnan(term["ratio"]):
            return ["", term["note"], ""]
        # Per unit of a large number, such as an income, the ratio differs from 1 only far down.
        digits = 3 + max(0, int(np.log10(term["step"])))
        ratio, low, high = (f"{v:#.{digits}g}".rstrip(".") for v in term[["ratio", "low", "high"]])
        return [ratio + " †" * bool(term["note"]), f"{low} to {high}", wording.p_value(term["p"])]

    rows = [spell(term) for _, term in terms.iterrows()]
    return pd.DataFrame(rows, terms.index, ["ratio", "95% interval", "p"])
