"""vVIRU, for both targets: move each price until its event comes at the target rate.

    price = weight · swing / target rate
    log weight += gain · (event − target rate)        at every step

The swing is how far demand usually lies below its recent peak, which is about what holding that
peak would waste. So a weight has no unit, and one start value and one range suit any workload.
"""

import math

from viru.decide.common.decision import Prices
from viru.decide.common.ladder import replicas_needed
from viru.decide.common.ledger import SLACK, WINDOW_DAYS
from viru.decide.common.settings import Settings

_CHANGE_START, _SHORTFALL_START = 0.3, 0.2
# Shortfall has the higher ceiling, so that capacity wins when the targets cannot both be held.
_LOWEST, _CHANGE_CEILING, _SHORTFALL_CEILING = 0.02, 20.0, 60.0
# Overspending by a whole budget multiplies a price by e to this power; one event, by half at most.
_CHANGE_GAIN, _SHORTFALL_GAIN, _MAX_GAIN = 1.5, 0.8, 0.4
MOST_GAIN_AT_ONCE = 1.5
# Below this share of λ, μ no longer affects a plan, and would only have further to climb back.
_LEAST_SHORTFALL_PRICE = 0.03
_STILL_DAYS = 1
# Once demand has calmed down, the swing is no more than a few times that of the last hours.
_RECENT_DAYS, CALMED = 1 / 3, 3


def shortfall_aim(settings: Settings, clustering: float = 1) -> float:
    """Aim below a target of few events a week, since chance alone could take those 10% over."""
    weekly = settings.shortfall * settings.steps_per_day * WINDOW_DAYS
    return settings.shortfall * min(1.0, max(0.4, SLACK - 0.7 * clustering / math.sqrt(weekly)))


class Tuner:
    """The prices of a change and of running short, moved until both targets hold."""

    _SWING_DAYS, _ROUNDING_WASTE = 4, 0.5

    def __init__(self, settings: Settings) -> None:
        self._settings, self._peak_fade = settings, 0.5 / settings.hold_steps
        self._change_rate, self._shortfall_rate = settings.change_rate, shortfall_aim(settings)
        # A budget is the target's own count, but no more than a day's worth.
        daily = self._change_rate * settings.steps_per_day
        budget = min(settings.target.count, daily) if settings.target else daily
        # Under a fixed cost the weight would only drift, and an edit to a target inherits it.
        self._change_gain = min(_CHANGE_GAIN / budget, _MAX_GAIN) if settings.cost is None else 0
        daily = settings.shortfall * settings.steps_per_day
        self._shortfall_gain = min(_SHORTFALL_GAIN / daily, _MAX_GAIN)

        self.change_weight, self.shortfall_weight = _CHANGE_START, _SHORTFALL_START
        self.samples, self.peak, self.swing = 0, 0.0, 0.0
        self.needed, self.still_for = 0, 0
        self.recent_swing = 0.0

    @property
    def prices(self) -> Prices:
        return Prices(*self._weighted())

    def _weighted(self) -> tuple[float, float]:
        scale = min(self.swing, CALMED * self.recent_swing) + self._ROUNDING_WASTE
        fixed = self._settings.cost
        change = self.change_weight * scale / self._change_rate if fixed is None else fixed
        return change, self.shortfall_weight * scale / self._shortfall_rate

    def record_change(self) -> None:
        self.change_weight = min(self.change_weight * math.exp(self._change_gain), _CHANGE_CEILING)

    def record_past_shortfall(self, steps: int) -> None:
        """These many steps were recorded as covered, and have turned out short."""
        factor = math.exp(min(self._shortfall_gain * steps, MOST_GAIN_AT_ONCE))
        self.shortfall_weight = min(self.shortfall_weight * factor, _SHORTFALL_CEILING)

    def record_step(self, demand: float, current: int, ready: int) -> None:
        """Take in a step of known demand, cut off at `max`, beyond which no price can help."""
        self.record(demand, current, short=replicas_needed(demand) > ready)

    def record(self, demand: float, current: int, *, short: bool) -> None:
        settings = self._settings
        needed = max(replicas_needed(demand), settings.min_replicas)
        self.needed, self.still_for = needed, self.still_for + 1 if needed == self.needed else 0
        # The peak fades by ratios, so a tall spike does not dominate the swing for days.
        fade = ((1 + demand) / (1 + self.peak)) ** self._peak_fade
        self.peak = max(demand, (1 + self.peak) * fade - 1)
        # With flat demand and nothing left to save, lower prices would only have to climb back.
        if self.still_for > _STILL_DAYS * settings.steps_per_day and current <= needed + 1:
            return
        self.samples += 1
        self.swing += (self.peak - demand - self.swing) / self._memory(self._SWING_DAYS)
        self.recent_swing += (self.peak - demand - self.recent_swing) / self._memory(_RECENT_DAYS)
        self._tune(short=short)

    def _memory(self, days: float) -> float:
        """Return the steps that a mean over so many days holds by now."""
        steps = days * self._settings.steps_per_day
        steps = self.samples if self.samples < steps else steps
        return steps if steps > 1 else 1

    def _tune(self, *, short: bool) -> None:
        self.change_weight *= math.exp(-self._change_gain * min(self._change_rate, 1))
        self.change_weight = max(self.change_weight, _LOWEST)
        self.shortfall_weight *= math.exp(self._shortfall_gain * (short - self._shortfall_rate))
        change, shortfall = self._weighted()
        floor = self.shortfall_weight * _LEAST_SHORTFALL_PRICE * change / shortfall
        self.shortfall_weight = min(max(self.shortfall_weight, floor, 1e-4), _SHORTFALL_CEILING)
