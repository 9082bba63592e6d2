"""Ask Prometheus for one number, now or over time, and say exactly why when there is none."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import requests
from prometheus_api_client.prometheus_connect import PrometheusConnect
from urllib3.util import Retry

from viru.decide.arrays import Bools, Floats
from viru.demand.access import Access, UnusableSecret

_POINTS_PER_QUERY = 10_000  # Prometheus refuses more than 11,000
_INSTANT_TIMEOUT, _RANGE_TIMEOUT = 10, 60


class DemandError(Exception):
    """Demand is unknown. `reason` is one CamelCase word, fit for a condition."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Sample:
    value: float
    partial: bool
    """The reply carried warnings, so some of the data may be missing."""


@dataclass(frozen=True, eq=False)
class History:
    values: Floats
    partial: Bools


class Prometheus:
    """A connection for one thread at a time. Its errors never quote the address."""

    def __init__(self, access: Access) -> None:
        # The client library returns only `result`; a hook on its session sees the whole reply.
        session = access.session()
        session.hooks["response"].append(self._inspect)
        self._client = PrometheusConnect(
            access.address, session=session, retry=Retry(0, read=False)
        )
        self._reply: dict[str, Any] = {}

    def close(self) -> None:
        self._client.close()

    def sample(self, query: str, time: int, *, if_empty: float | None = None) -> Sample:
        try:
            result = self._client.custom_query(query, {"time": time}, timeout=_INSTANT_TIMEOUT)
            kind, partial = self._reply["data"]["resultType"], bool(self._reply.get("warnings"))
            if kind not in ("scalar", "vector"):
                raise DemandError("InvalidQuery", "the query must return an instant vector")
            if kind == "vector" and len(result) > 1:
                raise DemandError(
                    "SeveralSeries", "the query returns several series; wrap it in sum()"
                )
            if not result:
                if if_empty is None:
                    raise DemandError("NoData", "the query returns no data")
                return Sample(if_empty, partial)
            value = float((result if kind == "scalar" else result[0]["value"])[1])
        except (OSError, LookupError, TypeError, ValueError) as error:
            raise _explain(error) from None
        if not 0 <= value < math.inf:
            shown = "a negative number" if value < 0 else f"{value}"
            raise DemandError("InvalidValue", f"the query returns {shown}")
        return Sample(value, partial)

    def history(
        self, query: str, start: int, step: int, count: int, *, if_empty: float | None = None
    ) -> History:
        """Return `count` samples from `start`. Where `sample` would have failed, they are NaN."""
        values, partial = np.full(count, np.nan), np.zeros(count, bool)
        series_seen = np.zeros(count, int)
        for first in range(0, count, _POINTS_PER_QUERY):
            end = min(first + _POINTS_PER_QUERY, count)
            since, until = (datetime.fromtimestamp(start + i * step, UTC) for i in (first, end - 1))
            try:
                for series in self._client.custom_query_range(
                    query, since, until, str(step), timeout=_RANGE_TIMEOUT
                ):
                    times, numbers = np.array(series["values"], float).T
                    # A caching front end may have moved the range back to a multiple of the step.
                    slots = np.ceil((times - start) / step - 1e-6).astype(int)
                    inside = (first <= slots) & (slots < end)
                    values[slots[inside]] = numbers[inside]
                    series_seen[slots[inside]] += 1
            except (OSError, LookupError, TypeError, ValueError) as error:
                raise _explain(error) from None
            partial[first:end] = bool(self._reply.get("warnings"))
        if if_empty is not None:
            # Before the first sample, the workload or Prometheus may not have existed.
            values[(series_seen == 0) & (series_seen.cumsum() > 0)] = if_empty
        values[(series_seen > 1) | (values < 0) | np.isinf(values)] = np.nan
        return History(values, partial)

    def _inspect(self, response: requests.Response, **_: object) -> None:
        try:
            reply = response.json()
        except ValueError:
            reply = None
        self._reply = reply if isinstance(reply, dict) else {}
        status = response.status_code
        if self._reply.get("errorType") in ("bad_data", "execution"):
            cause = f"{self._reply.get('error')!s:.200}"
            raise DemandError("InvalidQuery", f"Prometheus refused the query: {cause}")
        if status in (401, 403):
            raise DemandError("Unauthorized", f"Prometheus refused access (HTTP {status})")
        if response.is_redirect:
            # Raising here keeps requests from following, and from taking our headers along.
            raise DemandError("PrometheusError", "Prometheus redirects; give its final address")
        if status != 200:
            raise DemandError("PrometheusError", f"Prometheus answered HTTP {status}")
        if self._reply.get("status") != "success":
            raise _explain(ValueError())


def _explain(error: Exception) -> DemandError:
    if isinstance(error, UnusableSecret):
        return DemandError("InvalidCredentials", str(error))
    if isinstance(error, requests.Timeout):
        return DemandError("PrometheusTimeout", "Prometheus did not answer in time")
    if isinstance(error, requests.exceptions.SSLError):
        return DemandError("PrometheusUnreachable", "the TLS handshake with Prometheus failed")
    if isinstance(error, requests.RequestException):
        return DemandError("PrometheusUnreachable", "cannot connect to Prometheus")
    if isinstance(error, OSError):
        return DemandError("InvalidCredentials", "a TLS file for Prometheus cannot be read")
    return DemandError("InvalidReply", "the reply is not a Prometheus result; check the address")
