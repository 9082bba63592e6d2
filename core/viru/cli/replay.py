"""`viru replay`: what the operator would have done with recorded demand."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from viru.cli import command, options, output
from viru.decide.settings import Settings
from viru.replay.scenario import simulate
from viru.replay.score import ready_after, references, score
from viru.replay.verdict import verdict


def register(commands: "command.Commands") -> None:
    summary = "run the autoscaler over a trace and score it"
    parser = commands.add_parser("replay", help=summary, description=summary)
    parser.set_defaults(run=run)
    options.add_policy_flags(parser, default_changes="24/24h", default_shortfall="0.1%")
    parser.add_argument("--algorithm", choices=["viru"], default="viru", help="(default: viru)")
    parser.add_argument(
        "--allocations", type=Path, metavar="FILE.csv", help="write one row for each interval"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(args: argparse.Namespace) -> int:
    output.check_output(args.allocations, [args.trace, args.policy])
    scenario = options.load_scenario(args)
    print(output.describe_scenario(scenario), file=sys.stderr if args.json else sys.stdout)

    trace, demand, settings = scenario.trace, scenario.demand, Settings.of(scenario.spec)
    requested = simulate(demand, settings)
    runs = {"viru": requested} | references(demand, settings.min_replicas, settings.max_replicas)
    scores = {
        name: score(demand, run, ready_after(run, settings.startup), settings.steps_per_day)
        for name, run in runs.items()
    }

    if args.allocations:
        columns = {"timestamp": trace.times, "demand": trace.values}
        output.write_csv(args.allocations, {**columns, "viru": requested})
    if args.json:
        print(json.dumps({"algorithms": {"viru": asdict(scores["viru"])}}))
        return 0
    print(f"\n{output.score_table(scores)}\n\n{verdict(scores['viru'], demand, settings)}")
    return 0
