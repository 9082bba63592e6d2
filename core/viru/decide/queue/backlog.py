"""The work that waits, how old it is, and the fewest replicas that serve it in time.

No broker reports ages alike, so work is taken to be served in order of arrival.
"""

import copy
import math
from itertools import accumulate

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.common.decision import Observation
from viru.decide.common.ladder import replicas_needed
from viru.decide.common.settings import Settings
from viru.decide.jit import vectorized
from viru.decide.queue.throughput import Throughput

_MOST_COHORTS = 60
# Less is taken for the error of a sum.
NO_WORK = 1e-6
# The room over arrivals in which work that the backlog has failed to show gets done.
_CATCHING_UP = 1.1


class Backlog:
    """Waiting work by its time of arrival, and what the replicas make of it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._wait = settings, settings.max_wait
        self._width = math.ceil(self._wait / _MOST_COHORTS)
        self.cohorts: Floats = np.zeros(math.ceil(self._wait / self._width) + 2)
        """The newest first. The last holds all that is older than the others."""
        self.newest_age = 0
        """In steps, of the first work in the newest cohort."""
        self.last_step: int | None = None
        self.was_measured = False
        self.throughput = Throughput(settings)
        self.expected = 0.0
        """The least that would wait if each Ready replica served its stated capacity."""
        self.needed = 0
        """The fewest replicas that serve in time what waits now."""
        self.patience = float(self._wait)
        """The steps of waiting that the plan allows."""

    @property
    def total(self) -> float:
        return float(self.cohorts.sum())

    @property
    def speed(self) -> float:
        """The work that a replica is counted on to do in a step."""
        return self.throughput.speed

    @property
    def age(self) -> int:
        """The steps since the one in which the oldest work arrived."""
        (filled,) = np.nonzero(self.cohorts > NO_WORK)
        return int(filled[-1]) * self._width + self.newest_age if len(filled) else 0

    @property
    def is_late(self) -> bool:
        return self.age >= self._wait

    def keeps_busy(self, replicas: int) -> bool:
        """Tell whether so many have work for a while, beyond a consumer's usual lag."""
        return 0 < replicas * max(self._wait / 10, 1) <= self.total

    @property
    def is_stalled(self) -> bool:
        return self.throughput.is_stalled

    def observe(self, seen: Observation, arrived: float, ready: int) -> None:
        """With no measured backlog, `ready` replicas are taken to have served."""
        before, measured = self.total, seen.backlog
        steps = 1 if self.last_step is None else max(seen.step - self.last_step, 1)
        self._grow_older(1 if measured is None else steps)  # in a gap, a model stands still
        if measured is None:
            total = max(before + arrived - ready, 0.0)
        else:
            total, ready = measured, ready if seen.ready is None else seen.ready
        unserved = min(arrived - ready, ready)  # so that one wild rate counts for little
        self.expected = min(max(self.expected + unserved, 0.0), total + ready * self._wait)
        # A rate lags, and a backlog does not: what it grew by has arrived, at the least.
        self.cohorts[0] += max(arrived, total - before)
        _serve(self.cohorts, total)
        is_comparable = measured is not None and self.was_measured and steps == 1
        served = before + arrived - total if is_comparable and not seen.partial else None
        # Some lag is normal even with idle replicas, as between a consumer's commits.
        is_busy = min(before, total) > ready and self.age >= self._wait / 4
        self.throughput.observe(arrived, served, ready, is_busy=is_busy)
        if measured is None:
            self.throughput.take_on_trust(ready)
        self.last_step, self.was_measured = seen.step, measured is not None

    def plan_for(self, sizes: list[int], caution: float) -> None:
        """`sizes` are those of the last start-up. With more caution, work may wait less."""
        self.patience = self._wait / (1 + caution)
        startup = len(sizes) if self._settings.startup else 0
        coming = sum(accumulate(reversed(sizes), min)) if startup else 0
        first_left = self.patience - self.newest_age
        replicas = _rate_needed(
            self.cohorts / self.speed, self._width, first_left, self._wait, startup, coming
        )
        needed = min(replicas_needed(replicas), self.throughput.most_useful(sizes[-1]))
        # A backlog that is stuck, as at the 0 of a dead exporter, must not hide what arrives.
        if self.expected - self.total > self.throughput.ready * max(self._wait / 3, 1):
            needed = max(needed, replicas_needed(_CATCHING_UP * self.throughput.arrivals))
        self.needed = max(needed, int(self.cohorts.any()))

    def continue_from(self, live: "Backlog") -> None:
        """Keep the queue that was seen live, in place of a rehearsed one."""
        if live.last_step is not None and live._wait == self._wait:
            self.cohorts, self.newest_age = live.cohorts.copy(), live.newest_age
            self.last_step, self.was_measured = live.last_step, live.was_measured
            self.throughput, self.expected = copy.copy(live.throughput), live.expected

    def _grow_older(self, steps: int) -> None:
        shift, self.newest_age = divmod(self.newest_age + steps, self._width)
        if shift := min(shift, len(self.cohorts) - 1):
            oldest = self.cohorts[-1 - shift :].sum()
            self.cohorts[shift:] = self.cohorts[:-shift]
            self.cohorts[:shift], self.cohorts[-1] = 0.0, oldest


@vectorized
def _serve(cohorts: Floats, left: float) -> None:
    """Take work away, the oldest first, until so much is left."""
    for i in range(len(cohorts)):
        cohorts[i] = min(cohorts[i], left) if left > NO_WORK else 0.0
        left -= cohorts[i]


@vectorized
def _rate_needed(
    cohorts: Floats, width: int, first_left: float, wait: int, startup: int, coming: int
) -> float:
    """The newest cohort is due in `first_left` steps.

    `coming` is the work that the replicas already asked for will do within a start-up.
    """
    needed = work = lost = 0.0
    total = max(cohorts.sum(), NO_WORK)
    for i in range(len(cohorts) - 1, -1, -1):
        work += cohorts[i]
        # Behind much that is late already, its own deadline would call for any number of replicas.
        left = max(first_left - i * width, wait * lost / total)
        if left > 0 and work <= coming * min(left / max(startup, 1), 1.0):
            needed = max(needed, work / left)
        elif left >= startup + 1:
            needed = max(needed, work / left, (work - coming) / (left - startup))
        else:
            lost = work
    # What no size can still save gets a whole new wait, so that no replica starts for nothing.
    left = max(wait, 2.0 * startup)
    return max(needed, work / left, (work - coming) / (left - startup))
