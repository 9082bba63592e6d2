"""Demand from `cpu`, and the queries of `resources`, on real servers that hold made-up pods."""

import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from batches import with_batches
from servers import ask_prometheus, values_between
from support import columns, spec_with, unavailable
from testbed import Unavailable, prometheus
from testbed.pod_series import ALL_KUBE_STATE, Pod, Workload, pod_names
from viru.demand.prometheus.clusters import ClusterLabels
from viru.demand.prometheus.cpu_queries import CpuQueries
from viru.demand.prometheus.pods import Pods
from viru.demand.prometheus.replies import sample_in
from viru.demand.prometheus.usage_queries import busiest_cpu, peak_memory, throttled_share
from viru.demand.source import DemandError, HistoryRequest, highest_between, highest_now
from viru.demand.sources import demand_sources, ready_between
from viru.spec.policy import DemandEntry, TargetRef
from viru_operator.plugin.scan.shortcuts import Surveyed

SECONDS, EVENT = 1500, 900
START = int(time.time()) // 60 * 60 - 3600
# From just before the event until it has passed.
TIMES = np.arange(EVENT - 60, SECONDS, 60)
SPAN = START + int(TIMES[0]), 60, len(TIMES)
WEB, ANY_CLUSTER = TargetRef(kind="Deployment", name="web"), ClusterLabels()
OLD, NEW = pod_names(8), pod_names(8, "web-7c9d8b5f4")
FOUR, EIGHT = [Pod(name) for name in OLD[:4]], [Pod(name) for name in OLD]


def steady(cores):
    return lambda _: cores


def rising(seconds):
    return np.interp(seconds, [EVENT, EVENT + 360], [4, 7])


def rollout(seconds_a_pod, burn):
    starts = EVENT + seconds_a_pod * np.arange(8)
    old = [Pod(name, gone=start + 30) for name, start in zip(OLD, starts, strict=True)]
    return old + [Pod(name, start, burn=burn) for name, start in zip(NEW, starts, strict=True)]


LOOKALIKES = [
    Pod("web-db-x2x2x", owner=("DaemonSet", "web-db")),
    Pod("web-db-5d8f9c7b6-x2x2x"),
    Pod("web-29456784-x2x2x", owner=("Job", "web-29456784")),
    Pod("web-0", owner=("StatefulSet", "web")),
]
# Only its owner gives this one away.
JOB = Pod("web-9b8c7d6f5-x2x2x", gone=EVENT, owner=("Job", "web-9b8c7d6f5"))
LONG = "a-name-so-long-that-kubernetes-has-to-cut-it-short-in-its-pods"
KUBE_STATE = {
    "all": ALL_KUBE_STATE,
    "pods": ("pod_ready",),
    "azure": ("workload_ready", "owner", "requests"),
    "none": (),
}
SCALE_UP = Workload([*FOUR, *(Pod(name, EVENT, burn=20) for name in OLD[4:])], steady(4))
STORIES = {
    "up": SCALE_UP,
    "down": Workload([*FOUR, *(Pod(name, gone=EVENT) for name in OLD[4:])], steady(4)),
    "unready": Workload([*FOUR, *(Pod(name, unready_from=EVENT) for name in OLD[4:])], steady(4)),
    "rollout": Workload(rollout(30, burn=10), rising),
    "swap": Workload(rollout(0, burn=0), rising),
    "burning-swap": Workload(rollout(0, burn=10), rising),
    "surge": Workload(EIGHT, lambda at: np.where(at < EVENT, 4, 20), limit=0.75),
}
# By the labels that go with them.
WORKLOADS = [
    *(
        (f'namespace="{story}-{scrape}-{state}"', replace(one, scrape=scrape, kube_state=series))
        for story, one in STORIES.items()
        for scrape in (15, 60)
        for state, series in KUBE_STATE.items()
    ),
    ('namespace="restart",id="1"', Workload([Pod(OLD[0], gone=EVENT)], steady(1), kube_state=())),
    (
        'namespace="restart",id="2"',
        Workload([Pod(OLD[0], EVENT, burn=20)], steady(1), kube_state=()),
    ),
    ('namespace="restart"', Workload(FOUR[1:], steady(3), kube_state=())),
    ('namespace="late"', Workload(FOUR, rising)),
    ('namespace="reset"', Workload(FOUR, rising)),
    ('namespace="twice"', SCALE_UP),
    ('namespace="twice",job="again"', SCALE_UP),
    ('namespace="sidecar"', Workload(FOUR, steady(1), sidecar=0.05, limit=1)),
    ('namespace="shop",cluster="here"', Workload(FOUR, steady(0.5))),
    ('namespace="shop",cluster="far"', Workload([Pod(name) for name in NEW], steady(8))),
    ('namespace="crowd"', Workload(FOUR, steady(2), kube_state=("pod_ready", "owner"))),
    ('namespace="crowd"', Workload([*LOOKALIKES, JOB], steady(45), name="others")),
    ('namespace="bare"', Workload(FOUR, steady(2), kube_state=())),
    ('namespace="bare"', Workload(LOOKALIKES, steady(36), kube_state=())),
    *(
        ('namespace="long"', Workload([pod], steady(cores), name))
        for name, suffix, cores in ((f"{LONG}-a", "x2x2x", 2), (f"{LONG}-b", "z4z4z", 9))
        for pod in [Pod(LONG[:58] + suffix, owner=("ReplicaSet", f"{name}-5d8f9c7b6"))]
    ),
]

both_scrapes = pytest.mark.parametrize("scrape", [15, 60])
with_ready_counts = pytest.mark.parametrize("state", ["all", "azure"])


@pytest.fixture(scope="module")
def stored():
    found = {
        name: series
        for place, workload in WORKLOADS
        for name, series in workload.series(place, START, SECONDS).items()
    }
    for name, series in found.items():
        is_cpu, since = name.startswith("container_cpu_usage"), EVENT // series.step
        if is_cpu and 'namespace="late"' in name:
            series.values[since : since + 100 // series.step] = np.nan
        if is_cpu and 'namespace="reset"' in name and OLD[0] in name:
            series.values[since:] -= series.values[since]
    return found


@pytest.fixture(scope="module", params=["running", "victoria_metrics"], ids=["prom", "victoria"])
def url(request, tmp_path_factory, stored):
    try:
        with getattr(prometheus, request.param)(tmp_path_factory.mktemp("server")) as port:
            prometheus.backfill(address := f"http://127.0.0.1:{port}", stored)
            yield address
    except Unavailable as error:
        unavailable(str(error))


def read(url, namespace, cluster=ANY_CLUSTER, workload=WEB, container=None, live=False, **fields):
    """Return the live readings, if they are wanted, and the history. Both are in cores."""
    entry = DemandEntry(cpu={"container": container}, capacity_per_replica=1, **fields)
    pods, request = Pods(namespace, workload, cluster), HistoryRequest(*SPAN)

    async def ask(client):
        sources = demand_sources(client, [entry], pods)
        demand = await highest_between(sources, request)
        past = SimpleNamespace(**vars(demand), ready=await ready_between(client, pods, request))
        return [await highest_now(sources, START + int(at)) for at in TIMES if live], past

    return ask_prometheus(url, ask)


@pytest.mark.parametrize(
    ("story", "state"), [("up", "none"), ("down", "pods"), ("swap", "azure"), ("surge", "all")]
)
def test_history_holds_what_was_read_live(url, story, state):
    live, past = read(url, f"{story}-15-{state}", live=True)
    complete = [np.nan if one.problem else one.replicas for one in live]
    np.testing.assert_allclose(past.values, complete, rtol=1e-6)
    assert past.saturated.tolist() == [one.saturated for one in live]


@pytest.mark.parametrize(
    "namespace",
    [
        *(f"{story}-{how}" for story in STORIES for how in ("15-all", "60-pods", "60-none")),
        *("restart", "late", "reset", "twice", "sidecar", "crowd"),
    ],
)
def test_the_shortcuts_of_a_scan_change_no_answer(url, namespace):
    pods, request = Pods(namespace, WEB), HistoryRequest(*SPAN)
    entry = DemandEntry(cpu={}, capacity_per_replica=1)

    async def answers(client, pods, *known):
        past = await highest_between(demand_sources(client, [entry], pods), request)
        busiest = await client.between(busiest_cpu(pods, "app", 120, *known), request)
        ready = await ready_between(client, pods, request)
        # The estimate makes up for a gap in this one, and would hide it.
        settled = await client.between(CpuQueries(pods, None, 120).settled_mean(), request)
        return [past.values, past.saturated, busiest.values(), ready, settled.values()]

    async def ask(client):
        surveyed = await Surveyed.of_workload(client, pods, request)
        await surveyed.survey_cpu(None, request)
        known = await surveyed.regularities("app", request)
        return await answers(client, pods), await answers(surveyed, surveyed.pods, known), known

    whole, cheap, known = ask_prometheus(url, ask)
    np.testing.assert_allclose(cheap, whole, rtol=1e-9)
    assert known.never_resets == (namespace != "reset")
    assert known.one_series_a_pod == (namespace not in ("restart", "twice"))


def test_half_of_the_pods_at_their_limit_never_count_as_saturated(url):
    times_saturated = sum(read(url, "surge-60-none")[1].saturated for _ in range(20))
    assert times_saturated[[2, -1]].tolist() == [0, 20]


def test_workloads_read_in_batches_get_what_they_would_alone(url, monkeypatch):
    entries = [DemandEntry(cpu={}, capacity_per_replica=1)]

    async def ask(client):
        each = [demand_sources(client, entries, Pods(f"{one}-15-all", WEB)) for one in STORIES]
        rounds = [
            await client.together(highest_now(one, START + EVENT + 120) for one in each)
            for _ in range(5)  # VictoriaMetrics refuses the first batches as too long
        ]
        alone, *batched = (
            [(one.replicas, str(one.problem)) for one in found] for found, _ in rounds
        )
        assert batched == 4 * [[(pytest.approx(cores), problem) for cores, problem in alone]]
        assert len(rounds[-1][1]) < len(rounds[0][1]) / 2

    with_batches(monkeypatch, url, ask)


@both_scrapes
@with_ready_counts
def test_case_20_a_start_up_burn_is_no_demand(url, scrape, state):
    """The pods double, and the new ones burn 20 times as much for 90 s, mostly while Ready."""
    _, past = read(url, f"up-{scrape}-{state}")
    assert past.values[[0, -1]] == pytest.approx(4)
    assert past.values == pytest.approx(4, rel=0.2 if scrape == 15 else 0.33)
    assert past.ready[[0, -1]].tolist() == [4, 8]
    assert not past.saturated.any()


@both_scrapes
@pytest.mark.parametrize("state", ["pods", "azure", "none"])
@pytest.mark.parametrize("story", ["down", "unready"])
def test_pods_that_go_or_turn_unready_change_no_demand(url, story, scrape, state):
    assert read(url, f"{story}-{scrape}-{state}")[1].values == pytest.approx(4, rel=0.11)


@both_scrapes
@with_ready_counts
def test_case_29_a_rise_is_followed_through_a_rolling_update(url, scrape, state):
    cores = read(url, f"rollout-{scrape}-{state}")[1].values
    assert (rising(TIMES - 180) * 0.99 <= cores).all()
    assert (cores <= rising(TIMES) * 1.01).all()


@both_scrapes
@with_ready_counts
@pytest.mark.parametrize("story", ["swap", "burning-swap"])
def test_case_29_replacing_every_pod_at_once_leaves_a_lower_bound(url, story, scrape, state):
    live, past = read(url, f"{story}-{scrape}-{state}", live=True)
    cores = np.array([one.replicas for one in live], float)
    assert (cores <= rising(TIMES) * 1.01).all()
    assert (cores < rising(TIMES - 180) * 0.99).sum() <= 2
    assert {one.problem.reason for one in live if one.problem} == {"PodsStarting"}
    assert np.isnan(past.values).sum() <= (2 if scrape == 15 else 3)


@both_scrapes
@pytest.mark.parametrize("state", ["all", "none"])
def test_throttled_pods_are_saturated(url, scrape, state):
    _, past = read(url, f"surge-{scrape}-{state}")
    assert past.values[[0, -1]] == pytest.approx([4, 6])
    assert not past.saturated[TIMES <= EVENT].any()
    assert past.saturated[EVENT + 2 * scrape <= TIMES].all()


def test_a_sidecar_counts_in_the_pod_but_its_throttling_does_not_speak_for_it(url):
    whole, app, proxy = (read(url, "sidecar", container=one)[1] for one in (None, "app", "proxy"))
    assert [one.values[0] for one in (whole, app, proxy)] == pytest.approx([1.2, 1, 0.2])
    assert [one.saturated.any() for one in (whole, app, proxy)] == [False, False, True]


def test_case_20_a_container_that_restarts_is_starting_again(url):
    live, _ = read(url, "restart", live=True)
    assert max(one.replicas for one in live) == pytest.approx(4) == live[-1].replicas


def test_the_query_that_the_first_from_hpa_wrote_still_gives_demand(url):
    own = 'namespace="up-15-all",pod=~"web-[b-df-hj-np-tv-xz24-9]*-[b-df-hj-np-tv-xz24-9]{5}"'
    used = f'container_cpu_usage_seconds_total{{{own},container!="",container!="POD"}}'
    ready = f'kube_pod_status_ready{{{own},condition="true"}}'
    query = f"""avg(
      sum by (pod) (max by (pod, container) (rate({used}[2m])))
      and on (pod) min_over_time({ready}[2m]) == 1
      and on (pod) time() - kube_pod_start_time{{{own}}} > 300
    )
    * avg_over_time(count(max by (pod) ({ready}) == 1)[2m:15s])"""
    entry, pods = DemandEntry(query=query, capacity_per_replica="500m"), Pods("up-15-all", WEB)
    found = ask_prometheus(
        url, lambda client: highest_now(demand_sources(client, [entry], pods), START + EVENT)
    )
    assert (found.replicas, found.problem) == (pytest.approx(8), None)


def test_two_jobs_that_scrape_the_same_pods_count_once(url):
    _, past = read(url, "twice")
    assert (*past.values[[0, -1]], past.ready[-1]) == pytest.approx((4, 4, 8))


def test_case_32_a_mix_of_clusters_is_named_and_a_label_picks_one(url):
    live, past = read(url, "shop", live=True)
    assert (live[0].replicas, live[0].problem.reason) == (None, "SeveralClusters")
    assert "2 clusters, with different values of the label cluster" in str(live[0].problem)
    assert "far" not in str(live[0].problem)
    assert np.isnan([past.values, past.ready]).all()

    _, past = read(url, "shop", ClusterLabels({"cluster": "here"}))
    assert (past.values, past.ready) == (pytest.approx(0.5), pytest.approx(4))


def test_case_32_a_teams_own_server_need_not_have_the_clusters_labels(url):
    live, _ = read(url, "sidecar", ClusterLabels({"cluster": 'h.re"'}), live=True)
    assert "with the cluster's labels" in live[0].problem.message
    for namespace, label, cores in (("sidecar", 'h.re"', 1.2), ("shop", "here", 0.5)):
        _, past = read(url, namespace, ClusterLabels({"cluster": label}, optional=True))
        assert past.values == pytest.approx(cores)
    assert read(url, "shop", ClusterLabels({"cluster": "h.re"}, optional=True), live=True)[0][
        0
    ].problem


@pytest.mark.parametrize(
    ("namespace", "name", "ready"),
    [("crowd", "web", 4), ("bare", "web", np.nan), ("long", f"{LONG}-a", 1)],
)
def test_case_33_no_neighbours_pods_count_now_or_in_history(url, namespace, name, ready):
    workload = TargetRef(kind="Deployment", name=name)
    _, past = read(url, namespace, workload=workload)
    assert past.values == pytest.approx(2)
    np.testing.assert_equal(past.ready, ready)

    pods, each = Pods(namespace, workload), 2 if ready == 1 else 0.5
    assert values_between(url, busiest_cpu(pods, "app", 120), *SPAN) == pytest.approx(each)
    assert values_between(url, peak_memory(pods, "app", 120), *SPAN) == pytest.approx(each * 2**30)


def test_case_33_a_stateful_set_has_its_own_pods(url):
    _, past = read(url, "crowd", workload=TargetRef(kind="StatefulSet", name="web"))
    assert (past.values[0], past.ready[0]) == pytest.approx((9, 1))


@both_scrapes
def test_case_34_with_no_ready_count_new_pods_leave_a_lower_bound_and_it_is_named(url, scrape):
    live, past = read(url, f"up-{scrape}-none", live=True)
    assert past.values[[0, -1]] == pytest.approx(4)
    assert max(one.replicas for one in live) < 4 * 1.1
    (message,) = {one.problem.message for one in live if one.partial}
    assert "neither kube_pod_status_ready nor kube_deployment_status_replicas_ready" in message
    assert np.isnan(past.ready).all()


def test_case_34_missing_cadvisor_series_are_named_unless_empty_means_zero(url):
    problem = read(url, "sidecar", container="typo", live=True)[0][0].problem
    assert problem.reason == "NoData"
    assert "no container_cpu_usage_seconds_total for container typo" in problem.message
    live, past = read(url, "empty", on_empty="Zero", live=True)
    assert live[0].replicas == 0
    assert np.isnan(past.values).all()


def test_freshness_applies_to_cpu_too(url):
    check = {"query": f"vector(time() - {START + EVENT})", "max_age": "1m"}
    live, past = read(url, "sidecar", freshness=check, live=True)
    assert (live[0].problem, live[-1].problem.reason) == (None, "StaleData")
    np.testing.assert_equal(np.isnan(past.values), TIMES > EVENT + 60)


@both_scrapes
def test_cases_20_and_34_resources_leave_out_a_burn_and_see_throttling(url, scrape):
    cores = values_between(url, busiest_cpu(Pods(f"up-{scrape}-none", WEB), "app", 120), *SPAN)
    assert (cores.max(), cores[-1]) == pytest.approx((1, 0.5))
    pods = Pods(f"surge-{scrape}-none", WEB)
    shares = values_between(url, throttled_share(pods, "app", 120), *SPAN)
    assert shares[[0, -1]] == pytest.approx([0, 1])


def test_cases_31_and_34_resources_do_not_fade_when_the_samples_stop(url):
    query = busiest_cpu(Pods("sidecar", WEB), "app", 120)
    cores = values_between(url, query, START + SECONDS - 60, 15, 30)
    assert np.isnan(cores[-1])
    assert cores[~np.isnan(cores)] == pytest.approx(0.25)


def test_case_32_resources_name_a_mix_of_clusters_too(url):
    def cores(cluster):
        query = busiest_cpu(Pods("shop", WEB, cluster), "app", 120)
        return sample_in(ask_prometheus(url, lambda client: client.instant(query, START + EVENT)))

    assert cores(ClusterLabels({"cluster": "here"})) == pytest.approx(0.125)
    with pytest.raises(DemandError, match="2 clusters"):
        cores(ANY_CLUSTER)


@pytest.fixture
def replay(viru, url, tmp_path):
    """Replay a policy, and return the last demand and size, or else None, and what was printed."""

    def run(namespace, *flags, demand=({"cpu": {}},), **fields):
        spec = spec_with(replicas__demand=list(demand), **fields)
        policy = {"apiVersion": "viru.dev/v1alpha1", "kind": "AllocationPolicy", "spec": spec}
        (file := tmp_path / "p.yaml").write_text(
            yaml.safe_dump(policy | {"metadata": {"namespace": namespace}})
        )
        source = ("--prometheus", url, "--since=15m", "--until", START + SECONDS - 60)
        outputs = ("--algorithm=follow", "--allocations", tmp_path / "a.csv")
        status, out, err = viru("replay", "--policy", file, *source, *outputs, *flags)
        last = status == 0 and [one[-1] for one in columns(tmp_path / "a.csv").values()][1:]
        return last or None, " ".join((out + err).split())

    return run


def test_a_replay_takes_the_request_from_the_pods_with_their_sidecars(replay):
    last, out = replay("sidecar")
    assert (last, "latest CPU request, 0.6 cores" in out) == (pytest.approx([1.2, 2]), True)
    assert replay("sidecar", demand=[{"cpu": {"container": "proxy"}}])[0] == pytest.approx([0.2, 2])
    assert replay("sidecar", "--capacity=250m")[0] == pytest.approx([1.2, 5])
    assert "lacks" in replay("bare")[1]
    assert "no container_cpu_usage_seconds_total" in replay("empty", "--capacity=1")[1]
    assert "metadata.namespace" in replay(None)[1]
    assert "were throttled" in replay("surge-15-all")[1]


def test_a_replay_follows_the_entry_that_needs_most(replay):
    both = [{"cpu": {}}, {"query": "vector(900)", "capacityPerReplica": 300}]
    assert replay("sidecar", demand=both)[0] == pytest.approx([1.8, 3])
    assert replay("surge-15-all", demand=both[::-1])[0] == pytest.approx([3600, 12])
    assert "one entry" in replay("sidecar", "--capacity=1", demand=both)[1]


def test_a_users_hpa_goes_by_its_own_metrics_whatever_the_policy_says(replay, tmp_path):
    """The pods use 1.2 cores and request 0.6 each. Their sidecars use 0.2, and request 0.1."""

    def size(*triggers, **policy):
        spec = {"scaleTargetRef": {"name": "web"}, "triggers": list(triggers)}
        keda = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "spec": spec}
        (tmp_path / "keda.yaml").write_text(yaml.safe_dump(keda))
        flags = ("--algorithm=hpa", "--hpa", tmp_path / "keda.yaml")
        last, out = replay("sidecar", *flags, **policy)
        return last[-1] if last else out

    def jobs(query):
        return {"type": "prometheus", "metadata": {"query": query, "threshold": "100"}}

    cpu = {"type": "cpu", "metadata": {"value": "45"}}
    proxy = {"type": "cpu", "metadata": {"value": "30", "containerName": "proxy"}}
    requests = [{"query": "vector(900)", "capacityPerReplica": 300}]
    assert size(cpu, demand=[{"cpu": {}, "capacityPerReplica": 8}]) == 5
    assert size(cpu, demand=requests) == 5
    assert size(cpu, proxy, jobs("vector(200)")) == 7
    assert size(cpu, jobs("vector(900)")) == 9
    assert "must pick one of 'cpu', 's1-prometheus'" in size(cpu, jobs("absent_series"))


def test_case_32_a_replay_names_the_clusters_and_takes_a_label(replay):
    label = "--prometheus-cluster-label=cluster=here"
    assert "cluster='far', cluster='here'" in replay("shop")[1]
    assert replay("shop", label)[0] == pytest.approx([0.5, 1])
    assert "your own query" in replay("shop", label, "--query=up", "--capacity=1")[1]
