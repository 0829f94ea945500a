"""Count concordant pairs in O(n log n). Apart from the scores, as numba is slow to import."""

import numba
import numpy as np
from numpy.typing import NDArray

from survlib.outcome import Floats


@numba.njit(cache=True, nogil=True)
def sweep(
    rank: NDArray[np.intp],
    change: NDArray[np.int32] | Floats,
    asks: NDArray[np.intp],
    stops: NDArray[np.intp],
) -> tuple[Floats, Floats]:
    """For each query, count the ranks below its own (ties as half) and all the ranks held.

    Step i adds ``change[i]`` copies of ``rank[i]``, or that much weight, to a Fenwick tree.
    Query q is answered after ``stops[q]`` steps, which must not decrease, about rank ``asks[q]``.
    """
    size = rank.max() + 1
    tree, copies = np.zeros(size + 1, change.dtype), np.zeros(size, change.dtype)
    below, held = np.empty(len(asks)), np.empty(len(asks))
    step = total = 0
    for query in range(len(asks)):
        while step < stops[query]:
            copies[rank[step]] += change[step]
            total += change[step]
            node = rank[step] + 1
            while node <= size:
                tree[node] += change[step]
                node += node & -node
            step += 1
        count, node = 0, asks[query]
        while node > 0:
            count += tree[node]
            node -= node & -node
        below[query], held[query] = count + copies[asks[query]] / 2, total
    return below, held
