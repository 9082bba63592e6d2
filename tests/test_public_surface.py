"""What a release offered, every later one offers. Add lines to the list, and never remove one."""

import argparse
import inspect
import json
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

import viru
from generate.crd import structural_schema
from testbed.cluster import CHART
from viru.cli import main as viru_command
from viru.spec.policy import PolicySpec
from viru.spec.status import PolicyStatus
from viru_operator import metrics
from viru_operator.flags import operator_parser
from viru_operator.plugin import main as plugin_command
from viru_operator.runtime.policy_metrics import exposition

PROMISED = Path(__file__).with_name("public_surface.txt")
DEFAULTS_OF_FIRST_RELEASE = {
    "spec.algorithm",
    "spec.history",
    "spec.interval",
    "spec.mode",
    "spec.replicas.demand.onEmpty",
    "spec.replicas.min",
    "spec.resources.memoryPerCore",
    "spec.resources.method",
    "spec.shortfall",
    "spec.suspend",
    "spec.targetRef.apiVersion",
}


def flags(parser, name):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield from flags(inner, f"{name} {command}")
        elif action.dest != "help":
            yield from (f"{name} {flag}" for flag in action.option_strings or [action.dest.upper()])


def fields(schema, path):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from fields(field, f"{path}.{name}")
    yield from (f"{path}: {choice}" for choice in schema.get("enum", []))
    if "items" in schema:
        yield from fields(schema["items"], f"{path}[]")


def surface():
    for name in viru.__all__:
        parameters = inspect.signature(getattr(viru, name)).parameters.values()
        for place, one in enumerate(parameters):
            yield f"viru.{name}({'*' if one.kind is one.KEYWORD_ONLY else place}: {one.name})"
    yield from flags(viru_command.parser(), "viru")
    yield from flags(plugin_command.parser(), "kubectl viru")
    yield from flags(operator_parser(), "viru-operator")
    yield from fields(structural_schema(PolicySpec), "spec")
    yield from fields(structural_schema(PolicyStatus), "status")
    yield from fields(json.loads((CHART / "values.schema.json").read_text()), "values")
    families = [
        *metrics.REGISTRY.collect(),
        *text_string_to_metric_families(exposition([]).decode()),
    ]
    yield from (f"{one.type} {one.name}" for one in families if one.name.startswith("viru_"))


def test_nothing_public_is_gone_and_nothing_is_public_by_accident():
    promised, offered = set(PROMISED.read_text().splitlines()), set(surface())
    assert sorted(promised - offered) == [], "a release has promised these"
    assert sorted(offered - promised) == [], f"to promise these, add them to {PROMISED.name}"


def defaults(schema, path):
    for name, field in schema.get("properties", {}).items():
        if "default" in field:
            yield f"{path}.{name}"
        yield from defaults(field.get("items", field), f"{path}.{name}")


def test_the_api_server_adds_no_field_that_an_older_operator_would_refuse():
    """The CRD is upgraded first, and its defaults then appear in every stored policy."""
    assert set(defaults(structural_schema(PolicySpec), "spec")) == DEFAULTS_OF_FIRST_RELEASE
