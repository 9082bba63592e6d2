"""The controller that chooses a pod's CPU and memory requests."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import gt, lt, mul
from typing import Self

import numpy as np

from viru.decide.arrays import Bools, Floats, Ints
from viru.decide.common.controller import BaseController, PendingDecision
from viru.decide.common.gap_guard import GapGuard
from viru.decide.resources.bounds import CPU, MEMORY, MILLICORES_A_UNIT, ResizeSettings
from viru.decide.resources.decision import PodObservation, Resize, ResizeReason
from viru.decide.resources.first_day import FirstDay
from viru.decide.resources.planner import Advice, ContainerPlanner
from viru.decide.solver.policy_iteration import ConvergenceError

_CLEAR_OF_THE_LIMIT, _WORTH_LOWERING = 1.1, 1.15

# A pod's figures in one flat list: the CPU and the memory of each container in turn. There are so
# few that lists are several times quicker than arrays.
_Sizes = list[int]
_Amounts = list[float]
_CPUS, _MEMORIES = slice(CPU, None, 2), slice(MEMORY, None, 2)


class ResizeController(BaseController[ResizeSettings, PodObservation, Resize]):
    """Chooses the requests of every container from what the busiest pod uses."""

    def __init__(self, settings: ResizeSettings) -> None:
        timing, units_a_core = settings.timing, 1000 / MILLICORES_A_UNIT
        cost = None if timing.cost is None else timing.cost * units_a_core
        super().__init__(settings, replace(timing, cost=cost, min_replicas=0))
        self.planners = tuple(ContainerPlanner(settings, *pair) for pair in settings.containers)
        every = [bounds for pair in settings.containers for bounds in pair]
        self._managed = [(place, bounds) for place, bounds in enumerate(every) if bounds]
        self._unit_costs: _Amounts = settings.unit_costs.tolist() * len(self.planners)
        self.requests: list[list[int]] = []
        """The CPU requests before the current ones, back to one resize delay ago."""
        self.last_sizes = _as_array(self._allowed([0] * len(every)))

    @property
    def gap_guards(self) -> list[GapGuard]:
        return [planner.gap_guard for planner in self.planners]

    @property
    def memory_peaks(self) -> list[float]:
        return [planner.memory.lasting_peak for planner in self.planners]

    def with_settings(self, settings: ResizeSettings) -> Self:
        return type(self)(settings)

    def model_holds_under(self, settings: ResizeSettings) -> bool:
        own = self.settings
        is_same_pod = np.array_equal(settings.managed, own.managed)
        return is_same_pod and settings.timing.time_scales == own.timing.time_scales

    def drop_plan(self) -> None:
        for planner in self.planners:
            planner.drop_plan()

    def remember_memory(self, peaks: Sequence[float]) -> None:
        """Take in the peaks of an earlier model. They hold the kills, which no history shows."""
        for index in np.flatnonzero(self.settings.managed[:, MEMORY]).tolist():
            if peaks[index] > (memory := self.planners[index].memory).lasting_peak:
                memory.observe(self.last_step, peaks[index], will_recur=True)

    def rehearse(
        self, step: int, used: Floats, *, partial: bool = False, clipped: Bools | None = None
    ) -> Resize:
        """Decide as if every earlier decision had been carried out."""
        return self.decide(PodObservation(step, used, self.last_sizes, partial, clipped))

    def rehearse_from(self, seen: PodObservation) -> Resize:
        return self.rehearse(seen.step, seen.used, partial=seen.partial, clipped=seen.clipped)

    def take_in(self, seen: PodObservation) -> PendingDecision[Resize]:
        self.note_size(seen.current)
        self._note_skipped_steps(seen.step)
        return PendingDecision(partial(self._finish, seen, *self._learn(seen)), may_solve=True)

    def note_size(self, current: Ints) -> None:
        """Count the last decision's change if it is seen to be made."""
        self.changes.settle(was_made=current.tolist() == self.last_sizes.tolist())

    def _finish(self, seen: PodObservation, needs: _Amounts, trusted: list[bool]) -> Resize:
        current, floors = _as_list(seen.current), self._memory_floors(seen, needs, trusted)
        sizes, reason = self._choose(seen, current, needs, trusted, floors)
        self.requests.append(current[_CPUS])
        del self.requests[: max(len(self.requests) + 1 - self.timing.planned_startup, 0)]
        is_held = sizes == current
        self.last_step, self.last_sizes = seen.step, seen.current if is_held else _as_array(sizes)
        self.changes.pending = None if is_held else seen.step
        return Resize(self.last_sizes, reason, np.array(floors))

    def _allowed(
        self, amounts: Sequence[float], admitted: tuple[Ints, Ints] | None = None
    ) -> _Sizes:
        sizes = [0] * len(amounts)
        for place, bounds in self._managed:
            if admitted:
                least, most = (edge.item(place) for edge in admitted)
                size = bounds.at_least(max(amounts[place], least))
                sizes[place] = max(min(size, most), least)
            else:
                sizes[place] = bounds.at_least(amounts[place])
        return sizes

    def _learn(self, seen: PodObservation) -> tuple[_Amounts, list[bool]]:
        """Return what must be covered now, and which containers' use is fully known."""
        needs: _Amounts = []
        trusted = []
        for index, planner in enumerate(self.planners):
            need, is_known = planner.observe(seen, index)
            needs += need
            trusted.append(is_known)
        if all(trusted):
            self.maturity.count_sample()
            self._tune_prices(seen, needs)
        return needs, trusted

    def _tune_prices(self, seen: PodObservation, needs: _Amounts) -> None:
        current, wanted, is_short = _as_list(seen.current), [0.0] * len(needs), False
        for place, bounds in self._managed:
            is_cpu = place % 2 == CPU
            amount = seen.used.item(place) if is_cpu else needs[place]
            # No price can help with use above max.
            wanted[place] = min(amount, bounds.at_least(amount))
            if is_cpu:
                ready = current[place]
                for earlier in self.requests:
                    ready = min(ready, earlier[place // 2])
                is_short |= wanted[place] - 1e-6 > ready
        self.tuner.record(self._cost(wanted), round(self._cost(current)), short=is_short)

    def _cost(self, sizes: Sequence[float]) -> float:
        return float(sum(map(mul, sizes, self._unit_costs)))

    def _choose(
        self, seen: PodObservation, current: _Sizes, needs: _Amounts, trusted: list[bool],
        floors: _Amounts,
    ) -> tuple[_Sizes, ResizeReason]:  # fmt: skip
        covering, least = self._allowed(needs, seen.allowed), [need - 1e-6 for need in needs]
        held = ResizeReason.DemandCovered if all(trusted) else ResizeReason.DemandUnknown
        if self.is_recovering:
            held = ResizeReason.Recovering
        try:
            prices = self.tuner.prices
            advice = {i: one.advise(prices) for i, one in enumerate(self.planners) if trusted[i]}
        except ConvergenceError:
            advice, held = {}, ResizeReason.NoPlan
        is_clipped = seen.clipped is not None and any(seen.clipped.tolist())
        if any(map(gt, least, covering)):
            held = ResizeReason.AtMaximum
        elif is_clipped:
            held = ResizeReason.CpuClipped

        wanted = self._advised_sizes(seen, current, needs, advice)
        before_fall = [planner.gap_guard.size_before_fall for planner in self.planners]
        if doubts_a_fall := any(before_fall):
            wanted[_CPUS] = _larger(wanted[_CPUS], before_fall)
        samples = max([planner.advised for planner in self.planners])
        first_day = FirstDay.of(self.timing, samples, self.changes.steps, seen.step)
        roomy = first_day and self._allowed([need * first_day.headroom for need in needs])
        is_any_short = False
        for place, need in enumerate(needs):
            is_short = current[place] < covering[place] and current[place] < least[place]
            is_any_short |= is_short
            if need > 0 and wanted[place] < covering[place]:
                wanted[place] = covering[place]
            if need > 0 and roomy:
                room = roomy[place] if is_short else min(roomy[place], current[place])
                wanted[place] = max(wanted[place], room)
        must_wait = seen.waiting or bool(first_day and first_day.must_wait)
        target = self._guarded(seen, current, wanted, floors)
        bounded = self._guarded(seen, current, current, floors)

        if is_any_short:
            cause = ResizeReason.CpuClipped if is_clipped else ResizeReason.DemandRose
            if seen.killed_at is not None and seen.killed_at.any():
                cause = ResizeReason.OutOfMemory
            return _larger(target, bounded) if must_wait else target, cause
        if doubts_a_fall and any(map(lt, current[_CPUS], map(min, before_fall, target[_CPUS]))):
            return _larger(target, bounded), ResizeReason.FallDoubted
        if bounded != current:
            return bounded if must_wait else target, ResizeReason.OutOfBounds
        if target == current or _regret(advice, current, target) <= 1:
            return current, held
        if seen.waiting:
            return current, ResizeReason.Waiting
        if self.changes.is_limit_spent(seen.step):
            return current, ResizeReason.ChangeLimited
        if must_wait:
            return current, ResizeReason.TooEarly if held is ResizeReason.DemandCovered else held
        rises = self._cost(target) > self._cost(current)
        return target, ResizeReason.RiseExpected if rises else ResizeReason.DemandFell

    def _advised_sizes(
        self, seen: PodObservation, current: _Sizes, needs: _Amounts, advice: dict[int, Advice]
    ) -> _Sizes:
        sizes = current.copy()
        for place, bounds in self._managed:
            index, kind = divmod(place, 2)
            if index not in advice:
                continue
            size = advice[index].size[kind]
            if kind == CPU and seen.cpu_limit_ratios is not None:
                # A limit just above use would read as clipping, and be raised again at once.
                least = needs[place] * _CLEAR_OF_THE_LIMIT / seen.cpu_limit_ratios[index]
                if size < least:
                    is_near = size <= current[place] < least * _WORTH_LOWERING
                    size = current[place] if is_near else bounds.at_least(least)
            sizes[place] = bounds.nearest(size)
        return sizes

    def _memory_floors(
        self, seen: PodObservation, needs: _Amounts, trusted: list[bool]
    ) -> _Amounts:
        floors = needs[_MEMORIES]
        for index, planner in enumerate(self.planners):
            is_kept = seen.keeps_memory is not None and seen.keeps_memory[index]
            if is_kept or not (trusted[index] and planner.memory.is_trusted):
                floors[index] = math.inf
        return floors

    def _guarded(
        self, seen: PodObservation, current: _Sizes, wanted: _Sizes, memory_floors: _Amounts
    ) -> _Sizes:
        """Not even max takes away memory that may be in use, and no request is set blindly."""
        sizes = self._allowed(wanted, seen.allowed)
        for place, size in enumerate(wanted):
            if size <= 0:
                sizes[place] = 0
            if place % 2 == MEMORY and sizes[place] < memory_floors[place // 2] - 1e-6:
                sizes[place] = max(sizes[place], current[place])
        return sizes


def _regret(advice: dict[int, Advice], current: _Sizes, target: _Sizes) -> float:
    """One resize would mend every container, but what cannot move is no reason for it."""
    total = 0.0
    for index, each in advice.items():
        cpu, memory = 2 * index + CPU, 2 * index + MEMORY
        total += each.regret(
            each.size[CPU] if current[cpu] == target[cpu] else current[cpu],
            each.size[MEMORY] if current[memory] == target[memory] else current[memory],
        )
    return total


def _larger(one: _Sizes, other: _Sizes) -> _Sizes:
    return list(map(max, one, other))


def _as_list(sizes: Ints) -> _Sizes:
    flat: _Sizes = sizes.ravel().tolist()
    return flat


def _as_array(sizes: _Sizes) -> Ints:
    return np.array(sizes, np.int64).reshape(-1, 2)
