"""vVIRU for a plan that follows a forecast: steady prices, and a debt for what was overspent.

Such a plan already spends where it is worth most. Prices that chased each day's count would undo
that, so the weights move slowly, and it is the debt of the last weeks that holds the targets.
"""

import math

from viru.decide.common.decision import Prices
from viru.decide.common.ledger import WINDOW_DAYS
from viru.decide.common.settings import Settings
from viru.decide.common.tuner import CALMED, MOST_GAIN_AT_ONCE, Tuner, shortfall_aim
from viru.decide.plan.planner import tick_steps

# Overspending by a day's budget multiplies a weight by e to this power; one event, by 28% at most.
_CHANGE_GAIN, _SHORTFALL_GAIN, _FIRST_DAYS_GAIN, _MAX_GAIN = 1.5, 0.45, 0.6, 0.25
_CHANGE_START = 0.15
_CHANGE_RANGE, _SHORTFALL_RANGE = (0.05, 20.0), (0.01, 8.0)
# The rarer a target is than this, the more of it goes to surprises, which come in clusters.
_COMMON_SHORTFALL, _CLUSTERING_POWER = 0.01, 0.2
# A little over the square root that chance alone would call for.
_LASTING_POWER = 0.6
# Fewer shortfalls a week are too few to tune by, so μ starts higher, by this factor at most.
_FEW_A_WEEK, _MOST_CAUTION = 4, 4.0
_LEARNING_DAYS, _DEBT_DAYS = 2, 30
# In days of budget. With a larger debt, one bad day would raise prices for weeks.
_MOST_DEBT, _TOLERANCE = 2.0, 0.05
_CHANGE_INTEREST, _SHORTFALL_INTEREST, _CREDIT_INTEREST, _GRACE_DAYS = 5.0, 2.0, 4.0, 3.0


class Account:
    """How far one kind of event is over its target, in days of budget."""

    def __init__(self, rate: float, steps_per_day: float, steepness: float) -> None:
        self._steepness = steepness
        self._day, self._budget = steps_per_day, rate * steps_per_day
        self._kept = max(1 - 1 / (_DEBT_DAYS * self._day), 0.0)
        self.debt, self.days = 0.0, 0.0

    def spend(self, events: int = 1) -> None:
        self.debt = min(self.debt + events / self._budget, _MOST_DEBT + _TOLERANCE * self.days)

    def earn(self) -> None:
        """Let a step pass."""
        self.days = self.days * self._kept + 1 / self._day
        self.debt = max(self.debt * self._kept - 1 / self._day, -_MOST_DEBT)

    @property
    def interest(self) -> float:
        """The factor on the event's price."""
        if self.debt < 0:
            return math.exp(_CREDIT_INTEREST * self.debt / (self.days + _GRACE_DAYS))
        owed = self.debt - _TOLERANCE * self.days
        return math.exp(self._steepness * owed / (self.days + _GRACE_DAYS)) if owed > 0 else 1.0


class SteadyTuner(Tuner):
    """The tuner of VIRU's replica planner."""

    _SWING_DAYS, _ROUNDING_WASTE = 10, 1.0

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        clustering = (_COMMON_SHORTFALL / settings.shortfall) ** _CLUSTERING_POWER
        # A surprise also lasts until new replicas are ready, so a slow start-up allows fewer.
        lasting = settings.planned_startup**_LASTING_POWER
        self._shortfall_rate = shortfall_aim(settings, max(clustering, lasting))
        self._tick = tick_steps(settings)
        self.change_weight = _CHANGE_START
        day = settings.steps_per_day
        few = _within(_FEW_A_WEEK / (settings.shortfall * WINDOW_DAYS * day), (1.0, _MOST_CAUTION))
        start = self.shortfall_weight * clustering**2 * few
        self.shortfall_weight = self._first_weight = _within(start, _SHORTFALL_RANGE)
        self.latest_swing = 0.0
        """That of the last hour."""
        self.changes = Account(self._change_rate, day, _CHANGE_INTEREST)
        self.shortfalls = Account(self._shortfall_rate, day, _SHORTFALL_INTEREST)

    @property
    def prices(self) -> Prices:
        change, shortfall = self._weighted()
        interest = self.changes.interest if self._settings.cost is None else 1
        return Prices(change * interest, shortfall * self.shortfalls.interest)

    def record(self, demand: float, current: int, *, short: bool) -> None:
        super().record(demand, current, short=short)
        self.latest_swing += (self.peak - demand - self.latest_swing) / self._memory(1 / 24)

    def record_change(self) -> None:
        if self._settings.cost is None:
            self._move_change_weight(1)
            if self._days > _LEARNING_DAYS:
                self.changes.spend()

    def record_past_shortfall(self, steps: int) -> None:
        gain = min(self._gain(_SHORTFALL_GAIN, self._shortfall_rate) * steps, MOST_GAIN_AT_ONCE)
        self.shortfall_weight = _within(self.shortfall_weight * math.exp(gain), _SHORTFALL_RANGE)
        if self._days > _LEARNING_DAYS:
            self.shortfalls.spend(steps)

    @property
    def _days(self) -> float:
        return self.samples / self._settings.steps_per_day

    def _gain(self, settled: float, rate: float) -> float:
        days = self._days
        gain = settled + _FIRST_DAYS_GAIN / (1 + days * days)
        gain /= rate * self._settings.steps_per_day
        return gain if gain < _MAX_GAIN else _MAX_GAIN

    def _move_change_weight(self, changes: float) -> None:
        factor = math.exp(self._gain(_CHANGE_GAIN, self._change_rate) * changes)
        self.change_weight = _within(self.change_weight * factor, _CHANGE_RANGE)

    def _tune(self, *, short: bool) -> None:
        # The first start-up is short at any price. Beyond a tick, it could raise μ for weeks.
        short = short and not self._tick < self.samples <= self._settings.planned_startup
        rate, has_target = self._shortfall_rate, self._settings.cost is None
        factor = math.exp(self._gain(_SHORTFALL_GAIN, rate) * (short - rate))
        self.shortfall_weight = _within(self.shortfall_weight * factor, _SHORTFALL_RANGE)
        if has_target:
            self._move_change_weight(-min(self._change_rate, 1))
        if self._days > _LEARNING_DAYS:
            self.shortfalls.earn()
            if short:
                self.shortfalls.spend()
            if has_target:
                self.changes.earn()
        self._forget_storm()

    def _forget_storm(self) -> None:
        """Take back what a storm added to μ. A rare target earns too slowly to do that in days."""
        is_calm = self.swing > CALMED * self.recent_swing + self._ROUNDING_WASTE
        if is_calm and self.shortfalls.debt <= 0 and self.shortfall_weight > self._first_weight:
            excess = self.shortfall_weight / self._first_weight
            self.shortfall_weight /= excess ** (1 / self._memory(1))


def _within(weight: float, bounds: tuple[float, float]) -> float:
    least, most = bounds
    return least if weight < least else most if weight > most else weight
