"""Sections VI-B to VI-E: the experiments on a user's requested memory, sampled each second."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from heapq import nlargest
from statistics import median
from typing import Literal, Self

import numpy as np

from viru.baselines.offline import offline_optimum
from viru.baselines.q_learning import q_learning
from viru.baselines.target_tracking import target_tracking
from viru.baselines.threshold import threshold
from viru.decide.arrays import Floats, Ints
from viru.papers.viru import online

CHANGE_COSTS, SHOWN_CHANGE_COST = range(20, 501, 20), 100
ACTIVE_SECONDS = 8_000

Span = Literal["whole_trace", "active_period"]
SPANS: tuple[Span, ...] = ("whole_trace", "active_period")


@dataclass(frozen=True)
class Outcome:
    """A row of Table I."""

    changes: int
    cost: int
    utilization: float | None
    """None if nothing was allocated."""

    @classmethod
    def of(cls, allocation: Ints, demand: Ints) -> Self:
        cost = int(allocation.sum())
        changes = int(np.count_nonzero(np.diff(allocation)))
        return cls(changes, cost, int(demand.sum()) / cost if cost else None)


@dataclass(frozen=True)
class Headline:
    """vVIRU in two numbers."""

    change_share: float
    """Its changes over those of demand."""
    utilization: float

    def matches(self, other: Self) -> bool:
        return self.change_share <= other.change_share and self.utilization >= other.utilization


PAPERS_HEADLINE = Headline(change_share=0.45, utilization=0.826)


@dataclass(frozen=True)
class CostPoint:
    """VIRU at one λ, and the offline optimum with as many changes."""

    change_cost: int
    whole_trace: Outcome
    active_period: Outcome
    offline_cost: int


class UserStudy:
    """Every policy of Table I, run over one user's whole trace."""

    def __init__(self, user: str, requested: Floats) -> None:
        self.user, self.demand = user, in_levels(requested)
        self.active = active_period(self.demand)
        levels = self.demand.astype(float)
        self.allocations = {
            "demand": self.demand,
            "vVIRU": online.vviru(self.demand),
            "threshold": threshold(levels, online.SETTINGS),
            "target-tracking": target_tracking(levels, online.SETTINGS),
            "q-learning": q_learning(levels, online.SETTINGS),
        }

    def table(self, span: Span) -> dict[str, Outcome]:
        part = self.active if span == "active_period" else slice(None)
        demand = self.demand[part]
        return {name: Outcome.of(run[part], demand) for name, run in self.allocations.items()}

    def headline(self, span: Span) -> Headline | None:
        """Return None if demand never moved."""
        table = self.table(span)
        moves, ours = table["demand"].changes, table["vVIRU"]
        return Headline(ours.changes / moves, ours.utilization or 0.0) if moves else None

    def recent_changes(self, policy: str) -> Ints:
        """Return the changes in the 600 s up to each second of the active period."""
        allocation = self.allocations[policy]
        changed = np.diff(allocation, prepend=allocation[0]) != 0
        return _trailing_sums(changed.astype(np.int64), online.RATE_WINDOW)[self.active]

    def seconds_over_target(self, policy: str) -> int:
        return int(np.count_nonzero(self.recent_changes(policy) > online.TARGET_RATE))

    def offline_cost(self, changes: int) -> int:
        return int(offline_optimum(self.demand[self.active], changes).sum())

    def cost_curve(self, progress: Callable[[], object]) -> list[CostPoint]:
        points = []
        for change_cost in CHANGE_COSTS:
            run = online.viru(self.demand, change_cost)
            whole = Outcome.of(run, self.demand)
            active = Outcome.of(run[self.active], self.demand[self.active])
            points.append(CostPoint(change_cost, whole, active, self.offline_cost(active.changes)))
            progress()
        return points


def median_headline(studies: Iterable[UserStudy], span: Span) -> Headline | None:
    found = [headline for study in studies if (headline := study.headline(span))]
    if not found:
        return None
    return Headline(median(h.change_share for h in found), median(h.utilization for h in found))


def most_moving(memory: Iterable[tuple[str, Floats]], count: int) -> list[tuple[str, Floats]]:
    """Return the users whose demand changes level most often, the busiest first."""
    return nlargest(count, memory, key=lambda user: np.count_nonzero(np.diff(in_levels(user[1]))))


def in_levels(requested: Floats) -> Ints:
    """Scale the peak to the top level. Rounding up keeps the real demand covered."""
    scaled = requested / (requested.max() or 1) * online.TOP_LEVEL
    return np.asarray(np.ceil(scaled - 1e-9), np.int64)


def active_period(demand: Ints) -> slice:
    """Return the 8,000 s in which demand moves most. The first half is left for learning."""
    half = len(demand) // 2
    length = min(ACTIVE_SECONDS, len(demand) - half)
    moved = np.diff(demand, prepend=demand[0]) != 0
    moves_by_end = _trailing_sums(moved.astype(np.int64), length - 1)[half + length - 1 :]
    start = half + int(moves_by_end.argmax())
    return slice(start, start + length)


def _trailing_sums(values: Ints, window: int) -> Ints:
    totals = values.cumsum()
    return np.asarray(totals - np.pad(totals, (window, 0))[: len(totals)])
