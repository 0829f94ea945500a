"""The model of Ausset et al. (2021), assembled. ``plain=True`` fits this and nothing more."""

from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn.functional import selu, silu

from survlib.covariates import Covariates
from survlib.flow.clock import Clock, rough_times
from survlib.flow.engines import Engine, Fused, Torchdiffeq
from survlib.flow.field import Field, NetworkField, SplineField
from survlib.flow.hierarchies import Continuous, Discrete, Hierarchy, Shared
from survlib.flow.latent import LATENTS
from survlib.flow.layers import Copies, Network
from survlib.flow.likelihood import Observations, Spans
from survlib.flow.model import ConditionalFlow
from survlib.flow.optimiser import Penalty
from survlib.flow.rounding import Rounding
from survlib.flow.sample import Sample
from survlib.outcome import Floats


class PaperRecipe:
    """The parts of one fit, made from a SurvivalFlow's ``settings`` and the training sample."""

    def __init__(self, settings: Any, sample: Sample) -> None:
        self.settings, self.sample = settings, sample
        self.latent = LATENTS[settings.latent]
        self.rounding = self.find_rounding()
        self.clock = self.set_clock()
        spans = self.rounding.widen(Spans.of(sample.outcome))
        self.observations = Observations.of(spans, sample.relative_weight, self.clock)

    def covariates(self, X: Any, weight: Floats) -> Any:
        """Columns are standardised."""
        weights = {"covariates__sample_weight": weight, "standardscaler__sample_weight": weight}
        return make_pipeline(Covariates(), StandardScaler()).fit(X, **weights)

    def find_rounding(self) -> Rounding:
        """Time is continuous, whether or not events tie."""
        return Rounding.none()

    def set_clock(self) -> Clock:
        """The flow sees log time, standardised."""
        outcome, weight = self.sample.written_out()
        time, floor = rough_times(outcome)
        informative = (time > 0) | outcome.event
        x, weight = np.log(np.maximum(time, floor)[informative]), weight[informative]
        mean = np.average(x, weights=weight)
        spread = np.sqrt(np.average((x - mean) ** 2, weights=weight)) if np.ptp(x) else 1.0
        return Clock(np.array([mean]), np.zeros(1), 1 / spread, floor)

    def penalty(self) -> Penalty | None:
        """The likelihood is not penalised."""
        return None

    def flow(self, x: Tensor, own: Tensor) -> ConditionalFlow:
        """The untrained model. ``own`` numbers the rows of ``x`` that each member may see."""
        field = self.field()
        encoder, network = self.pi(x[own[:, :2]], outputs=field.hierarchy.conditional_bases)
        return ConditionalFlow(encoder, network, field, self.engine(), self.latent)

    def fallback(self, flow: ConditionalFlow) -> ConditionalFlow:
        """What each member must beat on its held-out rows, and otherwise ends as: its start."""
        return flow

    def pi(self, example: Tensor, outputs: int) -> tuple[nn.Module | None, Network]:
        """pi(x): the user's encoder, if any, and then a network."""
        settings, encoder = self.settings, None
        if settings.encoder is not None:
            encoder = Copies(settings.encoder, settings.ensemble_size).cpu().float().eval()
            example = encoder(example)
        sizes = [example.shape[-1], *settings.hidden, outputs]
        network = Network(
            settings.ensemble_size, sizes, silu if settings.bases == "splines" else selu
        )
        last_weight, _ = network.layer(-1)
        last_weight.data.zero_()  # so that the flow starts as the identity
        return encoder, network

    def field(self) -> Field:
        """sigma(s) and g(z)."""
        if self.settings.bases == "splines":
            return SplineField(self.hierarchy(), self.settings.ensemble_size)
        return NetworkField(
            self.hierarchy(), self.settings.ensemble_size, *self.settings.basis_hidden
        )

    def hierarchy(self) -> Hierarchy:
        """How the bases take turns along s."""
        settings, k = self.settings, self.settings.n_bases
        growing = [max(1, k // 2), k, 2 * k]
        match settings.hierarchy:
            case "shared":
                return Shared(k, settings.shared_until, settings.conditional_weight)
            case "discrete":
                return Discrete(growing, [1 / 3, 2 / 3, 1], settings.stage_weight)
            case "continuous":
                return Continuous(growing, settings.ensemble_size)
        return Hierarchy([k])

    def engine(self) -> Engine:
        """The solver."""
        if self.settings.engine == "torchdiffeq":
            return Torchdiffeq(self.settings.tolerance, self.settings.solver_steps)
        return Fused(self.settings.solver_steps)
