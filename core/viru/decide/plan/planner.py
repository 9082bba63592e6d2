"""The planner that a controller talks to: demand in, and advice at the present prices out."""

import math
from collections.abc import Iterator

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.common.decision import Advice, Prices
from viru.decide.common.limits import Limits, at_most
from viru.decide.common.settings import Settings
from viru.decide.forecast.history import TICKS_A_DAY, History
from viru.decide.forecast.model import Model
from viru.decide.forecast.pretrained import pretrained
from viru.decide.plan.outlook import Outlook, look_ahead, windows_for
from viru.decide.plan.refinement import refined_plan

_FEWEST_TICKS_A_HOLD = 15
# Far ahead and on little history a forecast can be wild, so no plan goes further above all it saw.
# The first hold's forecast is little but a guess, and gets less room.
_MOST_OVER_PEAK, _MOST_OVER_FIRST_PEAK = 3, 2


def tick_steps(settings: Settings) -> int:
    """Return the steps in a tick: a minute's, or fewer where sizes are held for only minutes."""
    steps = min(settings.steps_per_day / TICKS_A_DAY, settings.hold_steps / _FEWEST_TICKS_A_HOLD)
    return max(math.ceil(steps - 1e-9), 1)


class Planner:
    """VIRU's planner for replicas that take time to start."""

    def __init__(self, settings: Settings) -> None:
        self._tick = tick_steps(settings)
        self.history, self.model = History(settings.steps_per_day, self._tick), Model()
        # A decision may fall anywhere in its tick, and must cover the step that it first serves.
        startup = math.ceil((settings.planned_startup + self._tick - 1) / self._tick)
        self._hold = settings.hold_steps / self._tick
        self._windows = windows_for(startup, self._hold, self.history.ticks_per_day)
        self._outlook: Outlook | None = None
        self._limits, self._allowed = settings.limits, np.array(settings.allowed, np.int64)

    def observe(self, step: int, demand: float) -> None:
        if self.history.add(step, demand):
            self.model.keep_up(self.history, self._windows)
            self._outlook = None

    def seed(self, demands: Floats, last_step: int) -> None:
        """Start from the demand of the steps up to `last_step`, with NaN where it is unknown."""
        for step, demand in enumerate(demands.tolist(), last_step + 1 - len(demands)):
            if not math.isnan(demand):
                self.history.add(step, demand)

    def study(self) -> Iterator[None]:
        """Learn from demand that went straight into the history, and yield after each lesson."""
        return self.model.catch_up(self.history, self._windows)

    def outlook(self) -> Outlook:
        if self._outlook is None:
            history, model, limits = self.history, self.model, self._limits
            self._outlook = look_ahead(
                history.levels, history.ticks_per_day, model.period, model.weights,
                self._windows, limits.fewest, limits.most, self._allowed,
            )  # fmt: skip
        return self._outlook

    def advise(self, current: int, prices: Prices, limits: Limits | None = None) -> Advice:
        if limits and limits is not self._limits:
            self._limits, self._outlook = limits, None
        change, shortfall = prices.change / self._tick, prices.shortfall
        outlook = self.outlook()
        lowest, best, highest = refined_plan(
            outlook, self._windows, change, shortfall, pretrained().refinement
        )
        if best > self._most_for(outlook.sizes.item(0)):  # spares most steps a search
            most = self._most_for(self.history.peak)
            lowest, best = min(lowest, most), min(best, most)
        target = max(round(best), math.ceil(lowest), 0)
        if allowed := self._limits.allowed:
            # The plan has priced only allowed sizes, and `best` is its choice, shifted a little.
            below, above = at_most(allowed, math.floor(best)), self._limits.covering(target)
            target = below if lowest <= below and best - below < above - best else above
        return Advice(lowest <= current <= max(highest, target), target)

    def _most_for(self, peak: float) -> float:
        if self.history.ticks < self._hold:
            return max(round(_MOST_OVER_FIRST_PEAK * peak), math.ceil(peak) + 1)
        return _MOST_OVER_PEAK * (peak + 1)

    def drop_plan(self) -> None:
        self._outlook = None
