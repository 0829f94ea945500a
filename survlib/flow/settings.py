"""Checks of a SurvivalFlow's settings."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from survlib.flow.field import STEPS
from survlib.flow.latent import LATENTS

CHOICES = {
    "hierarchy": (None, "shared", "discrete", "continuous"),
    "engine": ("fused", "torchdiffeq"),
    "bases": ("splines", "networks"),
    "latent": tuple(LATENTS),
}


def check_settings(settings: Any) -> None:
    """Refuse settings that cannot work, before any time is spent."""

    def need(name: str, holds: Any, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, but is {getattr(settings, name)!r}.")

    for name, choices in CHOICES.items():
        need(name, getattr(settings, name) in choices, f"one of {choices}")
    counts = ["n_bases", "solver_steps", "batch_size", "max_steps"]
    for name in counts if settings.members is None else ["members", *counts]:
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
