"""Read and write the size of a policy's target."""

from dataclasses import dataclass
from typing import Self

from viru.spec.policy import TargetRef
from viru_operator.kube import Json, Kube, KubeError, api_path, collection_path
from viru_operator.policy import Blocked

# These are read whole, for their ready count. Any other kind is known only by its /scale.
_BUILT_IN = {("apps/v1", "Deployment"): "deployments", ("apps/v1", "StatefulSet"): "statefulsets"}


@dataclass(frozen=True)
class Workload:
    ref: TargetRef
    path: str
    replicas: int
    ready: int | None
    resource_version: str

    @classmethod
    def read(cls, kube: Kube, namespace: str, ref: TargetRef) -> Self:
        built_in = _BUILT_IN.get((ref.api_version, ref.kind))
        try:
            plural = built_in or _discover(kube, ref)
            path = f"{collection_path(ref.api_version, plural, namespace)}/{ref.name}"
            found = kube.get(path if built_in else f"{path}/scale")
        except KubeError as error:
            raise _blocked(ref, error) from None
        ready = found.get("status", {}).get("readyReplicas", 0) if built_in else None
        replicas = found.get("spec", {}).get("replicas", 0)
        return cls(ref, path, replicas, ready, found["metadata"]["resourceVersion"])

    def scale(self, kube: Kube, replicas: int) -> bool:
        """Set the size, unless someone else has changed it since it was read."""
        try:
            return self._scale(kube, replicas)
        except KubeError as error:
            raise _blocked(self.ref, error) from None

    def _scale(self, kube: Kube, replicas: int) -> bool:
        version = self.resource_version
        # A pod turning Ready also moves the version, and that must not cost a scale-up its turn.
        for _ in range(5):
            patch: Json = {"metadata": {"resourceVersion": version}, "spec": {"replicas": replicas}}
            try:
                kube.patch(f"{self.path}/scale", patch)
            except KubeError as error:
                if error.status != 409:
                    raise
            else:
                return True
            scale = kube.get(f"{self.path}/scale")
            if scale.get("spec", {}).get("replicas", 0) != self.replicas:
                return False
            version = scale["metadata"]["resourceVersion"]
        return False


def _discover(kube: Kube, ref: TargetRef) -> str:
    resources = kube.get(api_path(ref.api_version))["resources"]
    names = {resource["name"] for resource in resources}
    for resource in resources:
        if resource["kind"] == ref.kind and f"{resource['name']}/scale" in names:
            return str(resource["name"])
    raise Blocked(
        "TargetNotScalable", f"{ref.api_version} has no kind {ref.kind} with a /scale subresource"
    )


def _blocked(ref: TargetRef, error: KubeError) -> Blocked:
    if error.status == 404:
        return Blocked("TargetNotFound", f"{ref.api_version} {ref.kind} {ref.name} does not exist")
    if error.status == 403:
        hint = "a kind beyond Deployment and StatefulSet must be in the chart's rbac.extraTargets"
        return Blocked("TargetForbidden", f"{error}; {hint}")
    return Blocked("ApiError", f"{ref.kind} {ref.name}: {error}")
