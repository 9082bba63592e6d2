"""The two ends of the trade: follow every move of demand, or hold its peak."""

import numpy as np

from viru.decide.arrays import Floats, Ints


def fill_gaps(values: Floats) -> Floats:
    """Fill each gap with the value before it, and a gap at the start with the value after it."""
    known = np.flatnonzero(~np.isnan(values))
    return values[known[np.maximum(np.searchsorted(known, np.arange(len(values)), "right") - 1, 0)]]


def references(demand: Floats, fewest: int, most: int) -> dict[str, Ints]:
    exact = np.ceil(fill_gaps(demand) - 1e-9).clip(fewest, most).astype(np.int64)
    return {"follow": exact, "static": np.full_like(exact, exact.max())}
