"""The part of a policy that decisions depend on, with its durations counted in intervals.

Nothing in the core is a number of seconds, so a policy whose durations all shrink by one factor
makes the same decisions on the same samples.
"""

from dataclasses import dataclass
from typing import Self

from viru.spec.policy import PolicySpec
from viru.spec.units import DAY, seconds


@dataclass(frozen=True)
class ChangeTarget:
    count: int
    steps: float

    @property
    def rate(self) -> float:
        return self.count / self.steps


@dataclass(frozen=True)
class ChangeCost:
    replica_steps: float


@dataclass(frozen=True)
class Settings:
    min_replicas: int
    max_replicas: int
    changes: ChangeTarget | ChangeCost
    steps_per_day: float

    @classmethod
    def of(cls, spec: PolicySpec, speedup: float = 1.0) -> Self:
        interval = seconds(spec.interval)
        changes: ChangeTarget | ChangeCost
        if rate := spec.changes.rate:
            changes = ChangeTarget(rate.count, seconds(rate.per) / interval)
        else:
            changes = ChangeCost(seconds(str(spec.changes.cost)) / interval)
        return cls(spec.replicas.min, spec.replicas.max, changes, DAY / (interval * speedup))
