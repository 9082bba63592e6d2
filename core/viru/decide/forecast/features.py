"""What the network is shown of a history: one row for each window of the future.

A row depends on the ticks up to `now` and on nothing else, so any past moment can be learned from
again. Levels enter as distances from the present one, in units of the usual move from tick to
tick, so one network suits any size and any roughness.
"""

import math

import numpy as np

from viru.decide.arrays import Floats, Ints, Shorts, Singles
from viru.decide.forecast.history import MISSING, PARTS
from viru.decide.forecast.windows import (
    count_above,
    differences,
    highest,
    lowest,
    mean,
    quantile,
    ticks_since,
)
from viru.decide.jit import vectorized

_LEAST_UNIT = 0.004 * PARTS
# Earlier days, weeks, hours and periods: how many of each are recalled.
_SEASONS, _RECALLS = 4, (7, 2, 8, 8)
_BLOCKS = 12

_LEVELS, _ROUGHNESS, _LIKENESS = 29, 25, 4
_SHARED = _LEVELS + _ROUGHNESS + _SEASONS * _LIKENESS
_OWN, _RECALLED = 10, 10
COUNT = _SHARED + _OWN + _SEASONS * _RECALLED

_DAY, _WEEK, _HOUR, _PERIOD = (_SHARED + _OWN + season * _RECALLED for season in range(_SEASONS))
# The features that a forecast may start from: two recent means, recent peaks, and recalled ones.
ANCHORS = (
    7, 9, 14, 17, _SHARED + 5, _DAY + 2, _DAY + 3, _DAY + 5, _WEEK + 2, _HOUR + 5, _PERIOD + 2,
)  # fmt: skip


@vectorized
def squash(distance: float) -> float:
    return math.copysign(0.5 * math.log(1 + abs(distance)), distance)


@vectorized
def unsquash(feature: float) -> float:
    return math.copysign(math.exp(2 * min(abs(feature), 6.0)) - 1, feature)


@vectorized
def _seen(level: float, present: float, unit: float) -> float:
    return 0.0 if level == MISSING else squash((level - present) / unit)


@vectorized
def _ratio(size: float, unit: float) -> float:
    return 0.5 * math.log(0.05 + size / unit)


@vectorized
def describe(
    levels: Shorts, now: int, day: float, period: int, windows: Ints, rows: Singles
) -> float:
    """Fill a row for each window, given as its first and last tick from now. Return the unit."""
    quick, slow = differences(levels, now - 15, now, 1), differences(levels, now - 255, now, 1)
    unit = (quick[1] + slow[1]) / 2 + _LEAST_UNIT
    shared = rows[0]
    _levels(levels, now, int(day), unit, shared)
    _roughness(levels, now, int(day), unit, shared[_LEVELS:])
    for row in range(len(windows)):
        _own(levels, now, day, unit, windows[row, 0], windows[row, 1], rows[row, _SHARED:])
    periods, pasts = (day, 7 * day, max(day / 24, 1.0), float(period)), np.empty((8, 3))
    for season in range(_SEASONS):
        past, place = pasts[: _RECALLS[season]], _LEVELS + _ROUGHNESS + season * _LIKENESS
        _likeness(levels, now, periods[season], unit, past, shared[place:])
        for row in range(len(windows)):
            first, last = windows[row, 0], windows[row, 1]
            out = rows[row, _SHARED + _OWN + season * _RECALLED :]
            _recall(levels, now, periods[season], unit, past, first, last, out)
    for row in range(1, len(windows)):
        for i in range(_SHARED):
            rows[row, i] = shared[i]
    return unit / PARTS


@vectorized
def _levels(levels: Shorts, now: int, day: int, unit: float, out: Singles) -> None:
    for i, back in enumerate((1, 2, 3, 4, 6, 10)):
        out[i] = levels[max(now - back, 0)]
    for i, ticks in enumerate((3, 8, 20, 60, 240, day)):
        out[6 + i] = mean(levels, now + 1 - ticks, now)
    for i, ticks in enumerate((4, 12, 30, 90, 300, day, 3 * day, 7 * day)):
        out[12 + i] = highest(levels, now + 1 - ticks, now)
    for i, ticks in enumerate((6, 30, 180, day)):
        out[20 + i] = lowest(levels, now + 1 - ticks, now)
    for i, (ticks, share) in enumerate(
        ((60, 0.5), (240, 0.5), (240, 0.95), (day, 0.9), (day, 0.99))
    ):
        out[24 + i] = quantile(levels, now + 1 - ticks, now, share)
    for i in range(_LEVELS):
        out[i] = _seen(float(out[i]), float(levels[now]), unit)


@vectorized
def _roughness(levels: Shorts, now: int, day: int, unit: float, out: Singles) -> None:
    present = int(levels[now])
    for i, ticks in enumerate((4, 16, 64, 256, day, 4 * day)):
        _, size, rise, _ = differences(levels, now + 1 - ticks, now, 1)
        out[i], out[6 + i] = _ratio(size, unit), _ratio(rise, 3 * unit)
    for i, (ticks, lag) in enumerate(((48, 3), (256, 8), (720, 40))):
        out[12 + i] = _ratio(differences(levels, now + 1 - ticks, now, lag)[1], unit)
    known = 0
    for i, ticks in enumerate((60, day, 7 * day)):
        known = count_above(levels, now + 1 - ticks, now, MISSING)
        above = count_above(levels, now + 1 - ticks, now, present)
        out[15 + i] = 0.3 * math.log((above + 0.5) / (known - above + 0.5))
    out[18] = 0.4 * math.log(known / 2000)
    out[19] = 0.4 * ticks_since(levels, now, 3 * unit, 300) - 1
    out[20] = 0.4 * ticks_since(levels, now, -3 * unit, 300) - 1
    out[21] = 0.7 * math.log(unit / (0.04 * PARTS))
    out[22] = min(present / PARTS, 3.0) - 2
    out[23] = 0.5 * math.log(min(max(day, 24), 3000) / 1000)
    out[24] = 1 - count_above(levels, now - 15, now, MISSING) / 16


@vectorized
def _own(
    levels: Shorts, now: int, day: float, unit: float, first: int, last: int, out: Singles
) -> None:
    """Describe the window, and what the latest windows of its length held."""
    length, present = last - first + 1, float(levels[now])
    out[0], out[1] = 0.6 * math.log(first) - 0.5, 0.5 * math.log(length) - 1
    out[2] = min(2 * math.sqrt(last / day), 3.0) - 0.3
    top = second = least = float(MISSING)
    peaks = rises = largest_rise = 0.0
    count = 0
    for block in range(_BLOCKS):
        end = now - block * length
        peak = highest(levels, end + 1 - length, end)
        if block == 0:
            out[3], least = _seen(peak, present, unit), peak
        if peak != MISSING and end >= last and levels[end - last] != MISSING:
            top, second, least = max(top, peak), max(second, min(top, peak)), min(least, peak)
            rise = peak - levels[end - last]
            peaks, rises, largest_rise = peaks + peak, rises + rise, max(largest_rise, rise)
            count += 1
    out[4], out[5] = _seen(top, present, unit), _seen(second, present, unit)
    out[6] = _seen(least, present, unit)
    out[7] = _seen(peaks / count, present, unit) if count else 0.0
    out[8], out[9] = squash(rises / max(count, 1) / unit), squash(largest_rise / unit)


@vectorized
def _likeness(
    levels: Shorts, now: int, period: float, unit: float, past: Floats, out: Singles
) -> None:
    """Note, for each earlier period, its weight and how far demand now lies above it.

    The weight grows with how well that period has lately matched, which tells a Sunday from a
    Monday, and a schedule that has moved from one that has not.
    """
    span = int(min(max(period, 240), 1440))
    total = near = far = offset = shape = 0.0
    for i in range(len(past)):
        lag = round((i + 1) * period)
        above, mismatch, _, pairs = differences(levels, now - 44, now, lag)
        _, long_mismatch, _, long_pairs = differences(levels, now + 1 - span, now, lag)
        mismatch = mismatch if pairs else 4 * unit
        long_mismatch = long_mismatch if long_pairs else 4 * unit
        weight = 0.9**i / (mismatch + long_mismatch + unit / 4) ** 2
        just_above = differences(levels, now - 2, now, lag)[0]
        past[i, 0], past[i, 1], past[i, 2] = weight, just_above, above
        if pairs:
            total, offset = total + weight, offset + weight * above
            near, far = near + weight * mismatch, far + weight * long_mismatch
            shape += weight * abs(just_above - above)
    total = max(total, 1e-30)
    out[0], out[1] = squash(near / total / unit), squash(far / total / unit)
    out[2], out[3] = squash(offset / total / unit), squash(shape / total / unit)


@vectorized
def _recall(
    levels: Shorts, now: int, period: float, unit: float, past: Floats, first: int, last: int,
    out: Singles,
) -> None:  # fmt: skip
    """Describe what this window held in earlier periods."""
    present, margin = float(levels[now]), 2 + last // 8
    latest = top = second = float(MISSING)
    total = peaks = moved = shifted = squares = later = wide = 0.0
    count = 0
    for i in range(len(past)):
        then = now - round((i + 1) * period)
        peak = highest(levels, then + first, min(then + last, now))
        if then + last > now or peak == MISSING:
            continue
        weight, count = past[i, 0], count + 1
        latest = peak if count == 1 else latest
        top, second = max(top, peak), max(second, min(top, peak))
        total, peaks = total + weight, peaks + weight * peak
        rise = peak + past[i, 1] - present
        moved, squares = moved + weight * rise, squares + weight * rise * rise
        shifted += weight * (peak + past[i, 2])
        usual = mean(levels, then + (first + last) // 2, then + last)
        later += weight * ((peak if usual == MISSING else usual) + past[i, 1])
        wide += weight * highest(levels, then + first, min(then + last + margin, now))
    if not count:
        for i in range(_RECALLED):
            out[i] = 0.0
        return
    out[0] = math.sqrt(count / len(past))
    out[1], out[2] = _seen(latest, present, unit), _seen(peaks / total, present, unit)
    out[3], out[4] = _seen(top, present, unit), _seen(second, present, unit)
    out[5], out[6] = squash(moved / total / unit), squash((shifted / total - present) / unit)
    out[7] = squash(math.sqrt(max(squares / total - (moved / total) ** 2, 0.0)) / unit)
    out[8], out[9] = squash((later / total - present) / unit), _seen(wide / total, present, unit)


@vectorized
def examples(
    levels: Shorts, moments: Ints, day: float, periods: Ints, windows: Ints
) -> tuple[Singles, Singles]:
    """Return the rows of past moments, each with windows of its own, and what then happened.

    An outcome is the window's peak and the mean of its later half. Gaps are left out.
    """
    count = windows.shape[1]
    rows = np.empty((len(moments) * count, COUNT), np.float32)
    outcomes, kept = np.empty((len(rows), 2), np.float32), 0
    for i in range(len(moments)):
        now, start = moments[i], kept
        if levels[now] == MISSING:
            continue
        unit = PARTS * describe(
            levels, now, day, periods[i], windows[i], rows[start : start + count]
        )
        for row in range(count):
            first, last = now + windows[i, row, 0], now + windows[i, row, 1]
            if last >= len(levels) or count_above(levels, first, last, MISSING) <= last - first:
                continue
            for column in range(COUNT):
                rows[kept, column] = rows[start + row, column]
            outcomes[kept, 0] = (highest(levels, first, last) - levels[now]) / unit
            outcomes[kept, 1] = (mean(levels, (first + last) // 2, last) - levels[now]) / unit
            kept += 1
    return rows[:kept], outcomes[:kept]
