"""PromQL for the CPU that a workload's pods use together. `cpu_source` combines the answers.

A pod burns CPU while it starts, and that is no demand. So pods are measured by their age:

- settled: the whole window lies after its start-up.
- warm: at least its last two samples do.
- fresh: it is Ready, but may still be starting.

cAdvisor's series are enough. Those of kube-state-metrics only ever leave pods out, or count them.
"""

from dataclasses import dataclass
from functools import cached_property

from viru.demand.prometheus.clusters import BY_CLUSTER
from viru.demand.prometheus.pods import Pods

CPU_SECONDS = "container_cpu_usage_seconds_total"
CPU_PERIODS = "container_cpu_cfs_periods_total"
THROTTLED_PERIODS = "container_cpu_cfs_throttled_periods_total"
CPU_REQUESTS = "kube_pod_container_resource_requests"

# A window needs four scrapes: the short one serves for up to 30 s between them, the long for 60 s.
SHORT_WINDOW, LONG_WINDOW = 120, 240
SAMPLES_FOR_SHORT_WINDOW = 7
# A container that meets its limit in more of its periods than this wants more than it gets.
CLIPPED_SHARE = 0.5
_STARTUP_SECONDS = 120
_PERIODS_A_SECOND = 10


@dataclass(frozen=True)
class Regularities:
    """What is known of a range of the past. Each spares the server a part of a query."""

    never_resets: bool = False
    one_series_a_pod: bool = False
    slopes_need_two_samples: bool = False
    """VictoriaMetrics gives one for a single sample."""
    never_late: bool = False
    """At a step where all pods' samples are late after all, a query gives nothing."""

    def slope(self, span: str) -> str:
        """Return a counter's rate, which unlike rate() does not fade when its samples stop."""
        slope = f"deriv({span})" if self.never_resets else f"clamp_min(deriv({span}), 0)"
        return slope if self.slopes_need_two_samples else f"{slope} and count_over_time({span}) > 1"


NOTHING_KNOWN = Regularities()


@dataclass(frozen=True)
class CpuQueries:
    """The queries for one container of each pod or, with None, for all. CPU is in cores."""

    pods: Pods
    container: str | None
    window: int = LONG_WINDOW
    known: Regularities = NOTHING_KNOWN

    @property
    def warm_age(self) -> int:
        """Seconds from a container's first sample. Two scrapes take half a window at most."""
        return _STARTUP_SECONDS - 30 + self.window // 2

    @property
    def settled_age(self) -> int:
        return _STARTUP_SECONDS + self.window

    def samples(self) -> str:
        """How many samples a long window holds, for each cluster that has such pods."""
        counts = self.pods.without_neighbours(f"count_over_time({self._used}[{LONG_WINDOW}s])")
        return f"max {BY_CLUSTER} ({counts})"

    def settled_mean(self) -> str:
        """A slope, since the rate() of a pod that has just gone would fade, and lower the mean."""
        slopes = self.known.slope(f"{self._used}[{self.window}s]")
        settled = self._older(self._live(self._by_pod(slopes)), self.settled_age)
        return f"avg({self._own(self._ready_throughout(settled, self.window))})"

    def warm_mean(self) -> str:
        warm = self._older(self._latest_by_pod, self.warm_age)
        return f"avg({self._own(self._ready_throughout(warm, self.window // 2))})"

    def fresh_least(self) -> str:
        """The quietest pod that is not at its limit is the least likely to be still starting."""
        calm = f"{self._latest_by_pod} unless on (pod) ({self._is_throttled}) == 1"
        return f"min({self._own(self._ready_throughout(calm, self.window // 2))})"

    def measured_total(self, *, with_warm: bool = False) -> str:
        """What was really used, also by pods that have since gone or are no longer Ready."""
        # In VictoriaMetrics, the rate() of a pod that has gone does not fade.
        used = f"increase({self._used}[{self.window}s]) / {self.window}"
        rates = self._older(self._by_pod(used), self.settled_age)
        if with_warm:
            rates = f"({rates}) or ({self._older(self._latest_by_pod, self.warm_age)})"
        return f"sum({self._own(self._once_ready(rates, self.window))})"

    def younger_count(self, age: int) -> str:
        """How many containers have not reached this age, if any."""
        return f"count({self._own(self._younger(age))})"

    def throttled_share(self) -> str:
        """The share of a pod's CPU use that is by containers at their limit, on average.

        Going by use keeps a small sidecar with a tight limit from speaking for the pod.
        """
        used = _by_container(self._latest)
        shares = f"sum by (pod) ({used} * ({self._is_throttled})) / (sum by (pod) ({used}) > 0)"
        warm = self._older(self._live(shares), self.warm_age)
        return f"avg({self._own(self._once_ready(warm, self.window // 2))})"

    def request(self) -> str:
        """The mean request of the pods in which each running container has one."""
        running = _by_container(self._used)
        # Sidecars can be init containers that keep running.
        ordinary, init = (
            _by_container(self.pods.series(metric, 'resource="cpu"'))
            for metric in (CPU_REQUESTS, "kube_pod_init_container_resource_requests")
        )
        requests = f"({ordinary} or {init})"
        sums = (
            f"sum by (pod) ({requests} and {running}) unless on (pod) ({running} unless {requests})"
        )
        return f"avg({self._own(sums)}) > 0"

    @cached_property
    def _used(self) -> str:
        return self.pods.container_series(CPU_SECONDS, self.container)

    @property
    def _latest(self) -> str:
        return f"irate({self._used}[{self.window}s])"

    @property
    def _latest_by_pod(self) -> str:
        return self._live(self._by_pod(self._latest))

    @property
    def _is_throttled(self) -> str:
        """1 or 0 for each container with a limit. Idle periods are not counted, so add them."""
        throttled, periods = (
            _by_container(
                f"irate({self.pods.container_series(name, self.container)}[{self.window}s])"
            )
            for name in (THROTTLED_PERIODS, CPU_PERIODS)
        )
        return f"{throttled} / clamp_min({periods}, {_PERIODS_A_SECOND}) > bool {CLIPPED_SHARE}"

    def _live(self, by_pod: str) -> str:
        """cAdvisor's series outlive their pods. If no pod has a recent sample, all are just late.

        timestamp() would be plainer, but over a range it costs some servers 50 times as much.
        """
        recent, late = (
            f"count_over_time({self._used}[{span}s])" for span in (self.window // 2, self.window)
        )
        live = recent if self.known.never_late else f"{recent} or {late} unless on () {recent}"
        return f"({by_pod}) and on (pod) ({live})"

    def _younger(self, age: int) -> str:
        """A container that restarts is young again, whether or not its series is a new one."""
        new = f"count_over_time({self._used}[{self.window}s]) unless {self._existed(age)}"
        return new if self.known.never_resets else f"{new} or resets({self._used}[{age}s]) > 0"

    def _existed(self, ago: int) -> str:
        return f"count_over_time({self._used}[5m] offset {ago}s)"

    def _older(self, by_pod: str, age: int) -> str:
        if self.known.never_resets and self.known.one_series_a_pod:
            return f"({by_pod}) and on (pod) {self._existed(age)}"
        return f"({by_pod}) unless on (pod) ({self._younger(age)})"

    def _ready_throughout(self, by_pod: str, span: int) -> str:
        return f"({by_pod}) unless on (pod) min_over_time({self.pods.readiness}[{span}s]) == 0"

    def _once_ready(self, by_pod: str, ago: int) -> str:
        """An overloaded pod can fail its probe, and must still count. One that starts must not."""
        earlier = f"{self.pods.readiness}[10m] offset {ago}s"
        return f"({by_pod}) unless on (pod) max_over_time({earlier}) == 0"

    def _by_pod(self, expression: str) -> str:
        if self.known.one_series_a_pod:
            return expression
        return f"sum by (pod) ({_by_container(expression)})"

    def _own(self, expression: str) -> str:
        return self.pods.without_neighbours(expression)


def _by_container(expression: str) -> str:
    """Two jobs may scrape the same kubelet."""
    return f"max by (pod, container) ({expression})"
