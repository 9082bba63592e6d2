"""The operator's metrics and logs, and the chart's queries on them, on the real Prometheus."""

import json
import re
from urllib.parse import urlencode

import pytest
import yaml

from testbed.cluster import CHART, OPERATOR_NAMESPACE
from testbed.processes import fetch, wait_for

RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())


@pytest.fixture
def ask(cluster):
    annotate = ("kubectl", "annotate", f"--namespace={OPERATOR_NAMESPACE}", "pods", "--all")
    cluster.run(*annotate, "--overwrite", "prometheus.io/scrape=true", "prometheus.io/port=8081")

    def ask(query):
        reply = fetch(f"{cluster.prometheus_url}/api/v1/query?{urlencode({'query': query})}")
        return json.loads(reply)["data"]["result"]

    yield ask
    cluster.run(*annotate, "prometheus.io/scrape-")


def test_every_rule_and_panel_is_valid_and_reads_metrics_that_exist(space, ask):
    space.add_workload(1)
    space.add_policy("vector(9)", replicas__max=2, shortfall="0.0001%")
    space.wait_for_condition("TargetsMet", "False", "TooOftenShort")

    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$namespace", space.name).replace("$policy", "web")
            wait_for(lambda query=query: ask(query))
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert label in ask(selector.replace("$namespace", space.name))[0]["metric"]

    def firing():
        found = ((rule["alert"], one["metric"]) for rule in RULES for one in ask(rule["expr"]))
        return {alert for alert, labels in found if labels.get("namespace") == space.name}

    for rule in RULES:
        for name in re.findall(r"viru_\w+", rule["expr"]):
            assert ask(name), name
    wait_for(lambda: firing() == {"ViruCapacityShort"})
    space.set_demand("no_such_metric")
    wait_for(lambda: firing() == {"ViruPolicyNotReady"})
    assert ask(f'viru_demand_replicas{{namespace="{space.name}"}}') == []
    assert ask(RULES[0]["expr"]) == []


def test_a_shard_with_no_pod_is_an_alert_while_another_leads(cluster, ask):
    values = "--set=monitoring.alerts=true,shards={a},prometheus.url=http://prometheus"
    rendered = yaml.safe_load_all(cluster.run("helm", "template", "viru", CHART, values))
    (rule,) = (one for one in rendered if one and one["kind"] == "PrometheusRule")
    expression = rule["spec"]["groups"][0]["rules"][0]["expr"]
    leading = 'label_replace(vector(1), "service", "viru", "", "")'
    expression = re.sub(r'viru_leader(\{service="viru"\}|(?!\{))', leading, expression)
    assert [found["metric"]["service"] for found in ask(expression)] == ["viru-a"]


def test_each_log_line_is_json_and_names_its_policy(space):
    space.add_workload(1)
    space.add_policy("vector(2)")
    wait_for(space.events)
    logs = space.cluster.folder.glob(f"pod-{OPERATOR_NAMESPACE}-*.log")
    lines = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    (line,) = (line for line in lines if line.get("policy") == f"{space.name}/web")
    assert line.keys() >= {"time", "message"}
    assert (line["level"], line["reason"], line["replicas"]) == ("INFO", "ScaledUp", 2)
