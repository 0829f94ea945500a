"""Members start from a linear model, and may end as it. Without that, Cox wins on small cohorts."""

import copy
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from survlib.flow.additions.linear import Linear
from survlib.flow.additions.shifts import ShiftedFlow
from survlib.flow.likelihood import Observations


def start_linearly(flow: ShiftedFlow, fits: Sequence[Linear]) -> None:
    """Give each member a share of its linear fit, from all of it down to none.

    A member that starts linear tends to stay so, and one that starts flat finds curvature sooner;
    the mixture beats both.
    """
    shares = np.linspace(1, 0, len(fits)).tolist()
    for member, (share, fit) in enumerate(zip(shares, fits, strict=True)):
        flow.make_linear(member, share * fit.beta, share * fit.constant)


def fall_back(flow: ShiftedFlow, fits: Sequence[Linear], x: Tensor, held_out: Observations) -> None:
    """Replace each trained member by its whole linear fit, if that predicts ``held_out`` better.

    On a small table, a member that starts flat may overfit before it has learned the plain trend.
    Left so, it would pull every curve towards Kaplan–Meier.
    """
    linear = copy.deepcopy(flow)
    for member, fit in enumerate(fits):
        linear.make_linear(member, *fit)
    beaten = linear.objective(x, held_out) > flow.objective(x, held_out)
    for member, fit in enumerate(fits):
        if beaten[member]:
            flow.make_linear(member, *fit)
