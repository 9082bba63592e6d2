"""`kubectl viru from-hpa`, on a real API server. KEDA's kind is a bare CRD: KEDA does not run."""

import pytest
import yaml

from testbed.processes import wait_for
from viru.cli.manifests import hpa_spec_of
from viru_operator.kube.client import collection_path, policies_path
from viru_operator.plugin.main import main

CPU = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}
QUEUE = {
    "metric": {"name": "s0-prometheus"},
    "target": {"type": "AverageValue", "averageValue": "5"},
}


@pytest.fixture
def from_hpa(space, capsys):
    def run(name):
        place = ["--kubeconfig", str(space.cluster.kubeconfig), "-n", space.name]
        return main(["from-hpa", name, *place]), *capsys.readouterr()

    return run


def add_hpa(space, metrics, metadata=None, **more):
    workload = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": workload, "minReplicas": 2, "maxReplicas": 30, "metrics": metrics}
    hpas = collection_path("autoscaling/v2", "horizontalpodautoscalers", space.name)
    space.kube.create(hpas, {"metadata": metadata or {"name": "web"}, "spec": spec | more})


def add_deployment(space, **requests):
    containers = [
        {"name": name, "image": "idle", "resources": {"requests": {"cpu": cpu} if cpu else {}}}
        for name, cpu in requests.items()
    ]
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": containers}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template}
    space.add_workload(0, spec=spec)


def accepted(space, text):
    return space.kube.create(policies_path(space.name), yaml.safe_load(text), dryRun="All")["spec"]


def comments(text):
    return " ".join(text.partition("apiVersion")[0].replace("#", "").split())


def test_a_cpu_target_becomes_a_policy_that_names_what_it_left_out(space, from_hpa):
    add_deployment(space, app="1", proxy="250m")
    per_app = {"type": "ContainerResource", "containerResource": CPU | {"container": "app"}}
    memory = {"type": "Resource", "resource": CPU | {"name": "memory"}}
    metrics = [{"type": "Resource", "resource": CPU}, per_app, memory]
    add_hpa(space, [*metrics, {"type": "External", "external": QUEUE}], behavior={"scaleUp": {}})

    status, out, _ = from_hpa("web")
    spec = accepted(space, out)
    assert (status, spec["mode"], spec["replicas"]["min"], spec["replicas"]["max"]) == (
        0,
        "Recommend",
        2,
        30,
    )
    entries = [{"cpu": {}, "onEmpty": "Hold"}, {"cpu": {"container": "app"}, "onEmpty": "Hold"}]
    assert spec["replicas"]["demand"] == entries
    assert "1250m in the pod template" in comments(out)
    for left_out in ("memory:", "External metric s0-prometheus", "behavior:"):
        assert left_out in out.partition("Not translated")[2]


def test_a_target_above_the_request_goes_by_the_running_pods_and_their_sidecars(space, from_hpa):
    add_deployment(space, app="100m")
    requests = {"resources": {"requests": {"cpu": "100m"}}, "image": "idle"}
    injected = {
        "containers": [{"name": "app", **requests}],
        "initContainers": [
            {"name": "proxy", "restartPolicy": "Always", **requests},
            {"name": "setup", **requests},
        ],
    }
    # The Deployment has no replicas, and this pod lacks the hash that its ReplicaSet selects.
    metadata = {"name": "web-5d8f9c7b6-x2x2x", "labels": {"a": "b"}}
    pods = collection_path("v1", "pods", space.name)
    wait_for(lambda: space.kube.get(collection_path("v1", "serviceaccounts", space.name))["items"])
    space.kube.create(pods, {"metadata": metadata, "spec": injected})
    space.kubectl("wait", "--for=condition=Ready", f"pod/{metadata['name']}")
    target = {"type": "Utilization", "averageUtilization": 150}
    add_hpa(space, [{"type": "Resource", "resource": CPU | {"target": target}}])

    (entry,) = accepted(space, from_hpa("web")[1])["replicas"]["demand"]
    assert (entry["cpu"], entry["capacityPerReplica"]) == ({}, "300m")


def test_the_api_servers_own_v1_form_reads_as_its_v2_form_does(space):
    add_deployment(space, app="1")
    per_app = {"type": "ContainerResource", "containerResource": CPU | {"container": "app"}}
    metrics = [
        per_app,
        {"type": "External", "external": QUEUE},
        {"type": "Resource", "resource": CPU},
    ]
    add_hpa(space, metrics, behavior={"scaleUp": {"stabilizationWindowSeconds": 30}})
    lists = [
        space.kube.get(collection_path(version, "horizontalpodautoscalers", space.name))
        for version in ("autoscaling/v1", "autoscaling/v2")
    ]
    old, new = (
        hpa_spec_of(one["items"][0] | {"apiVersion": one["apiVersion"]}, "web") for one in lists
    )
    assert old == new
    assert old.behavior.scale_up.stabilization_window_seconds == 30


def test_nothing_to_translate_is_an_error_that_says_why(space, from_hpa):
    assert '"web" not found' in from_hpa("web")[2]
    add_deployment(space, app="1", proxy=None)
    add_hpa(space, [{"type": "Resource", "resource": CPU}])
    status, out, err = from_hpa("web")
    assert (status, out) == (2, "")
    assert "no CPU request" in err


def test_keda_prometheus_triggers_are_found_through_either_name(space, from_hpa):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = {
        "group": "keda.sh",
        "scope": "Namespaced",
        "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    space.kube.create(crds, {"metadata": {"name": "scaledobjects.keda.sh"}, "spec": crd})
    space.kubectl("wait", "--for=condition=Established", "crd/scaledobjects.keda.sh")

    query = 'sum(rate(jobs_total{queue="a: #b"}[2m]))\n  / 2'
    address = "http://me:secret@prometheus:9090\nmode: Enforce"
    settings = {"serverAddress": address, "query": query, "threshold": "12.5"}
    triggers = [
        {"type": "prometheus", "metadata": settings, "authenticationRef": {"name": "login"}},
        {"type": "prometheus", "metadata": settings, "metricType": "Value"},
        {"type": "kafka", "metadata": {}},
    ]
    owner = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject"}
    spec = {"scaleTargetRef": {"name": "web"}, "maxReplicaCount": 30}
    spec |= {"triggers": triggers, "fallback": {"replicas": 6}}
    made = space.kube.create(
        collection_path("keda.sh/v1alpha1", "scaledobjects", space.name),
        owner | {"metadata": {"name": "jobs"}, "spec": spec},
    )
    owner |= {"name": "jobs", "uid": made["metadata"]["uid"]}
    add_deployment(space, app="1")
    metadata = {"name": "keda-hpa-jobs", "ownerReferences": [owner]}
    _, out, _ = from_hpa("jobs")  # with no HPA, as when it is paused
    add_hpa(space, [{"type": "External", "external": QUEUE}], metadata)
    assert from_hpa("keda-hpa-jobs")[1] == out
    assert list(yaml.safe_load(out)) == ["apiVersion", "kind", "metadata", "spec"]
    demand = [{"query": query, "capacityPerReplica": "12.5", "onEmpty": "Hold"}]
    assert accepted(space, out)["replicas"] == {
        "min": 0,
        "max": 30,
        "fallback": 6,
        "demand": demand,
    }
    assert "secret@" not in out
    for left_out in ("authenticationRef", "metricType Value", "kafka"):
        assert left_out in out.partition("Not translated")[2]
