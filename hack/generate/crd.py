"""The CustomResourceDefinition, from the pydantic models."""

from typing import Any

from pydantic import BaseModel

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


def crd() -> Schema:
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
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path, "priority": int(wide)}
            for name, kind, path, wide in _COLUMNS
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{PLURAL}.{GROUP}",
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": KIND.lower()},
            "versions": [version],
        },
    }
