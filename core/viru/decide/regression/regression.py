"""Forecast the highest level of the next few steps, by online ridge regression on the signals."""

import math

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.jit import compiled
from viru.decide.regression.signals import COUNT, TREND

HALF_LIFE_DAYS = 4
# An underestimate weighs more than an overestimate, since it is the high side that costs.
_UPSIDE = 0.7
# An error over this many times the usual one weighs less, so that one spike skews nothing (Huber).
_OUTLIER = 2.0
# The pull toward "demand stays as it is" is worth this many independent samples.
_RIDGE = 10.0
_FITS_A_DAY = 48


class Regression:
    """Predicts how far demand will rise within one horizon."""

    def __init__(self, horizon: int, steps_per_day: float) -> None:
        self._horizon, self._day = horizon, max(float(steps_per_day), 1.0)
        self._fit_every = max(int(steps_per_day // _FITS_A_DAY), 1)
        self.moments, self.weights = np.zeros((COUNT, COUNT + 1)), np.zeros(COUNT)
        self.samples, self.usual_error = 0, 0.0

    def rise(self, signals: Floats) -> float:
        return float(signals.dot(self.weights))

    def learn(self, step: int, levels: Floats, signals: Floats) -> None:
        """Learn from the moment one horizon ago. `levels` and `signals` are rings over steps."""
        then = (step - self._horizon) % len(levels)
        if math.isnan(levels.item(then)):
            return
        self.samples += 1
        self.usual_error = _accumulate(
            self.moments, self.weights, signals[then], levels, then, self._horizon,
            self.usual_error, min(float(self.samples), self._day),
        )  # fmt: skip
        if self.samples % self._fit_every == 0:
            self._fit()

    def _fit(self) -> None:
        half_life = HALF_LIFE_DAYS * self._day
        products, targets = self.moments[:, :-1], self.moments[:, -1]
        per_sample = products.diagonal()[TREND].mean() / min(
            self.samples + self._horizon, half_life
        )
        ridge = _RIDGE * self._horizon * per_sample + 1e-6
        self.weights = np.linalg.solve(products + ridge * np.eye(COUNT), targets).astype(float)
        self.moments *= 0.5 ** (self._fit_every / half_life)


@compiled
def _accumulate(
    moments: Floats, weights: Floats, signals: Floats, levels: Floats, then: int, horizon: int,
    usual_error: float, memory: float,
) -> float:  # fmt: skip
    peak = -np.inf
    for later in range(then + 1, then + horizon + 1):
        level = levels[later if later < len(levels) else later - len(levels)]
        if level > peak:
            peak = level
    rise = error = peak - levels[then]
    for i in range(COUNT):
        error -= signals[i] * weights[i]
    usual_error += (abs(error) - usual_error) / memory
    weight = _UPSIDE if error > 0 else 1 - _UPSIDE
    weight /= max(1.0, abs(error) / (_OUTLIER * usual_error + 1e-9))
    for i in range(COUNT):
        weighted = weight * signals[i]
        for j in range(COUNT):
            moments[i, j] += weighted * signals[j]
        moments[i, COUNT] += weighted * rise
    return float(usual_error)
