"""The reference tables in docs/, from the schemas that they describe."""

import json
import re
from collections.abc import Iterable, Iterator

from generate.crd import Schema


def field_table(schema: Schema) -> str:
    return _table(("Field", "Default", "Meaning"), _fields(schema, ""))


def status_table(schema: Schema) -> str:
    rows = (row for row in _fields(schema, "") if not row[0].startswith("`conditions["))
    return _table(("Field", "Meaning"), ((name, meaning) for name, _, meaning in rows))


def values_table(schema: Schema, values: Schema) -> str:
    return _table(("Value", "Default", "Meaning"), _values(schema, values, ""))


def with_table(page: str, name: str, table: str) -> str:
    """Return the page with the text between its two markers for `name` replaced."""
    start, end = f"<!-- generated: {name} -->", "<!-- end -->"
    page, found = re.subn(
        f"{start}.*?{end}", lambda _: f"{start}\n{table}\n{end}", page, flags=re.S
    )
    if found != 1:
        raise ValueError(f"expected one {start}, followed by {end}")
    return page


def _fields(schema: Schema, prefix: str) -> Iterator[tuple[str, str, str]]:
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", []) else ""
        if "default" in field:
            default = "`" + json.dumps(field["default"]).strip('"') + "`"
        yield f"`{prefix}{name}`", default, field["description"]
        yield from _fields(field, f"{prefix}{name}.")
        yield from _fields(field.get("items", {}), f"{prefix}{name}[].")


def _values(schema: Schema, values: Schema, prefix: str) -> Iterator[tuple[str, str, str]]:
    for name, value in values.items():
        field = schema["properties"][name]
        if "properties" in field:
            yield from _values(field, value, f"{prefix}{name}.")
        else:
            yield f"`{prefix}{name}`", f"`{json.dumps(value)}`", field["description"]


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
