"""A distribution as a small table, and as a picture. ``d`` is any ``Distribution``."""

import html
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS_SHOWN, MAX_ROWS_NAMED = 8, 10
BEYOND = "beyond follow-up"


def summary(d: Any) -> pd.DataFrame:
    """The first rows' medians, 90% bounds, survival at three round times, and horizons, as text."""
    shown, start = d[:MAX_ROWS_SHOWN], d.trusted_from
    if start:
        shown = shown.given_survival(start)
    horizon = np.broadcast_to(shown.horizon, len(shown))
    span = horizon.max(initial=start) - start
    times = sorted({float(f"{start + share * span:.2g}") for share in (0.25, 0.5, 0.75)})
    with warnings.catch_warnings(action="ignore"):  # the cells say what the warnings would
        columns = {"median": shown.median(), "90% lower bound": shown.lower_bound(0.9)}
        columns |= {f"S({t:g})": shown.sf(t) for t in times}
        for cause in d.causes:
            columns[f"{cause} by {times[-1]:g}"] = shown.incidence(times[-1], cause)
    columns["horizon"] = horizon
    return pd.DataFrame(columns, shown.index).map(_spell)


def as_text(d: Any) -> str:
    """The title and the summary."""
    return f"{_title(d)}\n{summary(d).to_string()}" if len(d) else _title(d)


def as_html(d: Any) -> str:
    """The same for a notebook. The classes keep a $ in a label from being read as mathematics."""
    content = f"<p>{html.escape(_title(d))}</p>{summary(d).to_html(border=0)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def draw(
    d: Any,
    ax: "Axes | None" = None,
    labels: Sequence[str] | None = None,
    unit: str | None = None,
    **style: Any,
) -> "Axes":
    """Draw each row up to its horizon, and no further. A few rows get a legend and their bands."""
    import matplotlib.pyplot as plt  # not among the core dependencies

    ax = ax or plt.gca()
    start = d.trusted_from
    if start:
        d = d.given_survival(start)
    horizon = np.broadcast_to(d.horizon, len(d))
    times = np.linspace(start, horizon, 500, axis=1)
    if d.causes:
        _draw_incidences(d, ax, times)
    else:
        _draw_survival(d, ax, times, labels, style)
    ax.set(xlabel=f"time ({literal(unit)})" if unit else "time", ylim=(0, 1.02))
    if start:
        ax.set_ylabel(f"{ax.get_ylabel()}, given survival to {start:.4g}")
    return ax


def literal(text: object) -> str:
    """A user's text as a label that matplotlib will not read as mathematics."""
    return str(text).replace(r"\$", "$").replace("$", r"\$")


def _draw_survival(
    d: Any, ax: "Axes", times: np.ndarray, labels: Sequence[str] | None, style: dict[str, Any]
) -> None:
    lines = ax.plot(times.T, d.sf(times).T, **style)
    few = len(d) <= MAX_ROWS_NAMED
    if d.has_band and few:
        for line, t, low, high in zip(lines, times, *d.band(times), strict=True):
            ax.fill_between(t, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    if labels is not None:
        ax.legend(lines, labels)
    elif few and "label" not in style and "color" not in style:
        ax.legend(lines, map(literal, d.index), title=literal(d.index.name or "row"))
    ax.set_ylabel("survival probability")


def _draw_incidences(d: Any, ax: "Axes", times: np.ndarray) -> None:
    """One row's causes stacked, which leaves survival on top; or a line for each row and cause."""
    incidences = {cause: d.incidence(times, cause) for cause in d.causes}
    ax.set_ylabel("cumulative incidence")
    if len(d) == 1:
        areas = ax.stackplot(times[0], *(values[0] for values in incidences.values()), alpha=0.8)
        ax.legend(areas, map(literal, d.causes), loc="upper left")
        return
    dashes, handles, names = ["-", "--", ":", "-."], [], []
    for k, (cause, values) in enumerate(incidences.items()):
        limits = d.band(times, cause=cause) if d.has_band and len(d) <= MAX_ROWS_NAMED else None
        for i, label in enumerate(d.index):
            colour = f"C{i % 10}"
            handles += ax.plot(times[i], values[i], dashes[k % len(dashes)], color=colour)
            names.append(literal(f"{label}: {cause}"))
            if limits is not None:
                low, high = limits[0][i], limits[1][i]
                ax.fill_between(times[i], low, high, color=colour, alpha=0.12, linewidth=0)
    if len(d) > MAX_ROWS_NAMED:
        handles, names = handles[:: len(d)], [literal(cause) for cause in d.causes]
    ax.legend(handles, names, loc="upper left")


def _title(d: Any) -> str:
    title = f"Survival curves of {len(d):,} row{'' if len(d) == 1 else 's'}"
    if d.trusted_from:
        title += f", given survival to {d.trusted_from:.4g}, before which few were observed"
    if len(d) > MAX_ROWS_SHOWN:
        title += f"; the first {MAX_ROWS_SHOWN}"
    return title


def _spell(value: float) -> str:
    if np.isnan(value) or value == np.inf:
        return BEYOND
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
