"""What memory a container needs: its recent peaks and a margin. Running short is never priced.

A level that use has reached twice, or at which a container was killed, is covered for eight days.
A lone spike is covered for two, with a margin only around its time of day, and again a week later.
"""

import math

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.jit import compiled
from viru.decide.regression.regression import HALF_LIFE_DAYS
from viru.decide.resources.bounds import Bounds
from viru.decide.resources.joint import Axis

# Eight days, so that a weekly job is still remembered when it returns.
_PEAK_DAYS, _SLOTS_A_DAY = 8, 24
# Peaks that are closer together than this are one event.
_DAYS_APART = 0.5
# A peak is a lone spike if it is more than this many times any level that has recurred.
_SPIKE = 1.25
# If a spike was a job, it is due again after so many days, give or take three hours.
_DUE_DAYS, _DAYS_AROUND = (0, 1, 2, 7), 0.125
_RECENT_DAYS = 2 + _DAYS_AROUND
# The highest hourly peaks are taken for an exponential tail. The margin is twice its mean,
# within these bounds.
_TAIL_SLOTS, _TAIL_MEANS, _LEAST_MARGIN, _MOST_MARGIN = 12, 2.0, 0.1, 0.15
_DAYS_TO_TRUST = 1
# The model looks at the need now, a step below it and a few above.
_STEP, _OFFSETS = 0.01, np.arange(-1, 4)
_FIRST_GUESS = 0.5


class MemoryModel:
    """One container's recent memory peaks, and how its need has moved."""

    def __init__(self, steps_per_day: float) -> None:
        self._day, self._slot = steps_per_day, math.ceil(steps_per_day / _SLOTS_A_DAY)
        self._fade = 0.5 ** (1 / (HALF_LIFE_DAYS * steps_per_day))
        count = math.ceil(_PEAK_DAYS * steps_per_day / self._slot) + 1
        self.peaks = np.zeros(count)
        """The highest use in each slot. Slots advance by samples, so a gap forgets nothing."""
        self.recurring = np.zeros(count)
        """How much of each peak had been seen before, or else ended in a kill."""
        self.peak_steps = np.zeros(count)
        self.moves = np.zeros(2 * len(_OFFSETS) + 1)
        self.samples, self.need = 0, 0.0

    @property
    def lasting_peak(self) -> float:
        """The highest level that use has reached twice, or that ended in a kill."""
        return float(self.recurring.max())

    @property
    def is_trusted(self) -> bool:
        """Until a day's cycle has been seen, the peak so far says little."""
        return self.samples >= _DAYS_TO_TRUST * self._day

    def is_beyond_covered(self, used: float) -> bool:
        return used * (1 + _LEAST_MARGIN) > self.need + 1e-9

    def observe(self, step: int, used: float, *, will_recur: bool = False) -> None:
        self.need = _observe(
            self.peaks, self.recurring, self.peak_steps, self.moves, self.samples, self.need,
            self._slot, float(self._day), self._fade, self.is_trusted,
            step, float(used), bool(will_recur),
        )  # fmt: skip
        self.samples += 1

    def axis(self, bounds: Bounds, unit_cost: float) -> Axis:
        needs, count = self.need * np.exp(_STEP * _OFFSETS), len(_OFFSETS)
        weights = self.moves.copy()
        weights[count - 1 : count + 2] += _FIRST_GUESS
        transitions = np.zeros((count, count))
        starts = np.arange(count)[:, None]
        ends = (starts + np.arange(-count, count + 1)).clip(0, count - 1)
        np.add.at(transitions, (starts, ends), weights / weights.sum())
        # A state stands for needs up to half a step above it.
        tops = np.array([bounds.at_least(need * math.exp(_STEP / 2)) for need in needs], float)
        sizes = np.unique(tops)
        costs = np.repeat(unit_cost * sizes[:, None], count, axis=1)
        covers = sizes[:, None] >= tops
        return Axis(np.log(needs), transitions, np.log(sizes), costs, np.zeros(costs.shape), covers)


@compiled
def _observe(
    peaks: Floats, recurring: Floats, peak_steps: Floats, moves: Floats, samples: int,
    last_need: float, slot_steps: int, day: float, fade: float, is_trusted: bool,
    step: int, used: float, will_recur: bool,
) -> float:  # fmt: skip
    """Take in a sample, and return the need."""
    slot = samples // slot_steps % len(peaks)
    if samples % slot_steps == 0:
        peaks[slot] = recurring[slot] = 0
    if used >= peaks[slot]:
        peaks[slot], peak_steps[slot] = used, step
    days_old, before = _ages(peaks, slot, slot_steps, day)
    recurring[slot] = max(recurring[slot], used if will_recur else min(used, before))

    need = _need(peaks, recurring, days_old, peak_steps, step, day, is_trusted)
    if samples:
        _count_move(moves, math.log(need / last_need), fade)
    return need


@compiled
def _count_move(moves: Floats, move: float, fade: float) -> None:
    # Splitting a move between two distances keeps its mean, however small it is.
    place = min(max(move / _STEP + len(_OFFSETS), 0.0), len(moves) - 1.001)
    for distance in range(len(moves)):
        moves[distance] *= fade
    moves[int(place)] += 1 - place % 1
    moves[int(place) + 1] += place % 1


@compiled
def _ages(peaks: Floats, newest: int, slot_steps: int, day: float) -> tuple[Floats, float]:
    """Return each slot's age in days, and the highest peak that is not of the present event."""
    days_old, before = np.empty(len(peaks)), 0.0
    for slot in range(len(peaks)):
        slots_old = newest - slot if slot <= newest else newest - slot + len(peaks)
        days_old[slot] = slots_old * slot_steps / day
        if days_old[slot] >= _DAYS_APART:
            before = max(before, peaks[slot])
    return days_old, before


@compiled
def _need(
    peaks: Floats, recurring: Floats, days_old: Floats, peak_steps: Floats, step: int, day: float,
    is_trusted: bool,
) -> float:  # fmt: skip
    """The steps since a peak count gaps, unlike `days_old`."""
    lasting = 0.0
    for level in recurring:
        lasting = max(lasting, level)
    margin = _margin(peaks, lasting) if is_trusted else _LEAST_MARGIN
    # The request must be up a step before a job, however long a step is.
    around = max(_DAYS_AROUND * day, 2)
    need = max(lasting * (1 + _LEAST_MARGIN), 1.0)
    for slot, peak in enumerate(peaks):
        is_recent, is_expected = days_old[slot] <= _RECENT_DAYS, peak <= _SPIKE * lasting
        if not is_expected:
            for days in _DUE_DAYS:
                is_expected |= abs(step - peak_steps[slot] - days * day) <= around
        if is_expected:
            need = max(need, peak * (1 + (margin if is_recent else _LEAST_MARGIN)))
        elif is_recent:
            need = max(need, peak)
    return float(need)


@compiled
def _margin(peaks: Floats, lasting: float) -> float:
    """Return the room to leave above recent use: more, the more the highest peaks differ."""
    tail = _highest(peaks, min(_TAIL_SLOTS + 1, len(peaks)))
    base, total = min(tail[0], lasting), 0.0
    if not base:
        return _LEAST_MARGIN
    for i in range(1, len(tail)):
        total += math.log(min(tail[i], lasting) / base)
    return min(max(_TAIL_MEANS * (total / (len(tail) - 1)), _LEAST_MARGIN), _MOST_MARGIN)


@compiled
def _highest(peaks: Floats, count: int) -> Floats:
    """Return the highest few in rising order, in far less time than a sort of them all."""
    highest = np.zeros(count)
    for peak in peaks:
        if peak > highest[0]:
            place = 0
            while place + 1 < count and highest[place + 1] < peak:
                highest[place] = highest[place + 1]
                place += 1
            highest[place] = peak
    return highest
