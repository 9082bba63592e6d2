"""A trace with the policy to replay on it, and the run of the core over the two."""

import math
from dataclasses import dataclass

import numpy as np

from viru.decide.arrays import Floats, Ints
from viru.decide.controller import Controller
from viru.decide.settings import Settings
from viru.demand.series import Series
from viru.spec.policy import PolicySpec

_TYPICAL_REPLICAS = 20


@dataclass(frozen=True)
class Scenario:
    trace: Series
    """Sampled at the policy's interval."""
    spec: PolicySpec

    @property
    def capacity(self) -> float:
        return self.spec.replicas.demand[0].capacity_per_replica

    @property
    def demand(self) -> Floats:
        """In replicas."""
        return self.trace.values / self.capacity


def simulate(demand: Floats, settings: Settings) -> Ints:
    """Return the replicas requested after each sample of demand was seen."""
    controller = Controller(settings)
    decisions = (controller.rehearse(step, value) for step, value in enumerate(demand.tolist()))
    return np.fromiter((decision.replicas for decision in decisions), np.int64, len(demand))


def sensible_capacity(values: Floats) -> float:
    """Return a round capacity at which the trace's busy times need about 20 replicas."""
    positive = values[values > 0]
    if not len(positive):
        return 1.0
    exact = float(np.percentile(positive, 99)) / _TYPICAL_REPLICAS
    return round(exact, 1 - math.floor(math.log10(exact)))
