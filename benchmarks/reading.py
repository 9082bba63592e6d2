"""Time and peak memory of reading a trace: a year at 15 s against a tenth of it, in each format."""

import json
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from viru.demand.table import read_table

YEAR, RUNS = 365 * 5760, 2


def trace(rows: int) -> pd.DataFrame:
    demand = np.random.default_rng(0).uniform(100, 5000, rows).round(2)
    return pd.DataFrame({"timestamp": 1_704_067_200 + 15 * np.arange(rows), "demand": demand})


def dated(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(timestamp=pd.to_datetime(frame["timestamp"], unit="s"))


def spreadsheet(frame: pd.DataFrame, path: Path) -> None:
    dated(frame).to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", index=False)


def prometheus(frame: pd.DataFrame, path: Path) -> None:
    values = list(zip(frame["timestamp"].tolist(), map(str, frame["demand"]), strict=True))
    data = {"resultType": "matrix", "result": [{"metric": {}, "values": values}]}
    path.write_text(json.dumps({"status": "success", "data": data}))


def log(frame: pd.DataFrame, path: Path) -> None:
    arrivals = np.random.default_rng(0).exponential(0.1, len(frame)).cumsum()
    pd.DataFrame({"time": 1_704_067_200 + arrivals.round(3), "status": 200}).to_csv(path)


FORMATS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "epoch_csv": lambda frame, path: frame.to_csv(path, index=False),
    "iso_csv": lambda frame, path: dated(frame).to_csv(path, index=False),
    "spreadsheet_csv": spreadsheet,
    "parquet": lambda frame, path: dated(frame).to_parquet(path),
    "prometheus_json": prometheus,
    "request_log": log,
}


def peak_bytes() -> int:
    """Linux only. `ru_maxrss` will not do, since a child inherits its parent's."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def cost(small: Path, path: Path) -> tuple[float, float]:
    """Return CPU seconds and the growth in peak memory. The small file pays for imports first."""
    read_table(small)
    memory, started = peak_bytes(), time.process_time()
    read_table(path)
    return time.process_time() - started, peak_bytes() - memory


def growth(name: str, folder: Path) -> dict[str, float]:
    costs, small, path = [], folder / "small", folder / "trace"
    FORMATS[name](trace(2000), small)
    for rows in (YEAR // 10, YEAR):
        FORMATS[name](trace(rows), path)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
            costs.append(np.min([fresh.apply(cost, (small, path)) for _ in range(RUNS)], axis=0))
    (seconds, memory), (slower, larger) = costs[1], costs[1] / costs[0]
    print(
        f"{name:16} {YEAR:,} rows in {seconds:4.1f} s and {memory / 2**20:4.0f} MiB: "
        f"{slower:4.1f} times the time and {larger:4.1f} times the memory of a tenth"
    )
    return {"time": round(slower, 1), "memory": round(larger, 1)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ratios = {name: growth(name, Path(scratch)) for name in FORMATS}
    print(json.dumps({"ten_times_the_rows": ratios}))
