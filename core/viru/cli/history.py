"""The flags that take a replay's demand from Prometheus, which is only read."""

import argparse
import contextlib
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from viru.cli.access import access_from, add_access_flags, address
from viru.cli.command import checked, duration
from viru.cli.progress import steps_bar
from viru.decide.arrays import Bools, Floats
from viru.demand.prometheus import DemandError, Prometheus
from viru.demand.replies import POINTS_PER_QUERY
from viru.demand.series import Series, check_length
from viru.errors import InputError
from viru.spec.policy import DemandQuery
from viru.spec.units import format_duration, seconds

_DEFAULT_SINCE = "14d"


def add_history_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("demand from Prometheus, instead of a TRACE")
    group.add_argument("--prometheus", type=address, metavar="URL")
    group.add_argument(
        "--query", metavar="PROMQL", help="the total load, as one series (default: the policy's)"
    )
    group.add_argument(
        "--replicas-query", metavar="PROMQL", help="the replicas that really ran, to compare with"
    )
    group.add_argument(
        "--since",
        type=duration,
        metavar="14d",
        help=f"how much to read (default: {_DEFAULT_SINCE})",
    )
    group.add_argument(
        "--until", type=checked(_moment), metavar="TIME",
        help="the end, in ISO 8601 or epoch seconds (default: now)",
    )  # fmt: skip
    add_access_flags(parser)


def _moment(text: str) -> float:
    if text.isdecimal() and len(text) <= 10:
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("must be epoch seconds, or a time such as 2024-05-01T12:00Z") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class HistorySource:
    """Reads queries over one range of time, and notes what is doubtful in the replies."""

    def __init__(self, args: argparse.Namespace, step: int) -> None:
        self._prometheus = Prometheus(access_from(args, args.prometheus))
        since = seconds(args.since or _DEFAULT_SINCE)
        check_length("--since", since, step)
        now = time.time()
        end = int(now if args.until is None else min(now, args.until)) // step * step
        self._step, self._start = step, max(end - int(since) // step * step, 0)
        self._count = max((end - self._start) // step + 1, 0)
        self.notes: list[str] = []

    def demand(self, query: str, policy_entry: DemandQuery | None) -> Series:
        if_empty = 0.0 if policy_entry and policy_entry.on_empty == "Zero" else None
        return replace(self.together({"--query": query}, if_empty)["--query"], name=query)

    def together(
        self, queries: Mapping[str, str], if_empty: float | None = None
    ) -> dict[str, Series]:
        """Read queries by their labels, and narrow the range to the part that has data."""
        found = {label: self._read(label, query, if_empty) for label, query in queries.items()}
        first, last = np.flatnonzero(~np.isnan(list(found.values())).all(axis=0))[[0, -1]].tolist()
        if first == last:
            raise InputError("a replay needs two samples, and this range has only one")
        asked, self._count = self._count, last + 1 - first
        self._start += first * self._step
        if self._count < 0.99 * asked:
            length = format_duration(self._count * self._step)
            self.notes.append(f"Prometheus has data for only {length} of the range.")
        return {
            label: Series(label, self._start, self._step, values[first : last + 1])
            for label, values in found.items()
        }

    def optional(self, query: str) -> Floats:
        try:
            return self._prometheus.history(query, self._start, self._step, self._count).values
        except DemandError as error:
            raise InputError(str(error)) from None

    def replicas(self, query: str) -> Floats:
        values = self._read("--replicas-query", query, None)
        if np.nanmax(values) >= 2**31:
            raise InputError("--replicas-query: its values are too large to be replica counts")
        if gaps := int(np.isnan(values).sum()):
            self.notes.append(
                f"The real replicas are unknown in {gaps:,} steps, and taken from those nearby."
            )
        return values

    def _read(self, flag: str, query: str, if_empty: float | None) -> Floats:
        values, partial = np.full(self._count, np.nan), False
        with steps_bar("Reading history", self._count) as bar:
            for first in range(0, self._count, POINTS_PER_QUERY):
                count = min(POINTS_PER_QUERY, self._count - first)
                span = (self._start + first * self._step, self._step, count)
                try:
                    past = self._prometheus.history(query, *span)
                except DemandError as error:
                    raise InputError(f"{flag}: {error}") from None
                values[first : first + count] = past.values
                partial |= bool(past.partial.any())
                if np.isnan(past.values).any():
                    absent = self._absent(flag, query, span)
                    if if_empty is not None:
                        # Before the first sample, the workload may not have existed.
                        absent &= np.cumsum(~np.isnan(values[: first + count]))[first:] > 0
                        values[first : first + count][absent] = if_empty
                bar.update(count)
        if np.isnan(values).all():
            raise InputError(f"{flag}: the query returns no usable data in this range")
        if partial:
            self.notes.append(f"Prometheus warned that its data for {flag} may be incomplete.")
        return values

    def _absent(self, flag: str, query: str, span: tuple[int, int, int]) -> Bools:
        """Tell where there is no series at all. Several series would pass for a gap, too."""
        with contextlib.suppress(DemandError):  # count() refuses a scalar, which is always there
            series = self._prometheus.history(f"count(\n{query}\n)", *span).values
            if (series > 1).any():
                raise InputError(f"{flag}: the query returns several series; wrap it in sum()")
            return np.isnan(series)
        return np.zeros(span[2], bool)
