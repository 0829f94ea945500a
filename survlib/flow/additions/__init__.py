"""What we add to the paper's model, one part to a file. ``docs/flow.md`` says why each helps."""

from typing import Any

from torch import Tensor

from survlib.covariates import Covariates
from survlib.flow.additions.kaplan_meier_clock import kaplan_meier_clock
from survlib.flow.additions.penalty import DecayAndSparsity
from survlib.flow.additions.shifts import SHIFTS, ShiftedFlow
from survlib.flow.additions.start import start_linearly
from survlib.flow.additions.ties import rounding_of_ties
from survlib.flow.clock import Clock
from survlib.flow.optimiser import Penalty
from survlib.flow.paper import PaperRecipe
from survlib.flow.rounding import Rounding
from survlib.outcome import Floats

#: Smaller first weights find weak signals sooner, larger ones curvature.
FIRST_LAYER_SCALE = 0.7


class DefaultRecipe(PaperRecipe):
    """The paper's recipe, with these parts replaced."""

    def covariates(self, X: Any, weight: Floats) -> Any:
        """Absurd cells are clipped, and skewed columns also enter as ranks."""
        return Covariates(scores=True).fit(X, sample_weight=weight)

    def find_rounding(self) -> Rounding:
        """Ties show that times were rounded."""
        return rounding_of_ties(self.sample.outcome, self.sample.count)

    def set_clock(self) -> Clock:
        """The flow starts at Kaplan–Meier."""
        return kaplan_meier_clock(*self.sample.written_out(), self.rounding, self.latent)

    def penalty(self) -> Penalty:
        """Weights shrink, and those of useless columns go to zero."""
        return DecayAndSparsity(self.sample.size)

    def flow(self, x: Tensor, own: Tensor) -> ShiftedFlow:
        """Covariates also shift and stretch the map, starting from a linear model."""
        field = self.field()
        outputs = field.hierarchy.conditional_bases + SHIFTS
        encoder, network = self.pi(x[own[:, :2]], outputs)
        first_weight, _ = network.layer(0)
        first_weight.data *= FIRST_LAYER_SCALE
        flow = ShiftedFlow(encoder, network, field, self.engine(), self.latent)
        if encoder is None:
            start_linearly(flow, x, self.observations, own, self.sample.worth)
        return flow
