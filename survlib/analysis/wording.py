"""The results in plain sentences, for the terminal, the report and the notebook alike."""

import re
from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
import pandas as pd

from survlib.analysis.drivers import Driver
from survlib.analysis.forecast import Forecast
from survlib.analysis.study import Study
from survlib.analysis.validation import MARGIN, Trust

#: If the id column is named for one of these, the sentences use the word.
NOUNS = (
    "patient|participant|customer|client|subscriber|member|user|account|employee|loan|"
    "pump|machine|device|engine|motor|vehicle|truck|turbine|drive|part|unit"
)
#: If the event's code or column is named for one of these, the sentences use the verb.
VERBS = {
    "fail": "fail(ed|ure)?",
    "die": "died|dead|death",
    "leave": "churn(ed)?|cancel(l?ed)?|left",
    "relapse": "relapsed?",
    "default": "default(ed)?",
}
#: A turn in a curve counts if it is this share of the curve's whole range.
TURN = 0.1


def subjects(study: Study) -> str:
    """What to call the subjects, in the plural."""
    named = re.match(f"({NOUNS})s?($|[^a-z]|id|no|num)", (study.options.id or "").lower())
    return f"{named[1]}s" if named else "subjects"


def event(study: Study) -> str:
    """What to call the wanted event."""
    if study.focus is not None:
        return f"the event {study.focus!r}"
    return "an event of any kind" if "cause" in study.subjects else "the event"


def happen(study: Study, singular: bool = False) -> str:
    """The verb for having the wanted event: "fail", say, or else "have the event"."""
    codes = study.options.event_value
    name = " ".join(codes) if codes else "" if "cause" in study.subjects else study.options.event
    for verb, names in VERBS.items():
        if re.fullmatch(names, name, re.IGNORECASE):
            return verb + "s" * singular
    return f"{'has' if singular else 'have'} {event(study)}"


def number(value: float, digits: int = 3) -> str:
    """A number to a few digits, with its whole part in full.

    Examples
    --------
    >>> number(2019.4), number(123456.7), number(0.012345), number(55.0)
    ('2019', '123,457', '0.0123', '55')
    """
    if 10**digits <= abs(round(value)) < 1e15:
        return f"{value:.0f}" if abs(value) < 10_000 else f"{value:,.0f}"
    return f"{value:.{digits}g}"


def duration(time: float, study: Study) -> str:
    """A time with its unit."""
    return f"{number(time, 6)} {study.unit.removesuffix('s') if time == 1 else study.unit}"


def percent(chance: float) -> str:
    """A chance, with a decimal if it is small."""
    return f"{chance:.1%}" if chance < 0.095 else "over 99%" if chance >= 0.995 else f"{chance:.0%}"


def expected(forecast: Forecast, window: float, study: Study, new: bool = False) -> str:
    """How many of those at risk will have the event."""
    who, ahead = ("new " if new else "") + subjects(study), duration(window, study)
    if study.layout == "separate":
        who = "new rows" if new else "rows"
    if not forecast.subjects + forecast.beyond:
        return f"None of the {who} is still at risk."
    if not forecast.subjects:
        return (
            f"{forecast.beyond:,} {who} are still at risk, but their next {ahead} lie outside "
            "the times that were observed, so the data cannot give their risk."
        )
    sentence = (
        f"Of {forecast.subjects:,} {who} still at risk, expect about "
        f"{number(forecast.expected, 2)} to {happen(study)} within {ahead} "
        f"of when they were last seen (95% interval: {forecast.low:,} to {forecast.high:,})."
    )
    if forecast.beyond:
        sentence += (
            f" For another {forecast.beyond:,}, that lies outside the times that were observed: "
            "their risk is unknown, which does not mean low."
        )
    return sentence


def trust(score: Trust, study: Study) -> str:
    """The concordance, in words."""
    if np.isnan(score.concordance):
        return "There are too few events to tell whether the columns predict anything."
    right, low, high = (round(100 * value) for value in score)
    picks = (
        f"Of two {subjects(study)} that it has not seen, the model picks the one that "
        f"{happen(study, singular=True)} first {right} times in 100 "
        f"(95% interval: {low} to {high}). Guessing gets 50."
    )
    if score.predicts:
        return picks
    missed = " But with so few events, a real effect could be missed." if score.high > 0.65 else ""
    return f"As far as these data show, the columns predict nothing.{missed} {picks}"


def direction(driver: Driver) -> str:
    """Which way a column moves the risk, and how far."""
    filled = driver.risk.index.notna()
    risk, blank = driver.risk[filled], driver.risk[~filled]
    sentences = [f"Where it is blank, risk is {percent(chance)}." for chance in blank]
    if driver.has_curve:
        sentences.insert(0, _shape(risk))
    elif len(risk) > 1:
        highest, lowest = _point(risk, risk.argmax()), _point(risk, risk.argmin())
        sentences.insert(0, f"Risk is highest at {highest} and lowest at {lowest}.")
    elif len(risk):
        sentences.insert(0, f"Where it is filled in, risk is {percent(risk.iloc[0])}.")
    return " ".join(sentences)


def _shape(risk: pd.Series) -> str:
    """A curve in one sentence: a valley, a hill, or a slope that may start or end flat."""
    values, first, last = risk.to_numpy(), _point(risk, 0), _point(risk, -1)
    turn, ends = TURN * np.ptp(values), values[[0, -1]]
    both = f"both at {first} and at {last}"
    if values.min() < ends.min() - turn:
        return f"Risk is lowest near {_point(risk, values.argmin())}, and higher {both}."
    if values.max() > ends.max() + turn:
        return f"Risk is highest near {_point(risk, values.argmax())}, and lower {both}."
    moves, third = "rises" if ends[1] > ends[0] else "falls", max(2, len(values) // 3)
    # How many steps from each end the curve stays near that end's value.
    early, late = (np.argmax(abs(side - side[0]) > turn) - 1 for side in (values, values[::-1]))
    if early >= third:
        return f"Risk changes little from {first} to {_point(risk, early)}, then {moves} to {last}."
    if late >= third:
        return f"Risk {moves} from {first} to {_point(risk, -1 - late)}, then changes little."
    return f"Risk {moves} as it goes from {first} to {last}."


def _point(risk: pd.Series, position: SupportsIndex) -> str:
    value = risk.index[position]
    shown = repr(value) if isinstance(value, str) else number(value)
    return f"{shown} ({percent(risk.iloc[position])})"


def verdict(scores: pd.DataFrame, predicts: bool = True) -> str:
    """How the flow stands to the other models by the last score, judged fold by fold."""
    if scores.isna().any(axis=None):
        return "There are too few events to compare the models."
    if not predicts:
        return "The flow finds nothing in the columns, so there is no gain to compare."
    score = scores.columns[-1]
    gain = scores[score].unstack("model") * (1 if score == "concordance" else -1)
    lead = gain.drop(columns="flow").rsub(gain["flow"], axis=0)
    clear = lead.mean().abs() > MARGIN * lead.sem()
    groups = {
        "better than": clear & (lead.mean() > 0),
        "not clearly different from": ~clear,
        "worse than": clear & (lead.mean() < 0),
    }
    parts = [f"{how} {_join(lead.columns[which])}" for how, which in groups.items() if which.any()]
    return f"By {score}, the flow is {'; '.join(parts)}."


def p_value(p: float) -> str:
    """A p-value to three decimals."""
    return "" if np.isnan(p) else "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else f"{p:.3f}"


def _join(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
