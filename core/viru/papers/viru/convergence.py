"""Section VI-A: how soon VIRU and Q-learning find the best policy for a random chain.

The measure is the Hamming distance: the states (u, d) whose action differs from `viru.solve`'s.
"""

import numpy as np

from viru import solve
from viru.decide.arrays import Floats, Ints
from viru.decide.jit import compiled
from viru.papers.viru import sweeps

LEVELS, STEPS, CHAINS = 11, 10_000, 10
# The paper gives no λ. At the 100 of its other experiments, the best policy never changes.
CHANGE_COST = 2.0
_EXPLORATION = 0.1
_DISCOUNTS_AND_LEARNING_RATES = ((0.85, 0.5), (0.45, 0.8))


def convergence() -> dict[str, Floats]:
    """Return each learner's distance after each step, as a mean over seeded chains."""
    trials = [_trial(np.random.default_rng(seed)) for seed in range(CHAINS)]
    return {name: np.mean([trial[name] for trial in trials], axis=0) for name in trials[0]}


def _trial(rng: np.random.Generator) -> dict[str, Ints]:
    chain = sweeps.random_chain(LEVELS, rng)
    best = solve(chain, np.arange(LEVELS), CHANGE_COST).action
    demand = _walk(chain.cumsum(axis=1), rng.random(STEPS))
    distances = {"VIRU": _viru(demand, best)}
    for discount, rate in _DISCOUNTS_AND_LEARNING_RATES:
        name = f"Q-learning, discount {discount}, rate {rate}"
        distances[name] = _q_learning(demand, best, discount, rate, rng.random(STEPS))
    return distances


@compiled
def _walk(cumulative: Floats, draws: Floats) -> Ints:
    demand = np.zeros(len(draws) + 1, np.int64)
    for step, draw in enumerate(draws):
        demand[step + 1] = (cumulative[demand[step], :-1] <= draw).sum()
    return demand


def _viru(demand: Ints, best: Ints) -> Ints:
    """Algorithm 3: count one transition, make one sweep. The prior weighs as much as one sample."""
    counts, values = np.full(best.shape, 1 / LEVELS), np.zeros(best.shape)
    chain, actions = counts.copy(), np.empty((STEPS, *best.shape), np.int64)
    for step in range(STEPS):
        row = counts[demand[step]]
        row[demand[step + 1]] += 1
        chain[demand[step]] = row / row.sum()
        values, actions[step] = sweeps.viru(chain, values, CHANGE_COST)
    return np.asarray((actions != best).sum(axis=(1, 2)))


@compiled
def _q_learning(demand: Ints, best: Ints, discount: float, rate: float, draws: Floats) -> Ints:
    q = np.zeros((LEVELS, LEVELS, LEVELS))
    wrong = best != np.arange(LEVELS)  # while all its actions tie, a state picks the lowest
    distances, held = np.empty(len(draws), np.int64), 0
    for step, draw in enumerate(draws):
        now, following = demand[step], demand[step + 1]
        options = q[held, now, now:]
        spare = int(draw / _EXPLORATION * len(options) if draw < _EXPLORATION else options.argmin())
        choice = now + spare
        cost = choice + CHANGE_COST * (choice != held)
        outcome = cost + discount * q[choice, following, following:].min()
        options[spare] += rate * (outcome - options[spare])
        wrong[held, now] = now + options.argmin() != best[held, now]
        distances[step], held = wrong.sum(), choice
    return distances
