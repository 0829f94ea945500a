"""What we add to the paper's model, one part to a file. ``docs/flow.md`` says why each helps."""

from typing import Any

from torch import Tensor

from survlib.covariates import Covariates
from survlib.flow.additions.bends import start_with_bends
from survlib.flow.additions.kaplan_meier_clock import kaplan_meier_clock
from survlib.flow.additions.linear import linear_fits
from survlib.flow.additions.penalty import DecayAndSparsity
from survlib.flow.additions.ramps import ramps_for
from survlib.flow.additions.shifts import SHIFTS, ShiftedFlow
from survlib.flow.additions.start import as_linear, start_linearly
from survlib.flow.additions.ties import rounding_of_ties
from survlib.flow.clock import Clock
from survlib.flow.model import ConditionalFlow
from survlib.flow.optimiser import Penalty
from survlib.flow.paper import PaperRecipe
from survlib.flow.rounding import Rounding
from survlib.outcome import Floats

#: Smaller first weights find weak signals sooner, larger ones curvature.
FIRST_LAYER_SCALE, RAMP_SCALE = 0.7, 0.3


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
        events = self.sample.count @ self.sample.outcome.event * min(1, self.sample.worth)
        ramps = ramps_for(x, float(events)) if self.settings.encoder is None else None
        example = x[own[:, :2]]
        encoder, network = self.pi(example if ramps is None else ramps(example), outputs)
        first_weight, _ = network.layer(0)
        first_weight.data *= FIRST_LAYER_SCALE
        if ramps is not None:
            # The columns' own weights start as they would without ramps, and the ramps' smaller.
            first_weight.data *= (first_weight.shape[-1] / x.shape[-1]) ** 0.5
            first_weight.data[..., x.shape[-1] :] *= RAMP_SCALE
        elif encoder is None:
            start_with_bends(network, x)
        parts = ramps or encoder, network, field, self.engine(), self.latent
        flow = ShiftedFlow(*parts, columns=x.shape[-1] if encoder is None else 0)
        if encoder is None:
            self.linear = linear_fits(x, self.observations, own, self.latent, self.sample.worth)
            start_linearly(flow, self.linear)
        return flow

    def fallback(self, flow: Any) -> ConditionalFlow:
        """A member that never beats its linear fit becomes that fit.

        On a small table, one that starts flat may overfit before it has learned the plain trend.
        Left at its start, it would pull every curve towards Kaplan–Meier.
        """
        if self.settings.encoder is not None:
            return super().fallback(flow)
        return as_linear(flow, self.linear)
