"""Read a `timestamp,demand` CSV file."""

import csv
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from viru.decide.arrays import Floats
from viru.demand.series import Series, check_length
from viru.errors import InputError

# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11
_COMPACT_DATE = re.compile("20[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])")


def read_table(path: Path, column: str = "demand") -> Series:
    rows = _rows(path)
    _, header = next(rows, (0, []))
    names = [name.strip().lower() for name in header]
    for wanted in ("timestamp", column.lower()):
        if names.count(wanted) != 1:
            raise InputError(
                f"{path}: the header must name one {wanted!r} column, but it has {header!r:.200}; "
                "expected comma-separated timestamp,demand (--column picks another value column)"
            )
    time_at, value_at = names.index("timestamp"), names.index(column.lower())

    samples = []
    for number, row in rows:
        try:
            if len(row) != len(header):
                raise ValueError(f"it has {len(row)} fields, but the header has {len(header)}")
            samples.append((_time(row[time_at].strip()), _value(row[value_at].strip())))
        except ValueError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    if samples and all(_COMPACT_DATE.fullmatch(f"{time:.0f}") for time, _ in samples):
        raise InputError(f"{path}: the timestamps look like dates; write them as 2024-05-01")
    return _on_grid(str(path), np.array(samples).reshape(-1, 2))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as lines:
            reader = csv.reader(lines)
            yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: not a UTF-8 CSV file ({error})") from None


def _time(text: str) -> float:
    try:
        epoch = float(text)
    except ValueError:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError(
                f"{text!r:.60} is neither epoch seconds nor an ISO 8601 time"
            ) from None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not abs(epoch) < 1000 * _MILLISECONDS_FROM:
        raise ValueError(f"{text!r:.60} is not a time in epoch seconds or milliseconds")
    return epoch / 1000 if epoch >= _MILLISECONDS_FROM else epoch


def _value(text: str) -> float:
    try:
        value = float(text or "nan")
    except ValueError:
        raise ValueError(f"demand {text!r:.60} is not a number; leave a gap empty") from None
    if value < 0 or math.isinf(value):
        raise ValueError(f"demand {text!r:.60} must be finite and not negative")
    return value


def _on_grid(name: str, samples: Floats) -> Series:
    """Snap samples to their usual spacing. Where several meet, the highest counts."""
    times, values = samples.T
    distinct = np.unique(times)
    if len(distinct) < 2 or np.isnan(values).all():
        raise InputError(f"{name}: a trace needs at least two timestamps and one demand value")
    spacing = float(np.quantile(np.diff(distinct), 0.5, method="lower"))
    step = float(round(spacing)) if spacing >= 1 else max(round(spacing, 3), 0.001)
    check_length(name, distinct[-1] - distinct[0], step)
    slots = np.rint((times - distinct[0]) / step).astype(int)
    grid = np.full(slots.max() + 1, np.nan)
    np.fmax.at(grid, slots, values)
    return Series(name, float(distinct[0]), step, grid)
