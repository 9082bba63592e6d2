"""Read one workload's past with the queries that its policy would send, one query at a time."""

import numpy as np

from viru.decide.arrays import Floats
from viru.demand.prometheus import usage_queries
from viru.demand.prometheus.client import Prometheus
from viru.demand.prometheus.cpu_queries import (
    CLIPPED_SHARE,
    CPU_SECONDS,
    NOTHING_KNOWN,
    SHORT_WINDOW,
)
from viru.demand.prometheus.pods import Pods
from viru.demand.source import HistoryRequest
from viru.demand.sources import demand_sources
from viru.scan.money import Prices
from viru.scan.past import ContainerPast, ReplicaPast
from viru.scan.resize import main_container
from viru.scan.workload import Autoscaler, CannotTell, Container, Workload
from viru.spec.policy import DemandEntry
from viru_operator.plugin.scan.shortcuts import Surveyed

_WORKING_SET = "container_memory_working_set_bytes"


async def read(
    prometheus: Prometheus, workload: Workload, request: HistoryRequest, prices: Prices
) -> ReplicaPast | ContainerPast:
    pods = Pods(workload.namespace, workload.ref, prometheus.cluster)
    server = await Surveyed.of_workload(prometheus, pods, request)
    if workload.autoscaler:
        return await _of_replicas(server, workload.autoscaler, request)
    is_set_by_vpa = bool(workload.vpa and workload.vpa.is_active)
    return await _of_container(server, main_container(workload, prices), request, is_set_by_vpa)


def no_series(metric: str) -> CannotTell:
    return CannotTell(
        f"Prometheus has no {metric} for its pods.",
        "Have Prometheus scrape the kubelets' cAdvisor, with the labels namespace, pod and "
        "container, or give --prometheus one that does.",
    )


async def _of_replicas(
    server: Surveyed, scaler: Autoscaler, request: HistoryRequest
) -> ReplicaPast:
    loads, throttled = [], np.zeros(request.count, bool)
    for measure in scaler.measures:
        if measure.metric.is_cpu:
            await server.survey_cpu(measure.metric.container, request)
        # With a capacity of 1, demand is in the measure's own unit.
        entry = DemandEntry.model_validate(measure.entry | {"capacityPerReplica": 1})
        past = await demand_sources(server, [entry], server.pods)[0].between(request)
        if past.several:
            raise past.several
        if np.isnan(past.values).all():
            if entry.cpu:
                raise no_series(CPU_SECONDS)
            raise CannotTell(
                "Its query returns no data from this Prometheus.",
                "Give --prometheus the server that its trigger names.",
            )
        loads.append(past.values)
        throttled |= past.saturated
    requested = await _values(server, server.pods.requested_count(), request)
    ready = await _values(server, server.pods.ready_count(), request)
    together = np.column_stack(loads)
    return ReplicaPast(request.start, together, throttled, server.partial, requested, ready)


async def _of_container(
    server: Surveyed, container: Container, request: HistoryRequest, is_set_by_vpa: bool
) -> ContainerPast:
    loads, requests = np.full((2, request.count, 2), np.nan)
    own = server.pods, container.name, SHORT_WINDOW
    known = await server.regularities(container.name, request) if container.cpu else NOTHING_KNOWN
    kinds = (
        ("cpu", CPU_SECONDS, usage_queries.busiest_cpu(*own, known)),
        ("memory", _WORKING_SET, usage_queries.peak_memory(*own)),
    )
    for column, (resource, metric, query) in enumerate(kinds):
        if getattr(container, resource):
            loads[:, column] = await _values(server, query, request)
            if np.isnan(loads[:, column]).all():
                raise no_series(metric)
            if is_set_by_vpa:
                query = usage_queries.mean_request(server.pods, container.name, resource)
                requests[:, column] = await _values(server, query, request)
    throttled = np.zeros(request.count, bool)
    if container.cpu and server.was_throttled:
        shares = await _values(server, usage_queries.throttled_share(*own), request)
        throttled = shares > CLIPPED_SHARE
    return ContainerPast(request.start, loads, throttled, server.partial, requests)


async def _values(server: Prometheus, query: str, request: HistoryRequest) -> Floats:
    samples = await server.between(query, request)
    if samples.several:
        raise samples.several
    return samples.values()
