"""Climb until readings come off the cap. A plan that believed them would lock onto its own size.

With little to spare, the largest surge looks like a small rise. So where the cap is seldom met, the
first step doubles what is Ready. Elsewhere that would cost too much, and only demand that has leapt
to the cap, or is still there a step later, gets more than a small step.
"""

import math

from viru.decide.common.decision import Observation, Reason
from viru.decide.common.settings import Settings
from viru.decide.replicas.guards.arrivals import Arrivals, scrape_steps
from viru.decide.replicas.guards.caution import Caution, Floor
from viru.decide.replicas.guards.detector import SaturationDetector, Signs

_FIRST_STEP_MOVES, _LEAST_STEP, _DOUBLE = 2, 1.05, 2.0
# "Seldom": the shortfall target is this strict, and few climbs have lately been false alarms.
_STRICT_SHORTFALL, _MOST_FALSE_ALARMS, _FALSE_ALARM_HALF_LIFE_DAYS = 0.001, 5, 1
# Past this many, false alarms count as steps short, so that the plan keeps them seldom.
_FREE_ALARMS = 2
_LEAP_LEARNING_RATE, _WORTH_A_CHANGE = 0.3, 1.1
_OVERSHOOT_MOVES, _LEAST_OVERSHOOT, _LEAST_NOISE = 3, 1.25, 0.02
# The model must know that demand was high, so it learns a guess above the cap for a few steps.
# It learns none from a leap in the course of a climb, which is viru's own doing.
_GUESSED_STEPS, _LEAST_GUESS = 5, 0.001
# Pods that are busy whatever the demand would take a climb to `max`. So past this many times the
# size before, or twice any demand seen, it waits ever longer between smaller steps. A climb that
# begins soon after a long one goes on where that stopped.
_FAST_UP_TO, _SMALLEST_START, _PEAKS = 8, 4, 2
_SLOW_STEP, _FIRST_WAIT_DAYS, _SOON_DAYS = 1.5, 5 / 1440, 30 / 1440
# The plan expects demand to fall back from a level that a climb has just found, and keeps no room.
# Under a strict target a smaller rise counts, since one relapse would spend days of its allowance.
_NEW_LEVEL, _STRICT_NEW_LEVEL, _NEW_LEVEL_HEADROOM = 1.5, 1.1, 1.15
# A noisy cap lets some readings dip, so a climb outlasts this many that are still near it.
_DIPS = 8
# Readings that stay off the cap for this long are demand, however slow the new pods are to start.
_AWAITED_DAYS = 10 / 1440
# Just under the load that set off the last climb, so that the size it began at is ruled out.
_UNDER_THE_LAST = 0.999


class SaturationGuard:
    """The state of a climb off the cap."""

    def __init__(self, settings: Settings) -> None:
        self._day = settings.steps_per_day
        self._awaited_steps = min(settings.startup, math.ceil(_AWAITED_DAYS * self._day - 1e-9))
        self._scrape_steps = scrape_steps(settings)
        # The paper's algorithm follows demand exactly, and so sits at its capacity on purpose.
        self._is_on = bool(settings.startup or settings.cost is None)
        self._is_strict = settings.shortfall <= _STRICT_SHORTFALL
        self._fade = 0.5 ** (1 / (_FALSE_ALARM_HALF_LIFE_DAYS * self._day))
        self.false_alarms = 0.0
        """Recent climbs that found no new level."""
        self.detector = SaturationDetector(settings)
        self.climbing_steps = self.capped_steps = 0
        """Since the climb began, and how many of them were surely capped. 0 outside a climb."""
        self.steps_off_cap = 0
        self.first_reading = self.first_load = 0.0
        self.began_with_leap = False
        self.step_after_leap = _DOUBLE
        """It shrinks for a workload whose leaps turn out to end just above the cap."""
        self.limit = self.steps_at_limit = self.wait = 0

    @property
    def may_be_capped(self) -> bool:
        """The guard is at work, and the query has not shown that it has no cap."""
        return self.detector.cap.is_possible

    @property
    def is_short(self) -> bool:
        """Demand is above the Ready replicas, though no reading can show it."""
        is_met = self.detector.cap.is_met(self.first_load)
        return self.capped_steps > 1 or (self.capped_steps == 1 and is_met)

    @property
    def _is_seldom(self) -> bool:
        return self._is_strict and self.false_alarms < _MOST_FALSE_ALARMS

    def is_near_cap(self, reading: float, ready: int) -> bool:
        return not ready or self.detector.cap.is_near(reading / ready)

    def highest_load_to_choose(self, reading: float) -> float:
        """Return the load that a change must stay under, or a climb would soon undo it."""
        is_recent = self.limit and self.steps_off_cap <= _SOON_DAYS * self._day
        rise = _STRICT_NEW_LEVEL if self._is_strict else _NEW_LEVEL
        is_new_level = is_recent and reading > rise * self.first_reading
        highest = self.detector.lowest_capped_load
        if self.may_be_capped and abs(reading - self.first_reading) < _LEAST_NOISE * reading:
            # Demand is still where it set off the last climb, and would at that size again.
            highest = min(highest, _UNDER_THE_LAST * self.first_load * reading / self.first_reading)
        return highest / (_NEW_LEVEL_HEADROOM if is_new_level else 1)

    def check(
        self,
        seen: Observation,
        reading: float | None,
        peak: float,
        arrivals: Arrivals,
        *,
        follows_gap: bool,
    ) -> Caution | None:
        """`peak` is the highest demand that the model has believed lately."""
        ready, is_climbing = seen.ready, self.climbing_steps > 0
        if reading is None or not ready or not (self._is_on or seen.saturated or is_climbing):
            return None
        self.false_alarms *= self._fade
        signs = self.detector.read(
            seen, reading, ready, is_climbing=is_climbing, is_wary=self._is_seldom
        )
        is_stalled = is_climbing and signs.is_near_cap and ready >= self.limit
        if signs.is_capped or signs.is_suspect or is_stalled:
            if not is_climbing:
                self._begin(reading, ready, peak, signs, seen.per_replica)
            return self._climb(seen, reading, ready, signs, follows_gap=follows_gap)
        self.steps_off_cap += 1
        may_be_old = arrivals.may_hide_cap(reading, self.detector)
        if is_climbing:
            if may_be_old or self._must_wait(seen, ready, signs):
                return Caution(hold=Reason.Saturated, guess=reading, teaches_model=True)
            return self._end(reading)
        if signs.is_near_cap and seen.requested > ready:
            # It may be capped all the same, and then the pods that are not Ready are needed.
            return Caution(least_target=Floor(seen.current, Reason.Saturated))
        if may_be_old:
            return Caution(least_target=Floor(seen.current, Reason.PodsJustReady))
        if self.detector.descent.must_pause:
            return Caution(least_target=Floor(seen.current, Reason.FallUnproven))
        return None

    def _begin(self, reading: float, ready: int, peak: float, signs: Signs, pod: float) -> None:
        self.first_reading, self.first_load = reading, reading / ready
        self.began_with_leap = signs.is_leap
        if ready < self.limit / 2 or self.steps_off_cap > _SOON_DAYS * self._day or not self.limit:
            start = max(ready, _SMALLEST_START * pod)
            self.limit = math.ceil(max(_FAST_UP_TO * start, _PEAKS * peak))
            self.steps_at_limit, self.wait = 0, math.ceil(_FIRST_WAIT_DAYS * self._day)

    def _climb(
        self, seen: Observation, reading: float, ready: int, signs: Signs, *, follows_gap: bool
    ) -> Caution:
        self.climbing_steps, self.steps_off_cap = self.climbing_steps + 1, 0
        self.capped_steps += signs.is_capped
        if ready >= self.limit:
            return self._wait_at_limit()
        cap, usual_move = self.detector.cap, self.detector.usual_move
        factor = min(max(1 + _FIRST_STEP_MOVES * usual_move, _LEAST_STEP), _DOUBLE)
        if self.began_with_leap:
            factor = max(factor, self.step_after_leap)
        is_surely_cap = cap.has_held or seen.saturated
        # After a gap, demand may have been at the cap for all of it, so the small step is skipped.
        is_pressing = is_surely_cap and (self._is_seldom or follows_gap)
        if signs.is_capped and (self.capped_steps > 1 or is_pressing):
            factor = _DOUBLE
        # The replicas that this reading keeps busy. New ones may not show in it yet.
        busy = max(reading / min(cap.load, 1), min(ready, *cap.pod_counts))
        wanted = min(math.ceil(busy * factor - 1e-9), self.limit)
        if ready < seen.requested < wanted < _WORTH_A_CHANGE * seen.requested:
            wanted = seen.requested  # nearly as many are on their way
        is_early = self.climbing_steps <= _GUESSED_STEPS and not signs.is_leap
        guess, above = reading, 1 + usual_move + _LEAST_GUESS
        if signs.is_capped:
            # Most first alarms are false. As steps short, they would use up a strict target.
            is_sure = self.is_short or seen.saturated or reading > ready
            counts = is_sure or self.false_alarms > _FREE_ALARMS
            guess = busy * above if counts else min(reading * above, ready)
        return Caution(
            hold=Reason.Saturated,
            floor=Floor(wanted, Reason.Saturated),
            guess=guess,
            teaches_model=self.climbing_steps == 1 or is_early,
        )

    def _wait_at_limit(self) -> Caution:
        self.steps_at_limit += 1
        if self.steps_at_limit <= self.wait:
            return Caution(hold=Reason.MorePodsDoNotHelp, ignores_reading=True)
        self.limit = math.ceil(_SLOW_STEP * self.limit)
        self.steps_at_limit, self.wait = 0, 2 * self.wait
        return Caution(hold=Reason.Saturated, floor=Floor(self.limit, Reason.Saturated))

    def _must_wait(self, seen: Observation, ready: int, signs: Signs) -> bool:
        """One lower reading calls off no pods, and a rate() is slow to show what new ones serve."""
        cap, usual_move, steps = self.detector.cap, self.detector.usual_move, self.steps_off_cap
        noise = max(2 * usual_move, _LEAST_NOISE)
        awaits_pods = seen.requested > ready and steps <= self._awaited_steps
        may_be_a_dip = signs.is_near_cap and (
            seen.requested > ready
            or (self.capped_steps > 1 and steps <= _DIPS and not cap.is_exact)
        )
        awaits_scrape = signs.move > -noise and steps <= self._scrape_steps
        is_settling = cap.may_lag and (awaits_scrape or signs.move > noise)
        return awaits_pods or may_be_a_dip or is_settling

    def _end(self, reading: float) -> Caution:
        if self.began_with_leap:
            enough = min(_LEAST_STEP * reading / max(self.first_reading, 1e-9), _DOUBLE)
            self.step_after_leap += (enough - self.step_after_leap) * _LEAP_LEARNING_RATE
        self.false_alarms += reading <= _NEW_LEVEL * self.first_reading
        has_fallen = reading < self.first_reading * (1 - _LEAST_NOISE)
        self.detector.proven_reading = self.first_reading if has_fallen else reading
        self.climbing_steps = self.capped_steps = 0
        overshoot = 1 + _OVERSHOOT_MOVES * self.detector.usual_move
        return Caution(overshoot=max(overshoot, _LEAST_OVERSHOOT))

    def continue_from(self, other: "SaturationGuard") -> None:
        """Take over from a guard on the same query, at the same interval."""
        vars(self).update((name, value) for name, value in vars(other).items() if name[0] != "_")
