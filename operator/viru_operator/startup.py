"""Measure how long a workload's pods take from creation to Ready."""

import logging
import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from viru_operator.kube import Json, Kube, KubeError, collection_path, parse_time
from viru_operator.workload import Workload

logger = logging.getLogger(__name__)

_MAX_PODS, _PERCENTILE = 50, 75
# A pod that took longer than this most likely turned Ready again after a failed probe.
_LONGEST = 1800
_REMEASURE_SECONDS, _RETRY_SECONDS = 1800, 60
# A new figure means relearning, so the slowest of a day's measurements stands.
_KEPT = 48


def time_to_ready(pods: Iterable[Json]) -> float | None:
    delays = [
        parse_time(condition["lastTransitionTime"])
        - parse_time(pod["metadata"]["creationTimestamp"])
        for pod in pods
        if not any(state["restartCount"] for state in pod["status"].get("containerStatuses", []))
        for condition in pod["status"].get("conditions", [])
        if (condition["type"], condition["status"]) == ("Ready", "True")
        and condition.get("lastTransitionTime")
    ]
    plausible = [delay for delay in delays if delay <= _LONGEST]
    return float(np.percentile(plausible, _PERCENTILE, method="lower")) if plausible else None


class StartupMeter:
    def __init__(self) -> None:
        self._measured: deque[float] = deque(maxlen=_KEPT)
        self._due = 0

    def steps(
        self, kube: Kube, namespace: str, workload: Workload, time: int, interval: int
    ) -> int:
        """Return the start-up delay in whole intervals. It is one until pods show otherwise."""
        if time >= self._due:
            measured = self._measure(kube, namespace, workload)
            self._due = time + (_RETRY_SECONDS if measured is None else _REMEASURE_SECONDS)
            if measured is not None:
                self._measured.append(measured)
        return max(math.ceil(max(self._measured, default=0) / interval), 1)

    def _measure(self, kube: Kube, namespace: str, workload: Workload) -> float | None:
        try:
            selector = kube.get(f"{workload.path}/scale").get("status", {}).get("selector")
            if not selector:
                return None
            pods = collection_path("v1", "pods", namespace)
            return time_to_ready(
                kube.get(pods, labelSelector=selector, limit=str(_MAX_PODS))["items"]
            )
        except KubeError as error:
            logger.warning("%s: cannot measure the start-up delay: %s", workload.path, error)
            return None
