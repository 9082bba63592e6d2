"""Time `viru.offline_optimum` against the paper's Algorithm 1, at the size of its Table I."""

import json
import timeit

import numpy as np

import viru
from viru.decide.arrays import Floats
from viru.papers.viru.algorithm1 import algorithm1

SAMPLES, CHANGES, JUMPS, TOP_LEVEL, SEEDS = 8_000, 37, 83, 20, 3


def stepped_demand(seed: int) -> Floats:
    rng = np.random.default_rng(seed)
    moves = np.zeros(SAMPLES, int)
    jumps = rng.choice(np.arange(1, SAMPLES), JUMPS, replace=False)
    moves[jumps] = rng.integers(1, TOP_LEVEL, JUMPS)
    return np.asarray(1.0 + moves.cumsum() % TOP_LEVEL)


def speedup(seed: int) -> float:
    """Both are compiled before they are timed. The rival's best time counts, and our median."""
    demand = stepped_demand(seed)
    cost, their_cost = (find(demand, CHANGES).sum() for find in (viru.offline_optimum, algorithm1))
    if cost != their_cost:
        raise RuntimeError(f"the answers differ: {cost} and {their_cost}")
    ours = np.median(timeit.repeat(lambda: viru.offline_optimum(demand, CHANGES), number=1))
    theirs = min(timeit.repeat(lambda: algorithm1(demand, CHANGES), number=1, repeat=2))
    print(
        f"T = {SAMPLES:,}, K = {CHANGES}, {np.count_nonzero(np.diff(demand))} jumps, seed {seed}: "
        f"{theirs:5.2f} s against {ours * 1000:5.2f} ms, {theirs / ours:6,.0f} times"
    )
    return float(theirs / ours)


if __name__ == "__main__":
    print(json.dumps({"least_speedup": {"algorithm1": round(min(map(speedup, range(SEEDS))))}}))
