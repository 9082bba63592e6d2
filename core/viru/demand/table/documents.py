"""Text that is not a table to begin with: Prometheus replies, JSON records and access logs."""

import json
from typing import Any

import pandas as pd

from viru.demand.table.cells import TEXT, Table, Unreadable, refuse, split

_EXPECTED = "expected the reply of Prometheus's /api/v1/query_range, or one object a row"


def read_json(text: str) -> Table:
    try:
        document = _parse(text)
        if isinstance(document, list) and "metric" in document[0] and "values" in document[0]:
            return _matrix(document)  # as promtool or `jq .data.result` prints it
        if isinstance(document, list):
            return _records(document)
        if document.get("status") == "error":
            raise Unreadable(f"it holds an error from Prometheus: {document['error']!s:.200}")
        data = document.get("data", document)
        if data["resultType"] != "matrix":
            raise Unreadable(f"it holds one instant, not a range; {_EXPECTED}")
        return _matrix(data["result"])
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise Unreadable(f"this JSON is not a trace; {_EXPECTED}") from None


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise Unreadable(f"not valid JSON: {error.msg}", error.lineno) from None
    records = []
    for row, line in enumerate(text.rstrip().split("\n"), 1):
        try:
            records.append(json.loads(line.strip() or "{}"))
        except json.JSONDecodeError as error:
            raise Unreadable(f"not valid JSON: {error.msg}", row) from None
    return records


def _records(records: list[dict[str, Any]]) -> Table:
    cells = pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1), dtype=object)
    return _table([str(name) for name in cells.columns], cells.dropna(how="all"))


def _matrix(result: list[dict[str, Any]]) -> Table:
    """Give each series a column, named as PromQL would select it."""
    if not result:
        raise Unreadable("the query returned no data")
    names, columns = ["timestamp"], []
    for series in result:
        labels = dict(series["metric"])
        metric = labels.pop("__name__", "")
        selector = ",".join(f'{label}="{value}"' for label, value in labels.items())
        names.append(f"{metric}{{{selector}}}" if len(result) > 1 else "value")
        column = pd.Series(dict(series["values"]), dtype=TEXT)
        # A division by zero is a gap, as it is for the operator.
        columns.append(column.mask(column.isin(["+Inf", "-Inf"])))
    cells = pd.concat(columns, axis=1).reset_index()
    return _table(names, cells.set_axis(cells.index + 1))


def read_access_log(text: str) -> Table:
    """Read the times of the Common Log Format, which nginx and Apache write."""
    rows = text.split("\n")
    lines = pd.Series(rows, pd.RangeIndex(1, len(rows) + 1), TEXT, "the line").str.strip()
    lines = lines[lines != ""]
    times = split(lines, r"\[(?P<time>\d\d/[^]]*)]")["time"]
    refuse(lines, times == "", "has no time such as [01/May/2024:13:30:00 +0000]")
    return _table(["time"], times.to_frame())


def _table(names: list[str], cells: pd.DataFrame) -> Table:
    return Table(names, cells.set_axis(range(len(names)), axis=1).astype(TEXT).fillna(""))
