"""Make sense of what Prometheus answers, and say exactly why when it holds no usable number."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from viru.decide.arrays import Bools, Floats
from viru.demand.prometheus.cloud.providers import PROVIDERS, cloud_of
from viru.demand.prometheus.clusters import mix_of_clusters
from viru.demand.reasons import DataReason
from viru.demand.source import DemandError, HistoryRequest

_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError)
# Prometheus 2 and Thanos put hints about a query among the warnings. Thanos also relays those of
# other queriers, behind a prefix that it gives to their real warnings too.
_HINT = re.compile(
    r"(remote query warning( \([^)]*\))?: )*(PromQL info:|[0-9]+ more info annotations omitted)"
)
# No status or error type is kept for this, so these are the servers' own words.
_TOO_MUCH_DATA = re.compile(
    "too many (samples|points|chunks)|exceeded maximum resolution"  # Prometheus and its relatives
    "|exceeded (samples|chunks|series|bytes) limit"  # Thanos
    "|err-mimir-max-|time range exceeds the limit|query hit the "  # Mimir and Cortex
    r"|-search\.max(Samples|Points|Unique)|not enough memory"  # VictoriaMetrics
)


class TooMuchData(DemandError):
    """The query went past a limit of the server's. A shorter range may not."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A query's result."""

    result: Any
    kind: object
    """vector, matrix, scalar or string."""
    partial: bool
    """The server says that some of the data may be missing."""

    @classmethod
    def of(cls, result: Any, body: dict[str, Any]) -> Self:
        warnings = body.get("warnings") or []
        notes = warnings if isinstance(warnings, list) else [warnings]
        # A VictoriaMetrics cluster that lacks a storage node sets isPartial, and gives no warning.
        partial = bool(body.get("isPartial")) or not all(_HINT.match(str(note)) for note in notes)
        return cls(result, body["data"].get("resultType"), partial)


def parse_body(status: int, content: bytes) -> dict[str, Any]:
    """Return the body of a successful reply, or raise DemandError."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    match status, body:
        case 200, {"status": "success", "data": {"result": list()}}:
            return dict(body)
    fields = body if isinstance(body, dict) else {}
    cause = str(fields.get("error", ""))
    # A query front end can refuse a range in plain text.
    if status >= 400 and _TOO_MUCH_DATA.search(cause or content[:1000].decode(errors="replace")):
        message = "the query needs more data than Prometheus allows"
        raise TooMuchData(DataReason.QueryTooLarge, message, _shortened(cause))
    # VictoriaMetrics gives the HTTP status as the type.
    if fields.get("errorType") in ("bad_data", "execution", "400", "422"):
        place = re.search(r"\b[0-9]{1,4}:[0-9]{1,4}(?=: parse error)", cause)
        where = f" at {place[0]}" if place else ""
        raise DemandError(
            DataReason.InvalidQuery, f"Prometheus refused the query{where}", _shortened(cause)
        )
    if 300 <= status < 400:
        raise DemandError(
            DataReason.PrometheusError, "Prometheus redirects; give its final address"
        )
    if status != 200:
        raise DemandError(DataReason.PrometheusError, f"Prometheus answered HTTP {status}")
    raise invalid_reply()


def _shortened(cause: str) -> str:
    """Keep both ends: VictoriaMetrics quotes the whole query before it gives the cause."""
    return cause if len(cause) <= 300 else f"{cause[:100]}...{cause[-200:]}"


def sample_in(reply: Reply, *, if_empty: float | None = None, signed: bool = False) -> float:
    """Return the one number in the reply to an instant query."""
    kind, result = reply.kind, reply.result
    if kind in ("matrix", "string"):
        raise DemandError(DataReason.InvalidQuery, "the query must return an instant vector")
    if kind not in ("scalar", "vector"):
        raise invalid_reply()
    if not result:
        if if_empty is None:
            raise DemandError(DataReason.NoData, "the query returns no data")
        return if_empty
    try:
        if kind == "vector" and "histogram" in result[0]:
            raise _native_histogram()
        if kind == "vector" and len(result) > 1:
            raise _several_series(result)
        value = float((result if kind == "scalar" else result[0]["value"])[1])
    except _MALFORMED:
        raise invalid_reply() from None
    if not math.isfinite(value):
        raise DemandError(DataReason.InvalidValue, f"the query returns {value}")
    if value < 0 and not signed:
        raise DemandError(DataReason.InvalidValue, "the query returns a negative number")
    return value


class RangeSamples:
    """One number for each step of a range, gathered from as many replies as that takes."""

    def __init__(self, request: HistoryRequest) -> None:
        self._start, self._step = request.start, request.step
        self._values = np.full(request.count, np.nan)
        self._series_seen = np.zeros(request.count, int)
        self.partial = np.zeros(request.count, bool)
        self.several: DemandError | None = None
        """Set if some step has more than one series."""

    def add(self, steps: range, reply: Reply) -> None:
        try:
            for series in reply.result:
                if "histograms" in series:
                    raise _native_histogram()
                times, numbers = np.array(series["values"], float).T
                # A caching front end may have moved the range back to a multiple of the step.
                slots = np.ceil((times - self._start) / self._step - 1e-6).astype(int)
                inside = (steps.start <= slots) & (slots < steps.stop)
                self._values[slots[inside]] = numbers[inside]
                self._series_seen[slots[inside]] += 1
            if (self._series_seen[steps.start : steps.stop] > 1).any():
                self.several = _several_series(reply.result)
        except _MALFORMED:
            raise invalid_reply() from None
        self.partial[steps.start : steps.stop] = reply.partial

    @property
    def is_empty(self) -> Bools:
        """For each step: no reply had a sample for it."""
        return np.asarray(self._series_seen == 0)

    def replace_from(self, first: int, other: "RangeSamples") -> None:
        """Put a shorter range in the place of as many steps."""
        steps = slice(first, first + len(other.partial))
        self._values[steps], self._series_seen[steps] = other._values, other._series_seen
        self.partial[steps] |= other.partial
        self.several = self.several or other.several

    def values(self, *, if_empty: float | None = None, signed: bool = False) -> Floats:
        """Return the samples. Where `sample_in` would have failed, they are NaN."""
        values, seen = self._values.copy(), self._series_seen
        if if_empty is not None:
            # Before the first sample, the workload or Prometheus may not have existed.
            values[(seen == 0) & (seen.cumsum() > 0)] = if_empty
        values[(seen > 1) | np.isinf(values) | ((values < 0) & (not signed))] = np.nan
        return values


def _native_histogram() -> DemandError:
    return DemandError(
        DataReason.InvalidQuery,
        "the query returns a native histogram, not a number; wrap it in histogram_count() "
        "for its events, or in histogram_sum() for their total",
    )


def _several_series(result: list[Any]) -> DemandError:
    return mix_of_clusters([series.get("metric", {}) for series in result]) or DemandError(
        DataReason.SeveralSeries, "the query returns several series; wrap it in sum()"
    )


def partial_data() -> DemandError:
    return DemandError(
        DataReason.PartialData, "the reply carries warnings, or is marked as partial"
    )


def refused(status: int, address: str, cloud: str | None) -> DemandError:
    """`cloud` is the one that the request was signed for."""
    fix = ""
    if cloud:
        fix = f"; the {cloud} identity needs {PROVIDERS[cloud].permission}"
    elif likely := cloud_of(address):
        fix = f"; it is a managed one, which takes --prometheus-cloud {likely}"
    return DemandError(DataReason.Unauthorized, f"Prometheus refused access (HTTP {status}){fix}")


def invalid_reply() -> DemandError:
    return DemandError(
        DataReason.InvalidReply, "the reply is not a Prometheus result; check the address"
    )


def timed_out() -> DemandError:
    return DemandError(DataReason.PrometheusTimeout, "Prometheus did not answer in time")


def unreachable(*, in_handshake: bool) -> DemandError:
    cause = "the TLS handshake with Prometheus failed"
    return DemandError(
        DataReason.PrometheusUnreachable, cause if in_handshake else "cannot connect to Prometheus"
    )
