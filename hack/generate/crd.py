"""The CustomResourceDefinition, from the pydantic models."""

from typing import Any

from pydantic import BaseModel

from viru.spec.checkpoint import CHECKPOINT_KIND, CHECKPOINT_PLURAL, CheckpointSpec
from viru.spec.policy import GROUP, KIND, PLURAL, VERSION, PolicySpec
from viru.spec.status import PolicyStatus

Schema = dict[str, Any]

_READY = '.status.conditions[?(@.type=="Ready")]'
# Name, type, path, and whether only `--output wide` shows it.
_COLUMNS = (
    ("Target", "string", ".spec.targetRef.name", False),
    ("Mode", "string", ".spec.mode", False),
    ("Demand", "number", ".status.demand", False),
    ("Current", "integer", ".status.currentReplicas", False),
    ("Recommended", "integer", ".status.recommendedReplicas", False),
    ("Ready", "string", f"{_READY}.status", False),
    ("Reason", "string", f"{_READY}.reason", False),
    ("Decision", "string", ".status.lastDecision.reason", True),
    ("Changes/day", "number", ".status.changes.observedPerDay", True),
    ("Shortfall", "number", ".status.shortfall.observed", True),
    ("Change cost", "string", ".status.changes.cost", True),
    ("Age", "date", ".metadata.creationTimestamp", False),
)


def structural_schema(model: type[BaseModel]) -> Schema:
    """Return a model's schema as Kubernetes wants it: no references, titles or null unions."""
    root = model.model_json_schema()
    definitions = root.pop("$defs", {})

    def convert(node: Schema) -> Schema:
        node = dict(node)
        if "anyOf" in node:
            (present,) = (option for option in node.pop("anyOf") if option.get("type") != "null")
            node = present | node
        if "$ref" in node:
            node = definitions[node.pop("$ref").rpartition("/")[2]] | node
        if "properties" in node:
            node["properties"] = {name: convert(sub) for name, sub in node["properties"].items()}
        if "items" in node:
            node["items"] = convert(node["items"])
        dropped = ("title", "additionalProperties")
        return {
            key: value for key, value in node.items() if key not in dropped and value is not None
        }

    return convert(root)


def crds() -> list[Schema]:
    return [_policy_crd(), _checkpoint_crd()]


def _policy_crd() -> Schema:
    schema = {
        "description": "Scales a workload to cover its demand, at a bounded rate of changes.",
        "type": "object",
        "required": ["spec"],
        "properties": {
            "spec": structural_schema(PolicySpec),
            "status": structural_schema(PolicyStatus),
        },
    }
    version = {
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path, "priority": int(wide)}
            for name, kind, path, wide in _COLUMNS
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return _definition(KIND, PLURAL, version)


def _checkpoint_crd() -> Schema:
    schema = {
        "description": f"What the {KIND} of the same name has learned.",
        "type": "object",
        "required": ["spec"],
        "properties": {"spec": structural_schema(CheckpointSpec)},
    }
    version = {
        "additionalPrinterColumns": [
            {"name": "Format", "type": "integer", "jsonPath": ".spec.format"},
            {"name": "Saved", "type": "date", "jsonPath": ".spec.time"},
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return _definition(CHECKPOINT_KIND, CHECKPOINT_PLURAL, version)


def _definition(kind: str, plural: str, version: Schema) -> Schema:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{GROUP}",
            # Removing a CRD removes its objects, so neither Helm nor Argo CD may.
            "annotations": {
                "helm.sh/resource-policy": "keep",
                "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
            },
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "singular": kind.lower()},
            "versions": [{"name": VERSION, "served": True, "storage": True, **version}],
        },
    }
