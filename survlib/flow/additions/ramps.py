"""Each number also as a row of ramps, from which a network builds a sharp step in one layer.

A ramp rises from -1 to 1 between two neighbouring quantiles of a column, and is flat elsewhere
(a piecewise-linear encoding). Without them, trees beat the flow on
large tables with thresholds. With few events they only add noise, so small tables get none.
"""

import numpy as np
import torch
from torch import Tensor, nn

MIN_EVENTS = 5_000
#: Ramps in all columns together, which bounds what they add to the cost of a row.
MAX_RAMPS = 160
MAX_ROWS = 20_000


class Ramps(nn.Module):
    """From (members, rows, columns) to the same columns, and then their ramps."""

    def __init__(self, column: list[int], low: list[float], high: list[float]) -> None:
        super().__init__()
        start, end = torch.tensor(low), torch.tensor(high)
        self.column = nn.Buffer(torch.tensor(column))
        self.slope = nn.Buffer((2 / (end - start))[:, None])
        self.offset = nn.Buffer((-(end + start) / (end - start))[:, None])

    def forward(self, x: Tensor) -> Tensor:
        # At prediction the members share their rows, so one copy of the ramps serves them all.
        shared = x.stride(0) == 0
        columns = (x[:1] if shared else x).mT.contiguous()
        lines = torch.addcmul(self.offset, columns.index_select(1, self.column), self.slope)
        return torch.cat([columns, lines.clamp_(-1, 1)], dim=1).mT.expand(len(x), -1, -1)


def ramps_for(x: Tensor, events: float) -> Ramps | None:
    """Ramps that suit these rows: more with more events, and none for a column of few values."""
    if events < MIN_EVENTS:
        return None
    sample, numbers = _some_rows(x), columns_of_numbers(x)
    each = int(min(events**0.5 / 8, MAX_RAMPS / max(len(numbers), 1), 32))
    if not numbers or each < 2:
        return None
    column, low, high = [], [], []
    for j in numbers:
        edges = np.unique(np.quantile(sample[:, j], np.linspace(0, 1, each + 1)).round(3))
        column += [j] * (len(edges) - 1)
        low += edges[:-1].tolist()
        high += edges[1:].tolist()
    return Ramps(column, low, high) if column else None


def columns_of_numbers(x: Tensor) -> list[int]:
    """The columns with enough values for a curve, unlike flags and one-hot labels."""
    return [j for j, values in enumerate(_some_rows(x).T) if len(np.unique(values)) > 3]


def _some_rows(x: Tensor) -> np.ndarray:
    return x[:: 1 + len(x) // MAX_ROWS].numpy()
