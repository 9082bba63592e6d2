"""The metrics about the process itself. Those about each policy are in `policy_metrics`."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

LEADER = Gauge("viru_leader", "1 while this process may write.", registry=REGISTRY)
HISTORY_BACKLOG = Gauge(
    "viru_history_backlog", "Policies whose history is being read, or waits.", registry=REGISTRY
)
WRITES = Counter(
    "viru_writes", "Writes to the API server.", ["resource", "result"], registry=REGISTRY
)
LAG_SECONDS = Histogram(
    "viru_pass_lag_seconds",
    "From when a pass was due until it ended.",
    buckets=(0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 5, 10, 30, 60),
    registry=REGISTRY,
)
DECISION_SECONDS = Histogram(
    "viru_decision_seconds",
    "The time to learn from a sample and decide, with any refit and solve.",
    buckets=(0.0002, 0.001, 0.005, 0.02, 0.1, 0.5),
    registry=REGISTRY,
)

for _resource in ("scale", "resize", "status", "checkpoint", "event"):
    for _result in ("done", "failed"):
        WRITES.labels(_resource, _result)
