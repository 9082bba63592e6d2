"""Two forecasts of CPU use: a near one says when to go up, and a far one when to go down.

The near forecast looks one resize ahead, so it has the sharpest view of running short. The far one
looks halfway to the next change, so a dip does not fool it.
"""

import math

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.common.settings import Settings
from viru.decide.regression.record import Model, Record
from viru.decide.regression.regression import Regression
from viru.decide.regression.signals import COUNT, Signals, forget

# No demand at all lies clearly below any demand.
_IDLE_LEVEL = -0.3
_OVERSHOOT = 0.1
_MOVES_A_HOLD = 20


class Outlook:
    """One forecast and its track record."""

    def __init__(self, settings: Settings, horizon: int) -> None:
        self._startup = settings.planned_startup
        self._move_steps = max(round(settings.hold_steps / _MOVES_A_HOLD), 1)
        self._wait = max(self._startup, self._move_steps)
        self.regression = Regression(horizon, settings.steps_per_day)
        self.record = Record(settings.steps_per_day)
        self.forecasts, self.forecast = np.full(self._wait + 1, np.nan), 0.0

    def observe(self, last_step: int, step: int, forecast: float, levels: Floats) -> None:
        forecasts, then = self.forecasts, step - self._wait
        kept, known = len(forecasts), len(levels)
        forget(forecasts, last_step, step - 1)
        self.forecast = forecasts[step % kept] = forecast
        made = forecasts.item(then % kept)
        move = forecasts.item((then + self._move_steps) % kept) - made
        # Only two samples in a row above the request force a change.
        lasting = min(levels.item(then % known), levels.item((then - 1) % known))
        error_now = lasting - made
        error_later = levels.item((then + self._startup) % known) - made
        if not math.isnan(move + error_later):
            self.record.add(made, move, error_now, error_later)

    def model(self, allocations: Floats, states: int) -> Model:
        return self.record.model(self.forecast, np.log1p(allocations), self._move_steps, states)


class Forecasts:
    """The near and the far forecast of one container's CPU."""

    def __init__(self, settings: Settings) -> None:
        far = max(round(settings.hold_steps / 2), 2 * settings.planned_startup)
        self.signals = Signals(settings)
        self.near = Outlook(settings, settings.planned_startup)
        self.far = Outlook(settings, far)
        self.levels, self.past_signals = np.full(far + 1, np.nan), np.zeros((far + 1, COUNT))
        self.first_step, self.last_step = 0, -1
        self.lowest, self.highest = math.inf, -math.inf

    def observe(self, step: int, demand: float) -> None:
        if not self.signals.samples:
            self.first_step = step
        # Counted from the first sample, so that decisions do not depend on where the clock began.
        step = max(step - self.first_step, self.last_step + 1)
        level = math.log1p(demand) if demand else _IDLE_LEVEL
        self.lowest, self.highest = min(self.lowest, level), max(self.highest, level)
        signals = self.past_signals[step % len(self.levels)]
        self.signals.update(step, level, signals)
        forget(self.levels, self.last_step, step - 1)
        self.levels[step % len(self.levels)] = level
        for outlook in (self.near, self.far):
            outlook.regression.learn(step, self.levels, self.past_signals)
            forecast = level + outlook.regression.rise(signals)
            forecast = min(max(forecast, self.lowest), self.highest + _OVERSHOOT)
            outlook.observe(self.last_step, step, forecast, self.levels)
        self.last_step = step

    def survey(self) -> tuple[float, float]:
        """Take stock before a solve, and return the lowest and the highest level."""
        # The range of demand is that of the last week, so an old regime stops costing detail.
        self.lowest = min(float(np.nanmin(self.signals.slots)), self.signals.last_level)
        self.highest = float(np.nanmax(self.signals.slots))
        self.near.record.regime = self.far.record.regime = self.signals.regime()
        return self.lowest, self.highest
