"""Which column is the time, which is the demand, and which rows are neither."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from viru.demand.table.cells import (
    Column,
    Hints,
    Table,
    Unreadable,
    is_clock,
    is_date,
    is_time_name,
)
from viru.demand.table.numbers import GAPS

_USUAL = ("demand", "value")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\D*")
_EPOCH = re.compile(r"1\d{9}(\d{3}){0,3}(\.\d+)?")
_TOTAL = re.compile(r"(grand )?total|sum|gesamt|average", re.IGNORECASE)


def take_time(table: Table, hints: Hints) -> Column:
    """Remove the time from the table and return it, joined if date and clock are two columns."""
    clocks = _holding(table, is_clock)
    if hints.time_column is None:
        place = _time(table, clocks)
    else:
        place = _named(table, hints.time_column, "--time-column")
    _drop_labels(table, place)
    time, taken = table.column(place), [place]
    clocks = [at for at in clocks if at == place + 1 or is_time_name(table.names[at])]
    if clocks and place in _holding(table, lambda cell: is_date(cell) and ":" not in cell):
        time, taken = (
            (time + " " + table.column(clocks[0])).rename(str(time.name)),
            [place, clocks[0]],
        )
    table.cells = table.cells.drop(columns=taken)
    return time


def value(table: Table, wanted: str | None) -> Column:
    if wanted is not None:
        place = _named(table, wanted, "--column")
    else:
        places = usual(table) or numeric(table)
        if len(places) != 1:
            cause = f"demand could be {_list(table, places)}" if places else "no column has numbers"
            raise Unreadable(
                f"{cause}; pick one with --column, or pass --rows events if each row is one request"
            )
        place = places[0]
    column = table.column(place)
    if table.names[place].lower() != "demand":
        table.notes.append(f"column {_label(table, place)}")
    return column


def usual(table: Table) -> list[int]:
    """Return the columns whose name says that they hold the demand."""
    return next(filter(None, (_called(table, name) for name in _USUAL)), [])


def numeric(table: Table) -> list[int]:
    """Return the columns of numbers, but for other times and the row numbers that pandas saves."""
    return [
        at
        for at in _holding(table, lambda cell: _NUMBER.fullmatch(cell) and not is_date(cell))
        if not is_time_name(table.names[at]) and (table.names[at] or not any(table.names))
    ]


def _time(table: Table, clocks: list[int]) -> int:
    named = [at for at in _places(table) if is_time_name(table.names[at]) and at not in clocks]
    dates = _holding(table, is_date)
    places = _called(table, "timestamp") or named or dates or _holding(table, _EPOCH.fullmatch)
    if len(places) != 1:
        cause = "the time could be" if places else "found no dates or epoch times in"
        listed = _list(table, places or _places(table))
        raise Unreadable(f"{cause} {listed}; pick a column with --time-column")
    return places[0]


def _drop_labels(table: Table, place: int) -> None:
    """Leave out a row of units, a total or footer, and the headers of files that were joined."""
    time = table.cells[place]
    keep = (time != (table.names[place] or "\0")).to_numpy(bool, copy=True)
    if len(time) > 2:
        first, last = list(table.cells.iloc[0]), list(table.cells.iloc[-1])
        keep[0] &= any(map(_has_figure, first))
        is_total = any(map(_TOTAL.match, last)) and not _has_figure(last[place])
        keep[-1] &= any(map(_has_figure, last)) and not is_total
    if not keep.all():
        rows = time.index[~keep]
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        table.notes.append(f"left out row {rows[0]}{more}: not data")
        table.cells = table.cells[keep]


def _has_figure(cell: str) -> bool:
    return bool(re.match(r"[-+.]?\d", cell)) or is_date(cell)


def _named(table: Table, wanted: str, flag: str) -> int:
    """Find a column by its name, its number from 1, or some of its Prometheus labels."""
    places = (
        _called(table, wanted)
        or [at for at in _places(table) if str(at + 1) == wanted]
        or [at for at in _places(table) if "{" in table.names[at] and wanted in table.names[at]]
    )
    if len(places) > 1:
        raise Unreadable(f"{flag} {wanted!r} could be {_list(table, places)}; give its number")
    if not places:
        raise Unreadable(f"{flag} {wanted!r} is not among {_list(table, _places(table))}")
    return places[0]


def _called(table: Table, name: str) -> list[int]:
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return [at for at in _places(table) if table.names[at].casefold() == name]


def _holding(table: Table, test: Callable[[str], object]) -> list[int]:
    """Return the columns in which most of the first cells with content pass a test."""

    def passes(column: Column) -> bool:
        cells = [cell for cell in column.head(100) if cell.lower() not in GAPS]
        cells = cells or list(column[~column.str.lower().isin(GAPS)].head(100))
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    return [at for at in _places(table) if passes(table.cells[at])]


def _places(table: Table) -> list[int]:
    return [at for at in range(len(table.names)) if at in table.cells.columns]


def _label(table: Table, place: int) -> str:
    return f"{table.names[place]!r:.80}" if table.names[place] else str(place + 1)


def _list(table: Table, places: Iterable[int]) -> str:
    labels = [
        f"{_label(table, at)} ({at + 1})" if table.names[at] else f"column {at + 1}"
        for at in places
    ]
    shown = ", ".join(labels[:8]) or "the columns"
    return shown + (f" and {len(labels) - 8} more" if len(labels) > 8 else "")
