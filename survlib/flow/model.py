"""The conditional flow: from covariates to each row's map between the clock and the latent."""

import torch
from torch import Tensor, nn

from survlib.flow.engines import Engine
from survlib.flow.field import Field
from survlib.flow.hierarchies import WHOLE, Cut
from survlib.flow.latent import Latent
from survlib.flow.layers import Network
from survlib.flow.likelihood import Observations, log_likelihood


class ConditionalFlow(nn.Module):
    """An ensemble of maps from the latent z, at s = 0, to the clock's reading u, at s = 1.

    ``network`` turns covariates into ``conditions``, which here are just pi. ``engine`` then
    solves dz/ds = sum_k pi_k sigma_k(s) g_k(z), of which ``field`` holds sigma and g.
    """

    def __init__(
        self,
        encoder: nn.Module | None,
        network: Network,
        field: Field,
        engine: Engine,
        latent: Latent,
    ) -> None:
        super().__init__()
        self.encoder, self.network, self.field = encoder, network, field
        self.engine, self.latent = engine, latent

    def conditions(self, x: Tensor) -> Tensor:
        """All that the map needs of each row; both have the shape (members, rows, ...)."""
        return self.network(self._features(x))

    def to_latent(self, conditions: Tensor, u: Tensor, cut: Cut = WHOLE) -> tuple[Tensor, Tensor]:
        """The latent z of readings u, and log dz/du. Members or rows may share their u."""
        u = u.expand(*conditions.shape[:2], -1)
        return self._to_latent(_as_cut(conditions, cut), u, cut.until)

    def latent_of(self, conditions: Tensor, u: Tensor, cut: Cut = WHOLE) -> Tensor:
        """The z of ``to_latent`` alone, which is quicker. It is for prediction."""
        u = u.expand(*conditions.shape[:2], -1)
        return self._latent_of(_as_cut(conditions, cut), u, cut.until)

    def from_latent(self, conditions: Tensor, z: Tensor, cut: Cut = WHOLE) -> Tensor:
        """The inverse of ``to_latent``, to within the solver's error."""
        z = z.expand(*conditions.shape[:2], -1)
        return self._from_latent(_as_cut(conditions, cut), z, cut.until)

    def objective(self, x: Tensor, rows: Observations) -> Tensor:
        """Each member's log-likelihood of its rows, plus any that the hierarchy adds."""
        conditions = self.conditions(x)
        total = x.new_zeros((), dtype=conditions.dtype)
        for cut, weight in self.field.hierarchy.losses.items():
            z, log_slope = self.to_latent(conditions, rows.readings, cut)
            total = total.add(log_likelihood(self.latent, z, log_slope, rows), alpha=weight)
        return total

    def by_member(self) -> list[Tensor]:
        """The network's and the field's tensors that hold a matrix for each member."""
        tensors = dict(self.named_parameters()) | dict(self.named_buffers())
        return [t for name, t in tensors.items() if t.ndim == 3 and not name.startswith("encoder.")]

    def members_of(self, name: str, parameter: Tensor) -> Tensor:
        """Which member each entry of a parameter belongs to."""
        if name.startswith("encoder.copies."):
            return torch.full_like(parameter, int(name.split(".")[2]), dtype=torch.long)
        members = torch.arange(len(parameter), device=parameter.device)
        return members.repeat_interleave(parameter[0].numel())

    def _to_latent(self, conditions: Tensor, u: Tensor, until: float) -> tuple[Tensor, Tensor]:
        return self.engine(self.field, self._pi(conditions), u, until, 0)

    def _latent_of(self, conditions: Tensor, u: Tensor, until: float) -> Tensor:
        return self.engine.ends(self.field, self._pi(conditions), u, until, 0)

    def _from_latent(self, conditions: Tensor, z: Tensor, until: float) -> Tensor:
        return self.engine.ends(self.field, self._pi(conditions), z, 0, until)

    def _features(self, x: Tensor) -> Tensor:
        if self.encoder is None:
            return x
        weight, _ = self.network.layer(0)
        return self.encoder(x).to(weight.dtype)

    def _pi(self, conditions: Tensor) -> Tensor:
        if shared := self.field.hierarchy.shared:
            conditions = nn.functional.pad(conditions, (shared, 0), value=1.0)
        return self.field.restrain(conditions)


def _as_cut(conditions: Tensor, cut: Cut) -> Tensor:
    """With zeros for conditions, only the shared bases move a point."""
    return conditions if cut.conditional else torch.zeros_like(conditions)
