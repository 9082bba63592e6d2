"""VIRU's average-cost problem, solved by policy iteration.

With G(a, s) the relative cost of running allocation a from demand state s, and J the average:

    G(a, s) = c(a, s) − J + Σ P(s, s′) · V(a, s′)
    f(s)    = min of G(a, s) over the allocations a that cover s
    V(a, s) = r(a, s) · (λ + f(s)) + (1 − r(a, s)) · min(G(a, s), λ + f(s))

r is the chance that demand has outrun a in state s, which forces a change. In the paper the state
is the demand itself, so r is 0 or 1.

It stops when no choice can be improved. Each round evaluates its plan exactly, so sticky and
periodic demand, on which value iteration crawls or cycles, take no longer than any other.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from viru.decide import kernels
from viru.decide.arrays import Bools, Floats, Ints

# A plan can trap the allocation in several closed classes, and then has no single J. A free
# change with this tiny chance per step joins them. The final J is taken with a chance too small
# to show in a float.
_ESCAPE, _FINAL_ESCAPE = 1e-9, 1e-30
# A gain below the rounding error of a value is no gain. That error grows with each step summed.
_TOLERANCE, _ROUNDING_PER_STEP = 1e-10, 2e-15
_MAX_ROUNDING, _MAX_ROUNDS = 1e-3, 500


class ConvergenceError(RuntimeError):
    """Policy iteration did not settle, or rounding would hide whether it had."""


@dataclass(frozen=True, eq=False)
class Problem:
    transitions: Floats
    """P, with a single closed class."""
    costs: Floats
    """c[a, s]."""
    outrun: Floats
    """r[a, s]."""
    floors: Ints
    """The lowest allocation that may be chosen in each state."""

    @classmethod
    def of_levels(cls, transitions: Floats, level_costs: Floats) -> Self:
        """Return the paper's problem, in which states and allocations are the same levels."""
        costs = np.broadcast_to(level_costs[:, None], transitions.shape)
        return cls(transitions, costs, np.zeros(costs.shape), np.arange(len(costs)))


@dataclass(frozen=True, eq=False)
class Plan:
    """Keep allocation a in state s if `hold[a, s]`; otherwise change to `target[s]`."""

    hold: Bools
    target: Ints


@dataclass(frozen=True, eq=False)
class Solved:
    plan: Plan
    regret: Floats
    """G[a, s] − f(s)."""
    average_cost: float


@dataclass(frozen=True, eq=False)
class Solution:
    """The cheapest way to cover a Markov demand."""

    average_cost: float
    """J: the long-run cost per step, of levels held and of changes."""
    action: Ints
    """`action[u, d]` is the level to hold next, given allocation u and new demand d."""


def solve(transitions: ArrayLike, costs: ArrayLike, change_cost: float) -> Solution:
    """Find the allocation rule that covers demand at the least average cost.

    `transitions[d, e]` is the chance that demand level d is followed by level e. Level u covers
    demand d if u ≥ d, and costs `costs[u]` a step. Each change of level costs `change_cost`.

    Raises ValueError for a malformed problem, or a chain with several closed classes.
    """
    chain, level_costs = np.asarray(transitions, float), np.asarray(costs, float)
    _check(chain, level_costs, change_cost)
    chain = chain / chain.sum(axis=1, keepdims=True)
    _check_single_class(chain)
    solved = best_plan(Problem.of_levels(chain, level_costs), change_cost)
    action = np.where(solved.plan.hold, np.arange(len(chain))[:, None], solved.plan.target)
    return Solution(solved.average_cost, action)


def best_plan(
    problem: Problem, change_cost: float, *, start: Plan | None = None, slack: float = 0.0
) -> Solved:
    """Solve it. A `start` from a similar problem saves rounds, as does forgoing gains ≤ `slack`."""
    # The kernels measure values from the last state. The swap is its own inverse.
    states = np.arange(len(problem.floors))
    order, home = states.copy(), _busiest_state(problem.transitions)
    order[[home, -1]] = order[[-1, home]]
    cheapest, span = float(problem.costs.min()), float(np.ptp(problem.costs)) or 1.0
    floors, price = problem.floors[order], change_cost / span
    model = (
        problem.transitions[np.ix_(order, order)],
        (problem.costs.take(order, axis=1) - cheapest) / span,
        problem.outrun.take(order, axis=1),
        price,
    )
    if start is None:
        hold, target = np.arange(len(problem.costs))[:, None] == floors, floors.copy()
    else:
        hold, target = start.hold.take(order, axis=1), start.target[order]

    for _ in range(_MAX_ROUNDS):
        average, values, horizon = kernels.evaluate(*model, _ESCAPE, hold, target)
        rounding = _TOLERANCE + _ROUNDING_PER_STEP * (horizon + price)
        if not kernels.improve(values, floors, price, slack / span + rounding, hold, target):
            if not rounding < _MAX_ROUNDING * (1 + price):
                raise ConvergenceError(f"some states take {horizon:.0e} steps to reach the others")
            if not slack:
                average, _, _ = kernels.evaluate(*model, _FINAL_ESCAPE, hold, target)
            regret = span * (values - values[target, states])
            plan = Plan(hold[:, order], target[order])
            return Solved(plan, regret[:, order], cheapest + span * average)
    raise ConvergenceError(f"policy iteration did not settle in {_MAX_ROUNDS} rounds")


def _check(chain: Floats, costs: Floats, change_cost: float) -> None:
    if chain.ndim != 2 or chain.shape[0] != chain.shape[1] or chain.size == 0:
        raise ValueError(f"transitions must be a square matrix, not of shape {chain.shape}")
    if not (np.isfinite(chain) & (chain >= 0)).all():
        raise ValueError("transitions must be finite and not negative")
    sums = chain.sum(axis=1)
    if abs(sums[row := np.abs(sums - 1).argmax()] - 1) > 1e-6:
        raise ValueError(f"row {row} of transitions sums to {sums[row]:g}, not 1")
    if costs.shape != (len(chain),) or not np.isfinite(costs).all():
        raise ValueError(f"costs must be {len(chain)} finite numbers, one for each level")
    if not 0 <= change_cost < np.inf:
        raise ValueError(f"change_cost must be finite and not negative, not {change_cost}")


def _check_single_class(chain: Floats) -> None:
    reach = (chain > 0) + np.eye(len(chain))
    for _ in range(len(chain).bit_length()):
        reach = np.sign(reach @ reach)
    if not reach.all(axis=0).any():
        recurrent = np.flatnonzero((reach <= reach.T).all(axis=1))
        other = recurrent[reach[recurrent[0], recurrent] == 0][0]
        raise ValueError(
            f"the chain has several closed classes (levels {recurrent[0]} and {other} never reach "
            "each other), so it has no single average cost; solve each class on its own"
        )


def _busiest_state(chain: Floats) -> int:
    """Values measured from a state that the chain hardly ever reaches would lose their digits."""
    balance = chain.T - np.eye(len(chain))
    balance[-1] = 1.0
    stationary = np.linalg.solve(balance, np.eye(len(chain))[-1])
    return int(stationary.argmax())
