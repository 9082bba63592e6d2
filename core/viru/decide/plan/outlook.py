"""The forecast, as the plan needs it: for each size, the chance that demand outgrows it, and when.

A size chosen now serves after one start-up, so the windows begin there and grow to a few holds.
One more covers the start-up itself, in which only a scale-down takes effect.
"""

import math
from typing import NamedTuple

import numpy as np

from viru.decide.arrays import Floats, Ints, Shorts, Singles
from viru.decide.forecast.features import ANCHORS, COUNT, describe, unsquash
from viru.decide.forecast.history import PARTS, demand_at, level_covered_by, level_of
from viru.decide.forecast.mixture import CENTRE, CURVES, MEAN, SHARE, SPREAD, WIDTHS, read
from viru.decide.forecast.network import forward
from viru.decide.jit import vectorized

WINDOWS = 8
_HOLDS_AHEAD = 4
_MOST_SIZES = 48
_NEGLIGIBLE = 5e-4
# In levels: no plan goes further above the present than this.
_HIGHEST_LEAP = 6.0


class Outlook(NamedTuple):
    """What is expected of demand. Sizes and means are in replicas."""

    sizes: Floats
    """The present demand, and then whole sizes that cover it."""
    outgrown: Floats
    """By window and size: the chance that the window's peak is higher."""
    means: Floats
    """Of each window's later half."""
    unit: float
    """The usual move of the level in a tick."""


def windows_for(startup: int, hold: float, day: float) -> Ints:
    """Return the first and last tick of each window."""
    longest = max(min(_HOLDS_AHEAD * hold, day - startup), WINDOWS)
    lengths = np.maximum(np.geomspace(1, longest, WINDOWS - 1).round(), np.arange(1, WINDOWS))
    return np.array([(1, startup), *((startup, startup - 1 + int(length)) for length in lengths)])


@vectorized
def _sizes(present: float, top: float, fewest: int, most: int) -> Floats:
    """Every size up to the level `top`, or if they are too many, more of those near the present."""
    sizes = np.empty(_MOST_SIZES)
    sizes[0] = min(demand_at(present), most)
    sizes[1] = min(max(math.ceil(demand_at(present - 0.5 / PARTS)), fewest), most)
    bottom, count = level_of(sizes[1]), 2
    while count < _MOST_SIZES and sizes[count - 1] < min(most, max(demand_at(top), sizes[1] + 1)):
        part = (count - 1) / (_MOST_SIZES - 2)
        size = math.ceil(demand_at(bottom + (top - bottom) * part * (0.25 + 0.75 * part)))
        sizes[count] = min(max(size, sizes[count - 1] + 1), most)
        count += 1
    sizes[0] = min(sizes[0], sizes[1])
    return sizes[:count]


@vectorized
def _among(sizes: Floats, allowed: Ints, most: int) -> Floats:
    """Put allowed sizes in place of the whole ones, and leave at least two to choose from."""
    kept, count = np.empty(len(sizes) + 1), 1
    kept[0] = sizes[0]
    for i in range(1, len(sizes) + 1):
        wanted = sizes[i] if i < len(sizes) else min(kept[count - 1] + 1, most)
        size = allowed[np.searchsorted(allowed, int(wanted))]
        if count == 1 or size > kept[count - 1]:
            kept[count] = size
            count += 1
    return kept[:count]


@vectorized
def look_ahead(
    levels: Shorts, day: float, period: int, weights: Singles, windows: Ints,
    fewest: int, most: int, allowed: Ints,
) -> Outlook:  # fmt: skip
    """`allowed` is empty if any size is, and otherwise holds `fewest` and `most`."""
    rows = np.empty((WINDOWS, COUNT), np.float32)
    unit = describe(levels, len(levels) - 1, day, period, windows, rows)
    outputs, present = forward(weights, WIDTHS, rows)[2], levels[-1] / PARTS
    curves, blends = np.empty((WINDOWS, CURVES, 3)), np.empty((CURVES + 1, len(ANCHORS)))
    means, top = np.empty(WINDOWS), 0.0
    for window in range(WINDOWS):
        read(rows[window], outputs[window], curves[window], blends)
        means[window] = demand_at(present + unit * unsquash(float(outputs[window, MEAN])))
        for curve in curves[window]:
            if curve[SHARE] > _NEGLIGIBLE * (1 + 4 * window):
                reach = math.log(curve[SHARE] / _NEGLIGIBLE / (1 + 4 * window))
                top = max(top, curve[CENTRE] + reach * curve[SPREAD])
    sizes = _sizes(present, present + min(unit * top, _HIGHEST_LEAP), fewest, most)
    if len(allowed):
        sizes = _among(sizes, allowed, most)
    outgrown = np.zeros((WINDOWS, len(sizes)))
    for i in range(len(sizes)):
        if sizes[i] < most:  # demand beyond `max` counts as `max`, since no plan can cover it
            height = (level_covered_by(sizes[i]) - present) / unit
            for window in range(WINDOWS):
                for curve in range(CURVES):
                    z = (height - curves[window, curve, CENTRE]) / curves[window, curve, SPREAD]
                    if z < 16:
                        outgrown[window, i] += curves[window, curve, SHARE] / (1 + math.exp(z))
                if window > 1:
                    outgrown[window, i] = max(outgrown[window, i], outgrown[window - 1, i])
    return Outlook(sizes, outgrown, means, unit)
