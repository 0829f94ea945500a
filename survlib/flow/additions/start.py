"""Members start from a linear model, and may end as it. Without that, Cox wins on small cohorts."""

import copy
from collections.abc import Sequence

import numpy as np

from survlib.flow.additions.linear import Linear
from survlib.flow.additions.shifts import ShiftedFlow


def start_linearly(flow: ShiftedFlow, fits: Sequence[Linear]) -> None:
    """Give each member a share of its linear fit, from all of it down to none.

    A member that starts linear tends to stay so, and one that starts flat finds curvature sooner;
    the mixture beats both.
    """
    shares = np.linspace(1, 0, len(fits)).tolist()
    for member, (share, fit) in enumerate(zip(shares, fits, strict=True)):
        flow.make_linear(member, share * fit.beta, share * fit.constant)


def as_linear(flow: ShiftedFlow, fits: Sequence[Linear]) -> ShiftedFlow:
    """A copy in which every member is its whole linear fit."""
    linear = copy.deepcopy(flow)
    for member, fit in enumerate(fits):
        linear.make_linear(member, *fit)
    return linear
