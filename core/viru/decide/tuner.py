"""vVIRU: move the price of a change until changes come at the target rate.

    λ = weight · mean demand / target rate
    log weight += gain · (changed − target rate)        at every step

The weight is what the target's changes cost, as a share of what demand costs. It has no unit, so
one start value and one range suit workloads of any size and any interval.
"""

import math

from viru.decide.settings import ChangeTarget

_START = 0.1
# Saving under 0.5% of demand is not worth a change. Both ends also keep a long spell of flat or
# impossible demand from winding the price far away.
_LOWEST, _HIGHEST = 0.005, 100.0


class PriceTuner:
    def __init__(self, target: ChangeTarget) -> None:
        self._rate = target.rate
        # Overspending a whole window's count makes λ ten times higher; one change, at most twice.
        self._gain = min(math.log(10) / target.count, math.log(2))
        self.weight = _START

    def record(self, changed: bool) -> None:
        moved = self.weight * math.exp(self._gain * (changed - self._rate))
        self.weight = min(max(moved, _LOWEST), _HIGHEST)

    def price(self, mean_demand: float) -> float:
        """Return λ in replica-steps."""
        return self.weight * max(mean_demand, 1.0) / self._rate
