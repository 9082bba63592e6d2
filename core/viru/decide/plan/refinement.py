"""A small pretrained network that shifts the plan's three sizes, by a bounded amount.

The plan commits to a holding time, where viru really looks again at every tick, and it does not
see what follows the next change. The shifts make up for that.
"""

import math

import numpy as np

from viru.decide.arrays import Floats, Ints, Singles
from viru.decide.forecast.network import Widths, forward
from viru.decide.jit import vectorized
from viru.decide.plan.outlook import WINDOWS, Outlook
from viru.decide.plan.renewal import AVERAGE_COST, BEST, HIGHEST, LOWEST, solve

_CHANCES = (0.5, 0.1, 0.01)
_OWN = 12
ROUNDING = 0.3
# The range of μ over λ in which the network is believed. It was trained well inside it.
_LEAST_RATIO, _MOST_RATIO = 0.01, 1e4
# In ticks. It was trained on start-ups of up to 20, and far beyond that it holds too few replicas.
_LONGEST_STARTUP = 64
WIDTHS: Widths = (_OWN + WINDOWS * (len(_CHANCES) + 2), 48, 32, 4)


@vectorized
def reach(plan: Floats) -> float:
    """Return the most that a size may be shifted by: J, in replicas, and a little for rounding."""
    return float(plan[AVERAGE_COST] + ROUNDING)


@vectorized
def _compressed(value: float) -> float:
    return (
        value / math.sqrt(1 + abs(value)) if abs(value) < 16 else math.copysign(16 / 17**0.5, value)
    )


@vectorized
def describe(
    outlook: Outlook, windows: Ints, change: float, shortfall: float, plan: Floats
) -> Singles:
    """Return the network's one row of inputs, free of scale."""
    row, sizes, scale = np.empty((1, WIDTHS[0]), np.float32), outlook.sizes, reach(plan)
    out, demand = row[0], sizes[0]
    for i in (LOWEST, BEST, HIGHEST):
        out[i] = _compressed((plan[i] - demand) / scale)
    longest = windows[-1, 1] - windows[-1, 0] + 1
    out[3] = 0.7 * math.log(0.02 + min(4 * change / (scale * longest), 20)) + 0.7
    out[4] = 0.4 * math.log(0.1 + min(shortfall / scale, 1e4)) - 1
    out[5] = 0.4 * math.log(min(max(shortfall / (change + 1e-9), 0.01), 100))
    out[6], out[7] = 0.7 * math.log(windows[0, 1]) - 0.5, 0.7 * math.log(min(longest, 1000) / 100)
    out[8] = 1 / (0.5 + scale)
    out[9] = 0.6 * math.log(0.02 + outlook.unit * (1 + demand) / scale) + 1
    out[10] = min(scale / (1 + demand), 3)
    out[11] = _compressed((plan[HIGHEST] - plan[BEST]) / scale)
    at = _OWN
    for window in range(WINDOWS):
        outgrown, i = outlook.outgrown[window], 0
        for chance in _CHANCES:
            while i < len(sizes) - 1 and outgrown[i] > chance:
                i += 1
            size = sizes[i]
            if i and outgrown[i] < chance < outgrown[i - 1]:
                beyond = math.log(outgrown[i - 1] / chance)
                whole = math.log(outgrown[i - 1] / max(outgrown[i], 1e-5))
                size -= (1 - beyond / whole) * (size - sizes[i - 1])
            out[at], at = _compressed((size - plan[BEST]) / scale), at + 1
        out[at] = _compressed((outlook.means[window] - demand) / scale)
        out[at + 1], at = 2 * math.sqrt(outgrown[0]) - 1, at + 2
    return row


@vectorized
def refined_plan(
    outlook: Outlook, windows: Ints, change: float, shortfall: float, weights: Singles
) -> tuple[float, float, float]:
    """Return the lowest size to hold, the size to change to, and the highest to hold."""
    plan = solve(outlook, windows, change, shortfall)
    if (
        _LEAST_RATIO * change < shortfall < _MOST_RATIO * change
        and windows[0, 1] <= _LONGEST_STARTUP
    ):
        row = describe(outlook, windows, change, shortfall, plan)
        shifts = forward(weights, WIDTHS, row)[2][0]
        for i in (LOWEST, BEST, HIGHEST):
            plan[i] += reach(plan) * math.tanh(shifts[i])
    return plan[LOWEST], plan[BEST], plan[HIGHEST]
