"""One observation of a pod in, one size out: learn, ask each container's plans, then guard."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from viru.decide.arrays import Bools, Floats, Ints
from viru.decide.resize.bounds import CPU, MEMORY, MILLICORES_A_UNIT, Bounds, ResizeSettings
from viru.decide.resize.decision import PodObservation, Resize, ResizeReason
from viru.decide.resize.planner import ContainerPlanner
from viru.decide.solver import ConvergenceError
from viru.decide.tuner import Tuner

_CHANGES_KEPT = 100


class ResizeController:
    def __init__(self, settings: ResizeSettings) -> None:
        self._settings = settings
        timing, units_a_core = settings.timing, 1000 / MILLICORES_A_UNIT
        cost = None if timing.cost is None else timing.cost * units_a_core
        self.tuner = Tuner(replace(timing, cost=cost, min_replicas=0))
        self.planners = tuple(ContainerPlanner(settings, *pair) for pair in settings.containers)
        self.requests: list[list[int]] = []
        """The CPU requests before the current ones, back to one resize delay ago."""
        self.change_steps: list[int] = []
        self.last_step, self.last_was_change = 0, False
        self.last_sizes = self._allowed(np.zeros((len(self.planners), 2)))

    @property
    def settings(self) -> ResizeSettings:
        return self._settings

    def rehearse(
        self, step: int, used: Floats, *, partial: bool = False, clipped: Bools | None = None
    ) -> Resize:
        """Decide as if every earlier decision had been carried out."""
        return self.decide(PodObservation(step, used, self.last_sizes, partial, clipped))

    def decide(self, seen: PodObservation) -> Resize:
        # A change counts once it is seen to have happened, since the write may have failed.
        if self.last_was_change and (seen.current == self.last_sizes).all():
            self.tuner.record_change()
            limit = self.settings.timing.limit
            self.change_steps.append(self.last_step)
            del self.change_steps[: -max(limit.count if limit else 0, _CHANGES_KEPT)]
        resize = self._choose(seen, *self._learn(seen))
        self.requests.append(seen.current[:, CPU].tolist())
        del self.requests[: max(len(self.requests) + 1 - self.settings.timing.lead, 0)]
        self.last_step, self.last_sizes = seen.step, resize.sizes
        self.last_was_change = bool((resize.sizes != seen.current).any())
        return resize

    def _managed(self) -> Iterator[tuple[tuple[int, int], Bounds]]:
        for container, pair in enumerate(self.settings.containers):
            yield from (((container, kind), each) for kind, each in enumerate(pair) if each)

    def _allowed(self, amounts: Floats | Ints) -> Ints:
        sizes = np.zeros(amounts.shape, np.int64)
        for place, bounds in self._managed():
            sizes[place] = bounds.at_least(amounts[place])
        return sizes

    def _learn(self, seen: PodObservation) -> tuple[Floats, Bools]:
        """Return what must be covered now, and which containers' use is fully known."""
        found = [planner.observe(seen, index) for index, planner in enumerate(self.planners)]
        needs, whole = (
            np.array([need for need, _ in found]),
            np.array([known for _, known in found]),
        )
        if whole.all():
            # No price can help with use above max.
            wanted = needs.copy()
            wanted[:, CPU] = np.nan_to_num(seen.used[:, CPU])
            wanted = np.minimum(wanted, self._allowed(wanted))
            ready = np.min([seen.current[:, CPU].tolist(), *self.requests], axis=0)
            demand, held = (self._cost(sizes) for sizes in (wanted, seen.current))
            self.tuner.record(
                demand, round(held), short=bool((wanted[:, CPU] - 1e-6 > ready).any())
            )
        return needs, whole

    def _cost(self, sizes: Floats | Ints) -> float:
        return float((sizes @ self.settings.unit_costs).sum())

    def _choose(self, seen: PodObservation, needs: Floats, whole: Bools) -> Resize:
        current, covering = seen.current, self._allowed(needs)
        try:
            regret, target = self._advise(current, whole)
            held = ResizeReason.DemandCovered if whole.all() else ResizeReason.DemandUnknown
        except ConvergenceError:
            regret, target, held = 0.0, current, ResizeReason.NoPlan
        is_clipped = seen.clipped is not None and seen.clipped.any()
        beyond_max = needs - 1e-6 > covering
        if beyond_max.any():
            held = ResizeReason.AtMaximum
        elif is_clipped:
            held = ResizeReason.CpuClipped

        # Not even max takes away memory that is, or may be, in use.
        kept = np.zeros_like(current)
        is_at_risk = ~whole | beyond_max[:, MEMORY]
        kept[is_at_risk, MEMORY] = current[is_at_risk, MEMORY]
        target = np.max([self._allowed(target), covering, kept], axis=0)
        bounded = np.maximum(self._allowed(current), kept)

        if (current < np.minimum(covering, needs - 1e-6)).any():
            cause = ResizeReason.CpuClipped if is_clipped else ResizeReason.DemandRose
            if seen.killed_at is not None and seen.killed_at.any():
                cause = ResizeReason.OutOfMemory
            return Resize(np.maximum(target, bounded) if seen.waiting else target, cause)
        if (bounded != current).any():
            return Resize(bounded if seen.waiting else target, ResizeReason.OutOfBounds)
        if regret <= 1 or (target == current).all():
            return Resize(current, held)
        if seen.waiting:
            return Resize(current, ResizeReason.Waiting)
        if self._limit_spent(seen.step):
            return Resize(current, ResizeReason.ChangeLimited)
        rises = self._cost(target) > self._cost(current)
        return Resize(target, ResizeReason.RiseExpected if rises else ResizeReason.DemandFell)

    def _advise(self, current: Ints, whole: Bools) -> tuple[float, Ints]:
        """Sum the containers' regrets, since one resize would mend them all."""
        total, target = 0.0, current.copy()
        for container in np.flatnonzero(whole).tolist():
            planner, (cpu, memory) = self.planners[container], self.settings.containers[container]
            held = current[container].astype(float)
            keeps_memory = memory is not None and not planner.memory.is_trusted
            if keeps_memory:  # what cannot be given back is no reason for a change
                held[MEMORY] = min(held[MEMORY], planner.memory.need)
            regret, best = planner.advise(held, self.tuner.prices)
            total += regret
            for kind, bounds in enumerate((cpu, memory)):
                target[container, kind] = bounds.nearest(best[kind]) if bounds else 0
            if keeps_memory:
                target[container, MEMORY] = max(
                    target[container, MEMORY], current[container, MEMORY]
                )
        return total, target

    def _limit_spent(self, step: int) -> bool:
        limit = self.settings.timing.limit
        if limit is None or len(self.change_steps) < limit.count:
            return False
        return step - self.change_steps[-limit.count] < limit.steps
