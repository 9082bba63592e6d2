"""`viru`: the commands that need no cluster."""

from collections.abc import Sequence

from viru.cli import paper, replay, trace
from viru.cli.command import dispatch, new_parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = new_parser("viru", "Try the viru autoscaler on recorded demand, with no cluster.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    replay.register(commands)
    trace.register(commands)
    paper.register(commands)
    return dispatch(parser, argv)
