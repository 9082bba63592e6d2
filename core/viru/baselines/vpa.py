"""The VerticalPodAutoscaler's recommender and updater, with their default flags.

Use goes into histograms that fade with a half-life of a day: every CPU sample, and each day's
memory peak. With c days of data, the target is p90 · 1.15, and a pod moves to it when a request is
outside p50 · 1.15 · (1 + 0.001/c)⁻² to p95 · 1.15 · (1 + 1/c), or when it is 12 h old and 10% off.
"""

import math

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.jit import compiled
from viru.spec.units import DAY

_GROWTH, _BUCKETS, _MARGIN = 1.05, 400, 1.15
# In millicores and bytes, in which the VPA cuts off fractions.
_FIRST_BUCKET, _FLOORS = np.array([10, 1e7]), np.array([25.0, 250 * 2**20])
_SCALE = np.array([1000.0, 1.0])
_PERCENTILES = (0.5, 0.9, 0.95)
_OLD_SECONDS, _FAR_OFF = 12 * 3600, 0.1


def vpa(used: Floats, step: float, least: Floats, most: Floats) -> Floats:
    """Return the requests after each row of `used`, which holds cores and bytes, NaN for a gap.

    `least` and `most` are its minAllowed and maxAllowed. A resource whose `most` is 0 is left out.
    """
    return np.asarray(_run(used * _SCALE, step, least * _SCALE, most * _SCALE) / _SCALE)


@compiled
def _bucket(amount: float, first: float) -> int:
    return min(int(math.log1p(amount * (_GROWTH - 1) / first) / math.log(_GROWTH)), _BUCKETS - 1)


@compiled
def _percentile(weights: Floats, share: float, first: float) -> float:
    """Return the upper edge of the bucket, with the margin."""
    bucket = int(np.searchsorted(weights.cumsum(), share * weights.sum()))
    edge = first * (_GROWTH ** (bucket + 1) - 1) / (_GROWTH - 1)
    return float(math.floor(math.floor(edge) * _MARGIN))


@compiled
def _run(used: Floats, step: float, least: Floats, most: Floats) -> Floats:
    weights, requests = np.zeros((2, _BUCKETS)), np.empty_like(used)
    current, bounds = least.copy(), np.zeros((3, 2))
    peak, day_ends, started = -1.0, -1.0, 0.0
    known_days, fade = 0.0, 0.5 ** (step / DAY)
    for row in range(len(used)):
        now, (cpu, memory) = row * step, used[row]
        weights *= fade
        if not np.isnan(cpu):
            weights[0, _bucket(cpu, _FIRST_BUCKET[0])] += 1
        if not np.isnan(memory):
            if now >= day_ends:
                peak, day_ends = -1.0, now + DAY
            if memory > peak:  # a day's peak weighs as a sample taken at its end
                weight = 2 ** ((day_ends - now) / DAY)
                if peak >= 0:
                    earlier = _bucket(peak, _FIRST_BUCKET[1])
                    weights[1, earlier] = max(weights[1, earlier] - weight, 0)
                weights[1, _bucket(memory, _FIRST_BUCKET[1])] += weight
                peak = memory

        if not (np.isnan(cpu) and np.isnan(memory)):
            known_days += step / DAY
            widths = ((1 + 0.001 / known_days) ** -2, 1.0, 1 + 1 / known_days)
            outside, off = False, 0.0
            for kind in range(2):
                if not (most[kind] and weights[kind].any()):
                    bounds[:, kind] = current[kind]
                    continue
                for index in range(3):
                    amount = _percentile(weights[kind], _PERCENTILES[index], _FIRST_BUCKET[kind])
                    amount = max(amount * widths[index], _FLOORS[kind], least[kind])
                    bounds[index, kind] = min(amount, most[kind])
                outside |= not bounds[0, kind] <= current[kind] <= bounds[2, kind]
                off += abs(bounds[1, kind] - current[kind]) / current[kind]
            is_new = known_days == step / DAY
            if is_new or outside or (now - started >= _OLD_SECONDS and off >= _FAR_OFF):
                current, started = bounds[1].copy(), now
        requests[row] = current
    return requests
