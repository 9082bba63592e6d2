"""Time `viru.solve` against two value iterations, on the same problems and to the same accuracy."""

import json
import timeit
import warnings
from collections.abc import Callable

import numpy as np
from mdptoolbox.mdp import RelativeValueIteration
from scipy.sparse import csr_matrix

import viru
from viru.decide.arrays import Floats

CHANGE_COST, ACCURACY, SEEDS = 100.0, 1e-6, 3

# A rival gets a chain, level costs and the error allowed in J, and returns its seconds and its J.
Rival = Callable[[Floats, Floats, float], tuple[float, float]]


def banded_chain(seed: int, levels: int, stay: float) -> Floats:
    distance = np.abs(np.subtract.outer(np.arange(levels), np.arange(levels)))
    moves = np.random.default_rng(seed).random((levels, levels)) * np.isin(distance, (1, 2))
    return np.asarray(stay * np.eye(levels) + (1 - stay) * moves / moves.sum(axis=1, keepdims=True))


def toolbox(chain: Floats, costs: Floats, error: float) -> tuple[float, float]:
    """pymdptoolbox on the full (u, d) MDP. Sparse matrices are its fast case; set-up is free."""
    size = len(chain)
    held, demand = np.divmod(np.arange(size * size), size)
    transitions, rewards = [], np.empty((size * size, size))
    for action in range(size):
        transitions.append(csr_matrix(np.kron(np.eye(size)[[action] * size], chain)))
        cost = costs[held] + CHANGE_COST * (held != action)
        rewards[:, action] = np.where(action >= demand, -cost, -1e9)
    with warnings.catch_warnings(action="ignore"):
        iteration = RelativeValueIteration(transitions, rewards, epsilon=error, max_iter=10**7)
    return timeit.timeit(iteration.run, number=1), -float(iteration.average_reward)


def paper(chain: Floats, costs: Floats, error: float) -> tuple[float, float]:
    """The paper's Algorithm 3, one vectorised sweep at a time, until J is bracketed."""
    started = timeit.default_timer()
    uncovered = np.where(np.tri(len(chain), dtype=bool), 0, np.inf)
    values = np.zeros(chain.shape)
    for _ in range(10**7):
        holding = values @ chain.T + uncovered
        swept = costs[:, None] + np.minimum(holding, CHANGE_COST + holding.min(axis=0))
        gains, values = swept - values, swept - swept[0, 0]
        if np.ptp(gains) < error:
            return timeit.default_timer() - started, float(gains.mean())
    raise RuntimeError("value iteration did not settle")


def speedup(rival: Rival, levels: int, stay: float, seed: int) -> float:
    chain, costs = banded_chain(seed, levels, stay), np.arange(1.0, levels + 1)
    average = viru.solve(chain, costs, CHANGE_COST).average_cost
    ours = np.median(timeit.repeat(lambda: viru.solve(chain, costs, CHANGE_COST), number=1))
    theirs, their_average = rival(chain, costs, ACCURACY * average)
    if abs(their_average - average) > ACCURACY * average:
        raise RuntimeError(f"the answers differ: {average} and {their_average}")
    print(
        f"{rival.__name__:8} {levels:3} levels, P(stay) {stay}, seed {seed}: "
        f"{theirs:7.3f} s against {ours * 1000:5.2f} ms, {theirs / ours:5.0f} times"
    )
    return float(theirs / ours)


if __name__ == "__main__":
    cases = {"toolbox_21": (toolbox, 21, 0.7), "paper_101": (paper, 101, 0.9)}
    least = {
        name: round(min(speedup(*case, seed) for seed in range(SEEDS)))
        for name, case in cases.items()
    }
    print(json.dumps({"least_speedup": least}))
