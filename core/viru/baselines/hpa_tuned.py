"""The HPA that hindsight would pick: the least wasteful settings that hold both targets."""

import math

import numpy as np

from viru.baselines.hpa import Hpa, largest_in, new_window, propose, replicas_for
from viru.baselines.hpa_spec import Behavior, RatePolicy, ScaleDown, ScaleUp
from viru.decide.arrays import Floats, Ints
from viru.decide.jit import compiled
from viru.decide.ledger import SLACK
from viru.decide.settings import Settings
from viru.spec.units import DAY

_TARGETS = np.arange(100, 9, -2) / 100
_WINDOWS = (3600, 1800, 900, 300, 60, 0)
_TOLERANCES = (0.1, 0.05, 0.2, 0.3)
_FLOORS_IN_USUAL_RANGE, _FLOORS_ABOVE = 41, 16


def best_hpa(demand: Floats, settings: Settings, warmup: int = 0) -> Hpa:
    """Search the target, the scale-down window, the tolerance and the minimum.

    The first `warmup` steps are not scored. With a fixed change cost there is no change target,
    and changes are paid for instead.
    """
    step, most = DAY / settings.steps_per_day, settings.max_replicas
    scored = demand[warmup:][~np.isnan(demand[warmup:])]
    allowed = (
        SLACK * settings.target.rate * (len(demand) - warmup) if settings.target else math.inf,
        max(SLACK * settings.shortfall * len(scored), float((scored - 1e-9 > most).sum())),
    )
    floors, startup = _floors(demand, settings), min(settings.startup, len(demand))
    # Passes on the same sample change nothing here, so one is enough. Some samples get none.
    passes = np.diff(np.ceil(np.arange(len(demand) + 1) * step / Hpa.period - 1e-9))
    seen = np.where(passes > 0, demand, np.nan)
    least, best = math.inf, (1.0, _WINDOWS[0], _TOLERANCES[0], most)
    for window in _WINDOWS:
        if 0 < window <= step:  # it forgets everything between samples, as a window of 0 does
            continue
        for tolerance in _TOLERANCES:
            rule = (max(math.ceil(window / step), 1), tolerance, most, startup)
            for target in _TARGETS.tolist():
                cost, floor = _best_floor(
                    demand, seen, target, floors, rule, warmup, allowed, settings.cost or 0.0, least
                )
                if cost < least:
                    least, best = cost, (target, window, tolerance, floor)
    return _as_hpa(*best, most)


def _as_hpa(target: float, window: int, tolerance: float, floor: int, most: int) -> Hpa:
    at_once = [RatePolicy(type="Pods", value=most, period_seconds=15)]
    behavior = Behavior(
        scale_up=ScaleUp(policies=at_once, tolerance=tolerance),
        scale_down=ScaleDown(stabilization_window_seconds=window, tolerance=tolerance),
    )
    return Hpa(target, floor, most, behavior)


def _floors(demand: Floats, settings: Settings) -> Ints:
    fewest = max(settings.min_replicas, 1)
    usual, peak = np.nanpercentile(demand, [99, 100]).clip(fewest, settings.max_replicas)
    spread = (
        np.linspace(fewest, usual, _FLOORS_IN_USUAL_RANGE),
        np.geomspace(usual, peak, _FLOORS_ABOVE),
    )
    return np.unique(np.ceil(np.concatenate(spread) - 1e-9).astype(np.int64))


@compiled
def _best_floor(
    demand: Floats,
    seen: Floats,
    target: float,
    floors: Ints,
    rule: tuple[int, float, int, int],
    warmup: int,
    allowed: tuple[float, float],
    change_cost: float,
    to_beat: float,
) -> tuple[float, int]:
    """Return the least cost and its floor. A run is dropped as soon as it is known to lose."""
    window, tolerance, most, startup = rule
    first = demand[~np.isnan(demand)][0]
    best = 0
    for floor in floors:
        # Even an HPA that always stood at the edge of its tolerance would waste this much.
        bound = 0.0
        for value in seen[warmup:]:
            if not np.isnan(value):
                bound += max(min(max(value / target / (1 + tolerance), floor), most) - value, 0)
        if bound >= to_beat:
            break
        current = min(max(replicas_for(first / target), floor), most)
        highest, lowest = new_window(window), new_window(startup + 1)
        largest_in(highest, -1, current)
        cost, changes, short = 0.0, 0, 0
        for now, value in enumerate(demand):
            before = current
            if not np.isnan(seen[now]):
                proposal = propose(value / target, current, tolerance, tolerance)
                wanted = max(proposal, min(current, largest_in(highest, now, proposal)))
                current = min(max(wanted, floor), most)
            ready = -largest_in(lowest, now, -current)
            if now < warmup:
                continue
            changes += current != before
            cost += change_cost * (current != before) + (current - value if current > value else 0)
            short += value - 1e-9 > ready
            if cost >= to_beat or changes > allowed[0] or short > allowed[1]:
                break
        else:
            to_beat, best = cost, floor
    return (to_beat if best else math.inf), best
