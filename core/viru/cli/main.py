"""`viru`: the commands that need no cluster."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from viru.cli import replay, trace
from viru.errors import InputError

INTERRUPTED = 130


def new_parser(prog: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=prog, description=description)
    parser.add_argument("--version", action="version", version=f"viru {version('viru')}")
    return parser


def dispatch(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the chosen command. Bad input is one message and exit status 2."""
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except InputError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Keep Python from flushing into the pipe on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def main(argv: Sequence[str] | None = None) -> int:
    parser = new_parser("viru", "Try the viru autoscaler on recorded demand, with no cluster.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    replay.register(commands)
    trace.register(commands)
    return dispatch(parser, argv)
