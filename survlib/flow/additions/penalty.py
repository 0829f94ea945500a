"""Penalties on pi's network, which fade as the subjects grow."""

from torch import Tensor

from survlib.flow.layers import Network

#: Sparsity comes in over this many steps, or inputs that matter only together are never found.
WARM_UP = 50


class DecayAndSparsity:
    """After each update, shrink every weight a little, and those of weak inputs more."""

    def __init__(self, subjects: float) -> None:
        self.decay = min(300 / subjects, 5)
        self.sparsity = 110 / subjects**0.5

    def __call__(self, network: Network, rate: float, step: int) -> None:
        weights = [network.layer(i)[0].data for i in range(network.depth)]
        for weight in weights:
            weight.mul_(1 - rate * self.decay)
        if weights[0].numel():
            _shrink_weak_inputs(weights[0], rate * self.sparsity * min(1, step / WARM_UP) ** 2)


def _shrink_weak_inputs(weight: Tensor, pull: float) -> None:
    """A group lasso on each input's first-layer weights, which spares the strongest input."""
    weakness = weight.square().sum(1, keepdim=True).clamp_(min=1e-12).rsqrt_()  # 1 / their norm
    excess = weakness - weakness.amin(2, keepdim=True)
    share_lost = (pull * excess).clamp_(max=1)
    weight.mul_(1 - share_lost)
