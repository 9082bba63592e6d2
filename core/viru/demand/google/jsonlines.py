"""Columns from a block of JSON lines, in which a whole number may be a number or a string."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.json

from viru.demand.google.events import RowError


def read_columns(block: bytes, types: Mapping[str, pa.DataType]) -> pa.Table:
    """Return these fields, with null where one is absent. A struct's become `name.field`."""
    schema = pa.schema(types)
    # Google quotes every whole number. Other spellings, and faults, take the slower way.
    quoted = {name: pa.string() if kind == pa.int64() else kind for name, kind in types.items()}
    options = pyarrow.json.ParseOptions(pa.schema(quoted), unexpected_field_behavior="ignore")
    try:
        table = pyarrow.json.read_json(pa.BufferReader(block), parse_options=options).cast(schema)
        table.validate(full=True)
    except pa.ArrowException:
        lines = filter(None, block.splitlines())
        table = pa.Table.from_pylist([_row(*line, schema) for line in enumerate(lines)], schema)
    return table.flatten()


def _row(number: int, line: bytes, schema: pa.Schema) -> object:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise RowError(number, "expected one JSON object on each line")
    row = {}
    for field in schema:
        try:
            row[field.name] = _converted(record.get(field.name), field.type)
        except (ValueError, TypeError, AttributeError, OverflowError):
            raise RowError(number, f"{field.name} cannot be {record[field.name]!r:.60}") from None
    return row


def _converted(value: Any, kind: pa.DataType) -> object:
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: _converted(value.get(field.name), field.type) for field in kind}
    if pa.types.is_integer(kind):
        if abs(whole := int(str(value))) >= 2**63:
            raise OverflowError
        return whole
    return float(value) if pa.types.is_floating(kind) else str(value)
