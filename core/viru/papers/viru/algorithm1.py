"""The paper's Algorithm 1, as a reference for `viru.offline_optimum`.

With m(i, j) the highest demand from i to j, and φ_k(i) the least cost from i on with k changes:

    φ_k(i) = min over j ≥ i of (j − i + 1) · m(i, j) + φ_{k−1}(j + 1)

The paper's listing assigns φ(j) where it means φ(i). It also stores m; a running maximum gives the
same numbers without the T² table.
"""

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.jit import compiled


@compiled
def algorithm1(demand: Floats, changes: int) -> Floats:
    """Return the cheapest allocation ≥ demand with at most this many changes, in O(K·T²)."""
    size = len(demand)
    cost = np.zeros((changes + 1, size + 1))
    spell_end = np.full((changes + 1, size), size)
    for i in range(size):
        cost[0, i] = (size - i) * demand[i:].max()
    for k in range(1, changes + 1):
        for i in range(size):
            ahead, rest = demand[i:], cost[k - 1, i + 1 :]
            highest, least, length = 0.0, np.inf, 0
            for j in range(size - i):
                if ahead[j] > highest:
                    highest = ahead[j]
                total = (j + 1) * highest + rest[j]
                if total < least:
                    least, length = total, j + 1
            cost[k, i], spell_end[k, i] = least, i + length

    allocation, start, k = np.empty(size), 0, changes
    while start < size:
        end = spell_end[k, start]
        allocation[start:end] = demand[start:end].max()
        start, k = end, k - 1
    return allocation
