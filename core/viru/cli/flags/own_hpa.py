"""The flags that describe the HPA that a user runs today."""

import argparse
import contextlib
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from viru.baselines.hpa import Hpa
from viru.baselines.hpa_spec import DEFAULT_UTILIZATION, HpaSpec, Metric, Target
from viru.cli import manifests
from viru.cli.command import checked
from viru.cli.flags.history import HistorySource
from viru.demand.cpu_request import mean_cpu_request
from viru.errors import InputError
from viru.replay.scenario import Scenario
from viru.spec.policy import CpuDemand, DemandEntry

# A capacity further than this factor from a pod's CPU request is taken to be in another unit,
# unless the policy says that the trace is CPU.
_CORES_WITHIN = 10


def add_hpa_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the HPA to compare with")
    source = group.add_mutually_exclusive_group()
    source.add_argument(
        "--hpa",
        type=Path,
        metavar="FILE",
        help="your own HPA or ScaledObject, from kubectl get -o yaml",
    )
    source.add_argument(
        "--hpa-target", type=checked(_utilization), metavar="70%",
        help=f"or just its target share of capacity (default: {DEFAULT_UTILIZATION}%%)",
    )  # fmt: skip
    group.add_argument(
        "--hpa-metric",
        metavar="NAME",
        help="which metric, or whose container, the trace is, if it has several",
    )


def _utilization(text: str) -> float:
    if not re.fullmatch("[1-9][0-9]{0,2}%", text):
        raise ValueError("must be a whole percentage, such as 70%")
    return int(text[:-1]) / 100


@dataclass(frozen=True)
class OwnHpa:
    """An HPA from the user's manifest, with those of its metrics that are to be replayed."""

    path: Path
    spec: HpaSpec
    metrics: list[Metric]
    namespace: str | None = None
    pod: dict[str, object] | None = None
    """The workload's pod template, if the file holds that too and a CPU target needs it."""

    @classmethod
    def read(cls, path: Path, metric: str | None, *, from_prometheus: bool = False) -> Self:
        """Several metrics can be replayed only `from_prometheus`, which holds each of them."""
        objects = manifests.read_all([path])
        found = manifests.autoscalers_in(objects)
        if len(hpas := manifests.of_kind(objects, *manifests.HPA_KIND)) == 1:
            if len(found) == 1 and found != hpas:
                # The ScaledObject that made it knows its queries, but only of some triggers.
                with contextlib.suppress(InputError):
                    return cls._of(found[0], objects, path, metric, from_prometheus)
            found = hpas
        if len(found) != 1:
            raise InputError(
                f"{path}: expected one autoscaling HorizontalPodAutoscaler or ScaledObject, "
                f"but found {len(found)}"
            )
        return cls._of(found[0], objects, path, metric, from_prometheus)

    @classmethod
    def _of(
        cls,
        autoscaler: dict[str, Any],
        objects: list[dict[str, Any]],
        path: Path,
        metric: str | None,
        from_prometheus: bool,
    ) -> Self:
        spec = manifests.hpa_spec_of(autoscaler, str(path))
        chosen = [entry for entry in spec.metrics if metric in (None, *_names(entry))]
        if len(chosen) != 1 and not (chosen and from_prometheus and _can_read_all(chosen)):
            raise _must_pick_one(path, spec)
        if spec.min_replicas > spec.max_replicas:
            raise InputError(f"{path}: minReplicas must not be above maxReplicas")
        if not all(one.target.average_utilization or one.target.average_value for one in chosen):
            raise InputError(
                f"{path}: only a target of averageUtilization or averageValue can be replayed, "
                "since any other depends on the replicas that ran"
            )
        namespace, pod = manifests.metadata_of(autoscaler, "namespace"), None
        if any(map(_is_share_of_request, chosen)):
            with contextlib.suppress(InputError):  # the target then stays a share of the capacity
                pod = manifests.scaled_pod_template(objects, spec, namespace, str(path))
        return cls(path, spec, chosen, namespace, pod)

    @property
    def target(self) -> Target:
        """That of the metric which the trace holds."""
        return self.metrics[0].target

    def guess_capacity(self, peak: float) -> tuple[float, str]:
        """Return a capacity that suits this HPA, and what that assumes."""
        if value := self.target.average_value:
            assumed = f"the HPA's averageValue is {DEFAULT_UTILIZATION}% of capacity"
            return value * 100 / DEFAULT_UTILIZATION, assumed
        capacity = peak / self.spec.max_replicas / ((self.target.average_utilization or 0) / 100)
        return float(f"{capacity:.3g}") or 1.0, "the HPA just reaches maxReplicas at the peak"

    def simulated(self, capacity: float, *, in_cores: bool = False) -> Hpa:
        """Return the HPA that scales on the trace. `in_cores` is set if that is known to be CPU."""
        spec, share = self.spec, (self.target.average_utilization or 0) / 100
        if value := self.target.average_value:
            share = value / capacity
        elif request := self._request_behind_trace(capacity, in_cores):
            share *= request / capacity
        share = max(share, sys.float_info.min)  # a division may have rounded it to zero
        return Hpa(share, max(spec.min_replicas, 1), spec.max_replicas, spec.behavior)

    def for_scenario(self, scenario: Scenario, source: HistorySource | None) -> tuple[Hpa, str]:
        """Return the simulated HPA, and what it assumes. It reads its own metrics if it can."""
        in_cores = bool(scenario.spec.replica_rules.demand[0].cpu)
        hpa, capacity = self.simulated(scenario.capacity, in_cores=in_cores), scenario.capacity
        if source and (own := self._on_own_metrics(hpa, scenario, source)):
            return own
        if len(self.metrics) > 1:
            raise _must_pick_one(self.path, self.spec)
        if request := self._request_behind_trace(capacity, in_cores):
            return hpa, f"The trace is taken as cores, and the HPA's pods request {request:g}."
        if self.target.average_value:
            return hpa, f"The trace is taken as the HPA's metric, {self.metrics[0].name}."
        return hpa, (
            "The HPA's target is taken as a share of the capacity. If the trace is in cores, put "
            "the workload in the --hpa file too, and it is a share of the pods' request."
        )

    def _on_own_metrics(
        self, hpa: Hpa, scenario: Scenario, source: HistorySource
    ) -> tuple[Hpa, str] | None:
        """Return None if Prometheus does not hold them all."""
        if not _can_read_all(self.metrics):
            return None
        entries = [self._as_demand(metric, scenario, source) for metric in self.metrics]
        known = [entry for entry in entries if entry]
        load = source.highest_of(known, scenario) if len(known) == len(entries) else None
        if load is None:
            return None
        demand = scenario.demand
        both = (demand > 0) & (load > 0)
        share = float(np.median(demand[both] / load[both])) if both.any() else hpa.target
        aims = ", ".join(
            f"{entry.capacity_per_replica:g} {'cores' if entry.cpu else f'of {metric.name}'}"
            for metric, entry in zip(self.metrics, known, strict=True)
        )
        note = f"The HPA scales on its own metrics, and aims at {aims} for each pod."
        return replace(hpa, target=share, own_load=load), note

    def _as_demand(
        self, metric: Metric, scenario: Scenario, source: HistorySource
    ) -> DemandEntry | None:
        """Return an entry whose capacity is the metric's target, if that is known."""
        target = metric.target.average_value
        if metric.query:
            return DemandEntry.model_construct(query=metric.query, capacity_per_replica=target)
        if not target:
            # Prometheus knows of injected sidecars, and the template does not.
            request = source.cpu_request(scenario, metric.container) or self._request(metric)
            if not request:
                return None
            target = request * (metric.target.average_utilization or 0) / 100
        cpu = CpuDemand.model_construct(container=metric.container)
        return DemandEntry.model_construct(cpu=cpu, capacity_per_replica=target)

    def _request(self, metric: Metric) -> float | None:
        if self.pod and _is_share_of_request(metric):
            with contextlib.suppress(ValueError):
                return mean_cpu_request([self.pod], metric.container)
        return None

    def _request_behind_trace(self, capacity: float, in_cores: bool) -> float | None:
        """Return the pods' CPU request, if the trace is CPU and the target a share of that."""
        request = self._request(self.metrics[0])
        is_near = request and 1 / _CORES_WITHIN <= capacity / request <= _CORES_WITHIN
        return request if in_cores or is_near else None


def _is_share_of_request(metric: Metric) -> bool:
    return metric.is_cpu and not metric.target.average_value


def _can_read_all(metrics: list[Metric]) -> bool:
    return all(metric.is_cpu or metric.query for metric in metrics)


def _must_pick_one(path: Path, spec: HpaSpec) -> InputError:
    names = ", ".join(repr(_shortest_name(entry, spec)) for entry in spec.metrics)
    return InputError(f"{path}: a trace is one series, so --hpa-metric must pick one of {names}")


def _names(metric: Metric) -> list[str]:
    """What --hpa-metric may call a metric, from the shortest."""
    own = [metric.container, f"{metric.container}/{metric.name}"] if metric.container else []
    return [metric.name, *(own or [f"pod/{metric.name}"])]


def _shortest_name(metric: Metric, spec: HpaSpec) -> str:
    taken = {name for other in spec.metrics if other is not metric for name in _names(other)}
    return next((name for name in _names(metric) if name not in taken), metric.name)
