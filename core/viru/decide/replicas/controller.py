"""The controller that chooses a replica count."""

import math
from dataclasses import replace
from functools import partial
from typing import Self

from viru.decide.common.controller import BaseController, PendingDecision
from viru.decide.common.decision import Advice, Decision, Observation, Prices, Reason
from viru.decide.common.gap_guard import GapGuard
from viru.decide.common.ladder import replicas_needed
from viru.decide.common.limits import Limits
from viru.decide.common.settings import Settings
from viru.decide.h2q.planner import QPlanner
from viru.decide.plan.pace import Pace, pace
from viru.decide.plan.planner import Planner, tick_steps
from viru.decide.plan.tuner import SteadyTuner
from viru.decide.queue.backlog import Backlog
from viru.decide.queue.planner import QueuePlanner, block_steps, has_time_to_react
from viru.decide.replicas.chain import ChainPlanner
from viru.decide.replicas.foresight import Foresight
from viru.decide.replicas.guards import Guards
from viru.decide.replicas.guards.caution import Caution
from viru.decide.solver.policy_iteration import ConvergenceError

# With one replica more, this is about what a plan on a single sample gives, without the solve.
_FIRST_HEADROOM = 1.25
# The plan knows that running short forces a change, but not that a blind climb may take another.
_CHANGES_A_CLIMB = 0.25
# After a burst or a backlog, a size of this many times the plan's goes down even on a busy day.
_GREAT_FALL = 4
_SMALL_FALL = 1.12
_PAUSED, _STOPPED = Caution(hold=Reason.ScaledToZero), Caution(hold=Reason.ScheduledMax)


def _planner(
    settings: Settings, backlog: Backlog | None
) -> Planner | ChainPlanner | QPlanner | QueuePlanner:
    if backlog and has_time_to_react(settings):
        return QueuePlanner(settings, backlog)
    if settings.algorithm == "H2Q":
        return QPlanner(settings)
    return Planner(settings) if settings.startup else ChainPlanner(settings)


def _model_shape(settings: Settings) -> tuple[object, ...]:
    if has_time_to_react(settings):
        return "queue", settings.steps_per_day, block_steps(settings)
    if settings.algorithm == "H2Q":
        return settings.algorithm, settings.time_scales
    if settings.startup:
        return settings.algorithm, settings.steps_per_day, tick_steps(settings)
    return "chain", settings.steps_per_day, settings.limits


class Controller(BaseController[Settings, Observation, Decision]):
    """Chooses a replica count from demand, in replicas."""

    def __init__(self, settings: Settings) -> None:
        self.backlog = Backlog(settings) if settings.max_wait else None
        self.planner = _planner(settings, self.backlog)
        tuner = SteadyTuner(settings) if isinstance(self.planner, Planner | QueuePlanner) else None
        super().__init__(settings, settings, tuner)
        self.guards = Guards(settings)
        self.requests: list[int] = []
        """The sizes before the current one, back to one start-up delay ago."""
        self._limits = settings.limits
        self.last_replicas = self._limits.covering(1)

    @property
    def gap_guards(self) -> tuple[GapGuard]:
        return (self.guards.gap,)

    @property
    def is_in_incident(self) -> bool:
        is_stalled = bool(self.backlog and self.backlog.is_stalled)
        return (
            is_stalled or self.guards.outage.lost > 0 or self.guards.saturation.climbing_steps > 0
        )

    def with_settings(self, settings: Settings) -> Self:
        return type(self)(settings)

    def model_holds_under(self, settings: Settings) -> bool:
        return (
            _model_shape(settings) == _model_shape(self.settings)
            and settings.headroom == self.settings.headroom
            and settings.max_wait == self.settings.max_wait
        )

    def drop_plan(self) -> None:
        self.planner.drop_plan()

    def rehearse(self, step: int, demand: float | None, *, partial: bool = False) -> Decision:
        """Decide as if every earlier decision had been carried out."""
        return self.decide(Observation(step, demand, self.last_replicas, partial))

    def rehearse_from(self, seen: Observation) -> Decision:
        return self.decide(
            replace(
                seen, current=self.last_replicas, actual=seen.requested,
                paused=False, reading_history=False, backlog=None,
            )
        )  # fmt: skip

    def skim(self, seen: Observation, first_step: int, samples: int) -> None:
        """Take in the highest of a past tick's samples, as far as the guards believe it."""
        assert isinstance(self.planner, Planner)
        self.last_step, reading = seen.step, _usable(seen.demand)
        if not self.limits_at(seen).most:
            self.guards.note_stop()
            return
        caution = self.guards.check(seen, reading, self.maturity.peak)
        demand = caution.guess if caution.hold else reading
        if demand is not None and (caution.teaches_model or not caution.hold):
            self.planner.history.add(first_step, demand := self.settings.to_cover(demand))
            if not caution.hold:
                self.maturity.record(demand, samples)

    def take_over_from(self, earlier: Self) -> None:
        super().take_over_from(earlier)
        self.guards.take_over_from(earlier.guards)
        if self.backlog and earlier.backlog:
            self.backlog.continue_from(earlier.backlog)

    def compact(self) -> None:
        if isinstance(self.planner, Planner):
            self.planner.model.compact()

    def forget_pods(self) -> None:
        self.guards.forget_pods()

    def note_gap(self, step: int) -> None:
        super().note_gap(step)
        self.guards.note_absence()

    def keep_doubts_of(self, other: Self) -> None:
        super().keep_doubts_of(other)
        ours, theirs = self.guards.saturation, other.guards.saturation
        # A history without the Ready counts has shown nothing of the cap.
        knows_more = theirs.detector.samples > ours.detector.samples and not ours.climbing_steps
        if knows_more or theirs.climbing_steps > ours.climbing_steps:
            ours.continue_from(theirs)

    def continue_from(self, earlier: Self) -> None:
        super().continue_from(earlier)
        if earlier.timing.steps_per_day == self.timing.steps_per_day:
            self.guards.saturation.continue_from(earlier.guards.saturation)

    def take_in(self, seen: Observation) -> PendingDecision[Decision]:
        self.note_size(seen.current)
        reading, caution = _usable(seen.demand), _PAUSED
        if not seen.paused and not self.limits_at(seen).most:
            caution = _STOPPED  # what a stopped workload's query reads is no guide to its demand
            self.guards.note_stop()
        elif not seen.paused:
            self._note_skipped_steps(seen.step)
            caution = self.guards.check(seen, reading, self.maturity.peak)
        if self.backlog:
            self._follow_backlog(self.backlog, seen, reading)
        if (demand := caution.guess if caution.hold else reading) is not None:
            self._learn(seen, demand, caution)
        asks_plan = (caution.teaches_model or not caution.hold) and not seen.reading_history
        # The other plans take microseconds, and are never worth another thread.
        chain = self.planner if isinstance(self.planner, ChainPlanner) else None
        may_solve = bool(asks_plan and chain and chain.is_stale(self._prices))
        return PendingDecision(partial(self._finish, seen, reading, caution), may_solve)

    def limits_at(self, seen: Observation) -> Limits:
        return seen.scheduled.now if seen.scheduled else self._limits

    def ready(self, current: int) -> int:
        """Return the replicas that serve now, if each took exactly the start-up delay."""
        return min([current, *self.requests])

    def note_size(self, current: int) -> None:
        """Count the last decision's change if it is seen to be made."""
        self.changes.settle(was_made=current == self.last_replicas)

    @property
    def _prices(self) -> Prices:
        prices = self.tuner.prices
        if not self.guards.saturation.may_be_capped:
            return prices
        return Prices(prices.change, prices.shortfall + _CHANGES_A_CLIMB * prices.change)

    def _pace(self, step: int) -> Pace:
        if not isinstance(self.tuner, SteadyTuner):
            return Pace()
        return pace(self.changes.confirmed, step, self.tuner.latest_swing, self.settings)

    def _follow_backlog(self, backlog: Backlog, seen: Observation, arrived: float | None) -> None:
        if arrived is not None or seen.backlog is not None:
            backlog.observe(seen, arrived or 0.0, self.ready(seen.current))
        backlog.plan_for([*self.requests, seen.current], self.tuner.shortfall_weight)

    def _needed(self, demand: float) -> int:
        """Return the replicas that must be asked for now, whatever a change costs."""
        waiting = self.backlog.needed if self.backlog else 0
        if isinstance(self.planner, QueuePlanner):
            return max(waiting, int(demand > 0))
        return max(waiting, replicas_needed(demand * (1 + self.settings.headroom)))

    def _learn(self, seen: Observation, reading: float, caution: Caution) -> None:
        demand = self.settings.to_cover(reading)
        if isinstance(self.planner, QueuePlanner):
            self.planner.observe(seen.step, reading)  # a burst beyond max is served later
            demand = self.settings.to_cover(self.planner.arrivals.rate)
        elif caution.teaches_model or not caution.hold:
            self.planner.observe(seen.step, demand)
        if not caution.hold:
            self.maturity.record(demand)
        if seen.scheduled:  # no price can help with what a schedule's max leaves short
            demand = min(demand, seen.scheduled.most_ready)
        # Nor with replicas that the limits keep idle.
        is_least = seen.current <= self.limits_at(seen).covering(replicas_needed(demand))
        size, ready = 0 if is_least else seen.current, self.ready(seen.current)
        if self.backlog:
            can_help = seen.current < self.limits_at(seen).most and not self.backlog.is_stalled
            self.tuner.record(demand, size, short=can_help and self.backlog.is_late)
        else:
            # Not the real ready count: pods that never start would drive μ, and the size, ever up.
            self.tuner.record_step(demand, size, ready)
            self._learn_in_hindsight(seen, ready, is_known_short=replicas_needed(demand) > ready)

    def _learn_in_hindsight(self, seen: Observation, planned: int, *, is_known_short: bool) -> None:
        """`planned` is how many replicas the decisions so far would have Ready."""
        if not seen.ready or seen.demand is None:
            return
        counts = not is_known_short and planned <= seen.ready < self.limits_at(seen).most
        cap, hindsight = self.guards.saturation.detector.cap, self.guards.hindsight
        if steps := hindsight.steps_found_short(seen.demand, seen.ready, cap, counts=counts):
            self.tuner.record_past_shortfall(steps)

    def _finish(self, seen: Observation, reading: float | None, caution: Caution) -> Decision:
        decision = self._choose(seen, reading, caution)
        if self.backlog and decision.reason is Reason.DemandRose:
            decision = Decision(decision.replicas, Reason.WorkWaiting)
        if seen.scheduled and not seen.paused:
            decision = _credit_schedule(decision, seen.current, seen.scheduled.now)
        if decision.reason is Reason.ClimbEnded:
            # No price can prevent this change, so it counts double, and the others make room.
            self.tuner.record_change()
        self.requests.append(seen.current)
        del self.requests[: max(len(self.requests) + 1 - self.settings.planned_startup, 0)]
        self.last_step, self.last_replicas = seen.step, decision.replicas
        self.changes.pending = seen.step if decision.replicas != seen.current else None
        return decision

    def _choose(self, seen: Observation, reading: float | None, caution: Caution) -> Decision:
        if caution is _PAUSED or caution is _STOPPED:
            return Decision(0, Reason.ScaledToZero if seen.paused else Reason.ScheduledMax)
        demand = 0 if reading is None or caution.ignores_reading else reading
        needed = self._needed(demand)
        if self.backlog and self.backlog.is_stalled and not caution.hold:
            caution = replace(caution, hold=Reason.QueueStalled)
        if not caution.hold:
            return self._by_plan(seen, needed, caution)
        floor, limits = caution.floor, self.limits_at(seen)
        size = limits.covering(floor.replicas) if floor else 0
        if floor and min(size, floor.replicas) > max(seen.current, needed):
            if caution.teaches_model:  # the plan may want more than the guard asks for
                size = max(size, self._by_plan(seen, needed, caution).replicas)
            return Decision(size, floor.reason)
        return self._held(seen, reading, needed, caution.hold)

    def _held(
        self, seen: Observation, reading: float | None, needed: int, hold: Reason
    ) -> Decision:
        current, limits = seen.current, self.limits_at(seen)
        if reading is not None and limits.covering(needed) > current:
            return Decision(limits.covering(needed), Reason.DemandRose)
        if limits.covering(current) != current:
            return Decision(limits.covering(current), Reason.OutOfBounds)
        if current == 0 and reading is None:
            return Decision(limits.covering(1), Reason.Woken)
        is_stuck = hold is Reason.Saturated and current == limits.most
        return Decision(current, Reason.AtMaximum if is_stuck else hold)

    def _by_plan(self, seen: Observation, needed: int, caution: Caution) -> Decision:
        current, limits = seen.current, self.limits_at(seen)
        least_price, is_day_spent = self._pace(seen.step)
        if (prices := self._prices).change < least_price:
            prices = Prices(least_price, prices.shortfall)
        advice, held = self._advice(seen, needed, prices, limits)
        target = limits.covering(max(advice.target, needed))
        if (least := caution.least_target) and least.replicas > target:
            is_rise = target > current
            target = limits.covering(least.replicas if is_rise else min(least.replicas, current))
            held = held if advice.hold else least.reason
        ahead = seen.scheduled and Foresight(seen.scheduled, self.settings, prices.change)
        if ahead and (early := ahead.early_limits(target)).fewest > target:
            if target < current and not advice.hold:  # is the smaller fall still worth a change?
                advice, held = self._advice(seen, needed, prices, early)[0], Reason.ScheduleNear
            is_rise = target > current
            target = early.fewest if is_rise else limits.covering(min(early.fewest, current))
        if needed > limits.most:
            return Decision(target, Reason.AtMaximum)
        if limits.covering(current) != current:
            if seen.rolling_out and (limits.max_by or limits.allowed):
                target = max(target, limits.covering(current))  # no further than it must
            return Decision(target, Reason.OutOfBounds)
        if current < needed:
            return Decision(target, Reason.DemandRose)
        if caution.overshoot and current > caution.overshoot * target + 1 and not seen.rolling_out:
            return Decision(target, Reason.ClimbEnded)
        if advice.hold or target == current or self._is_fiddling(seen, target):
            return Decision(current, held)
        if seen.rolling_out and target < current:
            return Decision(current, Reason.RollingOut)
        if ahead and ahead.would_undo(current, target):
            return Decision(current, Reason.ScheduleNear)
        if self.changes.is_limit_spent(seen.step):
            return Decision(current, Reason.ChangeLimited)
        if is_day_spent and target < current < _GREAT_FALL * target:
            return Decision(current, Reason.BusyDay)
        return Decision(target, Reason.RiseExpected if target > current else Reason.DemandFell)

    def _is_fiddling(self, seen: Observation, target: int) -> bool:
        """Totals of CPU lie so close that a plan can waver between two, so a small fall waits."""
        if seen.per_replica == 1 or not target < seen.current <= _SMALL_FALL * target:
            return False
        changes = self.changes.confirmed
        return bool(changes) and seen.step - changes[-1] < self.settings.hold_steps

    def _advice(
        self, seen: Observation, needed: int, prices: Prices, limits: Limits
    ) -> tuple[Advice, Reason]:
        """Return it with the reason to give for holding."""
        if seen.reading_history:
            # Headroom buys fewer changes and time to start. With neither to buy, there is none.
            is_free = self.settings.cost == 0 and not self.settings.startup
            target = needed if is_free else math.ceil(_FIRST_HEADROOM * needed) + 1
            return Advice(hold=True, target=max(target, seen.current)), Reason.ReadingHistory
        try:
            advice = self.planner.advise(seen.current, prices, limits)
        except ConvergenceError:
            return Advice(hold=True, target=seen.current), Reason.NoPlan
        if isinstance(self.planner, QueuePlanner) and advice.target < seen.current:
            # Or the last of a backlog would be drained in several small steps down.
            changes = self.changes.confirmed
            if changes and not self.planner.has_news_since(changes[-1]):
                advice = Advice(hold=True, target=advice.target)
        return advice, Reason.DemandCovered


def _credit_schedule(decision: Decision, current: int, limits: Limits) -> Decision:
    """Give a schedule as the reason, where its bound is what decided."""
    if limits.max_by and (current > limits.most or decision.reason is Reason.AtMaximum):
        return Decision(decision.replicas, Reason.ScheduledMax)
    if limits.min_by and current < limits.fewest:
        return Decision(decision.replicas, Reason.ScheduledMin)
    return decision


def _usable(demand: float | None) -> float | None:
    return demand if demand is not None and 0 <= demand < math.inf else None
