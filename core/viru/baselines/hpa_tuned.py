"""The HPA that hindsight would pick: the least wasteful settings that hold both targets.

The search covers target utilisation from 10% to 100%, a scale-down window of up to an hour, a
tolerance of up to 50% in each direction, and the minimum. It tries a coarse grid, and then makes
seeded random changes to the best settings so far. Scaling up is not limited, which favours the HPA.
"""

import math
import random
from itertools import product
from typing import NamedTuple

import numpy as np

from viru.baselines.allowance import EXACT, Allowance
from viru.baselines.hpa import Hpa, largest_in, new_window, propose, replicas_for
from viru.baselines.hpa_spec import Behavior, RatePolicy, ScaleDown, ScaleUp
from viru.baselines.readings import ready_lag
from viru.decide.arrays import Floats, Ints
from viru.decide.common.settings import Settings
from viru.decide.forecast.lanes import (
    Lanes,
    add,
    borrowing,
    filled,
    if_above,
    largest,
    load,
    merged,
    multiply,
    places,
    subtract,
    total,
)
from viru.decide.jit import compiled
from viru.spec.units import DAY

_LONGEST_WINDOW, _WIDEST_TOLERANCE = 3600, 50

# The grid. Its most promising settings come first, so that later runs can be dropped early.
_TARGETS = (98, 95, 91, 86, 80, 73, 65, 55, 45, 35, 25, 17, 10)
_WINDOWS = (_LONGEST_WINDOW, 1800, 900, 300, 0)
_TOLERANCES = list(product((30, 18, 8, _WIDEST_TOLERANCE), (5, 0, 12, 25)))
_MINIMUMS_IN_USUAL_RANGE, _MINIMUMS_ABOVE = 10, 5

_SETTINGS_KEPT, _TRIES_FOR_A_WINDOW, _LAST_TRIES = 12, 1000, 1500
# Random changes seldom gain more than this, so a setting further behind is not followed up.
_WORTH_IMPROVING = 1.25
# Costs are rounded to this many replica-steps.
_LEAST_GAIN = 2**-10
# Far more than rounding can move a reading at which the HPA acts, as a share of that reading.
_DOUBT = 1e-8
# A run that coasts is asked this often, in steps, whether it has lost.
_LONGEST_COAST = 512
_BLOCK = 8

# Demand, what the passes see of it, the scored part of that in rising order, and its running sums.
_Trace = tuple[Floats, Floats, Floats, Floats]
# The target, the window in steps, and the tolerances down and up.
_Rule = tuple[float, int, float, float]
# The most replicas, and in steps the start-up, the lag of readiness and the warm-up.
_Replay = tuple[int, int, int, int]


class _Setting(NamedTuple):
    """One point of the search. Shares are in percent."""

    target: int
    window: int
    """In seconds."""
    tolerance_down: int
    tolerance_up: int
    minimum: int

    def as_hpa(self, most: int) -> Hpa:
        at_once = [RatePolicy(type="Pods", value=most, period_seconds=15)]
        behavior = Behavior(
            scale_up=ScaleUp(policies=at_once, tolerance=self.tolerance_up / 100),
            scale_down=ScaleDown(
                stabilization_window_seconds=self.window, tolerance=self.tolerance_down / 100
            ),
        )
        return Hpa(self.target / 100, self.minimum, most, behavior)


def best_hpa(
    demand: Floats,
    settings: Settings,
    warmup: int = 0,
    *,
    saturate: bool = False,
    allowance: Allowance = EXACT,
) -> Hpa:
    """The first `warmup` steps are not scored. A fixed change cost is paid instead of a target."""
    search = _Search(demand, settings, warmup, saturate, allowance)
    minimums = _minimums(demand, settings)
    rng, finalists = random.Random(0), []
    # Each window starts afresh, since the best of one would crowd out the starts of the others.
    for window in dict.fromkeys(map(search.nearest_window, _WINDOWS)):
        search.start_from([])
        for (down, up), target in product(_TOLERANCES, _TARGETS):
            search.try_with_minimums(_Setting(target, window, down, up, 0), minimums)
        search.improve(_TRIES_FOR_A_WINDOW, rng)
        finalists += search.best
    search.start_from(finalists)
    search.improve(_LAST_TRIES, rng)
    stay_at_max = _Setting(100, _LONGEST_WINDOW, 10, 10, settings.max_replicas)
    return (search.best[0][1] if search.best else stay_at_max).as_hpa(settings.max_replicas)


class _Search:
    """One trace with its targets, and the best settings found for it so far."""

    def __init__(
        self, demand: Floats, settings: Settings, warmup: int, saturate: bool, allowance: Allowance
    ) -> None:
        self._settings = settings
        self._step, most = DAY / settings.steps_per_day, settings.max_replicas
        # Passes on the same sample change nothing here, so one is enough. Some samples get none.
        passes = np.diff(np.ceil(np.arange(len(demand) + 1) * self._step / Hpa.period - 1e-9))
        seen = np.where(passes > 0, demand, np.nan)
        ranked = np.sort(seen[warmup:][~np.isnan(seen[warmup:])])
        self._trace = (demand, seen, ranked, np.append(0.0, ranked.cumsum()))

        scored = demand[warmup:][~np.isnan(demand[warmup:])]
        changes, short = allowance.in_steps(settings, len(scored))
        self._allowed = changes, max(short, float((scored - 1e-9 > most).sum()))
        lag = min(ready_lag(settings), len(demand)) if saturate else 0
        self._replay = (most, min(settings.startup, len(demand)), lag, warmup)

        self._kept, self._least_cost = _SETTINGS_KEPT, math.inf
        self._tried: set[_Setting] = set()
        self.best: list[tuple[float, _Setting]] = []
        """Costs with their settings, cheapest first. Each holds the targets."""

    def start_from(self, found: list[tuple[float, _Setting]]) -> None:
        self._kept, self.best = _SETTINGS_KEPT, sorted(found)[:_SETTINGS_KEPT]

    def improve(self, tries: int, rng: random.Random) -> None:
        """Try settings near the best: near many at first, and near the very best at the end."""
        for done in range(tries if self.best else 0):
            self._kept = math.ceil(_SETTINGS_KEPT * (1 - done / tries))
            del self.best[self._kept :]
            if (setting := self._near(rng.choice(self.best)[1], rng)) not in self._tried:
                self._tried.add(setting)
                self.try_with_minimums(setting, np.array([setting.minimum]))

    def try_with_minimums(self, setting: _Setting, minimums: Ints) -> None:
        window = max(math.ceil(setting.window / self._step - 1e-9), 1)
        rule = (
            setting.target / 100,
            window,
            setting.tolerance_down / 100,
            setting.tolerance_up / 100,
        )
        to_beat = self.best[-1][0] if len(self.best) == self._kept else math.inf
        to_beat = min(to_beat, _WORTH_IMPROVING * self._least_cost)
        change_cost = self._settings.cost or 0.0
        cost, minimum = _best_minimum(
            self._trace, rule, minimums, self._replay, self._allowed, change_cost, to_beat
        )
        # Settings that cost exactly the same have behaved the same, and one of them is enough.
        if cost < to_beat and all(cost != other for other, _ in self.best):
            self._least_cost = min(self._least_cost, cost)
            self.best = sorted([*self.best, (cost, setting._replace(minimum=minimum))])[
                : self._kept
            ]

    def nearest_window(self, length: float) -> int:
        """Return a window that ends with a sample and a pass. One sample's is the same as none."""
        unit = max(self._step, Hpa.period)
        units = min(round(length / unit), int(_LONGEST_WINDOW / unit))
        return round(units * unit) if units * unit > self._step else 0

    def _near(self, setting: _Setting, rng: random.Random) -> _Setting:
        """Move about half of the fields, by amounts that are all small or all large."""
        reach = 0.2 * 0.05 ** rng.random()

        def moved(value: float, least: int, most: int, span: float, unit: float = 1) -> int:
            move = rng.gauss(0, max(reach * span, unit)) if rng.random() < 0.5 else 0
            return min(max(round(value + move), least), most)

        fewest, most = max(self._settings.min_replicas, 1), self._settings.max_replicas
        window = moved(setting.window, 0, _LONGEST_WINDOW, _LONGEST_WINDOW, self._step)
        target = moved(setting.target, 10, 100, span=90)
        # Half of the time, the utilisations at which it acts stay put while the target moves.
        scale = setting.target / target if rng.random() < 0.5 else 1
        down = 100 - (100 - setting.tolerance_down) * scale
        up = (100 + setting.tolerance_up) * scale - 100
        return _Setting(
            target,
            self.nearest_window(window),
            moved(down, 0, _WIDEST_TOLERANCE, span=_WIDEST_TOLERANCE),
            moved(up, 0, _WIDEST_TOLERANCE, span=_WIDEST_TOLERANCE),
            moved(setting.minimum, fewest, most, span=setting.minimum + 20),
        )


def _minimums(demand: Floats, settings: Settings) -> Ints:
    fewest = max(settings.min_replicas, 1)
    usual, peak = np.nanpercentile(demand.clip(fewest, settings.max_replicas), [99, 100])
    spread = (
        np.linspace(fewest, usual, _MINIMUMS_IN_USUAL_RANGE),
        np.geomspace(usual, peak, _MINIMUMS_ABOVE),
    )
    return np.unique(np.ceil(np.concatenate(spread) - 1e-9).astype(np.int64))


@compiled
def _best_minimum(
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


@borrowing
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
    held_at = int(np.int64(-1))  # a plain -1 would have `_coast` compiled once more
    now, changes, short, cost = held_at + 1, 0, 0, 0.0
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


@merged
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

    # In whole blocks while they last, and then the same step by step.
    wastes = shorts = filled(0.0, _BLOCK)
    sizes = filled(float(size), _BLOCK)
    while now + _BLOCK <= min(end, held_at + window):
        values, readings = load(demand, now, _BLOCK), load(seen, now, _BLOCK)
        # A step that holds is marked with its place, and one that needs a look with `_BLOCK`.
        marks = if_above(
            readings, holds, places(readings), if_above(readings, may_hold, _BLOCK, -1)
        )
        mark = int(largest(if_above(readings, may_rise, _BLOCK, marks)))
        if mark == _BLOCK:
            break
        held_at = now + mark if mark >= 0 else held_at
        least = multiply(readings, share)
        least = if_above(least, most, most, if_above(least, minimum, least, minimum))
        wastes = add(wastes, subtract(_idles(sizes, values), _idles(least, readings)))
        shorts = add(shorts, if_above(subtract(values, 1e-9), sizes, 1, 0))
        now += _BLOCK
    waste, short = total(wastes), int(total(shorts))
    while now < min(end, held_at + window):
        value, reading = demand[now], seen[now]
        if reading > may_rise or may_hold < reading <= holds:
            break
        held_at = now if reading > holds else held_at
        waste += _idle(size, value) - _least_idle(reading, share, minimum, most)
        short += value - 1e-9 > size
        now += 1
    return now, held_at, waste, short


@merged
def _idles(sizes: Lanes, demands: Lanes) -> Lanes:
    idles = subtract(sizes, demands)
    return if_above(idles, 0, idles, 0)


@merged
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
