"""Fifteen days of demand, as the highest level in each tick of about a minute."""

import math

import numpy as np

from viru.decide.arrays import Bools, Ints, Shorts
from viru.decide.jit import vectorized

MISSING = -1
# A level is log(1 + demand), counted in these parts, so that 16 bits hold it to 0.05%.
PARTS = 2000
# No demand at all lies clearly below any demand, so that zero replicas can be seen to cover it.
_ABOVE_IDLE = 0.1
_HIGHEST = 32_000

TICKS_A_DAY = 1440
_DAYS, _FEWEST_TICKS = 15, 512
_LONGEST_BRIDGE = 3
_PERIOD_DAYS, _SHORTEST_PERIOD, _TREND_TICKS = 3, 4, 31


@vectorized
def level_of(demand: float) -> float:
    return math.log1p(demand) + _ABOVE_IDLE if demand > 0 else 0.0


@vectorized
def demand_at(level: float) -> float:
    return max(math.expm1(level - _ABOVE_IDLE), 0.0)


@vectorized
def level_covered_by(size: float) -> float:
    return level_of(size) + 0.5 / PARTS if size > 0 else _ABOVE_IDLE / 2


class History:
    """Levels by tick, the newest last. A tick is so many steps."""

    def __init__(self, steps_per_day: float, tick_steps: int) -> None:
        # Even with steps of a day or more, a "day" has the two ticks that a cycle needs.
        self._tick_steps, self._day = tick_steps, max(steps_per_day / tick_steps, 2.0)
        length = max(math.ceil(_DAYS * min(self._day, TICKS_A_DAY)), _FEWEST_TICKS)
        self.levels: Shorts = np.full(length, MISSING, np.int16)
        self.first_step, self.last_step = 0, -1
        """The last step is counted from the first, so it is no matter where the clock began."""
        self.last_closed, self.open_level = MISSING, MISSING
        """While a tick is open, `levels` ends with the higher of these two."""

    @property
    def ticks_per_day(self) -> float:
        return self._day

    @property
    def ticks(self) -> int:
        """How many have closed."""
        return (self.last_step + 1) // self._tick_steps

    @property
    def peak(self) -> float:
        """The highest demand, in replicas."""
        return demand_at(int(self.levels.max()) / PARTS)

    def add(self, step: int, demand: float) -> bool:
        """Take in a sample, and tell whether `levels` changed."""
        if self.last_step < 0:
            self.first_step = step
        step = max(step - self.first_step, self.last_step + 1)
        ticks, newest = self.ticks, self.levels.item(-1)
        if (skipped := step // self._tick_steps - ticks) > 0:
            self._close(skipped - 1)
        level = min(round(level_of(float(demand)) * PARTS), _HIGHEST)
        self.open_level, self.last_step = max(self.open_level, level), step
        if (step + 1) % self._tick_steps:
            self.levels[-1] = max(self.last_closed, self.open_level)
        else:
            self._close(0)
        return self.ticks != ticks or self.levels.item(-1) != newest

    def _close(self, missed: int) -> None:
        self.levels[-1] = self.last_closed
        _append(self.levels, self.open_level, missed)
        self.last_closed, self.open_level = self.levels.item(-1), MISSING


@vectorized
def _append(levels: Shorts, level: int, missed: int) -> None:
    """Add a level, and then so many missing ones. A short gap before it is bridged by a line."""
    shift = min(1 + missed, len(levels))
    for i in range(np.uint64(len(levels) - shift)):
        levels[i] = levels[i + np.uint64(shift)]
    place = len(levels) - shift
    for i in range(place, len(levels)):
        levels[i] = MISSING
    if place <= _LONGEST_BRIDGE or level == MISSING:
        return
    levels[place] = level
    for back in range(1, _LONGEST_BRIDGE + 2):
        before = levels[place - back]
        if before != MISSING:
            for i in range(1, back):
                levels[place - i] = level + (before - level) * i // back
            break


def _sums_around(values: Shorts | Bools) -> Ints:
    """Add up the `_TREND_TICKS` values of which each is the middle."""
    reach = _TREND_TICKS // 2
    sums: Ints = np.concatenate((np.zeros(reach + 1, int), values, np.zeros(reach, int))).cumsum()
    return sums[_TREND_TICKS:] - sums[:-_TREND_TICKS]


def strongest_period(levels: Shorts, day: float) -> int:
    """Return the period, of up to half a day, with which the last days' quick moves best repeat."""
    recent = levels[-max(round(_PERIOD_DAYS * min(day, TICKS_A_DAY)), 2 * _TREND_TICKS) :]
    known = recent != MISSING
    trend = _sums_around(recent * known) / _sums_around(known).clip(1)
    moves = (recent - trend) * known
    moves = np.sign(moves) * np.sqrt(np.abs(moves))  # so that one spike does not decide
    size = 1 << (len(moves) * 5 // 4).bit_length()
    likeness = np.fft.irfft(np.abs(np.fft.rfft(moves, size)) ** 2)[: len(moves) // 5]
    # Neighbouring ticks are alike with no period at all.
    first = max(int(np.argmax(likeness <= 0)), _SHORTEST_PERIOD)
    return first + int(np.argmax(likeness[first:]))
