"""Turn Google's 2011 `task_events` into a demand series.

Demand at time t is the sum of the requests of live tasks, after all events up to t. The paper
ends a task only on FINISH and LOST; EVICT, FAIL and KILL end one too, or demand never falls.
"""

import gzip
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from viru.demand.series import Series, check_length
from viru.errors import InputError

RESOURCE_COLUMNS = {"cpu": 9, "memory": 10}

_FIELDS, _TIME, _JOB, _TASK, _EVENT, _USER = 13, 0, 2, 3, 5, 6
_SETS_REQUEST, _ENDS_TASK, _SCHEDULE = {"0", "7", "8"}, {"2", "3", "4", "5", "6"}, "1"
_MICROSECONDS = 1_000_000
_TRACE_START, _AFTER_TRACE = 600 * _MICROSECONDS, 2**63 - 1
# Requests are summed as integers, so that demand returns to exactly zero.
_UNITS = 10**12


class _LiveTasks:
    def __init__(self) -> None:
        self._requests: dict[tuple[str, str], int] = {}
        self.total = 0

    def apply(self, event: str, task: tuple[str, str], request: str) -> None:
        if event in _ENDS_TASK:
            self.total -= self._requests.pop(task, 0)
        elif event not in _SETS_REQUEST and event != _SCHEDULE:
            raise ValueError(f"{event!r:.20} is not an event type from 0 to 8")
        elif event in _SETS_REQUEST and request:
            if not 0 <= float(request) < math.inf:
                raise ValueError(f"request {request!r:.20} must be finite and not negative")
            units = round(float(request) * _UNITS)
            self.total += units - self._requests.get(task, 0)
            self._requests[task] = units


def read_task_events(paths: Iterable[Path], user: str, resource: str, interval: float) -> Series:
    """Return one user's requested CPU or memory, as shares of the largest machine."""
    step, column = round(interval * _MICROSECONDS), RESOURCE_COLUMNS[resource]
    live, user_seen = _LiveTasks(), False
    totals: list[int] = []
    start, latest = None, 0
    for path, number, fields in _events(paths):
        try:
            if len(fields) != _FIELDS:
                raise ValueError(f"task_events has {_FIELDS} fields, but this has {len(fields)}")
            if (time := int(fields[_TIME])) == _AFTER_TRACE:
                continue
            if time < latest:
                raise ValueError("time runs backwards; give each part once, under its own name")
            latest = time
            if start is None:
                start = max(time, _TRACE_START) // _MICROSECONDS * _MICROSECONDS
            if (due := -((start - time) // step)) > len(totals):
                check_length("the series", (time - start) / _MICROSECONDS, interval)
                totals += [live.total] * (due - len(totals))
            if fields[_USER] == user:
                user_seen = True
                live.apply(fields[_EVENT], (fields[_JOB], fields[_TASK]), fields[column])
        except ValueError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    if start is None or not user_seen:
        raise InputError(f"no task event belongs to user {user!r}; users are in the 7th column")
    values = np.array([total / _UNITS for total in (*totals, live.total)])
    return Series(f"google-2011 {resource}", start / _MICROSECONDS, interval, values)


def _events(paths: Iterable[Path]) -> Iterator[tuple[Path, int, list[str]]]:
    for path in paths:
        try:
            with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
                for number, line in enumerate(lines, start=1):
                    if not line.isspace():
                        yield path, number, line.split(",")
        except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def find_parts(paths: Iterable[Path]) -> list[Path]:
    """Return the files, and the parts in the folders, in order and with none missing between."""
    parts = []
    for path in paths:
        found = [*path.glob("part-*.csv"), *path.glob("part-*.csv.gz")] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: this folder has no part-*.csv.gz files")
        parts += found
    parts.sort(key=lambda part: part.name)
    numbered = [(int(m[1]), part) for part in parts if (m := re.match(r"part-(\d+)", part.name))]
    for (before, _), (number, part) in pairwise(numbered):
        if number != before + 1:
            raise InputError(f"{part}: part {before + 1} must come next, or demand would be wrong")
    return parts
