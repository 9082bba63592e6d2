"""What a user asks for. Attribute docstrings become the CRD's descriptions."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import (
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

from viru.spec import backlog as backlog_rules
from viru.spec import capacity_rules
from viru.spec.backlog import Backlog
from viru.spec.base import ApiModel, rules
from viru.spec.resources import Container, Resources
from viru.spec.schedules import BOUNDS_IN_ORDER, Schedule
from viru.spec.schedules import MAX_REPLICAS as MAX_REPLICAS
from viru.spec.units import Duration, Interval, ListedPeriod, Percentage, Period, Quantity, seconds

GROUP, VERSION = "viru.dev", "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND, PLURAL = "AllocationPolicy", "allocationpolicies"

# Set by `kubectl viru replay`: how many times faster than life the policy's demand moves.
SPEEDUP_ANNOTATION = f"{GROUP}/speedup"
SHARD_LABEL = f"{GROUP}/shard"
# A Secret's owner sets this to "true" to let the policies of its namespace use it.
SECRET_LABEL = f"{GROUP}/prometheus"

_DNS_NAME = "[a-z0-9]([-a-z0-9.]*[a-z0-9])?"
_FALLBACK_IN_BOUNDS = "fallback must not be above max"
_ALLOWED_IN_BOUNDS = "allowed has no size above 0 from min to max; add one, or widen the bounds"
_SCHEDULES_IN_BOUNDS = "a schedule's min and max must not be above replicas.max; raise that"
_ALLOWED_IN_SCHEDULES = (
    "allowed has no size within a schedule's bounds; add one, such as 0 for max: 0, or widen them"
)
_NAMES_DIFFER = "each schedule needs a name of its own"
_TARGET_OR_COST = "set target or cost, not both"
_REPLICAS_OR_RESOURCES = "set replicas, resources or both"
_ONLY_FOR_REPLICAS = "algorithm: H2Q and federation apply to replicas, and this policy has none"
_QUERY_OR_CPU = "set either query or cpu, such as cpu: {} for the whole pod"
_QUERY_NEEDS_CAPACITY = "capacityPerReplica: required with a query"
_CPU_KINDS = (
    "cpu needs a targetRef of kind Deployment or StatefulSet, in apps/v1; for another, use a query"
)
_HAS_KNOWN_PODS = (
    "self.targetRef.apiVersion == 'apps/v1' && self.targetRef.kind in ['Deployment', 'StatefulSet']"
)
_RESIZABLE_KINDS = "resources needs a targetRef of kind Deployment or StatefulSet, in apps/v1"


class TargetRef(ApiModel):
    """A reference to a workload."""

    api_version: str = Field("apps/v1", pattern=f"^({_DNS_NAME}/)?[a-z0-9]+$", max_length=317)
    """The workload's API group and version."""
    kind: str = Field(pattern="^[A-Z][A-Za-z0-9]*$", max_length=63)
    """Deployment, StatefulSet, or a kind with a /scale subresource that the chart allows."""
    name: str = Field(pattern=f"^{_DNS_NAME}$", max_length=253)
    """The workload's name."""

    @property
    def has_known_pods(self) -> bool:
        """viru knows how this kind names and owns its pods."""
        return self.api_version == "apps/v1" and self.kind in ("Deployment", "StatefulSet")


class Freshness(ApiModel):
    """A check of how old the data behind a query is."""

    query: str = Field(min_length=1, max_length=4096)
    """PromQL that returns one number: the age of the data, in seconds."""
    max_age: ListedPeriod
    """While the data is older than this, or its age is unknown, demand is unknown."""

    def is_stale(self, age: ArrayLike) -> NDArray[np.bool_]:
        """Judge one age or many, in seconds. NaN is an unknown age."""
        return ~np.less_equal(age, seconds(self.max_age))


class CpuDemand(ApiModel):
    """The CPU that the workload's own pods use, without what they burn while they start."""

    container: str | None = Field(None, pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)
    """Count only this container. Left out, the whole pod counts, with any injected sidecar."""


class DemandEntry(ApiModel):
    """One measure of demand: a query, or the pods' CPU."""

    model_config = rules(
        ("has(self.query) != has(self.cpu)", _QUERY_OR_CPU),
        # A rule cannot see a field that may be a number or a string.
        allOf=[{"anyOf": [{"required": ["capacityPerReplica"]}, {"required": ["cpu"]}]}],
    )

    query: str | None = Field(None, min_length=1, max_length=4096)
    """PromQL that returns one number: the total load offered to the workload."""
    cpu: CpuDemand | None = None
    """Instead of a query: the CPU that the pods use, in cores. `cpu: {}` is the whole pod."""
    capacity_per_replica: Quantity | None = None
    """The most that one replica can serve: 50, 0.5, 500m or 2Gi. Required with `query`, in its unit. With `cpu`, it defaults to the CPU request of the running pods."""  # noqa: E501
    on_empty: Literal["Hold", "Zero"] = "Hold"
    """What an empty result means. Hold: demand is unknown. Zero: there is no demand."""
    freshness: Freshness | None = None
    """A check for a source that can freeze while the query goes on succeeding."""
    backlog: Backlog | None = None
    """Work can wait in a queue. `query` is then the rate at which it arrives, per second."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.query is None) == (self.cpu is None):
            raise ValueError(_QUERY_OR_CPU)
        if self.query and self.capacity_per_replica is None:
            raise ValueError(_QUERY_NEEDS_CAPACITY)
        return self


class Replicas(ApiModel):
    """The bounds on the replica count, and the demand that it must cover."""

    model_config = rules(
        ("self.min <= self.max", BOUNDS_IN_ORDER),
        ("!has(self.fallback) || self.fallback <= self.max", _FALLBACK_IN_BOUNDS),
        (
            "!has(self.allowed) || self.allowed.exists(n, n > 0 && n >= self.min && n <= self.max)",
            _ALLOWED_IN_BOUNDS,
        ),
        (
            "!has(self.schedules) || self.schedules.all(s, "
            "(!has(s.min) || s.min <= self.max) && (!has(s.max) || s.max <= self.max))",
            _SCHEDULES_IN_BOUNDS,
        ),
        (
            "!has(self.allowed) || !has(self.schedules) || self.schedules.all(s, self.allowed"
            ".exists(n, (!has(s.min) || n >= s.min) && n <= (has(s.max) ? s.max : self.max)))",
            _ALLOWED_IN_SCHEDULES,
        ),
        (
            "!has(self.schedules) "
            "|| self.schedules.all(s, self.schedules.exists_one(t, t.name == s.name))",
            _NAMES_DIFFER,
        ),
    )

    min: StrictInt = Field(1, ge=0, le=MAX_REPLICAS)
    """The fewest replicas."""
    max: StrictInt = Field(ge=1, le=MAX_REPLICAS)
    """The most replicas, up to 10,000."""
    demand: list[DemandEntry] = Field(min_length=1, max_length=8)
    """Up to 8 measures of demand. The one that needs most replicas counts."""
    schedules: list[Schedule] | None = Field(None, max_length=16)
    """Up to 16 windows with other bounds, within `max`. The highest min wins, then the lowest max."""  # noqa: E501
    allowed: list[Annotated[StrictInt, Field(ge=0, le=MAX_REPLICAS)]] | None = Field(
        None, max_length=128
    )
    """The only sizes to use, up to 128. To scale to zero, list 0 too. Any size when absent."""
    startup: Duration | None = None
    """How long a new replica takes to serve. Measured from the pods when absent."""
    fallback: StrictInt | None = Field(None, ge=1, le=MAX_REPLICAS)
    """The fewest replicas while demand is missing or incomplete. It never lowers the size."""
    headroom: Percentage | None = None
    """Spare capacity for what no forecast can see, as a share of demand. None when absent."""
    surge_checks: StrictBool | None = None
    """In Enforce mode, also query demand up to 3 times between passes. On when absent."""

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(BOUNDS_IN_ORDER)
        if (self.fallback or 0) > self.max:
            raise ValueError(_FALLBACK_IN_BOUNDS)
        if not self._allows_any(max(self.min, 1), self.max):
            raise ValueError(_ALLOWED_IN_BOUNDS)
        return self

    @model_validator(mode="after")
    def _schedules_fit(self) -> Self:
        schedules = self.schedules or []
        for one in schedules:
            if max(one.min or 0, one.max or 0) > self.max:
                raise ValueError(_SCHEDULES_IN_BOUNDS)
            if not self._allows_any(one.min or 0, self.max if one.max is None else one.max):
                raise ValueError(_ALLOWED_IN_SCHEDULES)
        if len({one.name for one in schedules}) < len(schedules):
            raise ValueError(_NAMES_DIFFER)
        return self

    def _allows_any(self, fewest: int, most: int) -> bool:
        return self.allowed is None or any(fewest <= size <= most for size in self.allowed)

    @property
    def backlog(self) -> Backlog | None:
        return next((entry.backlog for entry in self.demand if entry.backlog), None)

    @property
    def allowed_sizes(self) -> tuple[int, ...]:
        """In rising order, and up to `max`. Empty if any size is."""
        return tuple(sorted({size for size in self.allowed or () if size <= self.max}))

    @property
    def lowest_min(self) -> int:
        """The lowest `min` that holds at any time."""
        return min([self.min, *(one.min for one in self.schedules or () if one.min is not None)])


class Rate(ApiModel):
    """A number of changes in a length of time."""

    count: StrictInt = Field(ge=1, le=1_000_000)
    """How many changes."""
    per: Period
    """In how long."""


DEFAULT_TARGET = Rate(count=24, per="24h")


class Changes(ApiModel):
    """How often the size may change."""

    model_config = rules(("!(has(self.target) && has(self.cost))", _TARGET_OR_COST))

    target: Rate | None = None
    """The long-run rate of changes to stay within. 24 per 24h, unless cost is set."""
    cost: Duration | None = None
    """A fixed price instead of a target: a change costs as much as one replica idle this long."""
    limit: Rate | None = None
    """A hard cap: a change that could wait is not made while any such window is full."""

    @model_validator(mode="after")
    def _target_or_cost(self) -> Self:
        if self.target is not None and self.cost is not None:
            raise ValueError(_TARGET_OR_COST)
        return self

    @property
    def rate(self) -> Rate | None:
        """The target in force, if there is one."""
        return None if self.cost is not None else self.target or DEFAULT_TARGET


class SecretRef(ApiModel):
    """A reference to a Secret with credentials for Prometheus."""

    name: str = Field(pattern=f"^{_DNS_NAME}$", max_length=253)
    """A Secret in the policy's namespace, labelled `viru.dev/prometheus: "true"`."""


class PrometheusSource(ApiModel):
    """A Prometheus other than the operator's own."""

    address: str = Field(pattern="^https?://[^@?# ]+$", max_length=2048)
    """A URL, with no credentials in it, from the chart's `prometheus.allowedAddresses`."""
    secret_ref: SecretRef | None = None
    """Keys: `token`, or `username` and `password`; `ca.crt`, `tls.crt`, `tls.key`; `tenant`."""


class PolicySpec(ApiModel):
    """Which workload to scale, on what demand, and how often it may change or run short."""

    model_config = rules(
        ("has(self.replicas) || has(self.resources)", _REPLICAS_OR_RESOURCES),
        (
            "has(self.replicas) || self.algorithm == 'VIRU' && !has(self.federation)",
            _ONLY_FOR_REPLICAS,
        ),
        *capacity_rules.CEL_RULES,
        *backlog_rules.CEL_RULES,
        (f"!has(self.resources) || {_HAS_KNOWN_PODS}", _RESIZABLE_KINDS),
        (
            "!has(self.replicas) || !self.replicas.demand.exists(one, has(one.cpu)) "
            f"|| {_HAS_KNOWN_PODS}",
            _CPU_KINDS,
        ),
    )

    target_ref: TargetRef
    """The workload to scale, in the policy's namespace."""
    replicas: Replicas | None = None
    """The bounds on the replica count, and the demand that it must cover."""
    resources: Resources | None = None
    """Size each pod's CPU and memory, instead of `replicas` or beside them."""
    changes: Changes = Field(default_factory=Changes)
    """How often the size may change. A scale-up that demand needs is never delayed."""
    shortfall: Percentage = "0.1%"
    """The share of time in which demand may exceed what the ready replicas can serve."""
    mode: Literal["Enforce", "Recommend"] = "Enforce"
    """Enforce scales the workload. Recommend decides and reports, but writes no workload."""
    suspend: StrictBool = False
    """Stop querying, deciding and scaling. The workload keeps its size."""
    interval: Interval = "60s"
    """The time between decisions, at least 1s."""
    history: Duration = "14d"
    """How much past demand to read from Prometheus before the first decision. 0s reads none."""
    prometheus: PrometheusSource | None = None
    """Where the queries go, instead of to the operator's Prometheus with its credentials."""
    algorithm: Literal["VIRU", "H2Q"] = "VIRU"
    """How the replica count is chosen. H2Q is federated double Q-learning, and wastes more."""
    federation: str | None = Field(None, pattern=f"^{_DNS_NAME}$", max_length=63)
    """Policies in this namespace and shard with the same name here learn from each other."""

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        uses_cpu = self.replicas and any(entry.cpu for entry in self.replicas.demand)
        if uses_cpu and not self.target_ref.has_known_pods:
            raise ValueError(_CPU_KINDS)
        if self.replicas and self.replicas.backlog:
            backlog_rules.check(self, self.replicas.backlog)
        if not self.resources:
            if not self.replicas:
                raise ValueError(_REPLICAS_OR_RESOURCES)
            return self
        if sized := self.cpu_beside_replicas:
            capacity_rules.check(self, sized)
        if not self.replicas and (self.algorithm != "VIRU" or self.federation):
            raise ValueError(_ONLY_FOR_REPLICAS)
        if not self.target_ref.has_known_pods:
            raise ValueError(_RESIZABLE_KINDS)
        return self

    @property
    def cpu_beside_replicas(self) -> Container | None:
        """The container whose CPU request is decided together with the replicas, if any."""
        containers = self.resources.containers if self.replicas and self.resources else ()
        return next((container for container in containers if container.cpu), None)

    @property
    def replica_rules(self) -> Replicas:
        """`replicas`, for code that runs only on policies that have it."""
        assert self.replicas is not None
        return self.replicas

    @property
    def resource_rules(self) -> Resources:
        """`resources`, likewise."""
        assert self.resources is not None
        return self.resources
