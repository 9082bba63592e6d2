"""Numbers as programs, spreadsheets and Grafana write them: 1234.5, 1.234,5 or 1.23K req/s."""

import re

import numpy as np
import pandas as pd

from viru.decide.arrays import Floats
from viru.demand.table.cells import Column, Hints, Table, matches, plain_numbers, refuse, split

GAPS = ("", "-", "nan", "null", "none", "undefined", "na", "n/a", "#n/a", "no data")

_CELL = r"^(?P<number>[-+]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?) *(?P<unit>\D*)$"
_SPELLINGS = {
    "point": r"[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE].*)?",
    "comma": r"[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?([eE].*)?",
}
_SCALES = {"m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Mil": 1e6, "Bil": 1e9} | {
    f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGT", start=1)
}
_SCALED_UNIT = re.compile(f"({'|'.join(_SCALES)})($| .*|[Bb](?:/s)?)")
_NOT_A_NUMBER = "is not a number"


def read_demand(table: Table, column: Column, hints: Hints) -> Floats:
    values = read_numbers(table, column, hints)
    refuse(column, (values < 0) | np.isinf(values), "must be finite and not negative")
    return values


def read_numbers(table: Table, column: Column, hints: Hints) -> Floats:
    """Return a column as numbers, with NaN for each gap."""
    values = None if _may_group_by_points(table, column, hints) else plain_numbers(column)
    if values is None:
        known = ~column.str.lower().isin(GAPS).to_numpy(bool)
        values = np.full(len(column), np.nan)
        values[known] = _formatted(column[known], table.separator, hints.decimal)
    return values


def _may_group_by_points(table: Table, column: Column, hints: Hints) -> bool:
    if hints.decimal or table.separator not in (";", "\t"):
        return hints.decimal == "comma"
    dotted = column[column.str.contains(".", regex=False)].head(100)
    return not dotted.empty and bool(matches(dotted, _SPELLINGS["comma"]).all())


def _formatted(column: Column, separator: str, decimal: str | None) -> Floats:
    parts = split(column, _CELL)
    number = parts["number"]
    refuse(column, number == "", _NOT_A_NUMBER)
    decimal = decimal or _decimal_mark(column, number, separator)
    refuse(column, ~matches(number, _SPELLINGS[decimal]), f"is no number with a decimal {decimal}")
    grouping = "[, ']" if decimal == "point" else "[. ']"
    values = plain_numbers(number.str.replace(grouping, "", regex=True).str.replace(",", "."))
    assert values is not None
    return values * _scales(column, parts["unit"])


def _decimal_mark(column: Column, number: Column, separator: str) -> str:
    """Let the first cell that can be read only one way decide for the column."""
    point, comma = matches(number, _SPELLINGS["point"]), matches(number, _SPELLINGS["comma"])
    if (point != comma).any():
        return "point" if point[np.argmax(point != comma)] else "comma"
    refuse(column, ~point, _NOT_A_NUMBER)
    unclear, dotted = matches(number, ".*,.*"), matches(number, r".*\..*")
    # A program that writes three decimals writes them everywhere; 987 beside 1.234 is suspect.
    if separator == ";" or (separator == "\t" and not dotted.all()):
        unclear = unclear | dotted
    refuse(column, unclear, "may have thousands or decimals; pass --decimal point or comma")
    return "point"


def _scales(column: Column, units: Column) -> Floats:
    """Return what each K or MiB multiplies by. What is left of the unit must not vary."""
    codes, spellings = pd.factorize(units)
    scales, bases = np.ones(len(spellings)), list(spellings)
    for at, spelling in enumerate(spellings):
        if scaled := _SCALED_UNIT.fullmatch(spelling):
            scales[at], bases[at] = _SCALES[scaled[1]], scaled[2].strip()
    if len(set(bases)) > 1:
        other = np.array(bases) != bases[np.bincount(codes).argmax()]
        refuse(column, other[codes], "has another unit than most rows; export plain numbers")
    return scales[codes]
