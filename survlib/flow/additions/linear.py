"""A ridge proportional-odds model for each member, which chooses its own penalty."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor

from survlib.flow.latent import Latent
from survlib.flow.likelihood import Observations
from survlib.outcome import Floats

MAX_ROWS = 10_000
NEWTON_STEPS = 3
#: Fewer events cannot choose a penalty reliably, so their fit is scaled down in proportion.
ENOUGH_EVENTS = 10


class Linear(NamedTuple):
    """The latent is z = u + x beta + constant."""

    beta: Tensor
    constant: float


def linear_fits(
    x: Tensor, rows: Observations, own: Tensor, latent: Latent, worth: float
) -> list[Linear]:
    """For each member, a fit to its ``own`` rows, each ``worth`` so many."""
    unit, fits = latent.to_logistic, []
    for some in own[:, :MAX_ROWS]:
        likelihood = ProportionalOdds(rows[some], unit, worth)
        beta, constant = ridge_fit(x[some].double().numpy(), likelihood)
        scale = min(1, likelihood.events.sum() / ENOUGH_EVENTS) / unit
        fits.append(Linear(torch.from_numpy(scale * beta), scale * constant))
    return fits


class ProportionalOdds:
    """The log-likelihood of the rows when z = u + shift is logistic, as a function of the shifts.

    With S(z) = 1 / (1 + exp z), every kind of row gives, up to a constant,

        (shift, if it is an event) + sum over its points of power * log S(z).
    """

    def __init__(self, rows: Observations, unit: float, worth: float) -> None:
        power = {"start": 1 + rows.exact, "end": rows.interval, "entry": -torch.ones(1)}
        powers = torch.stack(torch.broadcast_tensors(*(power[p] for p in rows.points)), dim=-1)
        weight = worth * rows.weight
        self.u = unit * rows.readings.double().numpy()
        self.power = (weight[:, None] * rows.present * powers).double().numpy()
        self.events = (weight * (rows.exact + rows.interval)).double().numpy()

    def derivatives(self, shift: Floats) -> tuple[Floats, Floats]:
        """Each row's score and curvature; the latter leaves out entry, to stay positive."""
        cdf = expit(self.u + shift[:, None])
        score = self.events - (self.power * cdf).sum(axis=1)
        curvature = (self.power.clip(0) * cdf * (1 - cdf)).sum(axis=1)
        return score, curvature


def ridge_fit(x: Floats, likelihood: ProportionalOdds) -> tuple[Floats, float]:
    """Ridge estimates of beta and c, where the shift is x beta + c."""
    score, curvature = likelihood.derivatives(np.zeros(len(x)))
    centre = x.mean(axis=0)
    axes, information = _principal_axes((x - centre) * np.sqrt(curvature)[:, None])
    along_axes = (x - centre) @ axes
    ridge = _best_ridge(score @ along_axes, information, columns=x.shape[1])

    design = np.column_stack([along_axes, np.ones(len(x))])
    penalty = np.append(np.full(len(information), ridge), 1.0)
    estimate = np.zeros(len(penalty))
    for _ in range(NEWTON_STEPS):
        gradient = score @ design - penalty * estimate
        hessian = (design.T * curvature) @ design + np.diag(penalty)
        estimate += np.linalg.solve(hessian, gradient)
        score, curvature = likelihood.derivatives(design @ estimate)
    beta = axes @ estimate[:-1]
    return beta, estimate[-1] - centre @ beta


def _principal_axes(x: Floats) -> tuple[Floats, Floats]:
    """The eigenvectors of x'x, as columns, and their eigenvalues, less those that are nothing."""
    # With more columns than rows, xx' is the smaller matrix, and has the same eigenvalues.
    wide = x.shape[1] > len(x)
    values, vectors = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    keep = values > 1e-6 * values.max(initial=0)
    values, vectors = values[keep], vectors[:, keep]
    return (x.T @ vectors / np.sqrt(values) if wide else vectors), values


def _best_ridge(score: Floats, information: Floats, columns: int) -> float:
    """A penalty that suits the score at beta = 0. On noise it is large.

    If beta is normal with variance 1 / penalty, then the standardised score along each axis is
    normal with variance 1 + information / penalty. We average 1 / penalty over a grid, weighted
    by that likelihood. With few events the likeliest alone would be a matter of luck.
    """
    priors = np.geomspace(1e-6, 8 / max(columns, 2), 40)
    variance = 1 + priors[:, None] * information
    deviance = (np.log(variance) + score**2 / information / variance).sum(axis=1)
    return 1 / (softmax(-deviance / 2) @ priors)
