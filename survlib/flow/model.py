"""The conditional flow: from covariates to each row's map between the clock and the latent."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from survlib.flow.field import Field
from survlib.flow.latent import LATENTS
from survlib.flow.layers import Network
from survlib.flow.likelihood import READING, log_likelihood

Engine = Callable[[Field, Tensor, Tensor, float, float], tuple[Tensor, Tensor]]


class ConditionalFlow(nn.Module):
    """An ensemble of maps z = flow(scale(x) u + before(x); pi(x)) + after(x).

    ``conditions(x)`` gives each member and row its pi, followed by before, log scale and after.
    ``skip`` is a fixed linear part of after. Without it those three are zero, as in the paper.
    """

    def __init__(
        self,
        encoder: nn.Module | None,
        network: Network,
        skip: Tensor | None,
        field: Field,
        engine: Engine,
        latent: str,
    ) -> None:
        super().__init__()
        self.encoder, self.network, self.field = encoder, network, field
        self.skip = None if skip is None else nn.Buffer(skip)
        self.engine, self.latent = engine, latent
        self.width = sum(field.hierarchy.sizes) - field.hierarchy.shared + 3

    def conditions(self, x: Tensor) -> Tensor:
        """From covariates of shape (members, rows, ...) to (members, rows, width)."""
        if self.encoder is not None:
            x = self.encoder(x).to(self.network.layer(0)[0].dtype)
        if self.skip is None:
            return nn.functional.pad(self.network(x), (0, 3))
        return self.network(x, self.skip)

    def to_latent(self, conditions: Tensor, u: Tensor, until: float = 1.0) -> tuple[Tensor, Tensor]:
        """The latent z of readings u, and log dz/du, by the flow up to s = ``until``."""
        pi, before, log_scale, after = self._parts(conditions)
        z, log_slope = self.engine(
            self.field, pi, torch.addcmul(before, u, log_scale.exp()), until, 0
        )
        return z + after, log_slope + log_scale

    def from_latent(self, conditions: Tensor, z: Tensor, until: float = 1.0) -> Tensor:
        """The inverse of ``to_latent``, to within the solver's error."""
        pi, before, log_scale, after = self._parts(conditions)
        return (self.engine(self.field, pi, z - after, 0, until)[0] - before) / log_scale.exp()

    def objective(self, x: Tensor, rows: Tensor) -> Tensor:
        """Each member's log-likelihood of its rows, plus any that the hierarchy adds."""
        conditions = self.conditions(x)
        terms = [
            weight
            * self._log_likelihood(conditions if conditional else 0 * conditions, rows, until)
            for weight, until, conditional in self.field.hierarchy.losses
        ]
        return sum(terms[1:], terms[0])

    def members_of(self, name: str, parameter: Tensor) -> Tensor:
        """Which member each entry of a parameter belongs to."""
        if name.startswith("encoder.copies."):
            return torch.full_like(parameter, int(name.split(".")[2]), dtype=torch.long)
        members = torch.arange(len(parameter), device=parameter.device)
        return members.repeat_interleave(parameter[0].numel())

    def _log_likelihood(self, conditions: Tensor, rows: Tensor, until: float) -> Tensor:
        z, log_slope = self.to_latent(conditions, rows[:, :, READING], until)
        return log_likelihood(LATENTS[self.latent], z, log_slope, rows)

    def _parts(self, conditions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        pi, before, log_scale, after = conditions.split_with_sizes([self.width - 3, 1, 1, 1], -1)
        if shared := self.field.hierarchy.shared:
            pi = nn.functional.pad(pi, (shared, 0), value=1.0)
        return self.field.restrain(pi), before, nn.functional.hardtanh(log_scale, -5, 5), after
