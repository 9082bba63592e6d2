"""VIRU's average-cost problem, solved by policy iteration.

With G(a, s) the relative cost of running allocation a from demand state s, and J the average:

    G(a, s) = c(a, s) − J + Σ P(s, s′) · V(a, s′)
    f(s)    = min of G(a, s) over the allocations a that cover s
    V(a, s) = min(G(a, s), λ + f(s)) if a covers s, else λ + f(s)

It stops when no choice can be improved. Each round evaluates its plan exactly, so sticky and
periodic demand, on which value iteration crawls or cycles, take no longer than any other.
"""

from dataclasses import dataclass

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
_MAX_ROUNDS = 500


class ConvergenceError(RuntimeError):
    """Policy iteration did not settle."""


@dataclass(frozen=True)
class Plan:
    """Keep allocation a in state s if `hold[a, s]`; otherwise change to `target[s]`."""

    average_cost: float
    hold: Bools
    target: Ints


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
    levels = np.arange(len(chain))
    plan = best_plan(
        chain / chain.sum(axis=1, keepdims=True),
        np.broadcast_to(level_costs[:, None], chain.shape),
        levels,
        change_cost,
        home=_home_state(chain),
    )
    return Solution(plan.average_cost, np.where(plan.hold, levels[:, None], plan.target))


def best_plan(
    transitions: Floats,
    costs: Floats,
    floors: Ints,
    change_cost: float,
    *,
    home: int,
    start: Plan | None = None,
) -> Plan:
    """Solve for stage costs `costs[a, s]`, where allocations from `floors[s]` up cover state s.

    Every state must lead to the state `home`. A `start` from a similar problem saves rounds.
    """
    # The kernels measure values from the last state. The swap is its own inverse.
    order = np.arange(len(floors))
    order[[home, -1]] = order[[-1, home]]
    transitions, floors = transitions[np.ix_(order, order)], floors[order]
    cheapest, span = float(costs.min()), float(np.ptp(costs)) or 1.0
    costs = np.ascontiguousarray(costs[:, order] - cheapest) / span
    price = change_cost / span

    if start is None:
        hold, target = np.arange(len(costs))[:, None] == floors, floors.copy()
    else:
        hold, target = np.ascontiguousarray(start.hold[:, order]), start.target[order]

    for _ in range(_MAX_ROUNDS):
        _, values, horizon = kernels.evaluate(transitions, costs, price, _ESCAPE, hold, target)
        tolerance = _TOLERANCE + _ROUNDING_PER_STEP * (horizon + price)
        if not kernels.improve(values, floors, price, tolerance, hold, target):
            average, _, _ = kernels.evaluate(transitions, costs, price, _FINAL_ESCAPE, hold, target)
            return Plan(cheapest + span * average, hold[:, order], target[order])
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


def _home_state(chain: Floats) -> int:
    """Return a much-visited state that every state leads to."""
    reach = (chain > 0) + np.eye(len(chain))
    for _ in range(len(chain).bit_length()):
        reach = np.sign(reach @ reach)
    if not (shared := reach.all(axis=0)).any():
        recurrent = np.flatnonzero((reach <= reach.T).all(axis=1))
        other = recurrent[reach[recurrent[0], recurrent] == 0][0]
        raise ValueError(
            f"the chain has several closed classes (levels {recurrent[0]} and {other} never reach "
            "each other), so it has no single average cost; solve each class on its own"
        )
    # Values measured from a state that is hardly ever seen would lose their digits.
    balance = chain.T - np.eye(len(chain))
    balance[-1] = 1.0
    stationary = np.linalg.solve(balance, np.eye(len(chain))[-1])
    return int(np.where(shared, stationary, -np.inf).argmax())
