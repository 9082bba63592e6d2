"""`viru trace`: turn a published cluster trace into a `timestamp,demand` file."""

import argparse
import sys
from pathlib import Path

from viru.cli import command, output
from viru.demand.google2011 import RESOURCE_COLUMNS, find_parts, read_task_events
from viru.spec.units import seconds


def register(commands: "command.Commands") -> None:
    trace = commands.add_parser("trace", help="turn a cluster trace into a demand series")
    sources = trace.add_subparsers(required=True, metavar="SOURCE")
    summary = "one user's requests, from the task_events of Google's 2011 trace"
    parser = sources.add_parser("google-2011", help=summary, description=summary)
    parser.set_defaults(run=run)
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="part-*.csv.gz files, or their folder"
    )
    parser.add_argument("--user", required=True, metavar="ID", help="as in the 7th column")
    parser.add_argument(
        "--resource", choices=RESOURCE_COLUMNS, default="memory", help="(default: memory)"
    )
    parser.add_argument(
        "--interval", type=command.interval, default="1s", metavar="1s",
        help="the time between samples (default: 1s)",
    )  # fmt: skip
    parser.add_argument(
        "--output", type=Path, metavar="FILE.csv", help="(default: standard output)"
    )


def run(args: argparse.Namespace) -> int:
    parts = find_parts(args.paths)
    output.check_output(args.output, parts)
    series = read_task_events(parts, args.user, args.resource, seconds(args.interval))
    columns = {"timestamp": series.times, "demand": series.values}
    if args.output:
        output.write_csv(args.output, columns)
        print(f"Wrote {len(series.values):,} samples to {args.output}", file=sys.stderr)
    else:
        output.write_rows(sys.stdout, columns)
    return 0
