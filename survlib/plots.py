"""One look for every figure: a theme, a colour per method, and the plots of curves."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from survlib import metrics
from survlib.distribution import Distribution, display
from survlib.distribution.hooks import Seed
from survlib.outcome import Target

#: Okabe and Ito's and Paul Tol's colours, which colour-blind readers can tell apart.
COLOURS = {
    "truth": "#000000",
    "published": "#000000",
    "flow": "#0072B2",
    "paper's flow": "#56B4E9",
    "rebuilt flow": "#56B4E9",
    "default flow": "#0072B2",
    "Kaplan–Meier": "#777777",
    "Cox": "#E69F00",
    "forest": "#009E73",
    "DeepSurv": "#CC79A7",
    "Weibull": "#999933",
    "CoxTime": "#882255",
    "DeepHit": "#AA4499",
    "LogisticHazard": "#DDCC77",
    "boosting": "#117733",
    "LightGBM": "#6B8E23",
    "SurvivalBoost": "#44AA99",
    "quantile forest": "#661100",
    "Mondrian": "#D55E00",
    "Mondrian over flow": "#EE99AA",
    "CSD-iPOT": "#BBCC33",
    "IndividualCPS": "#332288",
}


def use_theme() -> None:
    """Apply the project's theme to figures, and show every column and cell of a table in full."""
    pd.set_option("display.max_colwidth", None, "display.max_columns", None)
    sns.set_theme(
        context="notebook",
        style="whitegrid",
        palette="colorblind",
        font_scale=0.9,
        rc={
            "figure.figsize": (7, 4),
            "figure.dpi": 90,
            "savefig.dpi": 130,
            "figure.constrained_layout.use": True,
            "grid.color": "0.92",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        },
    )


def survival_curves(
    d: Distribution,
    ax: Axes | None = None,
    labels: Sequence[str] | None = None,
    unit: str | None = None,
    **style: Any,
) -> Axes:
    """``d.plot(ax, unit)``, with your own legend ``labels`` and matplotlib's line ``style``."""
    return display.draw(d, ax, labels, unit, **style)


def calibration(
    y: Target,
    d: Distribution,
    time: float,
    cause: Any = None,
    ax: Axes | None = None,
    X: Any = None,
    groups: Any = None,
    random_state: Seed = 0,
    **style: Any,
) -> Axes:
    """Observed against predicted risk by ``time``, as a smooth curve with its 95% band.

    A calibrated model follows the diagonal. The ticks along the foot mark each hundredth of the
    predictions. To compare models, call it again on the same ``ax`` with a ``label``; ``style``
    goes to the line. The other arguments are those of ``metrics.validate``.
    """
    curve = metrics.calibration_curve(y, d, time, cause, random_state, X, groups)
    ax = ax or plt.gca()
    _reference(ax, "perfect calibration", [0, 1], [0, 1], color=COLOURS["truth"], linestyle=":")
    if curve["predicted"].nunique() == 1:  # one prediction for all is a point
        style = {"marker": "o", "markevery": [0]} | style
    (line,) = ax.plot(curve["predicted"], curve["observed"], **_named(style))
    colour = line.get_color()
    ax.fill_between(curve["predicted"], curve["low"], curve["high"], color=colour, alpha=0.18, lw=0)
    ax.vlines(curve["predicted"], 0, 0.025, colour, lw=0.6, transform=ax.get_xaxis_transform())

    # Small risks get small axes, with room for every model drawn so far.
    drawn = [line.get_xydata() for line in ax.lines if line.get_label() != "perfect calibration"]
    top = min(1.0, 1.2 * np.nanmax(np.vstack(drawn), initial=1e-6))
    risk = _risk_name(time, cause)
    ax.set(xlabel=f"predicted {risk}", ylabel=f"observed {risk}", xlim=(0, top), ylim=(0, top))
    ax.legend(loc="upper left")
    return ax


def decision_curve(
    y: Target,
    d: Distribution,
    time: float,
    cause: Any = None,
    ax: Axes | None = None,
    thresholds: ArrayLike | None = None,
    **style: Any,
) -> Axes:
    """The net benefit of treating those whose risk by ``time`` exceeds each threshold.

    A model is useful where it lies above both treating everyone and treating nobody. To compare
    models, call it again on the same ``ax`` with a ``label``; ``style`` goes to the line. The
    other arguments are those of ``metrics.net_benefit``.
    """
    benefit = metrics.net_benefit(y, d, time, thresholds, cause)
    ax, at = ax or plt.gca(), benefit.index
    _reference(ax, "treat everyone", at, benefit["treat everyone"], color="0.5", linestyle="--")
    _reference(ax, "treat nobody", at, np.zeros(len(at)), color=COLOURS["truth"], linestyle=":")
    ax.plot(at, benefit["model"], **_named(style))
    ax.set(xlabel=f"threshold of {_risk_name(time, cause)}", ylabel="net benefit")
    if (best := benefit.max(axis=None)) > 0:  # treating everyone falls without limit
        ax.set_ylim(-0.15 * best, 1.1 * best)
    ax.legend(loc="upper right")
    return ax


def _reference(ax: Axes, label: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
    """Draw a line that all the models on these axes share, unless it is there already."""
    if label not in [line.get_label() for line in ax.lines]:
        ax.plot(x, y, label=label, linewidth=1.2, **style)


def _named(style: dict[str, Any]) -> dict[str, Any]:
    return style | {"label": display.literal(style.get("label", "model"))}


def _risk_name(time: float, cause: Any) -> str:
    of_what = "" if cause is None else f" of {display.literal(cause)}"
    return f"risk{of_what} by time {time:g}"
