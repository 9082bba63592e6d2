"""One AllocationPolicy object in the cluster: its identity, and the writes that belong to it."""

import logging
import math
from dataclasses import dataclass, field
from typing import Self

from pydantic import ValidationError

from viru.spec.base import describe
from viru.spec.policy import API_VERSION, KIND, SPEEDUP_ANNOTATION, PolicySpec
from viru.spec.status import PolicyStatus
from viru_operator.kube import (
    Json,
    Kube,
    KubeError,
    collection_path,
    format_time,
    parse_time,
    policies_path,
)

logger = logging.getLogger(__name__)

SAMPLED_AT_ANNOTATION = "viru.dev/sampled-at"
REPLICAS_ANNOTATION = "viru.dev/replicas"


class Blocked(Exception):
    """A pass cannot go on. `reason` is one CamelCase word, fit for a condition."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class PolicyGone(Exception):
    """The policy was deleted, whether or not the watch said so."""


@dataclass(frozen=True)
class Policy:
    """Two are equal if they ask for the same thing, whatever their status."""

    namespace: str
    name: str
    uid: str
    generation: int
    created: int
    speedup_text: str
    body: Json = field(compare=False)

    @classmethod
    def of(cls, body: Json) -> Self:
        meta = body["metadata"]
        speedup = meta.get("annotations", {}).get(SPEEDUP_ANNOTATION, "1")
        created = parse_time(meta["creationTimestamp"])
        identity = meta["namespace"], meta["name"], meta["uid"], meta["generation"]
        return cls(*identity, created, speedup, body)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def path(self) -> str:
        return f"{policies_path(self.namespace)}/{self.name}"

    def spec(self) -> PolicySpec:
        try:
            return PolicySpec.model_validate(self.body.get("spec"))
        except ValidationError as error:
            raise Blocked("InvalidSpec", describe(error)) from None

    def speedup(self) -> float:
        try:
            speedup = float(self.speedup_text)
        except ValueError:
            speedup = math.nan
        if not 1 <= speedup <= 1e9:
            raise Blocked("InvalidSpec", f"{SPEEDUP_ANNOTATION} must be a number from 1 up")
        return speedup

    def status(self) -> PolicyStatus:
        try:
            return PolicyStatus.model_validate(self.body.get("status", {}))
        except ValidationError:
            return PolicyStatus()

    def is_current(self, kube: Kube) -> bool:
        """Ask the API server whether this is still the policy, since a watch can miss events."""
        try:
            live = kube.get(self.path)
        except KubeError as error:
            if error.status == 404:
                raise PolicyGone from None
            raise
        if live["metadata"]["uid"] != self.uid or "deletionTimestamp" in live["metadata"]:
            raise PolicyGone
        return Policy.of(live) == self

    def write_status(self, kube: Kube, status: PolicyStatus) -> None:
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": self.uid},
            {"op": "add", "path": "/status", "value": status.manifest()},
        ]
        try:
            kube.patch(f"{self.path}/status", patch)
        except KubeError as error:
            if error.status in (404, 422):
                self.is_current(kube)
            raise

    def post_event(
        self, kube: Kube, time: int, reason: str, message: str, *, replicas: int | None = None
    ) -> None:
        """Record a change to `replicas`, or else a warning. A lost Event stops nothing."""
        is_change = replicas is not None
        logger.log(logging.INFO if is_change else logging.WARNING, "%s: %s", self, message)
        annotations = {SAMPLED_AT_ANNOTATION: str(time), REPLICAS_ANNOTATION: str(replicas)}
        event = {
            "metadata": {
                "generateName": f"{self.name}-"[:200],
                "annotations": annotations if is_change else {},
            },
            "involvedObject": {
                "apiVersion": API_VERSION,
                "kind": KIND,
                "namespace": self.namespace,
                "name": self.name,
                "uid": self.uid,
            },
            "type": "Normal" if is_change else "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "viru"},
            "firstTimestamp": format_time(time),
            "lastTimestamp": format_time(time),
            "count": 1,
        }
        try:
            kube.create(collection_path("v1", "events", self.namespace), event)
        except KubeError as error:
            logger.warning("%s: cannot post an Event: %s", self, error)
