"""`viru replay`: what the operator would have done with recorded demand, beside its rivals."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from viru.cli import command, left_out, output
from viru.cli.flags import options
from viru.cli.flags.history import add_history_flags
from viru.cli.flags.own_hpa import add_hpa_flags
from viru.cli.progress import steps_bar
from viru.cli.replay import replicas, resources
from viru.errors import InputError
from viru.replay import export, summary
from viru.replay.backtest import Backtest, jobs_for, run_backtests
from viru.replay.capacity.variant import REPLICAS_ALONE
from viru.replay.replicas.algorithms import algorithms
from viru.replay.replicas.federation import FEDERATED
from viru.replay.resources.algorithms import ALGORITHMS as RESOURCE_ALGORITHMS
from viru.replay.verdict import overall_verdict, verdict

_ALGORITHMS = list(dict.fromkeys([*algorithms(), REPLICAS_ALONE, *RESOURCE_ALGORITHMS]))
_FOR_FILES = ("column", "time_column", "time_format", "timezone", "decimal", "rows", "repeats")
_NEEDS = {
    "query": "prometheus",
    "replicas_query": "prometheus",
    "since": "prometheus",
    "until": "prometheus",
    "hpa_metric": "hpa",
}


def register(commands: "command.Commands") -> None:
    purpose = "run the autoscaler and its rivals over recorded demand, and score them"
    parser = commands.add_parser("replay", help=purpose, description=purpose)
    parser.set_defaults(run=run)
    parser.add_argument(
        "traces", nargs="*", type=Path, metavar="TRACE",
        help="a table of demand over time, or - for standard input (default: synthetic demand)",
    )  # fmt: skip
    parser.add_argument(
        "--algorithm", type=command.checked(_algorithms), action="extend", metavar="NAME,...",
        help=f"any of {', '.join(_ALGORITHMS)}, or all (default: viru,hpa,hpa-tuned,"
        "static, and actual with --replicas-query; for a queue, viru,lag,lag-tuned,hpa; "
        "for resources, viru,vpa,static,vpa-tuned)",
    )  # fmt: skip
    parser.add_argument(
        "--warmup", type=command.duration, metavar="2d",
        help="replay this much of the start without scoring it, as history to learn from "
        "(default: two days of data, if there are at least three)",
    )  # fmt: skip
    parser.add_argument(
        "--saturate", action="store_true",
        help="show each algorithm only what its own ready replicas served, as a CPU metric does",
    )  # fmt: skip
    parser.add_argument(
        "--max-wait", type=command.duration, metavar="10m",
        help="the trace is the rate at which work enters a queue, where it may wait this long",
    )  # fmt: skip
    parser.add_argument(
        "--cpu-request", type=command.checked(options.cpu_request), metavar="500m",
        help="for a policy with replicas and cpu: the template's request (default: the capacity)",
    )  # fmt: skip
    options.add_policy_flags(parser, default_changes="24/24h", default_shortfall="0.1%")
    add_hpa_flags(parser)
    add_history_flags(parser)
    results = parser.add_argument_group("results")
    results.add_argument(
        "--report", type=Path, metavar="FILE.html", help="write a page of charts that works offline"
    )
    results.add_argument(
        "--allocations", type=Path, metavar="FILE.csv", help="write one row for each interval"
    )
    results.add_argument("--json", action="store_true", help="print the scores as JSON")


def _algorithms(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if not set(names) <= {*_ALGORITHMS, "all"}:
        raise ValueError(f"must be all, or a list of {', '.join(_ALGORITHMS)}")
    return names


def run(args: argparse.Namespace) -> int:
    _check_outputs(args)
    _check_sources(args)
    policy = options.read_policy(args)
    if args.cpu_request and not (policy and policy.cpu_beside_replicas):
        raise InputError("--cpu-request needs a --policy with replicas and cpu")
    if args.cpu_request and policy and not policy.replica_rules.demand[0].capacity_per_replica:
        args.capacity = args.capacity or args.cpu_request
    if args.max_wait and policy and not policy.replicas:
        raise InputError("--max-wait needs a policy with replicas")
    variant = resources if policy and not policy.replicas else replicas
    names = variant.chosen_algorithms(args, policy)
    scenarios = variant.load_scenarios(args, policy)

    groups = [jobs_for(scenario, names, curve=bool(args.report)) for scenario in scenarios]
    with steps_bar("Replaying", sum(job.steps for group in groups for job in group)) as bar:
        tests = run_backtests(groups, bar.update)

    if args.allocations:
        output.write_csv(args.allocations, export.allocations(tests))
    if args.report:
        _save_report(args.report, tests)
    if args.json:
        for scenario in scenarios:
            print(output.describe_scenario(scenario), file=sys.stderr)
    print(json.dumps(export.as_json(tests)) if args.json else _as_text(tests))
    return 0


def _check_outputs(args: argparse.Namespace) -> None:
    inputs = [*args.traces, *(value for value in vars(args).values() if isinstance(value, Path))]
    for path in filter(None, (args.allocations, args.report)):
        output.check_output(path, [other for other in inputs if other is not path])
    if args.report and args.allocations and args.report.resolve() == args.allocations.resolve():
        raise InputError(f"{args.report}: --report and --allocations need different files")
    if args.report:
        left_out.require("plotly")


def _check_sources(args: argparse.Namespace) -> None:
    for flag, needed in _NEEDS.items():
        if getattr(args, flag) is not None and not getattr(args, needed):
            raise InputError(f"--{flag.replace('_', '-')} needs --{needed}")
    for flag, value in vars(args).items():
        if flag.startswith("prometheus_") and value and not args.prometheus:
            raise InputError(f"--{flag.replace('_', '-')} needs --prometheus")
        if flag in _FOR_FILES and value is not None and not args.traces:
            raise InputError(f"--{flag.replace('_', '-')} needs a TRACE file")
    if args.prometheus and args.traces:
        raise InputError("give either a TRACE or --prometheus, not both")


def _save_report(path: Path, tests: Sequence[Backtest]) -> None:
    from viru.replay.report import render  # plotly is slow to import

    page = render(tests)
    output.write_file(path, lambda file: file.write(page))
    print(f"Wrote the report to {path}", file=sys.stderr)


def _as_text(tests: Sequence[Backtest]) -> str:
    blocks = []
    for test in tests:
        legend = [(name, run.about) for name, run in test.runs.items() if run.about]
        blocks += [
            output.describe_scenario(test.scenario),
            output.table(summary.backtest_rows(test)),
            output.labelled([line for line in legend if len(tests) == 1 or line[0] in FEDERATED]),
            output.paragraphs(verdict(test)),
        ]
    if len(tests) > 1:
        blocks += [
            f"All {len(tests)} traces: amounts are totals, and rates and shares are means",
            output.table(summary.overall_rows(tests)),
            output.paragraphs(overall_verdict(tests)),
        ]
    return "\n\n".join(filter(None, blocks))
