"""Give each policy a pass at every interval, and one at once when it is edited.

kopf's own timers would add a finalizer, and then deleting a policy hangs while the operator is
down. Passes run on threads, so no query or solve holds up the event loop.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from viru.spec.units import seconds
from viru_operator.policy import Blocked, Policy, PolicyGone
from viru_operator.reconciler import Reconciler

logger = logging.getLogger(__name__)

THREADS = 32
_MAX_LATENESS = 10
_INVALID_POLICY_INTERVAL = 60


def catch_up(due: int, now: float) -> int:
    """Return the time to sample. A slightly late pass keeps its time, so that no step is lost."""
    return due if now - due <= _MAX_LATENESS else int(now)


class Scheduler:
    def __init__(self, new_reconciler: Callable[[Policy], Reconciler]) -> None:
        self._new_reconciler = new_reconciler
        self._threads = ThreadPoolExecutor(THREADS, "pass")
        self._policies: dict[str, Policy] = {}
        self._edited: dict[str, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def update(self, policy: Policy) -> None:
        if self._policies.get(policy.uid) == policy:
            return
        self._policies[policy.uid] = policy
        if policy.uid in self._edited:
            self._edited[policy.uid].set()
            return
        self._edited[policy.uid] = asyncio.Event()
        task = asyncio.create_task(self._follow(policy))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def remove(self, uid: str) -> None:
        if self._policies.pop(uid, None):
            self._edited[uid].set()

    async def stop(self) -> None:
        """Let the passes under way finish, and start no more."""
        for uid in list(self._policies):
            self.remove(uid)
        await asyncio.gather(*self._tasks)
        self._threads.shutdown()

    async def _follow(self, first: Policy) -> None:
        uid, edited = first.uid, self._edited[first.uid]
        reconciler = self._new_reconciler(first)
        due = min(first.created, int(time.time()))
        while policy := self._policies.get(uid):
            edited.clear()
            due = catch_up(due, time.time())
            try:
                loop = asyncio.get_running_loop()
                await loop.run_in_executor(self._threads, reconciler.run, policy, due)
            except PolicyGone:
                self.remove(uid)
            except Exception:
                logger.exception("%s: cannot report the pass", policy)
            due += _interval(policy)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(edited.wait(), due - time.time())
            if edited.is_set():
                due = int(time.time())
        del self._edited[uid]
        reconciler.close()


def _interval(policy: Policy) -> int:
    try:
        return int(seconds(policy.spec().interval))
    except Blocked:
        return _INVALID_POLICY_INTERVAL
