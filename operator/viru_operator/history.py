"""Teach a controller the past, in short slices, so that a long history delays no short one."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from time import perf_counter

import numpy as np

from viru.decide.controller import Controller
from viru.decide.settings import Settings
from viru.demand.replies import INSTANT_TIMEOUT, RANGE_TIMEOUT
from viru.spec.units import seconds
from viru_operator import metrics
from viru_operator.demand import read_history
from viru_operator.policy import Policy
from viru_operator.solving import off_the_loop
from viru_operator.source import Source

MAX_SAMPLES = 100_000
_READERS_A_SOURCE = 2
_SLICE_SECONDS = 0.02


class HistoryReader:
    def __init__(self) -> None:
        self._lanes: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_READERS_A_SOURCE)
        )
        self._unfinished: Counter[str] = Counter()
        self._turn = asyncio.Lock()
        metrics.HISTORY_BACKLOG.set_function(self._unfinished.total)

    def has_queue(self, source: Source) -> bool:
        return self._unfinished[source.address] >= _READERS_A_SOURCE

    def lane(self, source: Source) -> asyncio.Semaphore:
        """Hold this while learning a whole history."""
        return self._lanes[source.address]

    def start(
        self, source: Source, policy: Policy, settings: Settings, time: int
    ) -> asyncio.Future[Controller]:
        """Begin to learn `spec.history`, up to the step before `time`."""
        job = asyncio.create_task(self._learn(source, policy, settings, time))
        self._unfinished[source.address] += 1
        job.add_done_callback(lambda _: self._unfinished.subtract([source.address]))
        return job

    async def fill(
        self, controller: Controller, source: Source, policy: Policy, time: int, count: int
    ) -> None:
        """Rehearse the `count` steps before `time`, without queueing behind whole histories."""
        await self._rehearse(controller, source, policy, time, count, in_background=False)

    async def _learn(
        self, source: Source, policy: Policy, settings: Settings, time: int
    ) -> Controller:
        count = min(int(min(seconds(policy.spec.history), time)) // policy.interval, MAX_SAMPLES)
        async with self.lane(source):
            controller = Controller(settings)
            await self._rehearse(controller, source, policy, time, count, in_background=True)
        return controller

    async def _rehearse(
        self,
        controller: Controller,
        source: Source,
        policy: Policy,
        time: int,
        count: int,
        *,
        in_background: bool,
    ) -> None:
        interval, queries = policy.interval, policy.spec.replica_rules.demand
        start = time - count * interval
        timeout = RANGE_TIMEOUT if in_background else INSTANT_TIMEOUT
        past = await read_history(source, queries, start, interval, count, timeout)
        # A new model has nothing to learn from the time before the first sample.
        known = np.flatnonzero(~np.isnan(past.values))
        first = int(known.min(initial=count)) if in_background else 0
        steps = range(start // interval + first, start // interval + count)
        samples = zip(
            steps, past.values[first:].tolist(), past.partial[first:].tolist(), strict=True
        )
        finished = False
        while not finished:
            async with self._turn if in_background else contextlib.nullcontext():
                began = perf_counter()
                finished = await off_the_loop(lambda: _rehearse_a_slice(controller, samples))
                # A backlog can last for hours, and gets half a core.
                if in_background and self._unfinished.total() > _READERS_A_SOURCE:
                    await asyncio.sleep(perf_counter() - began)


def _rehearse_a_slice(controller: Controller, samples: Iterator[tuple[int, float, bool]]) -> bool:
    """Tell whether the samples are used up."""
    end = perf_counter() + _SLICE_SECONDS
    for step, demand, partial in samples:
        controller.rehearse(step, demand, partial=partial)
        if perf_counter() > end:
            return False
    return True
