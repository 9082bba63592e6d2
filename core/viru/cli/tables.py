"""The flags that say how to read a trace file."""

import argparse
from pathlib import Path

from viru.demand.series import Series
from viru.demand.table import read_table


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column", default="demand", metavar="NAME", help="the value column (default: demand)"
    )


def read_trace(path: Path, args: argparse.Namespace) -> Series:
    return read_table(path, args.column)
