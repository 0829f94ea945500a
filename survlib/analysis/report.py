"""Write the results: a table of predictions, and one self-contained page with no scripts."""

import base64
import io
import tempfile
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from survlib import plots
from survlib.analysis import figures, tables, wording
from survlib.analysis.predictions import risk_column, write_predictions
from survlib.analysis.ratios import MAX_TERMS
from survlib.analysis.steps import RATIO_ROWS, Results
from survlib.analysis.validation import time_from_entry


def summary(results: Results) -> list[str]:
    """The main findings, a sentence or two each."""
    study, window = results.study, results.window
    lines = [
        wording.expected(forecast, window, study, new=source == "new")
        for source, forecast in results.forecasts.items()
    ]
    return [*lines, wording.trust(results.trust, study)]


def write_results(results: Results, folder: str | Path) -> None:
    """Write ``report.html`` and ``predictions.csv``. A failure leaves earlier ones whole."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=folder) as staging:
        write_predictions(results.predictions, Path(staging, "predictions.csv"))
        Path(staging, "report.html").write_text(page(results), encoding="utf-8")
        for file in list(Path(staging).iterdir()):
            file.replace(Path(folder, file.name))


def page(results: Results) -> str:
    """The report as HTML. Everything that came from the user's file is escaped."""
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    with matplotlib.rc_context():
        plots.use_theme()
        # Text is left to the browser, which has fonts for every script.
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "survlib"})
        return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
            results=results,
            study=results.study,
            wording=wording,
            tables=tables,
            figures=figures,
            image=_image,
            risk_column=risk_column(results.window),
            calibrated_at=time_from_entry(results.comparison.task),
            top_risk=1.1 * max((driver.risk.max() for driver in results.drivers), default=1),
            ratio_rows=RATIO_ROWS,
            max_terms=MAX_TERMS,
        )


def _image(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
