"""Each policy's figures as metrics, made at the scrape. An unknown figure has no series."""

import time
from collections.abc import Callable, Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from viru.spec.status import PolicyStatus
from viru.spec.units import seconds
from viru_operator.reconciler import Reconciler

_LABELS = ("namespace", "policy")
_FIGURES: dict[str, tuple[str, Callable[[PolicyStatus], float | None]]] = {
    "viru_demand_replicas": ("Demand, in replicas.", lambda status: status.demand),
    "viru_current_replicas": ("The workload's size.", lambda status: status.current_replicas),
    "viru_recommended_replicas": (
        "The size that viru chose.",
        lambda status: status.recommended_replicas,
    ),
    "viru_change_cost_seconds": (
        "The price of a change, as the time for which one replica would idle.",
        lambda status: seconds(status.changes.cost) if status.changes else None,
    ),
    "viru_changes_per_day": (
        "Changes a day, over up to 7 days.",
        lambda status: status.changes.observed_per_day if status.changes else None,
    ),
    "viru_shortfall_ratio": (
        "The share of intervals with demand above the ready replicas, over up to 7 days.",
        lambda status: status.shortfall.observed if status.shortfall else None,
    ),
}


class PolicyMetrics(Collector):
    def __init__(self, reconcilers: Sequence[Reconciler]) -> None:
        self._policies = [
            ([one.policy.namespace, one.policy.name], one.reporter.status, one.data_time)
            for one in reconcilers
            if one.reporter
        ]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, read) in _FIGURES.items():
            family = GaugeMetricFamily(name, meaning, labels=_LABELS)
            for labels, status, _ in self._policies:
                if (value := read(status)) is not None:
                    family.add_metric(labels, value)
            yield family

        ages = GaugeMetricFamily(
            "viru_data_age_seconds", "The age of the last whole demand.", labels=_LABELS
        )
        conditions = GaugeMetricFamily(
            "viru_condition", "1 if True, 0 if False.", labels=(*_LABELS, "type", "reason")
        )
        for labels, status, data_time in self._policies:
            if data_time is not None:
                ages.add_metric(labels, time.time() - data_time)
            for found in status.conditions:
                if found.status != "Unknown":
                    conditions.add_metric(
                        [*labels, found.type, found.reason], found.status == "True"
                    )
        yield from (ages, conditions)
