"""Time a 14-day replay at a 60 s interval, with its kernels already compiled."""

import json
import timeit

import numpy as np

from viru.decide.settings import Budget, Settings
from viru.demand.synthetic import synthetic
from viru.replay.scenario import simulate
from viru.spec.units import DAY

if __name__ == "__main__":
    minutes = np.tile(synthetic().every(60).values, 2)
    demand = minutes * np.random.default_rng(0).lognormal(0, 0.03, len(minutes)) / 28
    settings = Settings(1, 120, 1440, Budget(24, 1440), None, None, shortfall=0.01, startup=1)
    simulate(demand[:100], settings)
    took = timeit.timeit(lambda: simulate(demand, settings), number=1)
    print(
        json.dumps({"backtest_seconds": round(took, 1), "times_real_time": round(14 * DAY / took)})
    )
