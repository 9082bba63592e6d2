"""The simulated HPA. tests/cluster/test_real_hpa.py sets it against the real controller."""

import json
from itertools import product

import numpy as np
import pytest
import yaml

from support import DAY, columns, settings, spec_with, wandering, write_trace
from viru.baselines import hpa_tuned
from viru.baselines.allowance import EXACT, Allowance
from viru.baselines.hpa import Hpa, largest_in, new_window
from viru.baselines.hpa_spec import Behavior
from viru.baselines.readings import ready_lag
from viru.decide.common.settings import Budget
from viru.replay.replicas import algorithms
from viru.replay.scenario import Run
from viru.replay.score import missed_targets, ready_after, score


def sizes(demand, behavior=None, step=15):
    rules = None if behavior is None else Behavior.model_validate(behavior)
    return Hpa(1.0, 1, 100, rules).run(np.array(demand, float), step).tolist()


def pods(value, period):
    return {"type": "Pods", "value": value, "periodSeconds": period}


def test_the_two_default_behaviours_rise_at_their_own_rates():
    assert sizes([1, 20, 20, 20, 20]) == [1, 4, 8, 16, 20]
    assert sizes([1, 20, 20, 20, 20], {}) == [1, 5, 10, 20, 20]


def test_only_without_a_behavior_block_does_it_climb_on_after_a_spike():
    assert sizes([1, 20, 1, 1, 1]) == [1, 4, 8, 16, 20]
    assert sizes([1, 20, 1, 1, 1], {}) == [1, 5, 5, 5, 5]


@pytest.mark.parametrize(("step", "held"), [(5, 59), (15, 19), (60, 4), (300, 0)])
def test_it_comes_down_five_minutes_after_its_last_high_proposal(step, held):
    assert sizes([10] + [2] * 70, step=step) == [10] * (1 + held) + [2] * (70 - held)


def test_it_rests_within_its_tolerance_and_through_a_gap():
    assert sizes([10, 11, 9, np.nan, 11.1], step=600) == [10, 10, 10, 10, 12]
    assert sizes(
        [10, 10.6, 8], {"scaleUp": {"tolerance": "50m"}, "scaleDown": {"tolerance": 0.3}}, 600
    ) == [10, 11, 11]


def test_a_behavior_block_is_obeyed():
    up = [2, 9, 9, 9, 9]
    assert sizes(up, {"scaleUp": {"policies": [pods(2, 30)]}}) == [2, 4, 4, 6, 6]
    assert sizes(up, {"scaleUp": {"stabilizationWindowSeconds": 45}}) == [2, 2, 2, 6, 9]
    assert sizes(up, {"scaleUp": {"selectPolicy": "Min"}}) == [2, 4, 8, 9, 9]
    down = {"stabilizationWindowSeconds": 0, "policies": [pods(3, 15), pods(1, 15)]}
    assert sizes([9, 1, 1], {"scaleDown": down}) == [9, 6, 3]
    assert sizes([9, 1, 1], {"scaleDown": down | {"selectPolicy": "Min"}}) == [9, 8, 7]
    assert sizes([9, 1, 1], {"scaleDown": down | {"selectPolicy": "Disabled"}}) == [9, 9, 9]


@pytest.mark.parametrize("length", [1, 2, 7])
def test_the_sliding_maximum_equals_a_plain_one(length):
    values = [*np.random.default_rng(length).integers(-9, 9, 200).tolist(), *range(30, 0, -1)]
    window = new_window(length)
    for now, value in enumerate(values):
        assert largest_in(window, now, value) == max(values[max(now - length + 1, 0) : now + 1])


@pytest.mark.parametrize(
    ("seed", "changed"),
    [
        (0, {}),
        (1, {"startup": 3, "target": Budget(6, DAY)}),
        (2, {"cost": 30.0}),
        (3, {"steps_per_day": 1440, "shortfall": 0.03}),
        (4, {"steps_per_day": 17_280, "target": Budget(1, 100), "shortfall": 0.03}),
        (5, {"startup": 0}),
    ],
)
@pytest.mark.parametrize("saturate", [False, True])
def test_the_search_finds_the_best_of_its_grid_and_then_better(
    monkeypatch, seed, changed, saturate
):
    monkeypatch.setattr(hpa_tuned, "_TARGETS", (100, 90, 70, 50))
    monkeypatch.setattr(hpa_tuned, "_MINIMUMS_IN_USUAL_RANGE", 5)
    monkeypatch.setattr(hpa_tuned, "_MINIMUMS_ABOVE", 2)
    monkeypatch.setattr(hpa_tuned, "_TOLERANCES", [(10, 10), (50, 0), (5, 20)])
    demand, wanted, warmup = wandering(seed, 900), settings(**changed), 100
    demand[300:310] = np.nan

    def cost(hpa):
        run = hpa.run(demand, 86_400 / wanted.steps_per_day, saturate * ready_lag(wanted))
        result = score(demand, run, ready_after(run, wanted.startup), wanted.steps_per_day, warmup)
        idle = result.waste * np.nansum(demand[warmup:])
        missed = missed_targets(result, wanted, EXACT)
        return np.inf if missed else idle + (wanted.cost or 0) * result.changes

    minimums = hpa_tuned._minimums(demand, wanted).tolist()
    grid = product(hpa_tuned._TARGETS, hpa_tuned._WINDOWS, hpa_tuned._TOLERANCES, minimums)
    least = min(
        cost(hpa_tuned._Setting(target, window, *tolerances, minimum).as_hpa(60))
        for target, window, tolerances, minimum in grid
    )
    assert cost(hpa_tuned.best_hpa(demand, wanted, warmup, saturate=saturate)) < least < np.inf
    without_random_tries(monkeypatch)
    on_the_grid = hpa_tuned.best_hpa(demand, wanted, warmup, saturate=saturate)
    assert cost(on_the_grid) == pytest.approx(least)


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize(
    ("startup", "steps_per_day"), [(0, 1440), (1, 288), (4, 1440), (3, 17_280)]
)
def test_the_search_gives_a_setting_the_cost_of_its_plain_run(startup, steps_per_day, saturate):
    rng, warmup = np.random.default_rng(startup), 100
    wanted = settings(startup=startup, steps_per_day=steps_per_day, cost=2.0)
    rough = wandering(startup, 1500)
    rough[300:330] = np.nan
    for demand in (rough, rough.round()):  # whole numbers fall right on the edges of a tolerance
        for _ in range(150):
            search = hpa_tuned._Search(demand, wanted, warmup, saturate, Allowance(1, np.inf))
            target, window, down, up, minimum = map(
                int, rng.integers((2, 0, 0, 0, 1), (11, 3600, 6, 6, 15))
            )
            setting = hpa_tuned._Setting(
                10 * target, search.nearest_window(window), 10 * down, 10 * up, minimum
            )
            search.try_with_minimums(setting, np.array([minimum]))
            lag = saturate * ready_lag(wanted)
            run = setting.as_hpa(wanted.max_replicas).run(demand, 86_400 / steps_per_day, lag)
            idle = np.nansum((run - demand)[warmup:].clip(0))
            changes = np.count_nonzero(np.diff(run[warmup - 1 :]))
            assert search.best[0][0] == pytest.approx(idle + 2 * changes, abs=1e-3)


def without_random_tries(monkeypatch):
    monkeypatch.setattr(hpa_tuned, "_TRIES_FOR_A_WINDOW", 0)
    monkeypatch.setattr(hpa_tuned, "_LAST_TRIES", 0)


def manifest(version="v2", **spec):
    workload = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": workload, "minReplicas": 3, "maxReplicas": 12, **spec}
    return {"apiVersion": f"autoscaling/{version}", "kind": "HorizontalPodAutoscaler", "spec": spec}


def resource(name, **target):
    return {"type": "Resource", "resource": {"name": name, "target": target}}


HALF = [resource("cpu", type="Utilization", averageUtilization=50)]
PER_POD = {"type": "Pods", "pods": {"metric": {"name": "rps"}, "target": {"averageValue": "5000m"}}}
OLD_PER_POD = {"type": "Pods", "pods": {"metricName": "rps", "targetAverageValue": 5}}
METRICS_ANNOTATION = "autoscaling.alpha.kubernetes.io/metrics"


@pytest.fixture
def replay_with(viru, tmp_path):
    def run(text, *flags):
        (tmp_path / "hpa.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        trace = write_trace(tmp_path / "t.csv", [1, 40, 90], step=600)
        files = ("--hpa", tmp_path / "hpa.yaml", "--allocations", tmp_path / "out.csv")
        return viru("replay", trace, *files, "--algorithm", "hpa", *flags)

    return run


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (yaml.safe_dump(manifest(metrics=HALF)), ()),
        (yaml.safe_dump(manifest(metrics=HALF)).replace("\n", "\r\n").encode("utf-16"), ()),
        (yaml.safe_dump(manifest("v1", targetCPUUtilizationPercentage=50)), ()),
        (json.dumps({"kind": "List", "items": [manifest(metrics=[PER_POD])]}, indent="\t"), ()),
        (yaml.safe_dump_all([{"kind": "Service"}, None, manifest(metrics=HALF)]), ()),
        (yaml.safe_dump(manifest(metrics=[resource("cpu"), PER_POD])), ("--hpa-metric", "rps")),
    ],
)
def test_a_users_manifest_is_replayed_in_any_usual_form(replay_with, tmp_path, text, flags):
    assert replay_with(text, "--capacity", 10, *flags)[0] == 0
    assert columns(tmp_path / "out.csv")["hpa"].tolist() == [3, 8, 12]


@pytest.mark.parametrize(
    "given",
    [
        manifest("v2beta1", metrics=[OLD_PER_POD]),
        manifest("v1")
        | {"metadata": {"annotations": {METRICS_ANNOTATION: json.dumps([OLD_PER_POD])}}},
        {
            "apiVersion": "keda.sh/v1alpha1",
            "kind": "ScaledObject",
            "spec": {
                "scaleTargetRef": {"name": "web"},
                "minReplicaCount": 3,
                "maxReplicaCount": 12,
                "triggers": [{"type": "prometheus", "metadata": {"query": "a", "threshold": "5"}}],
            },
        },
    ],
    ids=["v2beta1", "v1 with annotations", "ScaledObject"],
)
def test_older_versions_and_scaled_objects_are_replayed(replay_with, tmp_path, given):
    assert replay_with(yaml.safe_dump(given), "--capacity", 7)[0] == 0
    assert columns(tmp_path / "out.csv")["hpa"].tolist() == [3, 8, 12]


@pytest.mark.parametrize("owner", ["jobs", "another"])
def test_the_one_hpa_in_a_file_is_replayed_whatever_scaled_object_is_beside_it(
    replay_with, tmp_path, owner
):
    metadata = {"ownerReferences": [{"kind": "ScaledObject", "name": owner}]}
    spec = {"scaleTargetRef": {"name": "web"}, "triggers": [{"type": "kafka", "metadata": {}}]}
    keda = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "jobs"}}
    objects = [keda | {"spec": spec}, manifest(metrics=[PER_POD]) | {"metadata": metadata}]
    assert replay_with(yaml.safe_dump_all(objects), "--capacity", 7)[0] == 0
    assert columns(tmp_path / "out.csv")["hpa"].tolist() == [3, 8, 12]


def test_its_own_metrics_are_capped_by_the_share_of_demand_that_was_served():
    demand, own = np.array([2.0, 8, 8, 8]), np.array([4.0, 12, 12, np.nan])
    hpa = Hpa(0.5, 1, 100, own_load=own)
    assert hpa.run(demand, 60).tolist() == [4, 12, 12, 12]
    assert hpa.run(demand, 60, ready_lag=1).tolist() == [4, 6, 9, 9]


def test_a_users_hpa_that_beats_the_search_is_the_tuned_one(replay_with, monkeypatch, tmp_path):
    monkeypatch.setattr(hpa_tuned, "_TARGETS", [10])
    without_random_tries(monkeypatch)
    text = yaml.safe_dump(manifest(metrics=HALF) | {"metadata": {"namespace": "shop"}})
    flags = ("--capacity=10", "--startup=0s", "--changes=9/1m", "--algorithm=hpa-tuned")
    replay_with(text, *flags, "--report", tmp_path / "page")
    assert columns(tmp_path / "out.csv")["hpa-tuned"].tolist() == [3, 8, 12]
    assert "namespace: shop" in (tmp_path / "page").read_text()


def test_the_users_hpa_competes_only_within_virus_bounds(replay_with, monkeypatch, tmp_path):
    monkeypatch.setattr(hpa_tuned, "_TARGETS", [10])
    without_random_tries(monkeypatch)
    flags = ("--capacity=10", "--startup=0s", "--changes=9/1m", "--algorithm=hpa-tuned")
    replay_with(yaml.safe_dump(manifest(metrics=HALF)), *flags, "--min=5", "--max=10")
    table = columns(tmp_path / "out.csv")
    assert (table["hpa"].tolist(), table["hpa-tuned"].tolist()) == ([3, 8, 12], [5, 8, 10])


@pytest.mark.parametrize(("by_viru", "by_rival"), [(50, 100), (104, 104), (150, 110)])
def test_the_tuned_hpa_goes_only_as_far_over_a_target_as_viru_did(
    viru, monkeypatch, tmp_path, by_viru, by_rival
):
    # Spikes of 200 heights, so that each replica less is short for one more step.
    demand = np.ones(1000)
    demand[2::5] = 2 + np.random.default_rng(0).permutation(200)
    sizes = np.full((1000, 1), 201 - by_viru)
    monkeypatch.setattr(algorithms, "_viru", lambda *_: Run(sizes))
    flags = ("--capacity=1", "--changes=9/1m", "--shortfall=10%", "--algorithm=hpa-tuned,viru")
    trace = write_trace(tmp_path / "t.csv", demand, step=3600)
    scores = json.loads(viru("replay", trace, *flags, "--warmup=0s", "--json")[1])["algorithms"]
    assert [round(1000 * one["shortfall"]) for one in scores.values()] == [by_rival, by_viru]


def test_with_no_capacity_it_says_what_it_assumed(replay_with):
    _, out, _ = replay_with(yaml.safe_dump(manifest(metrics=[PER_POD])))
    assert "3 to 12 replicas of capacity 6.25" in out
    assert "averageValue is 80% of capacity" in out
    assert "of capacity 15," in replay_with(yaml.safe_dump(manifest(metrics=HALF)))[1]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"metrics": [*HALF, PER_POD]}, "--hpa-metric must pick one of 'cpu', 'rps'"),
        ({"metrics": [resource("cpu", value=5)]}, "averageUtilization or averageValue"),
        ({"metrics": [{"type": "Resource"}]}, "spec.metrics.0"),
        ({"behaviour": {}}, "spec.behaviour"),
        ({"behavior": {"scaleUp": {"policies": [pods(0, 15)]}}}, "policies.0.value"),
        ({"minReplicas": 13}, "minReplicas must not be above"),
    ],
)
def test_a_manifest_that_cannot_be_replayed_is_refused(replay_with, spec, cause):
    status, _, err = replay_with(yaml.safe_dump(manifest(**spec)))
    assert status == 2
    assert "hpa.yaml: " in err
    assert cause in err


@pytest.mark.parametrize(
    ("capacity", "sizes"),
    [(8, [3, 8, 12]), (30, [3, 8, 12]), (200, [3, 3, 3])],
    ids=["below the request", "above it", "in another unit"],
)
def test_utilization_is_a_share_of_the_request_if_the_workload_is_given(
    replay_with, tmp_path, capacity, sizes
):
    hpa = manifest(metrics=HALF)
    pod = {"containers": [{"name": "app", "resources": {"requests": {"cpu": "10"}}}]}
    ref = hpa["spec"]["scaleTargetRef"]
    workload = {"apiVersion": "apps/v1", "kind": ref["kind"], "metadata": {"name": ref["name"]}}
    text = yaml.safe_dump_all([hpa, workload | {"spec": {"template": {"spec": pod}}}])
    _, out, _ = replay_with(text, "--capacity", capacity)
    assert columns(tmp_path / "out.csv")["hpa"].tolist() == sizes
    assert ("taken as cores" in out) == (capacity < 100)

    # A policy with `cpu` leaves no doubt about the unit.
    spec = spec_with(replicas__demand=[{"cpu": {}, "capacityPerReplica": capacity}], interval="10m")
    policy = {"apiVersion": "viru.dev/v1alpha1", "kind": "AllocationPolicy", "spec": spec}
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
    replay_with(text, "--policy", tmp_path / "policy.yaml")
    assert columns(tmp_path / "out.csv")["hpa"].tolist() == [3, 8, 12]


def test_one_of_several_cpu_metrics_is_picked_by_its_container(replay_with, tmp_path):
    def of(container, percent):
        source = {"name": "cpu", "container": container, "target": {"averageUtilization": percent}}
        return {"type": "ContainerResource", "containerResource": source}

    text = yaml.safe_dump(manifest(metrics=[of("proxy", 90), of("app", 50), *HALF]))
    assert "one of 'proxy', 'app', 'pod/cpu'" in replay_with(text, "--hpa-metric=cpu")[2]
    replay_with(text, "--capacity=10", "--hpa-metric=app")
    assert columns(tmp_path / "out.csv")["hpa"].tolist() == [3, 8, 12]


@pytest.mark.parametrize("seed", range(3))
def test_the_last_digits_of_demand_do_not_steer_the_search(seed):
    """Prometheus adds up series in no fixed order, so two reads of one history differ in them."""
    rng, minutes = np.random.default_rng(seed), np.arange(2880)
    demand = (8 + 4 * np.sin(minutes / 229)) * rng.lognormal(0, 0.04, len(minutes))
    rules = settings(steps_per_day=1440, target=Budget(24, 1440), max_replicas=60, startup=1)
    reads = demand * (1 + 2e-16 * rng.integers(-2, 3, (3, len(minutes))))
    assert len({hpa_tuned.best_hpa(read, rules).describe() for read in reads}) == 1
