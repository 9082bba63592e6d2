"""Demand from the CPU that a workload's pods use.

It is the mean use of the pods that are past their start-up, times the number of Ready pods, and
never less than what those pods used in all.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from viru.decide.arrays import Bools, Floats
from viru.demand.prometheus.client import Prometheus
from viru.demand.prometheus.cpu_queries import (
    CLIPPED_SHARE,
    CPU_REQUESTS,
    CPU_SECONDS,
    LONG_WINDOW,
    SAMPLES_FOR_SHORT_WINDOW,
    SHORT_WINDOW,
    CpuQueries,
)
from viru.demand.prometheus.replies import partial_data, sample_in
from viru.demand.reasons import DataReason
from viru.demand.source import DemandError, History, HistoryRequest, Reading

# While every pod is fresh, a reading of more than this many times the last is taken for start-up.
_BELIEVABLE_RISE = 2
# These queries read every pod's samples, so a piece of history is shorter than usual.
_POINTS = 2500
_USUAL_QUERIES = 7


class _Answers(Protocol):
    """Gives each query's value at every step in question, or NaN."""

    async def __call__(self, *queries: str) -> list[Floats]: ...


@dataclass(frozen=True, eq=False)
class _Estimate:
    """The workload's CPU at each step."""

    cores: Floats
    incomplete: Bools
    """Some pods could be neither measured nor counted, so `cores` is a lower bound, or NaN."""
    counted: Bools
    """kube-state-metrics tells how many pods are Ready."""
    throttled: Bools


@dataclass(frozen=True)
class CpuSource:
    """A `demand` entry with `cpu`."""

    prometheus: Prometheus
    queries: CpuQueries
    capacity: Callable[[], Awaitable[float]]
    """Gives the cores that one replica can use."""
    if_empty: float | None = None

    async def now(self, time: int) -> Reading:
        ask = _AnswersAt(self.prometheus, time)
        (samples,) = await ask(self.queries.samples())
        if np.isnan(samples[0]):
            if self.if_empty is None:
                raise no_cpu_series(self.queries)
            return Reading(self.if_empty, ask.problem)
        queries = self._for_scrapes(samples[0])
        found = await _estimate(ask, queries, samples > 0)
        cores, problem = found.cores.item(), ask.problem
        if found.incomplete[0]:
            problem = _pods_starting(queries, counted=found.counted.item())
            if found.counted[0]:
                cores = np.fmax(cores, await self._from_fresh_pods(queries, time)).item()
            if np.isnan(cores):
                raise problem
        return Reading(cores / await self.capacity(), problem, saturated=found.throttled.item())

    async def between(self, request: HistoryRequest) -> History:
        past, ask = History.unknown(request.count), _AnswersBetween(self.prometheus, request)
        survey = await self.prometheus.between(self.queries.samples(), ask.request, _POINTS)
        samples = survey.values(if_empty=self.if_empty if request.heeds_on_empty else None)
        past.several, past.values[samples == 0] = survey.several, 0
        if (scraped := samples > 0).any():
            queries = self._for_scrapes(float(np.percentile(samples[scraped], 10)))
            found = await _estimate(ask, queries, scraped)
            known = scraped & ~found.incomplete
            past.values[known] = found.cores[known] / await self.capacity()
            past.saturated[:] = known & found.throttled
            past.doubts[DataReason.PodsStarting] = int((scraped & ~known).sum())
        past.partial[:] = ask.partial | survey.partial
        past.doubts[DataReason.PartialData] = int(past.partial.sum())
        return past

    def _for_scrapes(self, samples: float) -> CpuQueries:
        is_frequent = samples >= SAMPLES_FOR_SHORT_WINDOW
        return replace(self.queries, window=SHORT_WINDOW if is_frequent else LONG_WINDOW)

    async def _from_fresh_pods(self, queries: CpuQueries, time: int) -> float:
        """A fast rollout leaves only fresh pods. Believe them if the old used about as much."""
        ask = _AnswersAt(self.prometheus, time)
        least, ready = await ask(queries.fresh_least(), queries.pods.ready_count())
        if np.isnan(cores := (least * ready).item()):
            return np.nan
        earlier = _AnswersAt(self.prometheus, time - queries.warm_age - queries.window // 2)
        before = await _estimate(earlier, queries, np.ones(1, bool))
        return cores if cores <= _BELIEVABLE_RISE * before.cores.item() else np.nan


async def _estimate(ask: _Answers, queries: CpuQueries, scraped: Bools) -> _Estimate:
    """Work out the cores, and ask the rarer queries only if a scraped step needs them."""
    settled, serving, measured, throttled = await ask(
        queries.settled_mean(),
        # Counted over the window of the mean, or a scale-up would read as a rise in demand.
        queries.pods.ready_count(queries.window),
        queries.measured_total(),
        queries.throttled_share(),
    )
    cores, counted = settled * serving, ~np.isnan(serving)
    if (cores > 1.01 * measured).any():
        # After a scale-down the product of two means reads high, and no pod needs making up for.
        ready, young = await ask(
            queries.pods.ready_count(), queries.younger_count(queries.settled_age)
        )
        cores = np.where((ready < serving) & np.isnan(young) & (measured > 0), measured, cores)
    if (scraped & counted & np.isnan(cores)).any():
        warm, ready = await ask(queries.warm_mean(), queries.pods.ready_count(queries.window // 2))
        cores = np.where(np.isnan(cores), warm * ready, cores)
    if (scraped & ~counted).any():
        total, starting = await ask(
            queries.measured_total(with_warm=True), queries.younger_count(queries.warm_age)
        )
        measured = np.where(counted, measured, total)
        cores = np.where(~counted & np.isnan(starting), total, cores)
    # With exactly half of the pods at their limit, the order of the server's sum must not decide.
    is_throttled = throttled > CLIPPED_SHARE + 1e-9
    return _Estimate(np.fmax(cores, measured), np.isnan(cores), counted, is_throttled)


class _AnswersAt:
    """`_Answers` for one moment. The queries go together, since a pass waits for them."""

    def __init__(self, prometheus: Prometheus, time: int) -> None:
        self._prometheus, self._time = prometheus, time
        self.problem: DemandError | None = None

    async def __call__(self, *queries: str) -> list[Floats]:
        asked = [asyncio.create_task(self._prometheus.instant(one, self._time)) for one in queries]
        try:
            replies = await asyncio.gather(*asked)
        finally:
            for task in asked:
                task.cancel()
        if any(reply.partial for reply in replies):
            self.problem = partial_data()
        return [np.array([sample_in(reply, if_empty=np.nan)]) for reply in replies]


class _AnswersBetween:
    """`_Answers` for a range. The queries go one by one, since each is heavy."""

    def __init__(self, prometheus: Prometheus, request: HistoryRequest) -> None:
        self._prometheus, self._advance = prometheus, request.advance
        self._unreported = float(request.count)
        self.request = replace(request, advance=self._report)
        self.partial = np.zeros(request.count, bool)

    async def __call__(self, *queries: str) -> list[Floats]:
        found = [await self._prometheus.between(one, self.request, _POINTS) for one in queries]
        for samples in found:
            self.partial |= samples.partial
        return [samples.values() for samples in found]

    def _report(self, steps: float) -> None:
        self._advance(done := min(steps / _USUAL_QUERIES, self._unreported))
        self._unreported -= done


async def recorded_request(
    prometheus: Prometheus, queries: CpuQueries, request: HistoryRequest
) -> float:
    """Return the pods' latest CPU request in a range, for a caller that cannot see the pods."""
    end = request.start + (request.count - 1) * request.step
    step = max(request.count // 200, 1) * request.step
    count = (end - request.start) // step + 1
    coarse = HistoryRequest(end - (count - 1) * step, step, count)
    found = (await prometheus.between(queries.request(), coarse)).values()
    with contextlib.suppress(IndexError):
        return float(found[~np.isnan(found)][-1])
    message = f"Prometheus lacks {CPU_SECONDS} or {CPU_REQUESTS} for these pods' containers"
    raise DemandError(DataReason.NoCpuRequest, message)


def no_cpu_series(queries: CpuQueries) -> DemandError:
    workload = queries.pods.workload
    whose = f"container {queries.container} in " if queries.container else ""
    labelled = " with the cluster's labels" if queries.pods.cluster.labels else ""
    message = (
        f"Prometheus has no {CPU_SECONDS}{labelled} for {whose}the pods of {workload.kind} "
        f"{workload.name}; it must scrape cAdvisor"
    )
    return DemandError(DataReason.NoData, message)


def _pods_starting(queries: CpuQueries, *, counted: bool) -> DemandError:
    message = "no pod has been Ready and scraped for long enough to tell demand from start-up"
    if not counted:
        message = (
            f"a pod counts only after {queries.warm_age} s of samples, since Prometheus has "
            f"neither kube_pod_status_ready nor {queries.pods.ready_metric} for this workload"
        )
    return DemandError(DataReason.PodsStarting, message)
