"""The sizes that a decision may choose from, now and in the near future."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import NamedTuple, Self


@dataclass(frozen=True, slots=True)
class Limits:
    """Bounds on the replica count. Each is an allowed size."""

    fewest: int
    most: int
    allowed: tuple[int, ...] = ()
    """In rising order. Empty if every size is."""
    min_by: str | None = None
    max_by: str | None = None
    """The schedules that set the bounds, if any do."""

    @classmethod
    def within(cls, fewest: int, most: int, allowed: tuple[int, ...]) -> Self:
        """Move the bounds inward to allowed sizes."""
        return cls(at_least(allowed, fewest), at_most(allowed, most), allowed)

    def covering(self, replicas: int) -> int:
        """Return the smallest size that has this many replicas, or else the largest."""
        size = self.fewest if replicas < self.fewest else replicas
        return at_least(self.allowed, self.most if size > self.most else size)


class Scheduled(NamedTuple):
    """What a policy's schedules say at one step."""

    now: Limits
    most_ready: int
    """Lower than `now.most` while the replicas that a window held back cannot yet be Ready."""
    ahead: tuple[tuple[float, Limits], ...] = ()
    """The next few limits, each after the steps until it begins."""


def at_least(allowed: tuple[int, ...], replicas: int) -> int:
    """Round up to an allowed size, or else return the largest."""
    return allowed[min(bisect_left(allowed, replicas), len(allowed) - 1)] if allowed else replicas


def at_most(allowed: tuple[int, ...], replicas: int) -> int:
    """Round down to an allowed size, or else return the smallest."""
    return allowed[max(bisect_right(allowed, replicas) - 1, 0)] if allowed else replicas
