"""A workload's own copy of the network, which goes on learning from its history."""

import math
from collections.abc import Iterator

import numpy as np

from viru.decide.arrays import Floats, Ints, Shorts, Singles
from viru.decide.forecast import mixture, network
from viru.decide.forecast.features import examples
from viru.decide.forecast.history import MISSING, History, strongest_period
from viru.decide.forecast.pretrained import GRAIN, pretrained
from viru.decide.jit import vectorized

_LESSON_TICKS, _PERIOD_TICKS = 30, 120
_MOMENTS, _WINDOWS = 24, 4
_SHARE_CAUGHT_UP = 0.25
_LOOK_BACK_DAYS = 7
_RATE, _SLOWING_DAYS, _LONGEST_STEP = 1.5e-4, 10, 2.0
# Multiples of it fall evenly between 0 and 1, which picks examples without chance.
_GOLDEN = (math.sqrt(5) - 1) / 2
_LESSONS_TO_LEAD = 12
_FARTHEST = np.iinfo(np.int16).max


class Model:
    """The weights, and the period that the history shows."""

    def __init__(self) -> None:
        self._learned = np.zeros(len(pretrained().forecast), np.int16)
        self._weights: Singles | None = None
        self.period, self.period_at = 60, 0
        self.lessons, self.lesson_at = 0, 0

    @property
    def weights(self) -> Singles:
        if self._weights is None:
            self._weights = self._learned * np.float32(GRAIN)
            self._weights += pretrained().forecast
        return self._weights

    def compact(self) -> None:
        """Keep only `learned`, which takes half the memory of the weights that it gives."""
        self._weights = None

    @property
    def learned(self) -> Shorts:
        """How far each weight has moved from the pretrained one, in grains."""
        return self._learned

    @learned.setter
    def learned(self, grains: Shorts | Floats) -> None:
        self._learned, self._weights = grains.astype(np.int16), None

    @property
    def version(self) -> int:
        """Which pretrained weights `learned` adds to. It means nothing beside other ones."""
        return pretrained().version

    @version.setter
    def version(self, stored: int) -> None:
        if stored != self.version:
            self.learned = np.zeros(len(pretrained().forecast))

    def lean_toward(self, learned: Floats) -> None:
        """Take over what others have learned: all of it at first, and less with every lesson."""
        own, share = self.learned, 1 / (1 + self.lessons / _LESSONS_TO_LEAD) ** 2
        self.learned = np.round(own + share * (learned - own))

    def keep_up(self, history: History, windows: Ints) -> None:
        """Look for a period, and learn, if either is due."""
        ticks, day = history.ticks, history.ticks_per_day
        if ticks - self.period_at >= min(_PERIOD_TICKS, day / 12):
            self.period, self.period_at = strongest_period(history.levels, day), ticks
        if ticks - self.lesson_at >= _ticks_a_lesson(day):
            self.lesson_at = ticks
            self._learn(history, windows)

    def catch_up(self, history: History, windows: Ints) -> Iterator[None]:
        """Take some of the lessons that were missed, and yield after each."""
        day = history.ticks_per_day
        missed = min(history.ticks - self.lesson_at, len(history.levels)) / _ticks_a_lesson(day)
        self.keep_up(history, windows)
        for _ in range(int(_SHARE_CAUGHT_UP * missed)):
            self._learn(history, windows)
            yield None

    def _learn(self, history: History, windows: Ints) -> None:
        levels, day = history.levels, history.ticks_per_day
        span = min(len(levels) - np.argmax(levels != MISSING), _LOOK_BACK_DAYS * day)
        picks = self.lessons * _MOMENTS + np.arange(_MOMENTS)
        moments = len(levels) - 2 - (span * (picks * _GOLDEN % 1) ** 1.5).astype(np.int64)
        chosen = (picks[:, None] + np.arange(_WINDOWS) * len(windows) // _WINDOWS) % len(windows)
        periods = np.full(_MOMENTS, self.period)
        rows, outcomes = examples(levels, moments.clip(0), day, periods, windows[chosen])
        self.lessons += 1
        if len(rows):
            lower, upper, outputs = network.forward(self.weights, mixture.WIDTHS, rows)
            slopes = mixture.loss(rows, outputs, outcomes)[1]
            gradient = network.backward(self.weights, mixture.WIDTHS, (rows, lower, upper), slopes)
            gradient /= _MOMENTS * _WINDOWS
            self._descend(gradient, history.ticks / day)

    def _descend(self, gradient: Singles, days: float) -> None:
        step = gradient / pretrained().steepness
        step /= max(math.sqrt(np.square(step).mean()) / _LONGEST_STEP, 1.0)
        rate = _RATE / (1 + min(days / _SLOWING_DAYS, 2)) / GRAIN
        step *= rate
        self._learned, self._weights = _moved(self._learned, step, pretrained().forecast)


@vectorized
def _moved(learned: Shorts, step: Singles, origin: Singles) -> tuple[Shorts, Singles]:
    """Return `learned` less a step, and the weights that this gives."""
    grains, weights = np.empty(len(step), np.int16), np.empty(len(step), np.float32)
    for i in range(len(step)):
        moved = np.rint(np.float32(learned[i]) - step[i])
        grains[i] = min(max(moved, np.float32(-_FARTHEST)), np.float32(_FARTHEST))
        weights[i] = origin[i] + np.float32(grains[i]) * np.float32(GRAIN)
    return grains, weights


def _ticks_a_lesson(day: float) -> float:
    return min(_LESSON_TICKS, max(day / 48, 4))
