"""CSV and its relatives: find the separator and the header, then let pandas read the rows."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import pandas as pd

from viru.demand.table.cells import TEXT, Hints, Table, Unreadable, is_clock, is_date, is_time_name

HEAD_LINES = 200

# A comma comes late, because it may be a decimal mark between other separators.
_SEPARATORS = "\t;|, "
_LINE = re.compile(r"[^\r\n]*(\r\n|\r|\n)|[^\r\n]+")
_TOO_WIDE = "it has more fields than the header; a number or date with a comma in it needs quotes"

_Rows = dict[int, list[str]]


class _Layout(NamedTuple):
    separator: str
    names: list[str]
    skip: int
    """The lines above the data, the header included."""
    width: int


def read(text: str, hints: Hints) -> Table:
    head = [line[0] for line in islice(_LINE.finditer(text), HEAD_LINES)]
    if not "".join(head).strip():
        raise Unreadable("it is empty")
    layouts = list(_layouts(head, hints))
    if not layouts:
        raise Unreadable("found no rows of data; expected a table such as timestamp,demand")
    layout = next((layout for layout in layouts if len(layout.names) > 1), layouts[0])
    cells = _parse(text[sum(map(len, head[: layout.skip])) :].encode(), layout)

    spare = (cells.iloc[:, len(layout.names) :] != "").any(axis=1)
    if spare.any():
        raise Unreadable(_TOO_WIDE, spare.idxmax())
    return Table(layout.names, cells.iloc[:, : len(layout.names)], layout.separator)


def _layouts(head: list[str], hints: Hints) -> Iterator[_Layout]:
    """Yield the ways to read the first lines, with the likeliest first."""
    splits = {separator: _split(head, separator) for separator in _SEPARATORS}
    for find in (_header_by_name, _header_by_content):
        for separator, rows in splits.items():
            if (found := find(rows, hints)) is None:
                continue
            names, skip = found
            data = [row for line, row in rows.items() if line > skip]
            if separator == " " and any(is_clock(cell) for row in data for cell in row):
                continue  # these spaces are inside the times
            yield _Layout(separator, names, skip, max(map(len, [names, *data])))


def _split(head: list[str], separator: str) -> _Rows:
    rows = {}
    for line, text in enumerate(head, 1):
        text = text.strip() if separator == " " else text
        try:
            row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise Unreadable(f"not a table: {error}", line) from None
        if "".join(row).strip():
            rows[line] = [cell.strip() for cell in row]
    return rows


def _header_by_name(rows: _Rows, hints: Hints) -> tuple[list[str], int] | None:
    """Find the last row that names a time column before times appear under it."""
    header, place, wanted = None, 0, (hints.time_column or "").lower()
    for line, row in rows.items():
        if header and re.search(r"\d", "".join(row[place : place + 1])):
            return header
        named = [at for at, cell in enumerate(row) if is_time_name(cell) or _is(cell, wanted)]
        if named and not any(map(is_date, row)):
            header, place = (row, line), named[0]
    return None


def _header_by_content(rows: _Rows, _: Hints) -> tuple[list[str], int] | None:
    """Find where times or numbers begin. The header is the row above, if that is as wide."""
    above: tuple[list[str], int] = ([], 0)
    for (line, row), (_line, below) in pairwise(rows.items()):
        if any(_is_data(a) and _is_data(b) for a, b in zip(row, below, strict=False)):
            if len(above[0]) >= len(row) - (row[-1] == "") and not any(map(is_date, above[0])):
                return above
            return [""] * len(row), line - 1
        above = row, line
    return None


def _is(cell: str, wanted: str) -> bool:
    return cell.lower() == wanted != "" and not wanted.isdigit()


def _is_data(cell: str) -> bool:
    is_time = is_date(cell) and not re.search(r"[;|\t]|:\d\d.*,", cell)
    return is_time or bool(re.fullmatch(r"\d+(\.\d+)?", cell))


def _parse(body: bytes, layout: _Layout) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            io.BytesIO(body),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(layout.width),
            dtype=TEXT,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,  # so that rows keep their numbers
        )
    except pd.errors.ParserError as error:
        if wide := re.search(r"fields in line (\d+)", str(error)):
            raise Unreadable(_TOO_WIDE, layout.skip + int(wide[1])) from None
        if quote := re.search(r"starting at row (\d+)", str(error)):
            raise Unreadable("a quote is never closed", layout.skip + int(quote[1]) + 1) from None
        raise Unreadable(f"not a table: {error}") from None
    if not isinstance(cells.index, pd.RangeIndex):  # pandas took spare fields for an index
        raise Unreadable(_TOO_WIDE, layout.skip + 1)
    cells = cells.set_axis(cells.index + layout.skip + 1).apply(lambda column: column.str.strip())
    return pd.DataFrame(cells[(cells != "").any(axis=1)])
