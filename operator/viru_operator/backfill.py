"""One model's reading of its whole history: ask for a turn, read in the background, try again.

Nothing is queued. A model asks at each pass, so a turn that comes hours later begins with the
credentials and the time of that hour.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from typing import Generic, TypeVar

from viru.spec.units import seconds
from viru_operator import metrics
from viru_operator.policy import Policy

_Model = TypeVar("_Model")

MAX_SAMPLES, MAX_GAP_STEPS = 100_000, 4000
READERS_A_SOURCE = 2
_PASS_WAITS_SECONDS, RETRY_SECONDS = 8, 600
# Up to twice this, by the policy's phase, or a new fleet would all begin to solve in one pass.
HOLD_SECONDS = 600


def history_steps(policy: Policy, time: int) -> int:
    return min(int(min(seconds(policy.spec.history), time)) // policy.interval, MAX_SAMPLES)


class Backlog:
    """Who reads a history, and who would like to."""

    def __init__(self) -> None:
        self.readers: dict[str, set[object]] = defaultdict(set)
        """By address."""
        self.waiting: set[object] = set()
        metrics.HISTORY_BACKLOG.set_function(
            lambda: len(self.waiting) + sum(map(len, self.readers.values()))
        )


class Backfill(Generic[_Model]):
    def __init__(self) -> None:
        self.is_awaited = False
        """Whatever can wait should. After a failed try or a long wait, live data is the guide."""
        self._backlog: Backlog | None = None
        self._job: asyncio.Task[_Model] | None = None
        self._hold_until: int | None = None
        self._retry_at = 0

    @property
    def is_running(self) -> bool:
        return self._job is not None

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()
        if self._backlog:
            self._backlog.waiting.discard(self)
        self.is_awaited, self._job, self._hold_until, self._retry_at = False, None, None, 0

    async def ask(
        self,
        backlog: Backlog,
        address: str,
        policy: Policy,
        time: int,
        learn: Callable[[], Coroutine[None, None, _Model]],
    ) -> None:
        """Begin to `learn`, unless that is under way, has just failed, or must wait for others."""
        if self._hold_until is None:
            self._hold_until = time + HOLD_SECONDS + policy.phase(HOLD_SECONDS)
        self._backlog, self.is_awaited = backlog, time < self._hold_until
        if self._job or time < self._retry_at:
            return
        readers = backlog.readers[address]
        if len(readers) >= READERS_A_SOURCE:
            backlog.waiting.add(self)
            return
        backlog.waiting.discard(self)
        readers.add(job := asyncio.create_task(learn()))
        job.add_done_callback(readers.discard)
        self._job = job
        await asyncio.wait([job], timeout=_PASS_WAITS_SECONDS)  # it is usually quick

    def take(self, time: int) -> _Model | None:
        """Return the model, once it has learned. Raises what reading raised."""
        if self._job is None or not self._job.done():
            return None
        job, self._job, self.is_awaited = self._job, None, False
        self._hold_until, self._retry_at = 0, time + RETRY_SECONDS
        learned = job.result()
        self.cancel()
        return learned
