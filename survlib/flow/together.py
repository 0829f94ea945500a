"""Several ensembles trained as one, each on its own table.

Most of a step's time goes on calls, whose cost does not grow with the members. So the five folds
of a cross-fit take about half as long side by side as in turn. Their tables are stacked, and each
member draws only rows of its own table, so no ensemble learns from another's.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from survlib.flow.additions.ramps import MIN_EVENTS
from survlib.flow.likelihood import Observations
from survlib.flow.model import ConditionalFlow
from survlib.flow.training import Job

#: All the tables are in memory at once, so each may have only so many cells.
MAX_CELLS = 250_000


def is_small(cells: int, events: int) -> bool:
    """Whether parts of such a table can be joined. With more events each gets ramps of its own."""
    return cells <= MAX_CELLS and events < MIN_EVENTS


@contextmanager
def joined(jobs: Sequence[Job]) -> Iterator[Job]:
    """One job for all, given jobs of about one size. Afterwards each flow has its own weights."""
    flow = _as_one([job.flow for job in jobs])
    first_rows = np.cumsum([0] + [len(job.x) for job in jobs[:-1]]).tolist()
    yield replace(
        jobs[0],
        flow=flow,
        fallback=_as_one([job.fallback for job in jobs]),
        x=_stacked([job.x for job in jobs]),
        rows=Observations.stacked([job.rows for job in jobs]),
        own=_renumbered([job.own for job in jobs], first_rows),
        held=_renumbered([job.held for job in jobs], first_rows),
        ensembles=len(jobs),
    )

    for whole, *parts in zip(flow.by_member(), *(j.flow.by_member() for j in jobs), strict=True):
        for part, trained in zip(parts, whole.data.chunk(len(jobs)), strict=True):
            part.data.copy_(trained[..., : part.shape[-1]])


def _as_one(flows: Sequence[ConditionalFlow]) -> ConditionalFlow:
    """A flow that has all their members."""
    one = copy.deepcopy(flows[0])
    for whole, *parts in zip(one.by_member(), *(f.by_member() for f in flows), strict=True):
        whole.data = _stacked(parts)
    return one


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    """One above another. A table may lack a rare label, so zeros fill up the narrower ones."""
    width = max(part.shape[-1] for part in parts)
    return torch.cat([pad(part.detach(), (0, width - part.shape[-1])) for part in parts])


def _renumbered(parts: Sequence[Tensor], first_rows: Sequence[int]) -> Tensor:
    """Row numbers in the stacked table. As in ``Sample``, shorter lines repeat their first rows."""
    places = torch.arange(max(part.shape[1] for part in parts))
    pairs = zip(parts, first_rows, strict=True)
    return torch.cat([first + part[:, places % part.shape[1]] for part, first in pairs])
