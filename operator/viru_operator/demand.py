"""A policy's demand in replicas: the most that any of its queries needs.

While only some of the queries answer, the result is a lower bound, and is marked partial.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from viru.demand.prometheus import DemandError, History, Prometheus
from viru.spec.policy import DemandQuery


@dataclass(frozen=True)
class Reading:
    replicas: float | None
    problem: DemandError | None

    @property
    def partial(self) -> bool:
        return self.replicas is not None and self.problem is not None


def read_demand(prometheus: Prometheus, queries: Sequence[DemandQuery], time: int) -> Reading:
    needs, problems = [], []
    for index, entry in enumerate(queries):
        try:
            sample = prometheus.sample(entry.query, time, if_empty=_if_empty(entry))
            needs.append(sample.value / entry.capacity_per_replica)
            if sample.partial:
                raise DemandError("PartialData", "the reply carries warnings")
        except DemandError as error:
            problems.append(DemandError(error.reason, f"spec.replicas.demand[{index}]: {error}"))
    return Reading(max(needs, default=None), problems[0] if problems else None)


def read_history(
    prometheus: Prometheus, queries: Sequence[DemandQuery], start: int, step: int, count: int
) -> History:
    needs, partial = np.full(count, np.nan), np.zeros(count, bool)
    for entry in queries:
        past = prometheus.history(entry.query, start, step, count, if_empty=_if_empty(entry))
        needs = np.fmax(needs, past.values / entry.capacity_per_replica)
        partial |= past.partial | np.isnan(past.values)
    return History(needs, partial)


def _if_empty(entry: DemandQuery) -> float | None:
    return 0.0 if entry.on_empty == "Zero" else None
