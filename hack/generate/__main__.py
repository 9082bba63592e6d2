"""Rewrite every generated file, or with --check, fail if any is out of date."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from generate.crd import crds, structural_schema
from generate.tables import field_table, status_table, values_table, with_table
from testbed import REPOSITORY, tools
from testbed.cluster import CHART, OPERATOR_NAMESPACE
from testbed.kind import KindCluster
from viru.spec.policy import PolicySpec
from viru.spec.status import PolicyStatus

_NOTICE = "# Written by `make generate`. Do not edit.\n"


def generated() -> Iterator[tuple[Path, str]]:
    definition = yaml.safe_dump_all(json.loads(json.dumps(crds())), sort_keys=False, width=100)
    yield REPOSITORY / "deploy/crd.yaml", _NOTICE + definition
    yield (
        CHART / "templates/crd.yaml",
        "{{- if .Values.crds.install }}\n" + _NOTICE + definition + "{{- end }}\n",
    )

    values = f"--set=crds.install=false,prometheus.url={KindCluster.prometheus_url}"
    helm = [str(tools.client("helm")), "template", "viru", str(CHART), values]
    rendered = subprocess.check_output([*helm, f"--namespace={OPERATOR_NAMESPACE}"], text=True)
    namespace = f"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {OPERATOR_NAMESPACE}\n"
    yield REPOSITORY / "deploy/operator.yaml", _NOTICE + namespace + rendered

    page = REPOSITORY / "docs/policy.md"
    text = with_table(page.read_text(), "spec", field_table(structural_schema(PolicySpec)))
    yield page, with_table(text, "status", status_table(structural_schema(PolicyStatus)))

    page = REPOSITORY / "docs/getting-started.md"
    schema = json.loads((CHART / "values.schema.json").read_text())
    table = values_table(schema, yaml.safe_load((CHART / "values.yaml").read_text()))
    yield page, with_table(page.read_text(), "values", table)


def main() -> int:
    parser = argparse.ArgumentParser(prog="generate", description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, stale = parser.parse_args().check, False
    for path, text in generated():
        if path.exists() and path.read_text() == text:
            continue
        if check:
            print(f"{path.relative_to(REPOSITORY)} is out of date; run make generate")
            stale = True
        else:
            path.write_text(text)
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
