"""Print each measurement as it ends, and then one line of JSON."""

import argparse
import json
import signal
from dataclasses import asdict

from fleet import runs
from fleet.demand import INTERVAL

# Five minutes hold one of everything that viru does at intervals, or its share of it.
_PASSES = 300 // INTERVAL
# The HPA controller's passes are all alike.
_HPA_PASSES = 8


def main() -> None:
    parser = argparse.ArgumentParser(prog="fleet")
    parser.add_argument("--policies", type=int, default=1000, metavar="N")
    parser.add_argument(
        "--cold-minutes", type=int, default=1, choices=range(1, 22), metavar="1..21",
        help="how long to watch after the cold start; in 21, every wait for history ends",
    )  # fmt: skip
    args = parser.parse_args()
    count, tenth = args.policies, max(args.policies // 10, 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    _show(f"{count} warm policies", warm := runs.warm_policies(count, _PASSES))
    _show(f"{count} HPAs", hpa := runs.hpas(count, _HPA_PASSES))
    _show(f"{count} cold policies", cold := runs.cold_policies(count, args.cold_minutes))
    _show(f"{tenth} warm policies", small := runs.warm_policies(tenth, _PASSES))
    summary = {
        "policies": count,
        "cpu_ratio": round(warm.cost.cpu_s / hpa.cpu_s, 3),
        "rss_mib": round(warm.cost.rss_mib),
        "lag_p99_s": warm.lag_p99_s,
        "cpu_over_a_tenth_of_the_fleet": round(warm.cost.cpu_s / small.cost.cpu_s, 1),
        "cold_start_covered_s": round(cold.covered_s),
    }
    print(json.dumps(summary))


def _show(title: str, figures: runs.Warm | runs.Cold | runs.Cost) -> None:
    rounded = json.loads(
        json.dumps(asdict(figures)), parse_float=lambda text: round(float(text), 3)
    )
    print(f"{title}: {json.dumps(rounded)}", flush=True)


if __name__ == "__main__":
    main()
