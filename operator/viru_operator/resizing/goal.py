"""What to write to give a pod another size, keeping its QoS class and ratios. Pure."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from viru.decide.arrays import Floats, Ints
from viru.decide.resize.bounds import MEMORY, RESOURCES
from viru_operator.kube import Json
from viru_operator.resizing.pods import container_of, size_in, spelled

LIMITED = ("LimitRange", "a LimitRange does not allow the size that was chosen")


@dataclass(frozen=True)
class LimitRanges:
    entries: Sequence[Json]

    def sizes(self, scope: str, field: str, kind: int) -> list[float]:
        found = (size_in(one.get(field), kind) for one in self.entries if one["type"] == scope)
        return [size for size in found if size]

    def request_and_limit(self, container: Json, kind: int) -> tuple[float, float]:
        """Return them as they will be once a pod is admitted."""
        given = container.get("resources", {})
        limit = size_in(given.get("limits"), kind)
        requests = (
            size_in(given.get("requests"), kind),
            limit,
            *self.sizes("Container", "defaultRequest", kind),
        )
        return _first(requests), _first((limit, *self.sizes("Container", "default", kind)))

    def admits_pod(self, spec: Json, changes: dict[tuple[str, int], tuple[float, float]]) -> bool:
        """Check the bounds on a whole pod, with new requests and limits for some containers."""
        sidecars = [c for c in spec.get("initContainers", []) if c.get("restartPolicy") == "Always"]
        for kind in (0, 1):
            pairs = [
                changes.get((each["name"], kind)) or self.request_and_limit(each, kind)
                for each in (*spec["containers"], *sidecars)
            ]
            request, limit = np.sum(pairs, axis=0)
            fewest, most = self.sizes("Pod", "min", kind), self.sizes("Pod", "max", kind)
            if request < max(fewest, default=0) or max(request, limit) > min(
                most, default=math.inf
            ):
                return False
        return True


def _first(sizes: Iterable[float]) -> float:
    return next(filter(None, sizes), 0.0)


@dataclass(frozen=True, eq=False)
class Goal:
    names: Sequence[str]
    sizes: Ints
    memory_needs: Floats
    """No pod's memory is lowered below this."""
    template: Json
    limit_ranges: LimitRanges

    def patch_for(self, spec: Json, *, may_lower: bool = True) -> tuple[list[Json], bool]:
        """Return the JSON patch for a pod's spec, and whether a LimitRange held it back."""
        changes, is_limited = {}, False
        for (index, kind), wanted in np.ndenumerate(self.sizes):
            if wanted:
                name = self.names[index]
                before = self.limit_ranges.request_and_limit(container_of(spec, name)[1], kind)
                ratio = self._ratio(name, kind, before)
                request = self._admitted(int(wanted), kind, ratio)
                is_limited |= request != wanted
                is_unsafe = kind == MEMORY and request < self.memory_needs[index] - 1e-6
                if request > before[0] or (request < before[0] and may_lower and not is_unsafe):
                    changes[name, kind] = request, _limit_for(request, ratio)
        if not self.limit_ranges.admits_pod(spec, changes):
            return [], True
        return list(_operations(spec, changes)), is_limited

    def _ratio(self, name: str, kind: int, own: tuple[float, float]) -> float:
        """Return limit over request, or 0 with no limit. The template's is free of rounding."""
        request, limit = own
        if not (request and limit) or request == limit:
            return float(bool(limit))
        _, model = container_of(self.template, name)
        usual_request, usual_limit = self.limit_ranges.request_and_limit(model, kind)
        if usual_request and abs(limit - request * usual_limit / usual_request) < 1:
            return usual_limit / usual_request if usual_limit > usual_request else limit / request
        return limit / request

    def _admitted(self, request: int, kind: int, ratio: float) -> float:
        fewest = max(self.limit_ranges.sizes("Container", "min", kind), default=1)
        most = min(self.limit_ranges.sizes("Container", "max", kind), default=math.inf)
        request = max(request, math.ceil(fewest))
        if max(request, _limit_for(request, ratio)) > most:
            request = math.floor(min(most / max(ratio, 1), most - (ratio > 1)))
        return float(request)


def _limit_for(request: float, ratio: float) -> float:
    """A limit above its request stays above it, or the pod's QoS class could change."""
    return max(math.floor(request * ratio + 1e-6), request + 1 if ratio > 1 else 0)


def _operations(spec: Json, changes: dict[tuple[str, int], tuple[float, float]]) -> Iterable[Json]:
    for name in dict.fromkeys(name for name, _ in changes):
        pointer, container = container_of(spec, name)
        resources = dict(container.get("resources", {}))
        for kind in (0, 1):
            for field, size in zip(
                ("requests", "limits"), changes.get((name, kind), ()), strict=False
            ):
                if size:
                    resources[field] = resources.get(field, {}) | {
                        RESOURCES[kind]: spelled(size, kind)
                    }
        yield {"op": "add", "path": f"{pointer}/resources", "value": resources}
