"""From a SurvivalFlow's settings to an untrained ConditionalFlow."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import selu, silu

from survlib.flow.engines import Fused, Torchdiffeq
from survlib.flow.field import STEPS, Field, NetworkField, SplineField
from survlib.flow.hierarchies import Continuous, Discrete, Hierarchy, Shared
from survlib.flow.latent import LATENTS
from survlib.flow.layers import Copies, Network
from survlib.flow.likelihood import READING
from survlib.flow.model import ConditionalFlow, Engine
from survlib.flow.start import linear_start

CHOICES = {
    "hierarchy": (None, "shared", "discrete", "continuous"),
    "engine": ("fused", "torchdiffeq"),
    "bases": ("splines", "networks"),
    "latent": tuple(LATENTS),
}
START_ROWS = 10_000


def check_settings(settings: Any) -> None:
    """Refuse settings that cannot work, before any time is spent."""

    def need(name: str, holds: Any, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, but is {getattr(settings, name)!r}.")

    for name, choices in CHOICES.items():
        need(name, getattr(settings, name) in choices, f"one of {choices}")
    for name in ("members", "n_bases", "solver_steps", "batch_size", "max_steps"):
        value = getattr(settings, name)
        need(name, isinstance(value, Integral) and int(value) > 0, "a positive whole number")
    for name in ("learning_rate", "tolerance", "conditional_weight", "shared_until"):
        value = getattr(settings, name)
        need(name, isinstance(value, Real) and float(value) > 0, "a positive number")
    need("hidden", np.ndim(settings.hidden) == 1, "a tuple of widths, such as (32, 32)")
    need("stage_weight", settings.stage_weight >= 0, "zero or more")
    need("solver_steps", settings.solver_steps % STEPS == 0, f"a multiple of {STEPS}")
    node = settings.shared_until * settings.solver_steps
    on_node = abs(node - round(node)) < 1e-6 and settings.shared_until < 1
    need("shared_until", on_node, f"below 1 and a multiple of 1/{settings.solver_steps}")
    if settings.engine == "fused":
        need("bases", settings.bases == "splines", "'splines' unless engine='torchdiffeq'")
        need("device", str(settings.device) == "cpu", "'cpu' unless engine='torchdiffeq'")


def assemble(settings: Any, x: Tensor, rows: Tensor, own: Tensor) -> ConditionalFlow:
    """The flow at its start; each member's linear part sees only its ``own`` rows."""
    members, hierarchy = settings.members, _hierarchy(settings)
    field: Field
    if settings.bases == "splines":
        field, activation = SplineField(hierarchy, members), silu
    else:
        field, activation = NetworkField(hierarchy, members, *settings.basis_hidden), selu
    engine: Engine = Fused(settings.solver_steps)
    if settings.engine == "torchdiffeq":
        engine = Torchdiffeq(settings.tolerance, settings.solver_steps)

    encoder, inputs = None, x.shape[-1]
    if settings.encoder is not None:
        encoder = Copies(settings.encoder, members).cpu().float().eval()
        inputs = encoder(x[own[:, :2]]).shape[-1]
    outputs = sum(hierarchy.sizes) - hierarchy.shared + (0 if settings.plain else 3)
    network = Network(members, [inputs, *settings.hidden, outputs], activation)
    weight, bias = (p.data for p in network.layer(-1))
    weight.zero_()  # the flow starts as the identity
    if settings.plain:
        return ConditionalFlow(encoder, network, None, field, engine, settings.latent)

    # Smaller weights find weak signals sooner, larger ones curvature.
    network.layer(0)[0].data *= 0.7
    skip = torch.zeros(members, outputs, inputs)
    if encoder is None:
        # The start is fitted on the logistic scale, which is about 1.7 times the normal.
        unit = 1.7 if settings.latent == "normal" else 1.0
        # Members take from all of it down to none. One that starts linear tends to stay so, and
        # one that starts flat finds curvature sooner; the mixture beats both.
        for member, share in enumerate(np.linspace(1, 0, members) / unit):
            if share:
                some = own[member, :START_ROWS]
                seen = rows[some].double().numpy()
                seen[:, READING] *= unit
                beta, constant = linear_start(x[some].double().numpy(), seen)
                skip[member, -1], bias[member, -1] = (
                    torch.from_numpy(share * beta),
                    share * constant,
                )
    return ConditionalFlow(encoder, network, skip, field, engine, settings.latent)


def _hierarchy(settings: Any) -> Hierarchy:
    k = settings.n_bases
    growing = [max(1, k // 2), k, 2 * k]
    match settings.hierarchy:
        case "shared":
            return Shared(k, settings.shared_until, settings.conditional_weight)
        case "discrete":
            return Discrete(growing, [1 / 3, 2 / 3, 1], settings.stage_weight)
        case "continuous":
            return Continuous(growing, settings.members)
    return Hierarchy([k])
