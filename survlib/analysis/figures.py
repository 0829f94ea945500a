"""The report's figures. Each is one small panel, so that it reads on a phone and on paper."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survlib import metrics, plots
from survlib.analysis.drivers import Driver
from survlib.analysis.overview import Curve
from survlib.analysis.task import Task
from survlib.analysis.validation import Comparison, risk_score
from survlib.distribution import Distribution
from survlib.distribution.display import literal


def curves(groups: Mapping[str, Curve], unit: str, cause: str | None = None) -> Figure:
    """Each group's survival, or its incidence of one cause, with its 95% band."""
    labels = [_label(name, 20) for name in groups] if len(groups) > 1 else []
    figure, ax = _panel(legend_rows=(sum(label.count("\n") + 1 for label in labels) + 1) // 2)
    colours, lines = sns.color_palette("colorblind" if len(groups) <= 10 else "tab20"), []
    for curve, colour in zip(groups.values(), colours, strict=False):
        table = curve.at(np.linspace(curve.start, max(curve.end, curve.start), 300), cause)
        lines += ax.step(table.index, table["estimate"], where="post", color=colour)
        band = {"step": "post", "color": colour, "alpha": 0.2, "linewidth": 0}
        ax.fill_between(table.index, table["low"], table["high"], **band)
    ax.set(xlabel=f"time ({_label(unit, 30)})", ylim=(0, 1.02 if cause is None else None))
    ax.set(ylabel="event-free" if cause is None else _label(f"incidence: {cause}", 30))
    ax.yaxis.set_major_formatter(_percent)
    if labels:
        figure.legend(lines, labels, loc="outside upper center", ncols=2)
    return figure


def driver(driver: Driver, top: float) -> Figure:
    """The risk at each value of one column, on an axis from 0 to ``top``."""
    figure, ax = _panel(height=2.1)
    risk = driver.risk[driver.risk.index.notna()]
    ax.plot(risk.index, risk, "o-", color=plots.COLOURS["flow"], markersize=4)
    ax.set(ylabel="risk", ylim=(0, top))
    ax.yaxis.set_major_formatter(_percent)
    return figure


def calibration(comparison: Comparison, time: float) -> Figure:
    """Each model's predicted risk by ``time`` against the observed, in groups of held-out rows."""
    figure, ax = _panel(legend_rows=1)
    task = comparison.task
    groups = int(np.clip(task.wanted.event.sum() // 40, 3, 8))
    for name, curve in comparison.curves.items():
        if name == "Kaplan–Meier":
            continue
        y, d = task.from_entry(curve)
        table = metrics.calibration_at(y, d, time, groups, cause=task.focus)
        table = table[["predicted", "observed", "lower", "upper"]]
        risk = 1 - table if task.focus is None else table
        style: dict[str, Any] = {"color": plots.COLOURS[name], "zorder": 2 + (name == "flow")}
        ax.plot(risk["predicted"], risk["observed"], "o-", markersize=4, label=name, **style)
        if name == "flow":
            ax.vlines(risk["predicted"], risk["lower"], risk["upper"], **style)
    limits = 0, max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.axline((0, 0), slope=1, color="black", linestyle=":")
    ax.set(xlabel="predicted risk", ylabel="observed risk", xlim=limits, ylim=limits)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_percent)
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1, handlelength=1.2)
    return figure


def example_curves(task: Task, d: Distribution, unit: str) -> Figure:
    """Five rows, from the 5th to the 95th percentile of risk, each until its horizon."""
    figure, ax = _panel()
    order = np.argsort(risk_score(task, d))
    shown = d[order[(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * len(d)).astype(int)]]
    ends = np.maximum(np.broadcast_to(shown.horizon, 5), task.start)
    times = np.linspace(task.start, ends, 200).T
    ax.set_prop_cycle(color=sns.color_palette("crest", 5))
    ax.plot(times.T, task.risk(task.from_start(shown), times).T)
    ax.set(xlabel=f"time ({_label(unit, 30)})", ylabel="risk", ylim=(0, None))
    ax.yaxis.set_major_formatter(_percent)
    return figure


def _percent(share: float, _: float) -> str:
    return f"{100 * share:g}%"


def _label(text: str, width: int) -> str:
    """A user's text in lines of this width. Cutting it short could make two labels the same."""
    return literal(textwrap.fill("".join(c if c.isprintable() else " " for c in text), width))


def _panel(height: float = 3.0, legend_rows: int = 0) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.2, height + 0.25 * legend_rows), layout="constrained")
    return figure, figure.subplots()
