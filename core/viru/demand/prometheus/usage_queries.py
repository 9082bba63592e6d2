"""The default PromQL of a policy's `resources`: what the busiest of its pods uses."""

from viru.demand.prometheus.clusters import BY_CLUSTER, ClusterLabels
from viru.demand.prometheus.cpu_queries import (
    CPU_PERIODS,
    CPU_REQUESTS,
    CPU_SECONDS,
    LONG_WINDOW,
    NOTHING_KNOWN,
    SHORT_WINDOW,
    THROTTLED_PERIODS,
    Regularities,
)
from viru.demand.prometheus.pods import Pods
from viru.spec.policy import PolicySpec
from viru.spec.resources import Container
from viru.spec.units import seconds

# The HPA controller sets a pod's CPU aside for as long.
_SETTLING_SECONDS = 300


def usage_queries(
    spec: PolicySpec, namespace: str, container: Container, cluster: ClusterLabels
) -> tuple[str | None, ...]:
    """Return the queries for a container's CPU, its memory and its throttling, where they apply."""
    pods = Pods(namespace, spec.target_ref, cluster)
    cpu, memory, name = container.cpu, container.memory, container.name
    window = max(int(seconds(spec.interval)), SHORT_WINDOW)
    return (
        (cpu.query or busiest_cpu(pods, name, window)) if cpu else None,
        (memory.query or peak_memory(pods, name, window)) if memory else None,
        throttled_share(pods, name, window) if cpu else None,
    )


def busiest_cpu(
    pods: Pods, container: str, window: int, known: Regularities = NOTHING_KNOWN
) -> str:
    """Cores, over `window` seconds, leaving out containers that have just started."""
    return _highest(pods, _settled_rate(pods, CPU_SECONDS, container, window, known), window)


def throttled_share(pods: Pods, container: str, window: int) -> str:
    """The share of its CPU periods in which the worst-off container met its limit."""
    throttled, periods = (
        _settled_rate(pods, counter, container, window, NOTHING_KNOWN)
        for counter in (THROTTLED_PERIODS, CPU_PERIODS)
    )
    return _highest(pods, f"({throttled}) / (({periods}) > 0)", window)


def peak_memory(pods: Pods, container: str, window: int) -> str:
    """Bytes. Starting containers count, since they can be killed as well."""
    used = pods.container_series("container_memory_working_set_bytes", container)
    return _highest(pods, f"max_over_time({used}[{window}s])", window)


def mean_request(pods: Pods, container: str, resource: str) -> str:
    """Cores or bytes, from kube-state-metrics. A sidecar can be an init container."""
    asked = (
        pods.series(metric, f'container="{container}"', f'resource="{resource}"')
        for metric in (CPU_REQUESTS, "kube_pod_init_container_resource_requests")
    )
    return f"avg({pods.without_neighbours(' or '.join(asked))})"


def _highest(pods: Pods, expression: str, window: int) -> str:
    return f"max {BY_CLUSTER} ({pods.without_neighbours(expression, window)})"


def _settled_rate(
    pods: Pods, counter: str, container: str, window: int, known: Regularities
) -> str:
    series = pods.container_series(counter, container)

    def over(span: int) -> str:
        age = max(_SETTLING_SECONDS, span + _SETTLING_SECONDS // 2)
        old = f"{known.slope(f'{series}[{span}s]')} and count_over_time({series}[5m] offset {age}s)"
        return old if known.never_resets else f"{old} unless resets({series}[{age}s]) > 0"

    # With scrapes a minute apart, a short window often holds only one.
    return over(window) if window >= LONG_WINDOW else f"({over(window)}) or ({over(LONG_WINDOW)})"
