"""Leave out the parts of viru's queries that a workload's history is known not to need.

The operator's queries must be right whatever comes next. The past can be surveyed first, at a
step of a day, and the answers then stay the same at a fraction of the work.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from viru.decide.arrays import Bools
from viru.demand.prometheus.client import MOST_POINTS, Prometheus
from viru.demand.prometheus.cpu_queries import (
    CPU_SECONDS,
    LONG_WINDOW,
    SHORT_WINDOW,
    THROTTLED_PERIODS,
    CpuQueries,
    Regularities,
)
from viru.demand.prometheus.pods import Pods
from viru.demand.prometheus.replies import RangeSamples, TooMuchData
from viru.demand.source import HistoryRequest
from viru.spec.units import DAY

_WINDOWS = (SHORT_WINDOW, LONG_WINDOW)
# Surveys overlap by more than any query looks back.
_SURVEYED = DAY + 3600
_STEPS_WORTH_A_QUERY, _MOST_GAPS = 200, 8
# Its window holds one sample, and never none, since surveys are asked on whole minutes.
_SLOPE_OF_ONE_SAMPLE = "deriv(vector(1)[30s:1m])"


class _PodsAlone(Pods):
    """No other workload has had a pod with a name like theirs."""

    def without_neighbours(self, expression: str, window: int = 0) -> str:
        return expression


@dataclass(frozen=True, eq=False)
class Surveyed(Prometheus):
    """A server, for one workload over one range."""

    pods: Pods = field(kw_only=True)
    was_throttled: bool = field(kw_only=True)
    _gauges: frozenset[str] = field(kw_only=True)
    """They are so light that a range needs no smaller pieces."""
    _known: dict[str, RangeSamples] = field(default_factory=dict, kw_only=True)
    _same: dict[str, str] = field(default_factory=dict, kw_only=True)
    """For a query, a cheaper one with the same answer."""
    _same_where_found: dict[str, str] = field(default_factory=dict, kw_only=True)
    """Likewise, but it may have gaps that the whole query would fill."""

    @classmethod
    async def of_workload(cls, server: Prometheus, pods: Pods, request: HistoryRequest) -> Self:
        if not await _is_ever_found(server, pods.neighbours(_SURVEYED), request):
            pods = _PodsAlone(pods.namespace, pods.workload, pods.cluster)
        throttled = f"increase({pods.container_series(THROTTLED_PERIODS, None)}[{_SURVEYED}s]) > 0"
        was_throttled = await _is_ever_found(server, throttled, request)
        # A count of Ready pods is its gauge wherever that exists. Its fallbacks cost far more.
        windows = {0, *_WINDOWS, *(window // 2 for window in _WINDOWS)}
        gauges = {pods.ready_count(one): pods.ready_gauge(one) for one in windows}
        inherited = {one.name: getattr(server, one.name) for one in fields(server)}
        return cls(
            **inherited,
            pods=pods,
            was_throttled=was_throttled,
            _same_where_found=gauges,
            _gauges=frozenset(gauges.values()),
        )

    @property
    def partial(self) -> Bools:
        """The steps for which any answer so far may lack data."""
        return np.asarray(np.any([samples.partial for samples in self._known.values()], axis=0))

    async def survey_cpu(self, container: str | None, request: HistoryRequest) -> None:
        """Prepare for the queries of a `demand` entry with `cpu`."""
        known = await self.regularities(container, request)
        for window in _WINDOWS:
            whole = CpuQueries(self.pods, container, window)
            cheap = replace(whole, known=known)
            self._same_where_found[whole.settled_mean()] = cheap.settled_mean()
            self._same[whole.measured_total()] = cheap.measured_total()
            for age in (whole.warm_age, whole.settled_age):
                self._same[whole.younger_count(age)] = cheap.younger_count(age)
            if not self.was_throttled:
                self._known[whole.throttled_share()] = RangeSamples(request)

    async def regularities(self, container: str | None, request: HistoryRequest) -> Regularities:
        used = f"{self.pods.container_series(CPU_SECONDS, container)}[{_SURVEYED}s]"
        resets, several, lone_slope = [
            await _is_ever_found(self, query, request)
            for query in (
                f"resets({used}) > 0",
                f"count by (pod) (count_over_time({used})) > 1",
                _SLOPE_OF_ONE_SAMPLE,
            )
        ]
        return Regularities(not resets, not several, not lone_slope, never_late=True)

    async def between(
        self, query: str, request: HistoryRequest, points: int = MOST_POINTS
    ) -> RangeSamples:
        """Each query is sent once."""
        if query not in self._known:
            cheap = self._same_where_found.get(query) or self._same.get(query, query)
            is_gauge = cheap in self._gauges
            samples = await super().between(cheap, request, MOST_POINTS if is_gauge else points)
            for gap in _gaps(samples.is_empty) if query in self._same_where_found else ():
                part = HistoryRequest(
                    request.start + gap.start * request.step, request.step, len(gap)
                )
                samples.replace_from(gap.start, await super().between(query, part, points))
            self._known[query] = samples
        return self._known[query]


async def _is_ever_found(server: Prometheus, query: str, request: HistoryRequest) -> bool:
    """Ask once a day. A refusal, or an answer that may lack data, rules nothing out."""
    days = -(-request.count * request.step // DAY)
    end = request.start + (request.count - 1) * request.step
    daily = HistoryRequest(end - (days - 1) * DAY, DAY, days)
    try:
        samples = await Prometheus.between(server, f"count({query})", daily)
    except TooMuchData:
        return True
    return bool((samples.values() > 0).any() or samples.partial.any())


def _gaps(is_empty: Bools) -> list[range]:
    """Return a few ranges that hold every empty step, split where those lie furthest apart."""
    empty = np.flatnonzero(is_empty)
    widest = np.sort(np.argsort(distances := np.diff(empty))[1 - _MOST_GAPS :])
    runs = np.split(empty, widest[distances[widest] > _STEPS_WORTH_A_QUERY] + 1)
    return [range(run[0], run[-1] + 1) for run in runs if len(run)]
