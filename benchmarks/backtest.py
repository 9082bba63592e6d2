"""Time `viru replay`, with its kernels already compiled, on 14 and on 140 days at 60 s."""

import contextlib
import io
import json
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from viru.cli.main import main
from viru.cli.output import write_csv
from viru.demand.synthetic import synthetic


def trace(folder: str, weeks: int) -> Path:
    minutes = np.tile(synthetic().every(60).values, weeks)
    demand = minutes * np.random.default_rng(0).lognormal(0, 0.03, len(minutes))
    path = Path(folder, f"{weeks}.csv")
    write_csv(path, {"timestamp": 60 * np.arange(len(demand)), "demand": demand.round(1)})
    return path


def seconds_for(path: Path, *flags: str) -> float:
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        if main(["replay", str(path), "--capacity=28", "--max=120", "--shortfall=1%", *flags]):
            raise RuntimeError("the replay failed")
    return time.process_time() - started


def peak_bytes_for(path: Path) -> int:
    tracemalloc.start()
    seconds_for(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        short, long = trace(folder, 2), trace(folder, 20)
        seconds_for(short)
        alone, took = seconds_for(short, "--algorithm=viru"), seconds_for(short)
        result = {
            "seconds_for_14_days": {"viru": round(alone, 1), "with_rivals": round(took, 1)},
            "ten_times_the_samples": {
                "time": round(seconds_for(long) / took, 1),
                "memory": round(peak_bytes_for(long) / peak_bytes_for(short), 1),
            },
        }
    print(json.dumps(result))
