"""The field dz/ds = sum_k pi_k(x) sigma_k(s) g_k(z), with spline or network bases."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from survlib.flow.hierarchies import Hierarchy
from survlib.flow.kernel import CELLS, PER_UNIT, RANGE
from survlib.flow.layers import Network

STEPS = 6
#: Heun's step is increasing while the field's slope times 1 / STEPS is below sqrt(2).
MAX_SLOPE = 1.3 * STEPS


class Field(nn.Module, ABC):
    """Everything in the field but pi, which the caller brings as (members, rows, bases)."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        super().__init__()
        self.hierarchy = hierarchy

    def schedule(self, s: Tensor) -> Tensor:
        """sigma_k(s) times its stage's gate, of shape (members, len(s), bases)."""
        if len(self.hierarchy.sizes) == 1:
            return self.sigma(s)
        return self.sigma(s) * self.hierarchy.gates(s)[..., self.hierarchy.stage]

    def restrain(self, pi: Tensor) -> Tensor:
        """The weights that the field really uses, given the network's raw ones."""
        return pi

    def steepest(self, pi: Tensor) -> Tensor:
        """Each row's greatest |dv/dz| over all members, found on a fine grid of z and s."""
        members, _, bases = pi.shape
        z = torch.linspace(-2 * RANGE, 2 * RANGE, 601).to(pi).expand(members, bases, -1)
        one_basis_a_row = torch.eye(bases).to(pi).expand(members, -1, -1)
        _, basis_slopes = self.velocity(one_basis_a_row, z.contiguous())
        s = torch.linspace(0, 1, 4 * STEPS + 1).to(pi)
        at_each_s = []
        for sigma in self.schedule(s).split(1, dim=1):
            slopes = (pi * sigma) @ basis_slopes
            at_each_s.append(slopes.abs().amax((0, 2)))
        return torch.stack(at_each_s).amax(0)

    @abstractmethod
    def sigma(self, s: Tensor) -> Tensor:
        """sigma_k(s), between 0 and 1."""

    @abstractmethod
    def velocity(self, weights: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """sum_k weights_k g_k(z) and its slope, at z of shape (members, rows, points)."""


class SplineField(Field):
    """Each g_k is a cubic B-spline, and each sigma_k the logistic function of a line."""

    def __init__(self, hierarchy: Hierarchy, members: int) -> None:
        super().__init__(hierarchy)
        bases = sum(hierarchy.sizes)
        # Three equal coefficients at each end join the spline smoothly to a constant. Each
        # parameter moves a few neighbours, so that broad shapes are learned before fine ones.
        place = torch.arange(-2.0, CELLS + 1).clamp(0, CELLS - 2)
        spread = torch.exp(-((torch.arange(CELLS - 1)[:, None] - place) ** 2) / 2)
        self.spread = nn.Buffer(spread.repeat(members, 1, 1))
        # From the parameters to the slopes between coefficients, as shares of the most allowed.
        self.rise = nn.Buffer(self.spread.diff() * PER_UNIT / MAX_SLOPE)
        self.together = nn.Buffer(hierarchy.together())
        self.shape = nn.Parameter(0.3 * torch.randn(members, bases, CELLS - 1))
        self.level = nn.Parameter(torch.ones(members, 1, bases))
        self.trend = nn.Parameter(torch.randn(members, 1, bases))

    def coefficients(self) -> Tensor:
        """The splines' coefficients, of shape (members, bases, CELLS + 3)."""
        return torch.bmm(self.shape, self.spread)

    def sigma(self, s: Tensor) -> Tensor:
        centred = 4 * s[:, None] - 2
        return torch.sigmoid(self.level + self.trend * centred)

    def restrain(self, pi: Tensor) -> Tensor:
        """Shrink each row's pi smoothly, so that the field's slope stays under MAX_SLOPE.

        A B-spline is never steeper than its coefficients, and sigma and the gates are at most 1.
        """
        basis_slope = torch.bmm(self.shape, self.rise).abs().max(-1, keepdim=True).values
        bound = torch.bmm(pi.abs(), basis_slope * self.together)  # as a share of MAX_SLOPE
        return pi * (1 + bound * bound).rsqrt()

    def velocity(self, weights: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        c = weights @ self.coefficients()  # a sum of splines is one spline
        x = ((z + RANGE) * PER_UNIT).clamp(0, CELLS)
        cell = x.detach().long().clamp(max=CELLS - 1)
        f = x - cell
        # Within a cell the spline is a cubic in f. Four coefficients give its derivatives at f = 0.
        c0, c1, c2, c3 = (c.gather(-1, cell + i) for i in range(4))
        first = (c2 - c0) / 2
        second = c0 - 2 * c1 + c2
        third = c3 - c0 + 3 * (c1 - c2)
        value = c1 + second / 6 + f * (first + f * (second / 2 + f * third / 6))
        slope = (first + f * (second + f * third / 2)) * PER_UNIT
        return value, slope


class NetworkField(Field):
    """The paper's bases: for each stage, SELU networks sigma and g that end in a softmax."""

    def __init__(
        self, hierarchy: Hierarchy, members: int, sigma: Sequence[int], g: Sequence[int]
    ) -> None:
        super().__init__(hierarchy)
        self.members = members
        self.sigmas, self.gs = (
            nn.ModuleList(
                Network(members, [1, *hidden, k], nn.functional.selu) for k in hierarchy.sizes
            )
            for hidden in (sigma, g)
        )
        # With zero biases every SELU would bend at z = 0. Spread the bends over the data.
        for network in self.gs:
            weight, bias = (network.get_parameter(name).data for name in ("weight0", "bias0"))
            bias.copy_(weight * torch.empty_like(bias).uniform_(-2, 2))

    def restrain(self, pi: Tensor) -> Tensor:
        """Two softmaxes make each term about 1 / K^2, so pi learns faster in units of K."""
        return pi * max(self.hierarchy.sizes)

    def sigma(self, s: Tensor) -> Tensor:
        s = s[:, None].expand(self.members, -1, -1)
        return torch.cat([network(s).softmax(-1) for network in self.sigmas], -1)

    def velocity(self, weights: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        training = torch.is_grad_enabled()
        with torch.enable_grad():  # the slope comes from autograd, even in prediction
            z = z if training and z.requires_grad else z.detach().requires_grad_()
            points = z.reshape(len(z), -1, 1)
            g = torch.cat([network(points).mT.softmax(1) for network in self.gs], 1)
            value = (g.unflatten(2, z.shape[1:]) * weights.mT[..., None]).sum(1)
            (slope,) = torch.autograd.grad(value.sum(), z, create_graph=training)
        return (value, slope) if training else (value.detach(), slope)
