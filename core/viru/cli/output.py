"""Tables for the terminal, and CSV files that are written whole or not at all."""

import csv
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO

from numpy.typing import NDArray

from viru.errors import InputError
from viru.replay.scenario import Scenario
from viru.replay.score import Score
from viru.spec.units import format_duration


def describe_scenario(scenario: Scenario) -> str:
    trace, spec = scenario.trace, scenario.spec
    gaps = sum(map(math.isnan, trace.values.tolist()))
    rate = spec.changes.rate
    changes = f"{rate.count} changes per {rate.per}" if rate else f"change cost {spec.changes.cost}"
    return (
        f"Trace   {trace.name}: {len(trace.values):,} steps of {format_duration(trace.step)}"
        f"{f', {gaps:,} with no data' if gaps else ''}\n"
        f"Policy  {spec.replicas.min} to {spec.replicas.max} replicas "
        f"of capacity {scenario.capacity:g}, {changes}, shortfall {spec.shortfall}"
    )


def score_table(scores: Mapping[str, Score]) -> str:
    def percent(share: float | None, digits: int = 1) -> str:
        return "-" if share is None else f"{share:.{digits}%}"

    labels = {"follow": "follow demand exactly", "static": "hold the peak"}
    rows = [("", "waste", "utilization", "changes", "a day", "shortfall")]
    rows += [
        (
            labels.get(name, name),
            percent(score.waste),
            percent(score.utilization),
            f"{score.changes:,}",
            f"{score.changes_per_day:,.1f}",
            percent(score.shortfall, 2),
        )
        for name, score in scores.items()
    ]
    return "\n".join("{:<22}{:>9}{:>13}{:>9}{:>10}{:>11}".format(*row) for row in rows)


def check_output(path: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: expected a file name in a folder that exists")
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path}: this is also an input; choose another name for the output")


def write_rows(file: TextIO, columns: Mapping[str, NDArray[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        writer.writerow("" if math.isnan(cell) else repr(cell).removesuffix(".0") for cell in row)


def write_csv(path: Path, columns: Mapping[str, NDArray[Any]]) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("w") as file:
                write_rows(file, columns)
            return
        final = path.resolve()
        draft = final.with_name(f".{final.name}.{os.getpid()}")
        try:
            with draft.open("w") as file:
                write_rows(file, columns)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
