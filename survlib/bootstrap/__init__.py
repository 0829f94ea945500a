"""Bands for any model's curves, from refits to resampled subjects."""

from survlib.bootstrap.estimator import Bootstrap

__all__ = ["Bootstrap"]
