"""VIRU's average-cost equation for a queue, solved from one change to the next.

All work gets done in the end, so the only waste is replicas that find the queue empty. Holding size
u for τ blocks, or until the backlog is more than u can serve in time, leaves C(u, τ) idle and lasts
T(u, τ). Both are means over the likely paths of arrivals, from the present backlog.

    J = min over u and τ of (λ + C(u, τ)) / T(u, τ)

A change goes to the u that gives J. A size is held while some τ has C(u, τ) ≤ J · T(u, τ).
"""

import math

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.common.decision import Advice, Prices
from viru.decide.common.limits import Limits
from viru.decide.common.settings import Settings
from viru.decide.jit import vectorized
from viru.decide.queue.analogues import ArrivalHistory, likely_paths
from viru.decide.queue.backlog import Backlog

_HOLDS_AHEAD = 4
_FEWEST_BLOCKS_A_HOLD, _MOST_BLOCKS_A_HOLD = 12, 24
_MOST_SIZES = 12
_ABOVE_NEEDED = 1.5


def has_time_to_react(settings: Settings) -> bool:
    """With a shorter wait, replicas must be there before the work, as for a service."""
    return settings.max_wait > settings.startup + 2


def block_steps(settings: Settings) -> int:
    """A block is short enough that the queue evens out what happens inside it."""
    hold = _hold_steps(settings)
    steps = min(
        max(settings.max_wait / 2, hold / _MOST_BLOCKS_A_HOLD), hold / _FEWEST_BLOCKS_A_HOLD
    )
    return max(round(steps), 1)


def _hold_steps(settings: Settings) -> float:
    return max(settings.hold_steps, min(settings.max_wait, settings.steps_per_day / 2))


class QueuePlanner:
    """VIRU's planner for work that may wait longer than a replica takes to start."""

    def __init__(self, settings: Settings, backlog: Backlog) -> None:
        self._block, self._backlog = block_steps(settings), backlog
        self._day = settings.steps_per_day / self._block
        self._length = math.ceil(_HOLDS_AHEAD * _hold_steps(settings) / self._block)
        self.arrivals = ArrivalHistory(self._block)
        self._paths: Floats | None = None

    def observe(self, step: int, demand: float) -> None:
        if self.arrivals.add(step, demand) or math.isnan(self.arrivals.blocks[-1]):
            self._paths = None

    def advise(self, current: int, prices: Prices, limits: Limits) -> Advice:
        backlog, block = self._backlog, self._block
        work, needed = backlog.total / backlog.speed / block, backlog.needed
        is_fit = needed <= current == limits.covering(current)
        if is_fit and backlog.keeps_busy(current):
            return Advice(hold=True, target=current)
        if self._paths is None:
            blocks = self.arrivals.blocks
            rate = self.arrivals.rate if math.isnan(blocks[-1]) else float(blocks[-1])
            self._paths = likely_paths(blocks, rate, self._day, self._length)
        paths = self._paths / backlog.speed
        patience, change = backlog.patience / block, prices.change / block
        holding = _costs(paths, np.array([float(current)]), work, patience, change)[0][0]
        if is_fit and holding <= change / self._length:  # no change can cost less than its price
            return Advice(hold=True, target=current)
        fewest = limits.covering(needed)
        most = limits.covering(math.ceil(max(paths.max(), _ABOVE_NEEDED * fewest)))
        while True:  # narrow the range down to the neighbours of its best size
            sizes = _sizes(fewest, most, limits)
            cycles = _costs(paths, sizes, work, patience, change)[1]
            best = int(np.argmin(cycles))
            if len(sizes) < _MOST_SIZES:
                return Advice(bool(holding <= cycles[best]), int(sizes[best]))
            fewest, most = int(sizes[max(best - 1, 0)]), int(sizes[min(best + 1, len(sizes) - 1)])

    def has_news_since(self, step: int) -> bool:
        """The paths stay as they are until a block closes."""
        first, size = self.arrivals.first_step, self._block
        return (self.arrivals.last_step + 1) // size > (step - first + 1) // size

    def drop_plan(self) -> None:
        self._paths = None


def _sizes(fewest: int, most: int, limits: Limits) -> Floats:
    """Return every size in a range, or if they are too many, some that are evenly spread."""
    sizes = [one for one in limits.allowed if fewest <= one <= most] or range(fewest, most + 1)
    count = min(len(sizes), _MOST_SIZES)
    return np.array([sizes[i * (len(sizes) - 1) // max(count - 1, 1)] for i in range(count)], float)


@vectorized
def _costs(
    paths: Floats, sizes: Floats, work: float, patience: float, change: float
) -> tuple[Floats, Floats]:
    """Return each size's least average cost, without and with a change. Time is in blocks."""
    holds, cycles = np.full(len(sizes), np.inf), np.full(len(sizes), np.inf)
    count = paths.shape[1]
    waiting, running = np.empty(count), np.empty(count)
    for i in range(len(sizes)):
        size, idle, duration = sizes[i], 0.0, 1e-9
        room = size * patience
        waiting[:], running[:] = min(work, room), 1.0
        for block in range(len(paths)):
            left = 0.0
            for path in range(count):
                after = waiting[path] + paths[block, path] - size
                lasts = 1.0 if after <= room else (room - waiting[path]) / (after - waiting[path])
                idle += running[path] * max(-after, 0.0)
                duration += running[path] * lasts
                running[path] *= after <= room
                waiting[path] = min(max(after, 0.0), room)
                left += running[path]
            holds[i] = min(holds[i], idle / duration)
            cycles[i] = min(cycles[i], (count * change + idle) / duration)
            if not left:
                break
    return holds, cycles
