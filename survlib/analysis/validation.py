"""How far to trust the flow: its held-out scores, those of simpler models, and new subjects'."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survlib import KaplanMeier, metrics
from survlib.analysis.fitting import CrossFit, cross_fit, deal, subsample, workers
from survlib.analysis.task import Task, round_times
from survlib.baselines.peers import Cox, Forest
from survlib.distribution import Distribution
from survlib.outcome import Floats, Outcome

#: The 95% limit for the mean of five folds, in standard errors.
MARGIN = 2.78
MIN_NEW_EVENTS = 10


class Trust(NamedTuple):
    """The flow's held-out concordance, with its 95% interval."""

    concordance: float
    low: float
    high: float

    @property
    def predicts(self) -> bool:
        """Whether the order of the subjects is clearly better than chance."""
        return self.low > 0.5


@dataclass(frozen=True)
class Comparison:
    """Each model's held-out curves on the same rows, and its scores in each fold."""

    task: Task
    curves: dict[str, Distribution]
    scores: pd.DataFrame
    cautions: list[str]


class External(NamedTuple):
    """``metrics.validate`` of the new subjects' predicted risk at one time."""

    subjects: int
    events: int
    time: float
    scores: pd.DataFrame


def risk_score(task: Task, d: Distribution) -> Floats:
    """One number a row, higher for sooner: the mean risk at three of the task's event times."""
    times = round_times(task.wanted, task.start, [1 / 6, 1 / 2, 5 / 6])
    return task.risk(task.from_start(d), times).mean(axis=1)


def concordance(task: Task, risk: Floats) -> float:
    """Harrell's C for the wanted event; NaN if these rows have no pair to compare."""
    wanted = task.wanted
    if not (wanted.event & (wanted.time < wanted.time.max())).any():
        return np.nan
    if task.focus is None or wanted.entry is not None:
        return metrics.concordance(wanted.to_target(), risk)
    return metrics.concordance(task.y, risk, cause=task.focus)


def trust(flows: CrossFit) -> Trust:
    """The mean concordance over the folds.

    Five folds can agree by luck, and they share most of their training rows. So the error is
    never taken below that of a C computed on this many events when nothing predicts them.
    """
    task, risk = flows.task, risk_score(flows.task, flows.held_out())
    scores = pd.Series([concordance(task[rows], risk[rows]) for rows in _rows_by_fold(flows.folds)])
    events = len(np.unique(task.groups[task.wanted.event]))
    margin = MARGIN * np.fmax(scores.sem(), np.sqrt(1 / (12 * events)))
    return Trust(scores.mean(), max(scores.mean() - margin, 0), min(scores.mean() + margin, 1))


def compare(flows: CrossFit, flow: Any, size: int, trees: int, seed: int) -> Comparison:
    """Score the flow and simpler models on the same folds of about ``size`` rows."""
    jobs, rows = workers(flows.task.X), subsample(flows.task, size, seed)
    task, folds = flows.task[rows], flows.folds
    if len(rows) < len(folds):
        folds = deal(task, seed)
        flows = cross_fit(flow, task, folds, jobs)
    peers = {
        "Cox": Cox(),
        "forest": Forest(trees, value_bins=64, random_state=seed),
        "Kaplan–Meier": KaplanMeier(),
    }
    curves, cautions = {"flow": flows.held_out()}, []
    for name, peer in peers.items():
        if task.outcome.entry is not None and "entry" not in peer.supports:
            continue
        try:
            curves[name] = cross_fit(peer, task, folds, jobs).held_out()
        except (ValueError, ArithmeticError) as error:
            cautions.append(f"The {name} model failed: {str(error).splitlines()[0]}")
    scores = {name: score_folds(task, d, folds) for name, d in curves.items()}
    return Comparison(task, curves, pd.concat(scores, names=["model", "fold"]), cautions)


def score_folds(task: Task, d: Distribution, folds: np.ndarray) -> pd.DataFrame:
    """Each fold's concordance, and its Brier score averaged over the deciles of the event times."""
    risk, (y, d) = risk_score(task, d), task.from_entry(d)
    by_fold = _rows_by_fold(folds)
    # Actual event times are fair to step curves. Stop while every fold still has someone left.
    times = np.quantile(y["time"][task.wanted.event], np.arange(1, 10) / 10, method="lower")
    times = times[times < min(y["time"][rows].max() for rows in by_fold)]
    scores = pd.DataFrame({"concordance": [concordance(task[r], risk[r]) for r in by_fold]})
    scores["Brier score"] = [
        metrics.brier_score(y[rows], d[rows], times, y_train=y, cause=task.focus).mean()
        if len(times)
        else np.nan
        for rows in by_fold
    ]
    return scores


def validate_new(new: Task, model: Any, time: float, end: float, seed: int) -> External | None:
    """Score the new subjects' risks at ``time``, or sooner if their follow-up ends sooner.

    None if they have too few events by then.
    """
    y, d = new.from_entry(model.predict_distribution(new.X))
    time = min(time, end, float(np.quantile(y["time"], 0.9, method="lower")))
    events = len(np.unique(new.groups[new.wanted.event & (y["time"] <= time)]))
    if events < MIN_NEW_EVENTS or not (y["time"] > time).any():
        return None
    scores = metrics.validate(y, d, time, cause=new.focus, random_state=seed, groups=new.groups)
    return External(len(np.unique(new.groups)), events, time, scores)


def time_from_entry(task: Task) -> float:
    """The median time from a row's entry to a wanted event, rounded."""
    wanted = task.wanted
    if wanted.entry is None:
        return task.typical_time
    lengths = Outcome(wanted.time - wanted.entry, wanted.event)
    return round_times(lengths, 0, [0.5])[0]


def _rows_by_fold(folds: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
