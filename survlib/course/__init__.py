"""The machinery that runs the notebooks and gathers their results. No method lives here."""
