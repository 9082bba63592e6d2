"""One container's joint plans: on the near CPU forecast to go up, on the far one to go down."""

import math
from typing import NamedTuple

import numpy as np

from viru.decide.arrays import Singles
from viru.decide.common.decision import Prices
from viru.decide.common.gap_guard import GapGuard
from viru.decide.jit import compiled
from viru.decide.regression.forecasts import Forecasts, Outlook
from viru.decide.resources.bounds import CPU, MEMORY, MILLICORES_A_UNIT, Bounds, ResizeSettings
from viru.decide.resources.decision import PodObservation
from viru.decide.resources.joint import UNMANAGED, Axis, JointPlan, Pair, Reading
from viru.decide.resources.memory import MemoryModel

# What is taken to be wanted by a container that its CPU limit held back, or that was killed.
_BEYOND_CLIPPED, _BEYOND_KILLED = 1.25, 1.1
_CPU_STATES, _CPU_SIZES = 24, 28
_TRAIL_DAYS, _TRAIL_A_DAY, _TRAIL_PARTS = 14, 96, 512
_SOLVES_A_DAY, _PRICE_DRIFT = 4, 1.3
# A change that lands this close to needing the next one, as a share of λ, goes further.
_MOST_REGRET_ON_ARRIVAL = 0.5


class Advice(NamedTuple):
    """What one container's plans make of the present, before any guard."""

    near: Reading
    far: Reading
    target: Pair
    size: Pair
    """Where a change would go: `target`, in millicores and MiB."""
    idle_costs: Pair
    """Of a millicore and a MiB that idle until the next change, as shares of λ."""

    def regret(self, cpu: float, memory: float) -> float:
        """Return what holding a size costs, as a share of λ."""
        near, far, target = self.near, self.far, self.target
        # Each plan's best size, moved to the held one where that is too low, or too high.
        too_low, too_high = list(near.best), list(far.best)
        for kind, held in enumerate(_as_levels(cpu, memory)):
            if held < target[kind] - 1e-9:
                too_low[kind] = min(held, too_low[kind])
            elif held > target[kind] + 1e-9:
                too_high[kind] = max(held, too_high[kind])
        regret = max(near.regret(*too_low), 0) + max(far.regret(*too_high), 0)
        # The plans know nothing of sizes above their largest.
        most_cpu, most_memory = _as_size(*far.largest)
        if cpu > most_cpu:
            regret += (cpu - most_cpu) * self.idle_costs[CPU]
        if memory > most_memory:
            regret += (memory - most_memory) * self.idle_costs[MEMORY]
        return regret


class ContainerPlanner:
    """What has been learned of one container's CPU and memory, and the plans solved on it."""

    def __init__(self, settings: ResizeSettings, cpu: Bounds | None, memory: Bounds | None) -> None:
        self._cpu, self._memory, self._unit_costs = cpu, memory, settings.unit_costs
        self._day = day = settings.timing.steps_per_day
        self._hold_costs: list[float] = (settings.unit_costs * settings.timing.hold_steps).tolist()
        self._stride = math.ceil(day / _TRAIL_A_DAY)
        self.forecasts, self.memory = Forecasts(settings.timing), MemoryModel(day)
        self.gap_guard = GapGuard(settings.timing)
        """For CPU. Memory goes by its peak, which a low reading does not lower."""
        self.last_cpu: float | None = None
        self.near, self.far = JointPlan(), JointPlan()
        self.trail = np.zeros((math.ceil(_TRAIL_DAYS * day / self._stride), 2, 2), np.float32)
        """Where demand has been, by the near and by the far forecast."""
        self.advised = self.solved_at = 0
        self.solved_prices = [0.0, 0.0]

    def observe(self, seen: PodObservation, index: int) -> tuple[tuple[float, float], bool]:
        """Learn. Return what must be covered now, and whether use was fully known."""
        cpu, memory = _known(seen.used.item(index, CPU)), _known(seen.used.item(index, MEMORY))
        trusted = not (
            seen.partial or (self._cpu and cpu is None) or (self._memory and memory is None)
        )
        if self._memory:
            killed_at = 0.0 if seen.killed_at is None else float(seen.killed_at[index])
            at_least = max(memory or 0, killed_at * _BEYOND_KILLED)
            is_known = memory is not None and not seen.partial
            # A lower bound on use is as good as the truth when it makes a new peak.
            if is_known or killed_at or self.memory.is_beyond_covered(at_least):
                self.memory.observe(seen.step, at_least, will_recur=killed_at > 0)

        before, self.last_cpu = self.last_cpu, cpu
        if not self._cpu:
            return (0.0, self.memory.need), trusted
        if cpu is None or seen.partial:
            self.gap_guard.note_gap(seen.step)
        if cpu is None:
            return (0.0, self.memory.need), trusted
        request = seen.current.item(index, CPU)
        is_doubted = seen.partial or self.gap_guard.doubts(seen.step, cpu, request)
        if seen.clipped is not None and seen.clipped[index]:
            return (cpu * _BEYOND_CLIPPED, self.memory.need), False
        if not is_doubted:
            self.forecasts.observe(seen.step, min(cpu, self._cpu.most) / MILLICORES_A_UNIT)
        # A container may use more than it requests, and a resize would come after a lone burst.
        lasting = cpu if before is None else min(cpu, before)
        return (lasting, self.memory.need), trusted and not is_doubted

    def drop_plan(self) -> None:
        self.solved_prices = [0.0, 0.0]

    def advise(self, prices: Prices) -> Advice:
        memory = math.log(self.memory.need) if self._memory else 0.0
        soon, later = self.forecasts.near.forecast, self.forecasts.far.forecast
        _mark(self.trail, self.advised // self._stride % len(self.trail), soon, later, memory)
        self.advised += 1
        near, far = self.near.at(soon, memory), self.far.at(later, memory)
        if self._is_stale(prices) or not (near.is_covered and far.is_covered):
            self._solve(prices)
            near, far = self.near.at(soon, memory), self.far.at(later, memory)

        target, change = _target(near, far), prices.change + 1e-9
        idle_costs = self._hold_costs[CPU] / change, self._hold_costs[MEMORY] / change
        return Advice(near, far, target, _as_size(*target), idle_costs)

    def _is_stale(self, prices: Prices) -> bool:
        change, shortfall = self.solved_prices
        return (
            self.advised - self.solved_at >= min(self.advised / 5, self._day / _SOLVES_A_DAY)
            or not change / _PRICE_DRIFT <= prices.change <= change * _PRICE_DRIFT
            or not shortfall / _PRICE_DRIFT <= prices.shortfall <= shortfall * _PRICE_DRIFT
        )

    def _solve(self, prices: Prices) -> None:
        memory = (
            self.memory.axis(self._memory, self._unit_costs[MEMORY]) if self._memory else UNMANAGED
        )
        trail = self.trail[: math.ceil(self.advised / self._stride)]
        plans = (self.near, self.forecasts.near), (self.far, self.forecasts.far)
        for index, (plan, outlook) in enumerate(plans):
            cpu = self._cpu_axis(self._cpu, outlook, prices) if self._cpu else UNMANAGED
            # The model of memory is relative to the need now, which is never far from a rise.
            ahead = np.column_stack([np.full(len(memory.states), outlook.forecast), memory.states])
            plan.solve(cpu, memory, np.vstack([trail[:, index], ahead]), prices.change)
        self.solved_at, self.solved_prices = self.advised, [prices.change, prices.shortfall]

    def _cpu_axis(self, bounds: Bounds, outlook: Outlook, prices: Prices) -> Axis:
        low, high = (math.expm1(level) * MILLICORES_A_UNIT for level in self.forecasts.survey())
        units = (
            bounds.between(low, 1.5 * high + 4 * MILLICORES_A_UNIT, _CPU_SIZES) / MILLICORES_A_UNIT
        )
        model = outlook.model(units, _CPU_STATES)
        costs = units[:, None] + prices.shortfall * model.risk
        covers = np.ones(costs.shape, bool)
        return Axis(model.states, model.transitions, np.log1p(units), costs, model.outrun, covers)


def _known(used: float) -> float | None:
    return used if 0 <= used < math.inf else None


@compiled
def _mark(trail: Singles, place: int, near: float, far: float, memory: float) -> None:
    for plan, forecast in enumerate((near, far)):
        trail[place, plan, CPU] = np.rint(forecast * _TRAIL_PARTS) / _TRAIL_PARTS
        trail[place, plan, MEMORY] = np.rint(memory * _TRAIL_PARTS) / _TRAIL_PARTS


def _target(near: Reading, far: Reading) -> Pair:
    """Go halfway between the two plans, or higher if the near one would soon change again."""
    near_cpu, near_memory = near.best
    cpu, memory = (near_cpu + far.best[CPU]) / 2, (near_memory + far.best[MEMORY]) / 2
    for _ in range(4):
        if not near.regret(min(cpu, near_cpu), min(memory, near_memory)) > _MOST_REGRET_ON_ARRIVAL:
            break
        cpu, memory = max(cpu, (cpu + near_cpu) / 2), max(memory, (memory + near_memory) / 2)
    return cpu, memory


def _as_levels(cpu: float, memory: float) -> Pair:
    return math.log1p(cpu / MILLICORES_A_UNIT), math.log(max(memory, 1))


def _as_size(cpu_level: float, memory_level: float) -> Pair:
    return math.expm1(cpu_level) * MILLICORES_A_UNIT, math.exp(memory_level)
