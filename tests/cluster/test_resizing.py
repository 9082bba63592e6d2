"""Policies with `resources`, on the simulated node. tests/node has a real one."""

import time

import numpy as np
import pytest

from rig import MINUTE, START, condition
from support import columns, optional_trace
from testbed import prometheus
from testbed.cluster import OPERATOR_NAMESPACE
from testbed.node import STARTUP_ANNOTATION
from testbed.node.containers import (
    MEMORY_ROOM_ANNOTATION,
    NO_ROOM_ANNOTATION,
    PAGE_CACHE_ANNOTATION,
    STARTUP_MEMORY_ANNOTATION,
)
from testbed.processes import wait_for
from viru.demand.prometheus.access import Access
from viru.demand.series import Series
from viru.spec.policy import SHARD_LABEL
from viru_operator.kube.api import Api
from viru_operator.kube.client import collection_path, format_time, policies_path
from viru_operator.prometheus.clients import Grants
from viru_operator.resources.pods import asked_for, condition_of, granted, is_ready, last_kill

MIB = 2**20
BURSTABLE = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "4", "memory": "1536Mi"}}
GUARANTEED = {"limits": {"cpu": "1", "memory": "1Gi"}}
RESTART_FOR_MEMORY = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]


class Pods:
    """A Deployment of two pods, and a policy on their container `app`."""

    def __init__(self, space):
        self.space, self.kube = space, space.kube
        self.path = collection_path("v1", "pods", space.name)

    def deploy(self, *arguments, **more):
        self.create(*arguments, **more)
        self.settle()

    def create(self, resources=BURSTABLE, annotations=None, kind="Deployment", pod=None, **more):
        self.kind = kind
        containers = [{"name": "app", "image": "idle", "resources": resources, **more}]
        metadata = {"labels": {"a": "b"}, "annotations": annotations or {}}
        template = {"metadata": metadata, "spec": {"containers": containers} | (pod or {})}
        selector = {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}
        spec = {"replicas": 2, "selector": selector, "template": template}
        self.space.add_workload(2, f"{kind.lower()}s", kind=kind, spec=spec)

    def add_policy(self, cpu="vector(0.5)", mib=900, shard="rig", method="InPlace", **fields):
        app = {"name": "app", "memory": {"min": "64Mi", "max": fields.pop("max_memory", "8Gi")}}
        if mib:
            app["memory"]["query"] = f"{mib} * vector({MIB})"
        if cpu is not None:
            app["cpu"] = {"min": "100m", "max": 8} | ({"query": cpu} if cpu else {})
        spec = {"targetRef": {"kind": self.kind, "name": "web"}, "history": "0s", **fields}
        spec["resources"] = {"method": method, "containers": [app]}
        metadata = {"name": "web", "labels": {SHARD_LABEL: shard} if shard else {}}
        head = {"apiVersion": "viru.dev/v1alpha1", "kind": "AllocationPolicy"}
        self.kube.create(
            policies_path(self.space.name), head | {"metadata": metadata, "spec": spec}
        )

    def all(self):
        found = self.kube.get(self.path)["items"]
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def uids(self):
        return {pod["metadata"]["uid"] for pod in self.all()}

    def settle(self):
        self.space.kubectl("rollout", "status", f"{self.kind}/web", "--timeout=60s")
        wait_for(lambda: all("containerStatuses" in pod["status"] for pod in self.all()))

    def size(self):
        """Return the millicores and MiB that every pod asks for."""
        (size,) = {tuple(asked_for(pod["spec"], ["app"])[0]) for pod in self.all()}
        return size

    def set_template(self, resources):
        patch = [
            {"op": "add", "path": "/spec/template/spec/containers/0/resources", "value": resources}
        ]
        self.kube.patch(self.space.workload_path, patch)
        self.settle()

    def limit_range(self, **entry):
        body = {"metadata": {"name": "some"}, "spec": {"limits": [{"type": "Container", **entry}]}}
        self.kube.create(collection_path("v1", "limitranges", self.space.name), body)

    def kill(self, at):
        pod, ended = (
            self.all()[0],
            {"reason": "OOMKilled", "exitCode": 137, "finishedAt": format_time(at)},
        )
        patch = [
            {
                "op": "add",
                "path": "/status/containerStatuses/0/lastState",
                "value": {"terminated": ended},
            }
        ]
        self.kube.patch(f"{self.path}/{pod['metadata']['name']}/status", patch)

    def granted(self):
        """Return the millicores and MiB that each pod really has."""
        return [tuple(granted(pod, ["app"], "requests")[0]) for pod in self.all()]

    def are_resized(self):
        is_working = any(condition_of(pod, "PodResizeInProgress") for pod in self.all())
        return set(self.granted()) == {self.size()} and not is_working

    def restarts(self):
        return [pod["status"]["containerStatuses"][0]["restartCount"] for pod in self.all()]

    def edit_app(self, path, value):
        change = {"op": "add", "path": f"/spec/resources/containers/0/{path}", "value": value}
        self.kube.patch(self.space.policy_path, [change])

    def annotate(self, name, annotations):
        self.kube.patch(f"{self.path}/{name}", {"metadata": {"annotations": annotations}})

    def resizes(self):
        return [reason for reason, _ in self.space.events()].count("Resized")

    def template(self):
        return self.kube.get(self.space.workload_path)["spec"]["template"]["spec"]


@pytest.fixture(scope="module", autouse=True)
def _with_the_rights_to_resize(cluster):
    cluster.install_chart("--set=rbac.resize=true,rbac.rollout=true")
    yield
    cluster.install_chart()


@pytest.fixture
def pods(rig):
    rig.kubeconfig = rig.space.cluster.kubeconfig_of(OPERATOR_NAMESPACE, "viru")
    return Pods(rig.space)


def message(status, kind):
    return next(entry["message"] for entry in status["conditions"] if entry["type"] == kind)


def app(status):
    return status["resources"]["containers"][0]


@pytest.fixture(scope="module")
def trace(traces):
    """Three days, in millicores and MiB."""
    source = optional_trace(traces / "multi/azure2019_vms.csv")
    table = columns(source)
    used = np.column_stack([table["cpu"], table["memory"]])[3 * 288 : 6 * 288]
    return used * (2000, 4096) / np.percentile(used, 99, axis=0)


@pytest.mark.parametrize("method", ["InPlace", "Rollout"])
def test_pods_follow_a_real_trace_through_the_default_queries(rig, pods, trace, tmp_path, method):
    past, first = 2 * 288, START - 2 * 86_400
    labels = f'{{namespace="{rig.space.name}",pod="web-5d8f9c7b6-x2x2x",container="app"}}'
    history = {
        f"container_cpu_usage_seconds_total{labels}": Series(
            "", first, 300, trace[:, 0].cumsum() * 0.3
        ),
        f"container_memory_working_set_bytes{labels}": Series("", first, 300, trace[:, 1] * MIB),
    }
    pods.deploy(
        {"requests": {"cpu": "4", "memory": "8Gi"}, "limits": {"cpu": "8", "memory": "12Gi"}}
    )
    changes = {"target": {"count": 6, "per": "24h"}}
    pods.add_policy(cpu="", mib=None, method=method, interval="5m", history="2d", changes=changes)
    before, sizes = pods.uids(), [pods.size()]

    with prometheus.running(tmp_path) as port:
        prometheus.backfill(url := f"http://127.0.0.1:{port}", history)
        rig.grants = Grants(Access(url))
        for step in range(200):
            rig.minute = 5 * step
            if app(rig.step())["cpu"]["recommended"] != f"{sizes[-1][0]:.0f}m":
                pods.settle()
            sizes.append(pods.size())
            if sizes[-1] != sizes[-2]:  # a pod is not lowered while its last resize is under way
                wait_for(pods.are_resized)

    sizes, used = np.array(sizes[1:]), trace[past : past + 200]
    moves = np.diff(sizes[20:, 0])
    assert moves.min() < 0 < moves.max()
    assert np.count_nonzero(moves) <= 10
    assert (sizes[:, 1] >= 1.1 * used[:, 1]).all()
    assert (sizes[:, 0] >= used[:, 0]).mean() >= 0.98
    assert (sizes[20:].mean(axis=0) < 1.3 * used[20:].mean(axis=0)).all()
    template = asked_for(pods.template(), ["app"])[0].tolist()
    if method == "InPlace":
        assert (pods.uids(), template) == (before, [4000, 8192])
    else:
        assert (pods.uids() & before, template) == (set(), sizes[-1].tolist())
    wait_for(lambda: (granted(pods.all()[0], ["app"], "requests")[0] == sizes[-1]).all())
    limits = granted(pods.all()[0], ["app"], "limits")[0]
    assert limits / sizes[-1] == pytest.approx([2, 1.5], rel=1e-3)


def test_the_operator_resizes_later_pods_too_and_keeps_them_guaranteed(space):
    pods = Pods(space)
    pods.deploy(GUARANTEED)
    pods.add_policy(mib=2000, shard=None, interval="1s")
    status = space.wait_for_condition("Ready", "True", "Enforcing")
    assert app(status)["memory"]["used"] == "2000Mi"
    space.kubectl("scale", "deployment/web", "--replicas=3")
    wait_for(lambda: sum(granted(pod, ["app"], "limits")[0, 1] >= 2200 for pod in pods.all()) == 3)
    for pod in pods.all():
        resources = pod["spec"]["containers"][0]["resources"]
        assert (resources["requests"], pod["status"]["qosClass"]) == (
            resources["limits"],
            "Guaranteed",
        )
    assert "Resized" in dict(space.events())


@pytest.mark.parametrize("reason", ["Infeasible", "Deferred"])
def test_a_resize_with_no_room_evicts_nothing_and_reports_the_real_size(rig, pods, reason):
    pods.deploy(annotations={NO_ROOM_ANNOTATION: reason})
    pods.add_policy(mib=2000)
    before = pods.uids()
    wait_for(lambda: condition(rig.step(), "ScalingLimited") == ("True", f"Resize{reason}"))
    memory = app(rig.step())["memory"]
    assert (memory["current"], pods.uids()) == ("1024Mi", before)
    assert int(memory["recommended"].removesuffix("Mi")) >= 2200


def test_memory_in_use_is_kept_whatever_max_or_a_limit_range_says(rig, pods):
    pods.deploy()
    pods.add_policy(cpu=None, max_memory="512Mi", history="2d")
    assert condition(rig.step(3), "ScalingLimited") == ("True", "AtMaximum")
    assert pods.size() == (1000, 1024)

    pods.limit_range(max={"memory": "900Mi"})
    assert condition(rig.step(), "ScalingLimited") == ("True", "LimitRange")
    assert pods.size() == (1000, 1024)


@pytest.mark.parametrize("method", ["InPlace", "Rollout"])
def test_a_limit_range_caps_the_size_and_its_defaults_set_the_ratio(rig, pods, method):
    pods.limit_range(max={"memory": "3Gi"}, default={"memory": "2Gi"})
    pods.deploy({"requests": {"memory": "1Gi"}})
    pods.add_policy(cpu=f"0.5 + 0.01 * sin({MINUTE} ^ 2)", mib=2000, method=method, history="2d")
    for _ in range(6):
        status = rig.step()
        pods.settle()
    assert condition(status, "ScalingLimited") == ("True", "LimitRange")
    resources = pods.all()[0]["spec"]["containers"][0]["resources"]
    assert (resources["requests"]["memory"], resources["limits"]) == ("1536Mi", {"memory": "3Gi"})
    assert pods.resizes() == 1


def test_a_kill_raises_memory_once_and_a_restart_forgets_neither_it_nor_the_size(rig, pods):
    pods.deploy()
    pods.add_policy(cpu=None, history="2d", changes={"limit": {"count": 1, "per": "1d"}})
    rig.step(2)
    wait_for(pods.are_resized)
    limit = granted(pods.all()[0], ["app"], "limits")[0][1]
    pods.kill(at=START + 90)
    assert rig.step()["resources"]["reason"] == "OutOfMemory"
    raised = pods.size()
    assert 1.2 * limit <= raised[1] <= 1.6 * limit

    rig.kill()
    rig.minute += 3
    status = rig.step(2)
    assert (pods.size(), condition(status, "Learning")) == (raised, ("False", "Learned"))
    assert status["resources"]["changes"]["observedPerDay"] > 0
    rig.space.edit(shortfall="2%", changes={"limit": None})
    rig.step(3)
    assert pods.size()[1] >= 1.2 * limit


def test_cpu_at_its_limit_is_raised_and_unknown_use_lowers_nothing(rig, pods):
    pods.deploy(GUARANTEED)
    pods.add_policy(cpu=f"({MINUTE} == 1) * 0.99")
    assert condition(rig.step(), "DemandAvailable") == ("False", "NoData")
    assert pods.size() == (1000, 1024)
    assert rig.step()["resources"]["reason"] == "CpuClipped"
    assert pods.size()[0] >= 1230


def test_one_rollout_ends_before_the_next_begins(rig, pods):
    pods.deploy()
    slow = {"spec": {"template": {"metadata": {"annotations": {STARTUP_ANNOTATION: "3600"}}}}}
    pods.kube.patch(rig.space.workload_path, slow)
    pods.add_policy(mib=2000, method="Rollout")
    assert condition(rig.step(2), "ScalingLimited") == ("True", "RollingOut")
    assert pods.template()["containers"][0]["resources"] == BURSTABLE
    slow["spec"]["template"]["metadata"]["annotations"][STARTUP_ANNOTATION] = "0"
    pods.kube.patch(rig.space.workload_path, slow)
    pods.settle()
    wait_for(lambda: rig.step() and asked_for(pods.template(), ["app"])[0, 1] >= 2200)


def test_a_vpa_is_named_and_not_fought_while_recommend_only_reports(rig, pods):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    name, approval = "verticalpodautoscalers.autoscaling.k8s.io", "unapproved, a stand-in"
    crd = {
        "group": "autoscaling.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": name, "annotations": {"api-approved.kubernetes.io": approval}}
    pods.kube.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        {"metadata": metadata, "spec": crd},
    )
    rig.space.kubectl("wait", "--for=condition=Established", f"crd/{name}")
    vpas = collection_path("autoscaling.k8s.io/v1", "verticalpodautoscalers", rig.space.name)
    head = {"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler"}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    pods.kube.create(vpas, head | {"metadata": {"name": "old"}, "spec": {"targetRef": target}})
    pods.deploy()
    pods.add_policy(mib=2000)

    assert "VerticalPodAutoscaler old" in rig.step()["conditions"][0]["message"]
    rig.space.edit(mode="Recommend")
    status = rig.step(2)
    assert condition(status, "Ready") == ("True", "Recommending")
    assert (app(status)["memory"]["current"], pods.size()) == ("1024Mi", (1000, 1024))
    assert app(status)["memory"]["recommended"] != "1024Mi"
    said = rig.space.cluster.run("kubectl", "viru", "explain", "web", "-n", rig.space.name)
    assert "uses 2000Mi, has 1024Mi" in said
    pods.kube.patch(f"{vpas}/old", {"spec": {"updatePolicy": {"updateMode": "Off"}}})
    rig.space.edit(mode="Enforce")
    rig.step()
    assert pods.size()[1] >= 2200


def test_replicas_and_memory_work_in_one_policy(rig, pods):
    pods.deploy()
    demand = [{"query": "vector(3)", "capacityPerReplica": 1}]
    rules = {"max": 3, "demand": demand}
    pods.add_policy(cpu=None, mib=2000, replicas=rules)
    rig.step()
    pods.settle()
    status = rig.step()
    assert (status["currentReplicas"], len(pods.all()), pods.size()[1] >= 2200) == (3, 3, True)
    assert condition(status, "Ready") == ("True", "Enforcing")


def test_it_says_why_it_cannot_resize_and_does_nothing(rig, pods, monkeypatch):
    pods.deploy({})
    pods.add_policy(mib=2000)
    assert condition(status := rig.step(), "Ready") == ("False", "BestEffort")
    assert "use method: Rollout" in message(status, "Ready")

    real_get = Api.get

    async def as_on_an_older_cluster(api, path, **query):
        found = await real_get(api, path, **query)
        if path == "/api/v1":
            found["resources"] = [one for one in found["resources"] if one["name"] != "pods/resize"]
        return found

    monkeypatch.setattr(Api, "get", as_on_an_older_cluster)
    rig.kill()
    assert condition(rig.step(), "Ready") == ("False", "ResizeUnsupported")
    assert pods.size() == (0, 0)


@pytest.mark.parametrize("method", ["InPlace", "Rollout"])
def test_memory_that_someone_raises_in_the_template_is_kept_for_a_day(rig, pods, method):
    pods.deploy({"requests": {"memory": "1Gi"}})
    pods.add_policy(cpu=None, method=method, history="2d", changes={"cost": "1m"})
    rig.step()
    pods.set_template({"requests": {"memory": "4Gi"}})
    rig.step(2)
    rig.kill()
    rig.step(2)
    assert pods.size()[1] == 4096
    rig.minute += 1440
    rig.step(2)
    pods.settle()
    assert pods.size()[1] < 1100


def test_pods_that_restart_for_a_resize_take_turns(rig, pods):
    pods.deploy(resizePolicy=RESTART_FOR_MEMORY)
    pods.add_policy(cpu=None, mib=2000)
    assert condition(rig.step(), "ScalingLimited") == ("True", "RollingOut")
    assert sorted(asked_for(pod["spec"], ["app"])[0, 1] > 2200 for pod in pods.all()) == [
        False,
        True,
    ]
    wait_for(
        lambda: (
            rig.step() and all(asked_for(pod["spec"], ["app"])[0, 1] > 2200 for pod in pods.all())
        )
    )


@pytest.mark.parametrize("resources", [{}, {"requests": {"memory": "1G"}}])
def test_with_no_pods_and_no_data_the_template_is_left_alone(rig, pods, resources):
    pods.limit_range(default={"memory": "2Gi"})
    pods.deploy(resources)
    rig.space.kubectl("scale", "deployment/web", "--replicas=0")
    pods.settle()
    pods.add_policy(cpu="", mib=None, method="Rollout")
    rig.step(2)
    assert pods.template()["containers"][0]["resources"] == resources


def test_a_request_of_zero_keeps_its_limit_and_the_pod_its_class(rig, pods):
    pods.deploy(
        {"requests": {"cpu": "0", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "1Gi"}}
    )
    pods.add_policy(method="Rollout")
    rig.step()
    pods.settle()
    pod = pods.all()[0]
    assert (pod["status"]["qosClass"], granted(pod, ["app"], "limits")[0, 0]) == ("Burstable", 2000)
    assert pods.size()[0] >= 500


def test_a_reverted_rollout_still_counts_against_the_limit(rig, pods):
    pods.deploy(roomy := {"requests": {"cpu": "6"}})
    changes = {"cost": "1m", "limit": {"count": 1, "per": "1d"}}
    pods.add_policy(mib=1, method="Rollout", history="2d", changes=changes)
    rig.space.kube.patch(
        rig.space.policy_path, [{"op": "remove", "path": "/spec/resources/containers/0/memory"}]
    )
    for _ in range(3):
        status = rig.step()
        pods.set_template(roomy)
    assert (pods.resizes(), condition(status, "ScalingLimited")) == (1, ("True", "ChangeLimited"))


def test_dropping_memory_from_a_policy_leaves_no_trace_of_it(rig, pods):
    pods.deploy()
    pods.add_policy()
    rig.step()
    rig.space.kube.patch(
        rig.space.policy_path, [{"op": "remove", "path": "/spec/resources/containers/0/memory"}]
    )
    assert condition(rig.step(), "ScalingLimited") == ("False", "WithinBounds")


def test_a_kill_is_blamed_on_the_size_that_the_pod_had_however_long_the_interval(rig, pods):
    pods.deploy(GUARANTEED)
    pods.add_policy(cpu=None, mib=2000, interval="15m")
    rig.step()
    wait_for(lambda: all(granted(pod, ["app"], "limits")[0, 1] > 2200 for pod in pods.all()))
    size = pods.size()
    pods.kill(at=START + 1)
    rig.minute = 15
    rig.step()
    assert pods.size() == size
    pods.kill(at=START + 16 * 60)
    rig.minute = 30
    assert rig.step()["resources"]["reason"] == "OutOfMemory"


def test_without_the_charts_value_it_names_it(rig, pods):
    pods.deploy()
    pods.add_policy(mib=2000)
    rig.space.cluster.install_chart()
    try:
        assert "set rbac.resize" in rig.step()["conditions"][0]["message"]
    finally:
        rig.space.cluster.install_chart("--set=rbac.resize=true,rbac.rollout=true")


def test_case_37_a_crash_loop_raises_memory_once_and_the_way_out_that_it_names_works(rig, pods):
    def latest_kill():
        return max((last_kill(pod, "app") for pod in pods.all()), default=0)

    pods.create(GUARANTEED, {STARTUP_MEMORY_ANNOTATION: "1100Mi"})
    pods.add_policy(cpu=None, mib=None)
    seen = 0
    for restart in (False, False, True):
        wait_for(lambda before=seen: latest_kill() > before)
        if restart:
            rig.kill()
        status, seen = rig.step(), latest_kill()
        assert condition(status, "Ready") == ("False", "OutOfMemoryLoop")
    assert (pods.resizes(), pods.size()) == (1, (1000, 1024))
    assert f"a request of {app(status)['memory']['recommended']}" in message(status, "Ready")
    assert "use method: Rollout" in message(status, "Ready")

    rig.space.edit(resources={"method": "Rollout"})
    wait_for(lambda: latest_kill() > seen)
    rig.step()
    pods.settle()
    assert condition(rig.step(), "Ready") != ("False", "OutOfMemoryLoop")
    assert 1100 < pods.size()[1] <= 2560


def test_case_38_a_lower_limit_that_is_stuck_is_reported_and_cpu_is_raised_alone(rig, pods):
    pods.deploy(GUARANTEED, {PAGE_CACHE_ANNOTATION: "900Mi"})
    pods.add_policy(mib=300, max_memory="512Mi", history="2d", interval="5m")

    def step_until_stuck():
        wait_for(lambda: condition(rig.step(), "ScalingLimited") == ("True", "ResizeError"))

    step_until_stuck()
    assert "below current usage" in message(rig.step(), "ScalingLimited")
    pods.edit_app("cpu/min", 2)

    def pass_and_look():
        rig.step()
        return [(cpu >= 2000, mib) for cpu, mib in pods.granted()]

    # One stuck pod sets the condition. The node may tell of the other only after the next pass.
    wait_for(lambda: pass_and_look() == [(True, 1024)] * 2, pause=0.5)
    step_until_stuck()

    for pod in pods.all():
        pods.annotate(pod["metadata"]["name"], {PAGE_CACHE_ANNOTATION: None})
    wait_for(lambda: all(mib <= 512 for _, mib in pods.granted()))
    assert condition(rig.step(), "ScalingLimited") == ("False", "WithinBounds")


@pytest.mark.parametrize("mib", [300, 2000], ids=["lower, as on 1.33", "higher, as by a quota"])
def test_case_38_cpu_is_raised_while_the_api_server_refuses_the_memory(rig, pods, mib):
    def memory_of(pod):
        return f"{pod}.spec.containers[0].resources.limits.memory"

    group, name = "/apis/admissionregistration.k8s.io/v1", {"name": rig.space.name}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/resize"]}
    scope = {
        "resourceRules": [rule | {"operations": ["UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": rig.space.name}},
    }
    check = {"expression": f"{memory_of('object')} == {memory_of('oldObject')}"}
    specs = {
        "validatingadmissionpolicies": {
            "matchConstraints": scope,
            "validations": [check | {"message": "memory is fixed"}],
        },
        "validatingadmissionpolicybindings": {
            "policyName": rig.space.name,
            "validationActions": ["Deny"],
        },
    }
    for plural, spec in specs.items():
        pods.kube.create(f"{group}/{plural}", {"metadata": name, "spec": spec})
    pods.deploy(GUARANTEED)
    trial = ("patch", "pod", pods.all()[0]["metadata"]["name"], "--subresource=resize")
    more = '{"limits": {"memory": "2Gi"}, "requests": {"memory": "2Gi"}}'
    patch = f'--patch={{"spec": {{"containers": [{{"name": "app", "resources": {more}}}]}}}}'

    def is_in_force():
        try:
            rig.space.kubectl(*trial, patch, "--dry-run=server")
        except RuntimeError as refusal:
            return "memory is fixed" in str(refusal)
        return False

    wait_for(is_in_force)
    pods.add_policy(cpu="vector(0.5)", mib=mib, history="2d", interval="5m")
    pods.edit_app("cpu/min", 2)
    wait_for(lambda: condition(rig.step(), "ScalingLimited") == ("True", "ResizeRefused"))
    assert "memory is fixed" in message(rig.step(), "ScalingLimited")
    assert (pods.size()[0] >= 2000, pods.size()[1]) == (True, 1024)


@pytest.mark.parametrize("reason", ["Infeasible", "Deferred"])
def test_case_39_a_size_with_no_room_gives_way_to_one_that_fits_and_others_go_on(rig, pods, reason):
    pods.deploy(resizePolicy=RESTART_FOR_MEMORY)
    cramped = {NO_ROOM_ANNOTATION: reason, MEMORY_ROOM_ANNOTATION: "1600Mi"}
    pods.annotate(pods.all()[0]["metadata"]["name"], cramped)
    pods.add_policy(cpu="vector(1.5)", mib=2000)
    wait_for(lambda: rig.step() and pods.restarts() == [1, 1])
    (cpu, fitted), (other_cpu, full) = pods.granted()
    assert (cpu, 1024 < fitted <= 1600, full >= 2200) == (other_cpu, True, True)
    assert cpu >= 1500
    status = rig.step(3)
    assert condition(status, "ScalingLimited") == ("True", f"Resize{reason}")
    assert [tuple(asked_for(pod["spec"], ["app"])[0]) for pod in pods.all()] == pods.granted()


def test_case_39_a_lower_max_takes_the_place_of_a_size_that_no_pod_was_given(rig, pods):
    cramped = {NO_ROOM_ANNOTATION: "Infeasible", MEMORY_ROOM_ANNOTATION: "1100Mi"}
    pods.deploy(annotations=cramped, resizePolicy=RESTART_FOR_MEMORY)
    pods.add_policy(cpu=None, mib=2000)
    wait_for(lambda: condition(rig.step(), "ScalingLimited") == ("True", "ResizeInfeasible"))
    pods.edit_app("memory/max", "1100Mi")
    wait_for(lambda: rig.step() and pods.granted() == [(1000, 1100)] * 2)
    assert condition(rig.step(), "ScalingLimited") == ("True", "AtMaximum")


def test_case_39_cpu_does_not_wait_behind_memory_that_is_deferred(rig, pods):
    pods.deploy(annotations={NO_ROOM_ANNOTATION: "Deferred"})
    pods.add_policy(cpu="vector(1.5)", mib=2000)
    wait_for(lambda: rig.step() and all(cpu >= 1500 for cpu, _ in pods.granted()))
    for pod in pods.all():
        pods.annotate(pod["metadata"]["name"], {NO_ROOM_ANNOTATION: None})
    rig.minute += 60
    rig.step()
    assert pods.size()[1] >= 2200


def test_case_41_a_stateful_set_that_sticks_on_a_pod_names_it_and_the_way_out(rig, pods):
    pods.create(GUARANTEED, {STARTUP_MEMORY_ANNOTATION: "1100Mi"}, kind="StatefulSet")
    wait_for(lambda: any(last_kill(pod, "app") for pod in pods.all()))
    pods.add_policy(cpu=None, mib=500, method="Rollout")
    wait_for(lambda: condition(rig.step(), "ScalingLimited") == ("True", "RolloutStuck"))
    said = message(rig.step(), "ScalingLimited")
    assert "pod web-0 is not Ready (CrashLoopBackOff, OOMKilled)" in said
    assert "delete the pod" in said
    rig.space.kubectl("delete", "pod", "web-0", "--wait=false")
    pods.settle()
    assert condition(rig.step(), "ScalingLimited") == ("False", "WithinBounds")
    assert (pods.resizes(), pods.size()[1] > 1100) == (1, True)


def test_case_41_an_unready_pod_is_named_at_once_and_called_stuck_after_ten_minutes(rig, pods):
    pods.deploy(kind="StatefulSet")
    pods.annotate("web-1", {STARTUP_ANNOTATION: "3600"})
    wait_for(lambda: pods.kube.get(rig.space.workload_path)["status"].get("readyReplicas") == 1)
    assert [is_ready(pod) for pod in pods.all()] == [True, False]
    pods.add_policy(mib=2000, method="Rollout")
    rig.minute = int(time.time() - START) // 60
    for minutes, reason in ((0, "RollingOut"), (12, "RolloutStuck")):
        rig.minute += minutes
        assert condition(status := rig.step(), "ScalingLimited") == ("True", reason)
        assert "pod web-1 is not Ready" in message(status, "ScalingLimited")


@pytest.mark.parametrize(
    ("kind", "hold", "named"),
    [
        (
            "StatefulSet",
            {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}},
            "OnDelete",
        ),
        ("StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 2}}}, "partition"),
        ("Deployment", {"paused": True}, "paused"),
    ],
)
def test_case_41_a_workload_that_holds_its_own_rollout_says_so(rig, pods, kind, hold, named):
    pods.deploy(kind=kind)
    pods.kube.patch(rig.space.workload_path, {"spec": hold})
    pods.add_policy(mib=2000, method="Rollout")
    wait_for(lambda: condition(rig.step(), "ScalingLimited") == ("True", "RolloutStuck"))
    assert named in message(rig.step(), "ScalingLimited")


def test_case_42_pod_level_resources_are_refused_by_name_unless_viru_can_work(rig, pods):
    pods.deploy({"requests": {"memory": "1Gi"}}, pod={"resources": {"limits": {"cpu": "2"}}})
    pods.add_policy(mib=2000)
    for method in ("InPlace", "Rollout"):
        rig.space.edit(resources={"method": method})
        assert condition(status := rig.step(), "Ready") == ("False", "PodLevelResources")
        assert "pod-level resources (cpu" in message(status, "Ready")
    assert pods.size() == (0, 1024)
    rig.space.edit(mode="Recommend")
    assert condition(rig.step(), "Ready") == ("True", "Recommending")

    rig.space.edit(mode="Enforce")
    pods.kube.patch(
        rig.space.policy_path, [{"op": "remove", "path": "/spec/resources/containers/0/cpu"}]
    )
    rig.step()
    pods.settle()
    assert pods.size()[1] >= 2200


def test_case_42_a_rollout_gives_requests_to_a_template_that_has_none(rig, pods):
    pods.deploy({})
    pods.add_policy(method="Rollout")
    assert condition(rig.step(), "Ready") == ("True", "Enforcing")
    pods.settle()
    assert (np.array(pods.size()) >= (500, 990)).all()
    assert set(pods.template()["containers"][0]["resources"]) == {"requests"}
