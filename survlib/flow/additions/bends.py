"""Hidden units that start by bending one column each.

In real cohorts, risk is often close to a sum of curves, one in age, one in a marker and so on. A
unit that starts on a blend of all the columns takes more events to find such a curve than most
cohorts have. Blends find interactions sooner, so most units and some members stay as they are.
"""

import math

import torch
from torch import Tensor

from survlib.flow.additions.ramps import columns_of_numbers
from survlib.flow.layers import Network

#: The share of the first layer that bends one column, in the first half of the members.
SHARE_OF_UNITS = 3 / 8


def start_with_bends(network: Network, x: Tensor) -> None:
    """Deal the columns of numbers out among some units; each bends at a random row's value."""
    numbers = torch.tensor(columns_of_numbers(x))
    if network.depth == 1 or not len(numbers):
        return
    weight, bias = (parameter.data for parameter in network.layer(0))
    units = torch.arange(int(SHARE_OF_UNITS * weight.shape[1]))
    for member in range(math.ceil(network.members / 2)):
        column = numbers[torch.randperm(len(numbers))][units % len(numbers)]
        direction = torch.randn(len(units)).sign()
        place = x[torch.randint(len(x), (len(units),)), column]
        weight[member, units] = 0
        weight[member, units, column] = direction
        bias[member, units, 0] = -direction * place
