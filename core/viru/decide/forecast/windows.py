"""Summaries of the levels from `first` to `last`, both included, that leave missing ticks out.

Ticks are read sixteen at a time: first those that are left over, filled up with missing ones, and
then whole blocks.
"""

import math

import numpy as np

from viru.decide.arrays import Shorts
from viru.decide.forecast.history import MISSING
from viru.decide.forecast.lanes import (
    Lanes,
    absolute,
    add,
    borrowing,
    filled,
    if_above,
    largest,
    load,
    merged,
    places,
    subtract,
    total,
    widened,
)

_BLOCK = 16


@merged
def _leftover(levels: Shorts, first: int, last: int) -> tuple[Lanes, int]:
    """Return the ticks before the whole blocks, and where those begin."""
    first, block = max(first, 0), filled(np.int16(MISSING), _BLOCK)
    place = places(block)
    count = max(last + 1 - first, 0) % _BLOCK
    if first + _BLOCK <= len(levels):
        return if_above(place, count - 1, MISSING, load(levels, first, _BLOCK)), first + count
    for i in range(count):  # a load would read past the end
        block = if_above(place, i, block, if_above(place, i - 1, levels[first + i], block))
    return block, first + count


@merged
def highest(levels: Shorts, first: int, last: int) -> float:
    found, start = _leftover(levels, first, last)
    for at in range(start, last, _BLOCK):
        block = load(levels, at, _BLOCK)
        found = if_above(block, found, block, found)
    return float(largest(found))


@borrowing
def lowest(levels: Shorts, first: int, last: int) -> float:
    found = np.uint16(0xFFFF)  # which is also what a missing tick reads as
    # numba does not vectorize a loop whose index might wrap around.
    for i in range(np.uint64(max(first, 0)), np.uint64(max(last + 1, 0))):
        found = min(found, np.uint16(levels[i]))
    return float(np.int16(found))


@merged
def mean(levels: Shorts, first: int, last: int) -> float:
    block, start = _leftover(levels, first, last)
    sums, known = widened(if_above(block, 0, block, 0)), if_above(block, MISSING, 1, 0)
    for at in range(start, last, _BLOCK):
        block = load(levels, at, _BLOCK)
        sums = add(sums, widened(if_above(block, 0, block, 0)))
        known = add(known, if_above(block, MISSING, 1, 0))
    count = total(known)
    return float(total(sums) / count if count > 0 else MISSING)


@borrowing
def count_above(levels: Shorts, first: int, last: int, level: int) -> int:
    block, start = _leftover(levels, first, last)
    counts = if_above(block, level, 1, 0)
    for at in range(start, last, _BLOCK):
        counts = add(counts, if_above(load(levels, at, _BLOCK), level, 1, 0))
    return int(total(counts))


@borrowing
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


@merged
def _moves(then: Lanes, now: Lanes) -> tuple[Lanes, Lanes]:
    """Return each move and a 1, or two zeros where either tick is missing."""
    lower = if_above(then, now, now, then)
    return if_above(lower, MISSING, subtract(now, then), 0), if_above(lower, MISSING, 1, 0)


@merged
def _leftover_moves(levels: Shorts, first: int, last: int, lag: int) -> tuple[Lanes, Lanes, int]:
    first = max(first, lag)
    now, start = _leftover(levels, first, last)
    moves, pairs = _moves(_leftover(levels, first - lag, last - lag)[0], now)
    return moves, pairs, start


@borrowing
def mean_move(levels: Shorts, first: int, last: int, lag: int) -> float:
    """Return how far a tick lies above the one `lag` before it, on average."""
    moves, pairs, start = _leftover_moves(levels, first, last, lag)
    sums = widened(moves)
    for at in range(start, last, _BLOCK):
        moves, known = _moves(load(levels, at - lag, _BLOCK), load(levels, at, _BLOCK))
        sums, pairs = add(sums, widened(moves)), add(pairs, known)
    return float(total(sums) / max(total(pairs), 1))


@borrowing
def mean_distance(levels: Shorts, first: int, last: int, lag: int) -> tuple[float, int]:
    """Return the mean size of such moves, and the number of pairs."""
    moves, pairs, start = _leftover_moves(levels, first, last, lag)
    sums = widened(absolute(moves))
    for at in range(start, last, _BLOCK):
        moves, known = _moves(load(levels, at - lag, _BLOCK), load(levels, at, _BLOCK))
        sums, pairs = add(sums, widened(absolute(moves))), add(pairs, known)
    return total(sums) / max(total(pairs), 1), total(pairs)


@borrowing
def steepest_rise(levels: Shorts, first: int, last: int) -> float:
    """Return the largest rise from one tick to the next, or 0."""
    found, _, start = _leftover_moves(levels, first, last, 1)
    for at in range(start, last, _BLOCK):
        moves, _ = _moves(load(levels, at - 1, _BLOCK), load(levels, at, _BLOCK))
        found = if_above(moves, found, moves, found)
    return float(max(largest(found), 0))


@borrowing
def ticks_since(levels: Shorts, now: int, distance: float, longest: int) -> float:
    """Return the log of the time since the level was this far above, or if negative, below."""
    back, bar = 1, levels[now] + distance
    while back < min(longest, now):
        level = levels[now - back]
        if level != MISSING and (level - bar) * distance > 0:
            break
        back += 1
    return math.log(back)
