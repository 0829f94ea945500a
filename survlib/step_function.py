"""One subject's curve, in the form scikit-survival's tools expect."""

import numpy as np
from numpy.typing import ArrayLike
from sksurv.functions import StepFunction

from survlib.distribution import StepDistribution
from survlib.outcome import Floats


class SurvivalFunction(StepFunction):
    """A step function that is 1 before its first knot and, like ``d.sf``, NaN past its last."""

    def __init__(self, x: Floats, y: Floats) -> None:
        super().__init__(x, y, domain=(0, np.inf))

    def __call__(self, x: ArrayLike) -> Floats:
        return StepDistribution(self.x, self.y).sf(np.ravel(x))[0].reshape(np.shape(x))[()]
