"""The requests that a policy allows, in whole millicores and MiB."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from viru.decide.arrays import Bools, Floats
from viru.decide.common.limits import at_least
from viru.decide.common.settings import Settings
from viru.spec.resources import MIB, Range, Resources

CPU, MEMORY = 0, 1
RESOURCES = ("cpu", "memory")
# Cores and bytes in one millicore and one MiB.
UNITS = np.array([0.001, MIB])
# The models count cost in hundredths of a core, as they count it in replicas elsewhere.
MILLICORES_A_UNIT = 10


@dataclass(frozen=True)
class Bounds:
    """The sizes that one request may take."""

    least: int
    most: int
    levels: tuple[int, ...] = ()
    """If there are any, the only sizes allowed."""

    @classmethod
    def of(cls, allowed: Range | None, unit: float) -> Self | None:
        if allowed is None:
            return None
        sizes = sorted({math.ceil(amount / unit - 1e-6) for amount in allowed.amounts})
        return cls(sizes[0], sizes[-1], tuple(sizes) if allowed.levels else ())

    def at_least(self, amount: float) -> int:
        """Return the smallest allowed size that covers an amount, or else the largest."""
        size = self.most if amount > self.most else math.ceil(amount - 1e-6)
        size = size if size > self.least else self.least
        return at_least(self.levels, size) if self.levels else size

    def nearest(self, amount: float) -> int:
        if not self.levels:
            return self.at_least(round(amount))
        return min(self.levels, key=lambda level: abs(math.log(level / max(amount, 1e-9))))

    def between(self, low: float, high: float, count: int) -> Floats:
        """Return up to `count` sizes to compare, or else the levels, that span low to high."""
        low, high = self.at_least(low), self.at_least(high)
        if self.levels:
            return np.array([level for level in self.levels if low <= level <= high], float)
        return np.unique(np.geomspace(low, high, count).round())


@dataclass(frozen=True)
class ResizeSettings:
    """A `resources` policy's bounds, targets and delays."""

    timing: Settings
    """The targets and delays. Its `cost` is in core-steps, and its replica bounds are unused."""
    containers: tuple[tuple[Bounds | None, Bounds | None], ...]
    mib_per_core: float

    @classmethod
    def of(cls, resources: Resources, timing: Settings) -> Self:
        containers = tuple(
            (Bounds.of(container.cpu, UNITS[CPU]), Bounds.of(container.memory, UNITS[MEMORY]))
            for container in resources.containers
        )
        return cls(timing, containers, max(resources.memory_per_core, 1) / MIB)

    @property
    def managed(self) -> Bools:
        return np.array([[bounds is not None for bounds in pair] for pair in self.containers])

    def limits(self) -> tuple[Floats, Floats]:
        """Return the only container's least and most, in cores and bytes; 0 if it is not sized."""
        (pair,) = self.containers
        least, most = np.array([(one.least, one.most) if one else (0, 0) for one in pair]).T * UNITS
        return least, most

    @cached_property
    def unit_costs(self) -> Floats:
        """What a millicore and a MiB cost for a step."""
        return np.array([1 / MILLICORES_A_UNIT, 1000 / self.mib_per_core / MILLICORES_A_UNIT])
