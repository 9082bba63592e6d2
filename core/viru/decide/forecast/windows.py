"""Summaries of the levels from `first` to `last`, both included, that leave missing ticks out.

Indices are unsigned, since numba does not vectorize a loop whose index might wrap around.
"""

import math

import numpy as np

from viru.decide.arrays import Shorts
from viru.decide.forecast.history import MISSING
from viru.decide.jit import inlined, vectorized


@inlined
def _span(first: int, last: int) -> range:
    return range(np.uint64(max(first, 0)), np.uint64(max(last + 1, 0)))


@vectorized
def highest(levels: Shorts, first: int, last: int) -> float:
    found = np.int16(MISSING)
    for i in _span(first, last):
        found = max(found, levels[i])
    return float(found)


@vectorized
def lowest(levels: Shorts, first: int, last: int) -> float:
    found = np.uint16(0xFFFF)  # which is also what a missing tick reads as
    for i in _span(first, last):
        found = min(found, np.uint16(levels[i]))
    return float(np.int16(found))


@vectorized
def mean(levels: Shorts, first: int, last: int) -> float:
    total = gaps = np.int32(0)
    for i in _span(first, last):
        total = np.int32(total + levels[i])
        gaps = np.int32(gaps + (levels[i] == MISSING))
    known = max(last + 1, 0) - max(first, 0) - int(gaps)
    return (int(total) - MISSING * int(gaps)) / known if known > 0 else float(MISSING)


@vectorized
def count_above(levels: Shorts, first: int, last: int, level: int) -> int:
    count, bar = np.int16(0), np.int16(level)
    for i in _span(first, last):
        count = np.int16(count + (levels[i] > bar))
    return int(count)


@vectorized
def quantile(levels: Shorts, first: int, last: int, share: float) -> float:
    allowed = (1 - share) * count_above(levels, first, last, MISSING)
    low, high = int(lowest(levels, first, last)) - 1, int(highest(levels, first, last))
    while high - low > 1:
        middle = (low + high) // 2
        if count_above(levels, first, last, middle) <= allowed:
            high = middle
        else:
            low = middle
    return float(high)


@vectorized
def differences(levels: Shorts, first: int, last: int, lag: int) -> tuple[float, float, float, int]:
    """Compare each tick with the one `lag` before it.

    Return the mean difference, its mean size, the largest rise, and the number of pairs.
    """
    total = sizes = pairs = np.int32(0)
    largest = np.int16(0)
    for i in _span(first - lag, last - lag):
        then, now = levels[i], levels[i + np.uint64(lag)]
        both = min(then, now) >= 0
        move = np.int16(now - then) if both else np.int16(0)
        total, sizes = np.int32(total + move), np.int32(sizes + abs(move))
        pairs, largest = np.int32(pairs + both), max(largest, move)
    count = max(int(pairs), 1)
    return int(total) / count, int(sizes) / count, float(largest), int(pairs)


@vectorized
def ticks_since(levels: Shorts, now: int, distance: float, longest: int) -> float:
    """Return the log of the time since the level was this far above, or if negative, below."""
    back, bar = 1, levels[now] + distance
    while back < min(longest, now):
        level = levels[now - back]
        if level != MISSING and (level - bar) * distance > 0:
            break
        back += 1
    return math.log(back)
