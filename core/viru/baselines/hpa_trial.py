"""Cost one setting of the HPA on a trace, fast enough for a search to try thousands."""

import math

import numpy as np

from viru.baselines.hpa import largest_in, new_window, propose, replicas_for
from viru.decide.arrays import Floats, Ints
from viru.decide.jit import compiled, inlined

# Costs are rounded to this many replica-steps.
_LEAST_GAIN = 2**-10
# Far more than rounding can move a reading at which the HPA acts, as a share of that reading.
_DOUBT = 1e-8
# A run that coasts is asked this often, in steps, whether it has lost.
_LONGEST_COAST = 512

# Demand, what the passes see of it, the scored part of that in rising order, and its running sums.
_Trace = tuple[Floats, Floats, Floats, Floats]
# The target, the window in steps, and the tolerances down and up.
_Rule = tuple[float, int, float, float]
# The most replicas, and in steps the start-up, the lag of readiness and the warm-up.
_Replay = tuple[int, int, int, int]


@compiled
def best_minimum(
    trace: _Trace,
    rule: _Rule,
    minimums: Ints,
    replay: _Replay,
    allowed: tuple[float, float],
    change_cost: float,
    to_beat: float,
) -> tuple[float, int]:
    """Return the least cost and its minimum. A run is dropped as soon as it is known to lose.

    Its cost starts at a lower bound, and grows by what each step wastes beyond that.
    """
    demand, seen, ranked, sums = trace
    (target, _, _, up), (most, startup, lag, _) = rule, replay
    # If it sees all demand, it holds this multiple of it even at the edge of its tolerance.
    share = 1.0 if lag else max(1 / (target * (1 + up)), 1.0)
    best = smallest = 0
    for minimum in minimums:
        if minimum <= smallest:  # it would not have touched the last run
            continue
        bound = _least_total_idle(ranked, sums, share, minimum, most)
        if bound >= to_beat:
            break
        beyond, smallest = _run(
            demand, seen, rule, minimum, replay, share, new_window(max(startup, 1)),
            allowed, change_cost, to_beat - bound,
        )  # fmt: skip
        # Else the last digits of demand would break ties, and steer the whole search.
        cost = np.rint((bound + beyond) / _LEAST_GAIN) * _LEAST_GAIN
        if cost < to_beat:
            to_beat, best = cost, minimum
    return (to_beat if best else math.inf), best


@compiled
def _run(
    demand: Floats, seen: Floats, rule: _Rule, minimum: int, replay: _Replay, share: float,
    lowest: Ints, allowed: tuple[float, float], change_cost: float, to_beat: float,
) -> tuple[float, int]:  # fmt: skip
    """Return the cost beyond the bound, infinite if it has lost, and the smallest size it held."""
    (target, window, down, up), (most, startup, lag, warmup) = rule, replay
    first = 0
    while np.isnan(demand[first]) and first < len(demand) - 1:
        first += 1
    current = smallest = min(max(replicas_for(demand[first] / target), minimum), most)
    # The size cannot fall until a window after the last step that proposed at least as much.
    held_at, now, changes, short, cost = -1, 0, 0, 0, 0.0
    while now < len(demand):
        before, value, reading = current, demand[now], seen[now]
        ready = before if startup <= 1 else -largest_in(lowest, now, -before)
        if not np.isnan(reading):
            if lag and now:
                wanted = propose(min(reading, ready) / target, current, ready, down, up)
            else:
                wanted = propose(reading / target, current, current, down, up)
            if wanted >= current:
                current, held_at = min(wanted, most), now
            elif current > minimum and now >= held_at + window:
                wanted, held_at = _largest_proposal(seen, now, window, target)
                current = max(wanted, minimum)
                smallest = min(smallest, current)
        if now >= warmup:
            cost += _idle(current, value) - _least_idle(reading, share, minimum, most)
            cost += change_cost * (current != before)
            changes += current != before
            short += value - 1e-9 > (min(ready, current) if startup else current)
        now += 1
        if ready >= current:
            is_scored = now >= warmup
            end = min(now + _LONGEST_COAST if is_scored else warmup, len(demand))
            now, held_at, waste, short_steps = _coast(
                demand, seen, now, end, held_at, current, rule, minimum, replay, share
            )
            if is_scored:
                cost, short = cost + waste, short + short_steps
            if startup > 1:
                largest_in(lowest, now - 1, -current)
        if cost >= to_beat or changes > allowed[0] or short > allowed[1]:
            return math.inf, smallest
    return cost, smallest


@inlined
def _coast(
    demand: Floats, seen: Floats, now: int, end: int, held_at: int, size: int,
    rule: _Rule, minimum: int, replay: _Replay, share: float,
) -> tuple[int, int, float, int]:  # fmt: skip
    """Pass the steps in which a size that is all ready surely stays, with no need to propose.

    Return the next step, the new `held_at`, the waste beyond the bound, and the short steps.
    """
    (target, window, down, up), (most, _, lag, _) = rule, replay
    may_rise = size * target * (1 + up) * (1 - _DOUBT)
    if size == most or (lag and size < may_rise):
        may_rise = math.inf
    edge = target * min(size * (1 - down), size - 1)
    if size == minimum:
        edge, window = -math.inf, len(seen) + 1
    may_hold, holds = edge - _DOUBT * size, edge + _DOUBT * size

    waste, short = 0.0, 0
    while now < min(end, held_at + window):
        value, reading = demand[now], seen[now]
        if reading > may_rise or may_hold < reading <= holds:
            break
        held_at = now if reading > holds else held_at
        waste += _idle(size, value) - _least_idle(reading, share, minimum, most)
        short += value - 1e-9 > size
        now += 1
    return now, held_at, waste, short


@inlined
def _largest_proposal(seen: Floats, now: int, window: int, target: float) -> tuple[int, int]:
    """Return it and its last step, for a window in which every proposal was to scale down.

    Tolerance and saturation only ever hold or raise a size, so these followed demand alone.
    """
    peak = 0.0
    for step in range(now + 1 - window, now + 1):
        reading = seen[np.uint64(step)]
        peak = reading if reading > peak else peak
    proposal, step = replicas_for(peak / target), now
    while np.isnan(seen[step]) or replicas_for(seen[step] / target) < proposal:
        step -= 1
    return proposal, step


@compiled
def _idle(size: float, demand: float) -> float:
    idle = size - demand
    return idle if idle > 0 else 0.0


@compiled
def _least_idle(demand: float, share: float, fewest: int, most: int) -> float:
    return _idle(max(min(demand * share, most), fewest), demand)


@compiled
def _least_total_idle(ranked: Floats, sums: Floats, share: float, fewest: int, most: int) -> float:
    """Add up `_least_idle`: at the fewest replicas, at the share of demand, and at the most."""
    low, high = _count_below(ranked, fewest / share), _count_below(ranked, most / share)
    covered = _count_below(ranked, float(most))
    held = fewest * low + share * (sums[high] - sums[low]) + most * (covered - high)
    return float(held - sums[covered])


@compiled
def _count_below(ranked: Floats, bar: float) -> int:
    """Bisect by hand, since np.searchsorted is slow to compile."""
    low, high = 0, len(ranked)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ranked[middle] < bar else (low, middle)
    return low
