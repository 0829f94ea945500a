"""The flow paper's published sizes, and its risk score."""

import numpy as np

from survlib.datasets.published import published
from survlib.distribution import Distribution
from survlib.flow.estimator import SurvivalFlow
from survlib.outcome import Floats


def paper_flow(cohort: str, random_state: int | None = None) -> SurvivalFlow:
    """The paper's own model, at the sizes that its Table III gives for this cohort.

    One member, network bases, a normal latent and adjoint gradients, without any of our
    additions. A network of L layers is read as L - 1 hidden layers and the output. The paper gives
    no optimiser or tolerance; ours are in the returned settings.
    """
    sizes = published("flow_table3").loc[cohort.upper()]
    pi, sigma, g = (
        (int(sizes[f"S_{part}"]),) * (int(sizes[f"L_{part}"]) - 1) for part in ("pi", "sigma", "g")
    )
    return SurvivalFlow(
        engine="torchdiffeq",
        members=1,
        hidden=pi,
        n_bases=int(sizes["K"]),
        bases="networks",
        basis_hidden=(sigma, g),
        latent="normal",
        plain=True,
        tolerance=1e-2,
        batch_size=512,
        learning_rate=0.01,
        max_steps=600,
        random_state=random_state,
    )


def sampled_risk(d: Distribution, size: int = 200, random_state: int | None = None) -> Floats:
    """The paper's risk: how often a row's draws of T fall before the draws of all rows.

    Draws may fall past the end of follow-up, so they come from ``d.extrapolated()``.

    Examples
    --------
    >>> from survlib.distribution import StepDistribution
    >>> sampled_risk(StepDistribution([1, 2], [[0, 0], [1, 0]]))
    array([0.75, 0.25])
    """
    draws = d.extrapolated().sample(size, random_state)
    pooled = np.sort(draws, axis=None)
    earlier = np.searchsorted(pooled, draws, "left")
    tied = np.searchsorted(pooled, draws, "right") - earlier
    return 1 - np.mean(earlier + tied / 2, axis=1) / len(pooled)
