"""The analysis, step by step. The command runs ``analyse``; notebook 10 runs its steps."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from tqdm import tqdm

from survlib.analysis import drivers, fitting, validation
from survlib.analysis.drivers import Driver
from survlib.analysis.forecast import Forecast, forecast
from survlib.analysis.overview import Curve, Groups, compare_groups, whole_curve
from survlib.analysis.predictions import CAPPED, THIN, prediction_table, trained_on
from survlib.analysis.ratios import MAX_TERMS, hazard_ratios
from survlib.analysis.study import Study
from survlib.analysis.task import Task, chosen_times, chosen_window, new_task, rows_of, task_of
from survlib.analysis.validation import Comparison, External, Trust
from survlib.covariates import familiar_rows
from survlib.flow import SurvivalFlow

RATIO_ROWS = 200_000
TOO_GOOD = 0.9


@dataclass(frozen=True)
class Results:
    """Everything that the report and the table of predictions say.

    Attributes
    ----------
    task, model
        The rows that were learned from, and the recalibrated flow.
    predictions, forecasts
        One row a subject; and the events to expect among the "training" and the "new" subjects.
    importance, drivers
        How much each column matters, and which way the main ones move the risk.
    """

    study: Study
    task: Task
    times: list[float]
    window: float
    whole: Curve
    groups: Groups | None
    model: Any
    trust: Trust
    comparison: Comparison
    importance: pd.DataFrame
    drivers: list[Driver]
    ratios: pd.DataFrame
    predictions: pd.DataFrame
    forecasts: dict[str, Forecast]
    external: External | None

    @property
    def cautions(self) -> list[str]:
        """What the reader must keep in mind, from the reading and from every step."""
        cautions = [*self.study.cautions, *self.comparison.cautions]
        if self.whole.start:
            cautions.append(
                f"Few or none were under observation before time {self.whole.start:,.6g}, so every "
                "curve is for subjects who were event-free then."
            )
        if self.trust.concordance > TOO_GOOD:
            cautions.append(
                f"A concordance above {TOO_GOOD} is rare. Check that the columns that matter most "
                "were known at the start of follow-up."
            )
        notes = self.predictions["note"].str.replace(CAPPED, "").str.replace(THIN, "")
        if flagged := (notes.str.strip("; ") != "").sum():
            cautions.append(
                f"New subjects with a note in predictions.csv: {flagged:,}. Outside a covariate's "
                "training range predictions stay flat, and an unseen label or blank counts as "
                "average."
            )
        if self.external is None and len(new := self.study.new_subjects) and new["event"].any():
            cautions.append(
                "The new subjects were not validated: that needs "
                f"{validation.MIN_NEW_EVENTS} early events among ids that were not trained on."
            )
        return cautions


def analyse(
    study: Study,
    members: int = 5,
    trees: int = 50,
    compared_rows: int = 2_000,
    random_state: int = 0,
    progress: bool = False,
) -> Results:
    """Describe a study, fit the flow, check it, and predict.

    Parameters
    ----------
    members, trees
        The sizes of the flow's ensemble, and of the forest that it is compared with.
    compared_rows
        The models are compared on about this many rows. The predictions use every row.
    progress
        Show a bar on standard error.
    """
    seed, task = random_state, task_of(study)
    times, window = chosen_times(study), chosen_window(study)
    flow = SurvivalFlow(members=members, random_state=seed)
    with tqdm(desc="Analysing", total=4, unit="step", leave=False, disable=not progress) as bar:
        model = fitting.fit_calibrated(task, flow, seed)
        flows = fitting.raw_flows(task, model, flow, seed)
        bar.update()
        trust = validation.trust(flows)
        comparison = validation.compare(flows, flow, compared_rows, trees, seed)
        bar.update()
        importance = drivers.importance(flows, seed)
        main = drivers.main_drivers(flows, importance, seed) if trust.predicts else []
        bar.update()
        predictions = prediction_table(study, model, times, window)
        return Results(
            study=study,
            task=task,
            times=times,
            window=window,
            whole=whole_curve(study),
            groups=compare_groups(study),
            model=model,
            trust=trust,
            comparison=comparison,
            importance=importance,
            drivers=main,
            ratios=ratios_of(study, importance, seed),
            predictions=predictions,
            forecasts=forecasts_of(study, predictions, window, seed),
            external=external_validation(study, task, model, seed),
        )


def ratios_of(study: Study, importance: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Hazard ratios for the wanted event; in a very wide table, of the columns that were tried."""
    rows = rows_of(study)
    rows = rows[fitting.subsample(rows, RATIO_ROWS, seed)]
    X = rows.X if rows.X.shape[1] <= MAX_TERMS else rows.X.filter(importance.index)
    return hazard_ratios(X, rows.wanted.to_target(), rows.groups)


def forecasts_of(
    study: Study, predictions: pd.DataFrame, window: float, seed: int
) -> dict[str, Forecast]:
    """The events to expect in each file."""
    past = rows_of(study).wanted
    by_source = predictions.groupby("source", sort=False)
    return {str(source): forecast(rows, window, past, seed) for source, rows in by_source}


def external_validation(study: Study, task: Task, model: Any, seed: int) -> External | None:
    """Scores on the new subjects, if they have outcomes. Those trained on do not count."""
    subjects = study.new_subjects
    unseen = subjects[~trained_on(study, subjects)]
    if "time" not in unseen or unseen["event"].sum() < validation.MIN_NEW_EVENTS:
        return None
    new = new_task(study, unseen)
    # The last of the times asked for, if they count from the rows' entry as the scores do.
    asked = study.options.at and not study.late_entry
    time = max(study.options.at) if asked else validation.time_from_entry(task)
    with familiar_rows():
        return validation.validate_new(new, model, time, task.outcome.time.max(), seed)
