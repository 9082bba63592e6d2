"""How well a run of allocations served its demand. Gaps in demand are left out, not zeroed."""

from dataclasses import dataclass

import numpy as np

from viru.decide.arrays import Floats, Ints


@dataclass(frozen=True)
class Score:
    waste: float | None
    """Idle replica-time over demanded replica-time. None if nothing was demanded."""
    utilization: float | None
    """Used replica-time over requested replica-time. None if nothing was requested."""
    changes: int
    changes_per_day: float
    shortfall: float | None
    """The share of intervals with demand above ready capacity. None if demand was never known."""


def ready_after(requested: Ints, startup_steps: int) -> Ints:
    """Return the ready replicas: the fewest requested over this step and the start-up before it."""
    ready, covered = requested.copy(), 1
    while covered <= min(startup_steps, len(ready) - 1):
        shift = min(covered, startup_steps + 1 - covered)
        ready[shift:] = np.minimum(ready[shift:], ready[:-shift])
        covered += shift
    return ready


def score(demand: Floats, requested: Ints, ready: Ints, steps_per_day: float) -> Score:
    known = ~np.isnan(demand)
    wanted, paid = demand[known], requested[known]
    changes = int(np.count_nonzero(np.diff(requested)))
    return Score(
        waste=_share(np.maximum(paid - wanted, 0).sum(), wanted.sum()),
        utilization=_share(np.minimum(paid, wanted).sum(), paid.sum()),
        changes=changes,
        changes_per_day=changes / len(demand) * steps_per_day,
        shortfall=_share(int((wanted - 1e-9 > ready[known]).sum()), len(wanted)),
    )


def references(demand: Floats, fewest: int, most: int) -> dict[str, Ints]:
    """Return the two extremes to compare with: follow every move of demand, or hold its peak."""
    known = np.flatnonzero(~np.isnan(demand))
    latest = known[np.maximum(np.searchsorted(known, np.arange(len(demand)), "right") - 1, 0)]
    exact = np.ceil(demand[latest] - 1e-9).clip(fewest, most).astype(np.int64)
    return {"follow": exact, "static": np.full_like(exact, exact.max())}


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
