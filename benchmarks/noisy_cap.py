"""Replay real traces whose readings stop at a noisy cap, which no one reading gives away."""

import json
import sys
from itertools import repeat
from statistics import median

import numpy as np

from public_traces import TRACES, in_folders
from rivals import CASES, FOLDERS
from viru.baselines.readings import Readings
from viru.decide.common.decision import Observation
from viru.decide.replicas.controller import Controller
from viru.demand.series import Series
from viru.demand.table import read_table
from viru.replay.scenario import Run
from viru.replay.workers import cores, worker_pool

# As shares of what the Ready replicas can serve.
LOWEST_CAP, HIGHEST_CAP = 0.97, 0.99


def outcome(case: str, trace: Series) -> tuple[bool, float]:
    """Tell whether both targets held, and how many times its target the shortfall was."""
    scenario = CASES[case].scenario(trace)
    controller, readings = Controller(scenario.settings), Readings(scenario.settings)
    caps = np.random.default_rng(0).uniform(LOWEST_CAP, HIGHEST_CAP, len(scenario.demand)).tolist()
    sizes = []
    for step, (demand, cap) in enumerate(zip(scenario.demand.tolist(), caps, strict=True)):
        reading = min(demand, cap * readings.ready) if readings.ready else demand
        seen = Observation(step, reading, controller.last_replicas, ready=readings.ready)
        sizes.append(controller.decide(seen).replicas)
        readings.record(sizes[-1])
    scores = scenario.score(Run(np.array(sizes)[:, None]))
    times = (scores.main.shortfall or 0) / scenario.settings.shortfall
    return not scenario.missed_targets(scores), times


if __name__ == "__main__":
    if not (traces := [read_table(path) for path in in_folders(*FOLDERS)]):
        print(json.dumps({"skipped": f"no timestamp,demand traces in {TRACES}/series or wider"}))
        sys.exit()
    by_case = {}
    with worker_pool(cores()) as pool:
        for case in ("standard", "default"):
            held, times = zip(*pool.map(outcome, repeat(case), traces), strict=True)
            by_case[case] = {
                "traces": len(traces),
                "held": sum(held),
                "median_shortfall_ratio": round(median(times), 2),
                "worst_shortfall_ratio": round(max(times), 2),
            }
    print(json.dumps(by_case))
