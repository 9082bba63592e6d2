"""Read a trace file as people have it. What is unclear is asked, and what is inferred is said.

`source` turns any format into cells of text, `columns` picks among them, `times` and `numbers`
read them, and `grid` puts the result on a regular step. Importing this package loads pandas.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from viru.decide.arrays import Floats
from viru.demand.series import Series
from viru.demand.table import columns, grid, labels, source
from viru.demand.table.cells import Hints, Table, Unreadable
from viru.demand.table.numbers import read_demand
from viru.demand.table.times import read_times
from viru.errors import InputError

__all__ = ["Hints", "read_table", "read_table_columns"]


def read_table(path: Path, hints: Hints | None = None) -> Series:
    """Return the demand in a file, or in standard input for `-`. Its name says how it was read."""
    hints = hints or Hints()
    with _explaining(path) as name:
        table = source.load(path, hints)
        times = read_times(table, columns.take_time(table, hints), hints)
        read = _events if _is_log(table, times, hints) else _samples
        start, step, values = read(table, times, hints)
    return Series(
        f"{name} ({'; '.join(table.notes)})" if table.notes else name, start, step, values
    )


def read_table_columns(path: Path, hints: Hints, wanted: Sequence[str]) -> dict[str, Series]:
    """Return several columns of samples by name, all on one grid."""
    with _explaining(path) as name:
        table = source.load(path, hints)
        times = read_times(table, columns.take_time(table, hints), hints)
        if missing := [one for one in wanted if one not in map(str.casefold, table.names)]:
            raise Unreadable(f"it needs a column named {' and one named '.join(missing)}")
        return {
            one: Series(name, *_samples(table, times, replace(hints, column=one))) for one in wanted
        }


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[str]:
    name = "standard input" if path == source.STDIN else str(path)
    try:
        yield name
    except Unreadable as error:
        raise InputError(f"{name}{error.place}: {error}") from None


def _is_log(table: Table, times: Floats, hints: Hints) -> bool:
    if hints.rows or hints.repeats:
        return hints.rows == "events"
    if hints.column is None and columns.usual(table):
        return False
    step, even = grid.spacing(times)
    has_numbers = bool(hints.column or columns.numeric(table))
    if even:
        # With nothing to measure, times that repeat unevenly can only be events.
        return not has_numbers and np.unique(times, return_counts=True)[1].std() > 0.5
    # No monitoring system samples unevenly and several times a second.
    if not has_numbers or (step < 1 and hints.column is None):
        return True
    raise Unreadable(
        "the times are unevenly spaced; pass --rows events if each row is one request, "
        "or --rows samples if it is a reading of demand"
    )


def _samples(table: Table, times: Floats, hints: Hints) -> grid.Grid:
    values = read_demand(table, columns.value(table, hints.column), hints)
    several = labels.combined(table, times, values, hints.repeats)
    return several or grid.of_samples(table, times, values, hints.repeats)


def _events(table: Table, times: Floats, hints: Hints) -> grid.Grid:
    weights = None
    if hints.column is not None:
        weights = read_demand(table, columns.value(table, hints.column), hints)
    return grid.of_events(table, times, weights, hints.interval)
