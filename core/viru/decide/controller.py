"""Online VIRU: one observation in, one decision out."""

import math

from viru.decide.decision import Decision, Observation, Reason
from viru.decide.ladder import Ladder, replicas_needed
from viru.decide.model import DemandModel
from viru.decide.planner import Planner
from viru.decide.settings import ChangeCost, ChangeTarget, Settings
from viru.decide.tuner import PriceTuner


class Controller:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ladder = Ladder(settings.min_replicas, settings.max_replicas)
        self.model = DemandModel(len(self.ladder.rungs))
        self.planner = Planner(self.ladder)
        changes = settings.changes
        self.tuner = PriceTuner(changes) if isinstance(changes, ChangeTarget) else None
        self.last_step: int | None = None
        self.last_replicas = max(settings.min_replicas, 1)
        self.last_was_change = False

    @property
    def price(self) -> float:
        """λ, in replica-steps."""
        if self.tuner is None:
            assert isinstance(self.settings.changes, ChangeCost)
            return self.settings.changes.replica_steps
        visits = self.model.visits
        return self.tuner.price(float(visits @ self.ladder.rungs) / max(int(visits.sum()), 1))

    def decide(self, seen: Observation) -> Decision:
        """Learn from an observation, and choose the replicas to request."""
        usable = seen.demand is not None and 0 <= seen.demand < math.inf
        needed = replicas_needed(seen.demand) if usable and seen.demand is not None else None
        paused = seen.current == 0 < self.settings.min_replicas
        self._learn(seen, None if seen.partial or paused else needed)

        if paused:
            decision = Decision(0, Reason.ScaledToZero)
        elif needed is None or seen.partial:
            decision = self._without_whole_demand(seen.current, needed)
        else:
            decision = self._by_plan(seen.current, needed)

        self.last_step, self.last_replicas = seen.step, decision.replicas
        self.last_was_change = decision.replicas != seen.current
        return decision

    def rehearse(self, step: int, demand: float | None, *, partial: bool = False) -> Decision:
        """Decide as if every earlier decision had been carried out."""
        return self.decide(Observation(step, demand, self.last_replicas, partial))

    def _learn(self, seen: Observation, needed: int | None) -> None:
        if needed is None or self.last_step != seen.step - 1:
            self.model.interrupt()
        if needed is not None:
            self.model.observe(self.ladder.level(needed))
        # A change counts once it is seen to have happened, since the write may have failed.
        changed = self.last_was_change and seen.current == self.last_replicas
        if self.tuner and (changed or needed is not None):
            self.tuner.record(changed)

    def _bounded(self, replicas: int) -> int:
        return min(max(replicas, self.settings.min_replicas), self.settings.max_replicas)

    def _without_whole_demand(self, current: int, at_least: int | None) -> Decision:
        if at_least is not None and self._bounded(at_least) > current:
            return Decision(self.ladder.rungs[self.ladder.level(at_least)], Reason.DemandRose)
        if self._bounded(current) != current:
            return Decision(self._bounded(current), Reason.OutOfBounds)
        if current == 0:
            return Decision(1, Reason.Woken)
        return Decision(current, Reason.DemandUnknown if at_least is None else Reason.DemandPartial)

    def _by_plan(self, current: int, needed: int) -> Decision:
        level = self.ladder.level(needed)
        plan = self.planner.current(self.model, level, self.price)
        target = self.ladder.rungs[plan.target[level]]
        if needed > self.settings.max_replicas:
            return Decision(target, Reason.AtMaximum)
        if self._bounded(current) != current:
            return Decision(target, Reason.OutOfBounds)
        if current < needed:
            return Decision(target, Reason.DemandRose)
        if plan.hold[self.ladder.level(current), level]:
            return Decision(current, Reason.DemandCovered)
        return Decision(target, Reason.RiseExpected if target > current else Reason.DemandFell)
