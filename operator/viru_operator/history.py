"""Teach a controller the past, in short slices, so that a long history delays no short one."""

import asyncio
import contextlib
from collections.abc import Iterator
from time import perf_counter

import numpy as np

from viru.decide.controller import Controller
from viru.decide.settings import Settings
from viru.demand.replies import INSTANT_TIMEOUT, RANGE_TIMEOUT
from viru_operator.api import Api
from viru_operator.backfill import Backlog, history_steps
from viru_operator.demand import read_history
from viru_operator.policy import Policy
from viru_operator.solving import off_the_loop
from viru_operator.source import Source

_SLICE_SECONDS = 0.02


class HistoryReader:
    def __init__(self, api: Api) -> None:
        self._api, self.backlog = api, Backlog()
        self._turn = asyncio.Lock()

    async def learn(
        self, source: Source, policy: Policy, settings: Settings, time: int
    ) -> Controller:
        """Teach a new controller `spec.history`, up to the step before `time`."""
        controller, count = Controller(settings), history_steps(policy, time)
        await self._rehearse(controller, source, policy, time, count, in_background=True)
        return controller

    async def fill(
        self, controller: Controller, source: Source, policy: Policy, time: int, count: int
    ) -> None:
        """Rehearse the `count` steps before `time`, without waiting for whole histories."""
        await self._rehearse(controller, source, policy, time, count, in_background=False)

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
                # A backlog can last for hours. It gets half a core, or a tenth during a rush.
                if in_background and self.backlog.waiting:
                    rest = 9 if self._api.is_crowded else 1
                    await asyncio.sleep(rest * (perf_counter() - began))


def _rehearse_a_slice(controller: Controller, samples: Iterator[tuple[int, float, bool]]) -> bool:
    """Tell whether the samples are used up."""
    end = perf_counter() + _SLICE_SECONDS
    for step, demand, partial in samples:
        controller.rehearse(step, demand, partial=partial)
        if perf_counter() > end:
            return False
    return True
