"""Judge whether one reading is capped. A usual move is how far readings tend to differ."""

import math
from typing import NamedTuple

from viru.decide.common.decision import Observation
from viru.decide.common.settings import Settings
from viru.decide.replicas.guards.cap import Cap
from viru.decide.replicas.guards.descent import Descent

_MOVE_MEMORY_DAYS, _RECENT_STEPS = 1 / 4, 8
_LEAP_MOVES, _LEAST_LEAP, _STEEP_MOVES = 3, 0.05, 1.2
# A noisy cap is seldom met. Readings then hover just under the highest, or go flat. One that has
# leapt there need not hover for as long, and one that strays takes back only half a step.
_HOVER_MOVES, _FLAT_MOVES, _SAME_READING = 2, 0.1, 0.005
_HOVER_STEPS, _STEPS_FOR_A_LEAP, _STEPS_FOR_A_STRAY = 8, 6, -0.5
# Demand is rough if its usual move is above the first, or it has just risen by the second.
_ROUGH_MOVE, _BURST_MOVE = 0.03, 0.25
# A rise this large within a climb is that of the pods that were added.
_NEW_PODS_MOVE = 0.25
# A bursty container can be throttled while it is mostly idle, and more of them would not help.
_LEAST_THROTTLED_LOAD = 0.5


class Signs(NamedTuple):
    """What one reading shows of saturation."""

    is_capped: bool
    """As surely as readings can tell."""
    is_suspect: bool
    """Only more replicas can tell."""
    is_near_cap: bool
    move: float
    """The log of this reading over the last."""
    is_leap: bool


class SaturationDetector:
    """A query's cap, and how its readings move."""

    def __init__(self, settings: Settings) -> None:
        self._memory = _MOVE_MEMORY_DAYS * settings.steps_per_day + 1
        self.cap, self.descent = Cap(settings), Descent(settings)
        self.last_reading = self.usual_move = self.recent_move = self.hover_steps = 0.0
        self.samples = 0
        self.proven_reading = 0.0
        """What the last climb showed to be demand, so that it is not suspected again."""

    @property
    def lowest_capped_load(self) -> float:
        return self.cap.lowest_capped_load(_HOVER_MOVES * max(self.usual_move, self.recent_move))

    def read(
        self, seen: Observation, reading: float, ready: int, *, is_climbing: bool, is_wary: bool
    ) -> Signs:
        """`is_wary` says that a false alarm costs less than a surge that is met late."""
        cap = self.cap
        load, move = reading / ready, math.log((reading + 0.5) / (self.last_reading + 0.5))
        # A rollout runs spare pods, and those that leave may serve to the end.
        pods = max(ready, seen.requested) * (1 + seen.rolling_out)
        cap.observe(reading, ready, pods, has_jumped=move > _NEW_PODS_MOVE)
        if seen.staying:
            self.descent.observe(seen, reading, cap)
        knows_moves = self.samples > _RECENT_STEPS
        is_leap = knows_moves and move > _LEAST_LEAP and move > _LEAP_MOVES * self.usual_move
        is_capped = seen.saturated and load >= _LEAST_THROTTLED_LOAD
        if is_near := cap.is_near(load):
            is_steep = (
                is_wary and cap.has_held and knows_moves and move > _STEEP_MOVES * self.usual_move
            )
            # A reading that is still creeping up has not met its cap, even at the highest load so
            # far. But from just under the cap, a surge has no room to show as a leap.
            is_reached = cap.is_reached(load)
            is_record = is_reached and move > 0 and not (is_leap or is_steep)
            follows_pods = is_climbing and (move > _NEW_PODS_MOVE or cap.sizes_followed > 0)
            is_capped |= (
                cap.is_met(load)
                or (is_reached and not is_record)
                or follows_pods
                or (knows_moves and self._stops_rough_demand(load, move, pods))
                or self.descent.trial_steps_left > 0
            )
            hovers = load >= self.lowest_capped_load and not is_record
            self._count_hovering(reading, move, hovers=hovers, is_leap=is_leap)
        else:
            self.hover_steps = 0
        is_suspect = self.hover_steps >= _HOVER_STEPS
        if not (is_climbing or is_capped or is_suspect):
            self._learn(move, is_leap=is_leap)
        self.last_reading = reading
        return Signs(is_capped, is_suspect, is_near, move, is_leap)

    def _stops_rough_demand(self, load: float, move: float, pods: int) -> bool:
        """It is gone before it can hover. But with no cap, it would sometimes overshoot."""
        cap, is_burst = self.cap, move > _BURST_MOVE
        if not is_burst and max(cap.pod_counts) > pods:
            load = cap.least_load  # the reading may be left over from pods that have gone
        is_rough = is_burst or self.usual_move > _ROUGH_MOVE
        return is_rough and cap.has_held and load <= cap.load and cap.may_hide(load)

    def _count_hovering(self, reading: float, move: float, *, hovers: bool, is_leap: bool) -> None:
        if math.isclose(reading, self.proven_reading, rel_tol=_SAME_READING):
            # Not back to zero, since a noisy cap's readings pass this one by chance.
            self.hover_steps = max(self.hover_steps + _STEPS_FOR_A_STRAY, 0)
        elif is_leap and not self.cap.is_exact:
            self.hover_steps = max(self.hover_steps, _STEPS_FOR_A_LEAP)
        else:
            is_flat = abs(move) < _FLAT_MOVES * self.usual_move
            steps = self.hover_steps + (1 if hovers or is_flat else _STEPS_FOR_A_STRAY)
            self.hover_steps = min(max(steps, 0), _HOVER_STEPS)

    def _learn(self, move: float, *, is_leap: bool) -> None:
        if self.samples:
            self.usual_move += (abs(move) - self.usual_move) / min(self.samples, self._memory)
            if not is_leap:
                self.recent_move += (abs(move) - self.recent_move) / _RECENT_STEPS
        self.samples += 1
