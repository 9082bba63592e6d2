"""One average-cost problem over two resources, on the combinations that demand has visited.

Each resource is an axis with a model of its own, on a log scale. The axes move independently, but
a change of both costs a single λ, and that ties their plans together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viru.decide.arrays import Bools, Floats, Ints, Singles
from viru.decide.jit import compiled
from viru.decide.regression.rounding import all_to_digits
from viru.decide.solver.policy_iteration import Plan, Problem, best_plan

# A gain below this share of a change's price is not worth another round of the solver.
_SLACK = 1e-3
_HALF = 0.5 + 1e-9

# A place on the first axis, and one on the second.
Pair = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Axis:
    """One resource's part of a joint problem: its states, its sizes and their costs."""

    states: Floats
    """Evenly spaced."""
    transitions: Floats
    sizes: Floats
    costs: Floats
    """This and the next two are [size, state], as in `Problem`."""
    outrun: Floats
    covers: Bools

    def state_of(self, positions: Floats) -> Ints:
        places = np.interp(positions, self.states, np.arange(len(self.states)))
        return np.asarray(places.round(), np.int64)


UNMANAGED = Axis(
    np.zeros(1),
    np.ones((1, 1)),
    np.zeros(1),
    np.zeros((1, 1)),
    np.zeros((1, 1)),
    np.ones((1, 1), bool),
)


def joint_problem(first: Axis, second: Axis, visited: Floats) -> tuple[Problem, Floats]:
    """Return the problem and its states. Allocations are all pairs of sizes, in row-major order.

    The states are those in `visited`, a position a row, with their neighbours. A move to any other
    combination is taken to end at the nearest of them.
    """
    shape = len(first.states), len(second.states)
    is_seen = np.zeros(shape, bool)
    is_seen[first.state_of(visited[:, 0]), second.state_of(visited[:, 1])] = True
    rows, columns = np.indices(shape).reshape(2, -1, 1)
    i, j = np.nonzero(is_seen)
    is_kept = ((np.abs(rows - i) <= 1) & (np.abs(columns - j) <= 1)).any(axis=1)
    i, j = np.nonzero(is_kept.reshape(shape))
    nearest = ((rows - i) ** 2 + (columns - j) ** 2).argmin(axis=1)
    onward = (first.transitions[i, :, None] * second.transitions[j, None]).reshape(len(i), -1)

    def paired(operation: np.ufunc, one: Floats | Bools, other: Floats | Bools) -> Floats:
        pairs = operation(one.take(i, axis=1)[:, None], other.take(j, axis=1))
        return np.asarray(pairs.reshape(-1, len(i)))

    problem = Problem(
        transitions=onward @ np.eye(len(i))[nearest],
        costs=paired(np.add, first.costs, second.costs),
        outrun=1 - paired(np.multiply, 1 - first.outrun, 1 - second.outrun),
        covers=paired(np.logical_and, first.covers, second.covers).astype(bool),
    )
    return problem, np.column_stack([first.states[i], second.states[j]])


def _cheapest_for_a_step(problem: Problem, change_cost: float) -> Plan:
    """Return a plan to start from.

    The solver's own start, the smallest sizes, is so dear that its next plan holds nearly every
    size in every state. That one round takes longer than all the others together.
    """
    costs = np.where(problem.covers, problem.costs + change_cost * problem.outrun, np.inf)
    target = costs.argmin(axis=0)
    return Plan(np.arange(len(costs))[:, None] == target, target)


class JointPlan:
    """A solved problem, which can be read between its states and between its sizes."""

    def __init__(self) -> None:
        self.states, self.best = np.zeros((0, 2)), np.zeros((0, 2))
        self.first_sizes, self.second_sizes = np.zeros(0), np.zeros(0)
        self.regrets = np.zeros((0, 0, 0), np.float32)
        """[state, first size, second size], as a share of λ."""
        self.spacing = [1.0, 1.0]

    def solve(self, first: Axis, second: Axis, visited: Floats, change_cost: float) -> None:
        problem, states = joint_problem(first, second, visited)
        start = _cheapest_for_a_step(problem, change_cost)
        solved = best_plan(problem, change_cost, start=start, slack=_SLACK * change_cost)
        shape = len(states), len(first.sizes), len(second.sizes)
        regrets = (solved.regret.T / (change_cost + 1e-9)).reshape(shape)
        self.regrets = all_to_digits(regrets.ravel(), 7, 6).reshape(shape).astype(np.float32)
        self.states, self.first_sizes, self.second_sizes = states, first.sizes, second.sizes
        self.spacing = [float(np.diff(axis.states[:2]).sum()) or 1.0 for axis in (first, second)]
        rows, columns = np.divmod(solved.plan.target, shape[2])
        lowest = _lowest_points(regrets[np.arange(len(states)), :, columns], first.sizes, rows)
        self.best = np.column_stack([lowest, second.sizes[columns]])

    def at(self, first: float, second: float) -> "Reading":
        """The reading is good until the next solve."""
        return Reading(self, *_read(self.states, self.best, first, second, *self.spacing))


class Reading(NamedTuple):
    """A joint plan at one position: the best pair of sizes, and what any other would cost."""

    plan: JointPlan
    is_covered: bool
    """The position lies within one of the plan's states."""
    state: int
    shift: Pair
    """From that state to the position. Within one state, a plan moves with the position."""
    best: Pair

    @property
    def largest(self) -> Pair:
        plan, shift = self.plan, self.shift
        return plan.first_sizes.item(-1) + shift[0], plan.second_sizes.item(-1) + shift[1]

    def regret(self, first: float, second: float) -> float:
        """What holding these sizes costs over the best ones. Above 1, a change is cheaper."""
        if (first, second) == self.best:
            return 0.0
        plan = self.plan
        return _regret(
            plan.regrets, self.state, plan.first_sizes, plan.second_sizes,
            *self.shift, first, second, *self.best,
        )  # fmt: skip


def _lowest_points(regrets: Floats, sizes: Floats, best: Ints) -> Floats:
    """Refine each state's best size by a parabola through it and its neighbours."""
    points = sizes[best]
    inner = np.flatnonzero((best > 0) & (best < len(sizes) - 1))
    at = best[inner]
    below, above = np.maximum(regrets[inner, [at - 1, at + 1]] - regrets[inner, at], 0)
    width = (sizes[at + 1] - sizes[at - 1]) / 2
    points[inner] += width * (below - above) / (2 * (below + above) + 1e-12)
    return points


@compiled
def _read(
    states: Floats, best: Floats, first: float, second: float, *spacing: float
) -> tuple[bool, int, Pair, Pair]:
    """Return the fields of a `Reading`, at the state that is nearest on its further axis."""
    if not len(states):
        return False, 0, (0.0, 0.0), (0.0, 0.0)
    nearest, least = 0, np.inf
    for state in range(len(states)):
        distance = max(
            abs(states[state, 0] - first) / spacing[0], abs(states[state, 1] - second) / spacing[1]
        )
        if distance < least:
            nearest, least = state, distance
    shift = first - states[nearest, 0], second - states[nearest, 1]
    moved = best[nearest, 0] + shift[0], best[nearest, 1] + shift[1]
    return least <= _HALF, nearest, shift, moved


@compiled
def _place(sizes: Floats, shift: float, size: float) -> tuple[int, int, float]:
    """Return the two nearest of the shifted sizes, and the weight of the second."""
    if len(sizes) == 1:
        return 0, 0, 0.0
    low = 0
    while low < len(sizes) - 2 and sizes[low + 1] + shift < size:
        low += 1
    below, above = sizes[low] + shift, sizes[low + 1] + shift
    return low, low + 1, min(max((size - below) / (above - below), 0.0), 1.0)


@compiled
def _bilinear(table: Singles, rows: Floats, columns: Floats, shift: Pair, point: Pair) -> float:
    top, bottom, down = _place(rows, shift[0], point[0])
    left, right, across = _place(columns, shift[1], point[1])
    upper, lower = np.float64(table[top, left]), np.float64(table[bottom, left])
    upper += across * (table[top, right] - upper)
    lower += across * (table[bottom, right] - lower)
    return float(upper + down * (lower - upper))


@compiled
def _regret(regrets: Singles, state: int, rows: Floats, columns: Floats, *pairs: float) -> float:
    """`pairs` are the shift, the sizes and the best sizes: numba is slow to take in tuples."""
    table, shift = regrets[state], (pairs[0], pairs[1])
    held = _bilinear(table, rows, columns, shift, (pairs[2], pairs[3]))
    return held - _bilinear(table, rows, columns, shift, (pairs[4], pairs[5]))
