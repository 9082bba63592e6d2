"""What a forecast is made from: trend, recent peaks, roughness, and this time on earlier days."""

import math

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.common.settings import Settings
from viru.decide.jit import compiled
from viru.decide.regression.rounding import to_digits, to_places

_SPEEDS = 5
# A constant; an average and a peak at each speed; two measures of roughness; eight of the seasons.
COUNT = 1 + 2 * _SPEEDS + 2 + 8
TREND = slice(1, 1 + 2 * _SPEEDS)
_ROUGHNESS, _SEASONS = 1 + 2 * _SPEEDS, 3 + 2 * _SPEEDS

_SLOTS_A_DAY, _DAYS, _HOURS = 288, 7, 4
_DAILY_FADE = 0.8
_PLACES = 11
_CALMEST, _LEAST_REGIME_SLOTS = 0.002, 24


def forget(ring: Floats, last: int, now: int) -> None:
    """Mark the places of a ring after `last`, up to and including `now`, as unknown."""
    if now > last:
        for place in range(max(last + 1, now + 1 - len(ring)), now + 1):
            ring[place % len(ring)] = np.nan


class Signals:
    """Running summaries of past demand, which are the inputs of a forecast."""

    def __init__(self, settings: Settings) -> None:
        hold, day = settings.hold_steps, settings.steps_per_day
        self._memories = np.array([2, hold / 8 + 2, hold / 2 + 2, 2 * hold, 8 * hold], float)
        self._day, self._slot = float(day), max(int(day // _SLOTS_A_DAY), 1)
        self._soon, self._later = settings.planned_startup - 1 + self._slot, max(int(hold / 2), 1)
        self.samples, self.last_slot, self.last_level = 0, -1, 0.0
        self.trackers = np.zeros((3, _SPEEDS))
        self.slots = np.full((math.ceil(_DAYS * day / self._slot) + 2, 2), np.nan)
        """A week of the highest level in each slot, and of the average that led up to it."""

    def update(self, step: int, level: float, signals: Floats) -> None:
        """Take in a sample, and fill in `signals`, most of them as distances from its level."""
        self.samples += 1
        jump = abs(level - self.last_level) if self.samples > 1 else 0.0
        slot = step // self._slot
        forget(self.slots, self.last_slot, slot)
        self.last_slot, self.last_level = slot, level
        _update(
            self.trackers, self._memories, self.samples, self.slots, self._slot, self._day,
            self._soon, self._later, step, level, jump, signals,
        )  # fmt: skip

    def regime(self) -> float:
        """Return the log of the root-mean-square move between two slots, over the last day."""
        count = min(max(int(self._day / self._slot), _LEAST_REGIME_SLOTS), len(self.slots))
        peaks = self.slots[(self.last_slot - np.arange(count)) % len(self.slots), 0]
        moves = np.diff(peaks[~np.isnan(peaks)])
        return math.log(_CALMEST + math.sqrt(moves @ moves / max(len(moves), 1)))


@compiled
def _update(
    trackers: Floats, memories: Floats, samples: int, slots: Floats, width: int, day: float,
    soon: int, later: int, step: int, level: float, jump: float, signals: Floats,
) -> None:  # fmt: skip
    signals[:] = 0.0
    _track(trackers, memories, samples, level, jump, signals)
    _recall(slots, width, step, day, soon, later, level, trackers[0, 1], signals[_SEASONS:])
    for i in range(COUNT):
        signals[i] = to_digits(signals[i], 10, 13)


@compiled
def _track(
    trackers: Floats, memories: Floats, samples: int, level: float, jump: float, signals: Floats
) -> None:
    averages, peaks, roughness = trackers[0], trackers[1], trackers[2]
    signals[0] = 1.0
    for i in range(_SPEEDS):
        pace = 1 / min(memories[i], samples)
        averages[i] += pace * (level - averages[i])
        peaks[i] = max(level, peaks[i] + pace * (level - peaks[i]))
        roughness[i] += (jump - roughness[i]) / memories[i]
        signals[1 + i], signals[1 + _SPEEDS + i] = averages[i] - level, peaks[i] - level
    signals[_ROUGHNESS], signals[_ROUGHNESS + 1] = roughness[1], roughness[3]


@compiled
def _looking_back(
    slots: Floats, width: int, now: int, period: float, periods: int, ahead: int
) -> tuple[Floats, Floats]:
    """Return, for each earlier period, the peak that followed this moment and the average before.

    What happened only once is no pattern, so the highest peak is cut down to the second highest.
    """
    peaks, before = np.full(periods, -np.inf), np.zeros(periods)
    highest = second = -np.inf
    for i in range(periods):
        ago = round((i + 1) * period)
        then = now - ago
        if then < 0 or ago <= ahead or np.isnan(slots[(then // width) % len(slots), 1]):
            continue
        before[i] = slots[(then // width) % len(slots), 1]
        first, last = (then + 1) // width, (then + ahead) // width
        place = first % len(slots)
        for _ in range(first, last + 1):
            if slots[place, 0] > peaks[i]:
                peaks[i] = slots[place, 0]
            place = place + 1 if place + 1 < len(slots) else 0
        second, highest = max(second, min(highest, peaks[i])), max(highest, peaks[i])
    for i in range(periods):
        peaks[i] = min(peaks[i], second if np.isfinite(second) else highest)
    return peaks, before


@compiled
def _mean(peaks: Floats, values: Floats, fade: float) -> float:
    """Return the mean over the periods that have a peak, with older ones fading."""
    total = weights = 0.0
    for i in range(len(peaks)):
        if np.isfinite(peaks[i]):
            total += fade**i * values[i]
            weights += fade**i
    return total / weights if weights else 0.0


@compiled
def _recall(
    slots: Floats, width: int, step: int, day: float, soon: int, later: int,
    level: float, average: float, signals: Floats,
) -> None:  # fmt: skip
    here = slots[(step // width) % len(slots)]
    if np.isnan(here[0]):
        here[0], here[1] = -np.inf, to_places(average, _PLACES)
    here[0] = max(here[0], to_places(level, _PLACES))

    peaks, before = _looking_back(slots, width, step, day, _DAYS, later)
    if np.isfinite(peaks.max()):
        signals[0] = _mean(peaks, peaks - before, _DAILY_FADE)
        signals[1] = _mean(peaks, peaks, _DAILY_FADE) - level
        signals[2], signals[3] = peaks.max() - level, 1.0
    if np.isfinite(peaks[-1]):  # how this weekday differs from the others
        signals[4] = peaks[-1] - before[-1] - signals[0]
    peaks, before = _looking_back(slots, width, step, day, _DAYS, soon + width)
    signals[5] = _mean(peaks, peaks - before, _DAILY_FADE)
    peaks, before = _looking_back(slots, width, step, day / 24, _HOURS, soon)
    signals[6], signals[7] = _mean(peaks, peaks - before, 1.0), _mean(peaks, peaks - level, 1.0)
