"""Run this file, with tests/ on PYTHONPATH, to write the missing fixtures of the newest format."""

import base64
import io
import json
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from support import BACKLOG, WITH_CPU, policy_body, wandering
from viru.decide import snapshot
from viru.decide.common.decision import Observation
from viru.decide.common.settings import Settings
from viru.decide.forecast.history import PARTS, demand_at
from viru.decide.replicas.controller import Controller
from viru.decide.resources.controller import ResizeController
from viru.decide.snapshot import restore, restore_resizing
from viru.decide.snapshot.fields import PART, TABLES, fields_of
from viru_operator.capacity.variant import new_controller
from viru_operator.kube.policy import Policy
from viru_operator.learning import checkpoint
from viru_operator.learning.checkpoint import UnusableCheckpoint, decode
from viru_operator.learning.keys import Keys
from viru_operator.learning.migrations import FORMAT, migrate
from viru_operator.learning.state import PolicyState
from viru_operator.resources.variant import settings_of

FIXTURES = Path(__file__).parent / "checkpoints"
POLICY = Policy.of(policy_body("web", interval="1h", replicas__startup="1h"))
H2Q = Policy.of(policy_body("web", interval="1h", replicas__startup="1h", algorithm="H2Q"))
APP = {"name": "app", "cpu": {"min": "100m", "max": 4}, "memory": {"levels": ["1Gi", "2Gi", "4Gi"]}}
PODS = Policy.of(policy_body("web", interval="1h", replicas=None, resources={"containers": [APP]}))
QUEUE = Policy.of(policy_body("web", interval="1h", **{BACKLOG: {"query": "q", "maxWait": "6h"}}))
CHAIN = Policy.of(policy_body("web", interval="1h", replicas__startup="0s"))
POD_SIZE = Policy.of(policy_body("web", interval="1h", **WITH_CPU))
SINCE_FORMAT_1 = {"": POLICY, "-h2q": H2Q}
SINCE_FORMAT_2 = {"-queue": QUEUE, "-chain": CHAIN, "-pod-size": POD_SIZE}
KINDS = SINCE_FORMAT_1 | SINCE_FORMAT_2 | {"-resources": PODS}
STEPS = 72


def resumed(policy, body=None, time=0):
    """Return the state that the operator would start from."""
    if policy is POD_SIZE:
        keys, new, read = Keys.for_capacity(policy), new_controller(policy), restore
    elif policy.spec.replicas:
        keys, new, read = Keys.for_replicas(policy), Controller(Settings.of(policy.spec)), restore
    else:
        keys, new = Keys.for_resources(policy), ResizeController(settings_of(policy))
        read = restore_resizing
    state = PolicyState(policy, keys, body and decode(body, policy, read), new, [], time)
    state.learner.adapt(keys.basis, policy.interval, new.settings)
    return state


def encoded(state):
    return checkpoint.encode(state.checkpoint(), state.policy, state.keys.checkpoint_name)


def three_days(policy=POLICY):
    state = resumed(policy)
    state.learner.has_history = True
    for step, demand in enumerate(wandering(0, STEPS, typical=8)):
        current = state.learner.controller.last_replicas
        state.record_step(step * 3600, short=False)
        size = state.learner.controller.decide(Observation(step, demand, current)).replicas
        if size != current:
            state.journal.begin(step * 3600, current, size)
            state.confirm_change(step * 3600)
    return state


def three_days_of_pods():
    state = resumed(PODS)
    state.learner.has_history = True
    for step, demand in enumerate(wandering(0, STEPS)):
        state.learner.controller.rehearse(step, np.array([[50 * demand, 1500]]))
        state.record_step(step * 3600, short=False)
    state.notes.memory_peaks = {"app": 1500.0}
    return state


def written_today(policy):
    return encoded(three_days_of_pods() if policy is PODS else three_days(policy))


def fixture(name):
    return json.loads((FIXTURES / f"format-{name}.json").read_text())


def records_in(body):
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(body["spec"]["data"]))) as archive:
        return json.loads(archive.read("books.json"))


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_checkpoint_of_resources_in_each_format_is_resumed_with_nothing_relearned(number):
    state = resumed(PODS, fixture(f"{number}-resources"), STEPS * 3600)
    controller = state.learner.controller
    assert (state.learner.has_history, controller.planners[0].memory.samples) == (True, STEPS)
    assert (controller.maturity.is_young, state.notes.memory_peaks) == (False, {"app": 1500})
    assert len(controller.changes.steps) > 24
    cpu, memory = controller.rehearse(STEPS, np.array([[600.0, 100]])).sizes[0]
    assert (400 < cpu < 1500, memory) == (True, 2048)


@pytest.mark.parametrize(
    ("number", "suffix"),
    [
        *product(range(1, FORMAT + 1), SINCE_FORMAT_1),
        *product(range(2, FORMAT + 1), SINCE_FORMAT_2),
    ],
)
def test_a_checkpoint_of_each_format_is_resumed_with_nothing_relearned(number, suffix):
    state = resumed(KINDS[suffix], fixture(f"{number}{suffix}"), STEPS * 3600)
    controller = state.learner.controller
    assert (controller.maturity.samples, state.learner.has_history) == (STEPS, True)
    assert state.ledger.changes == len(controller.changes.steps) == state.journal.saved > 0
    assert 8 <= controller.rehearse(STEPS, 8.0).replicas <= 14


def test_a_forecast_starts_from_the_three_days_that_format_1_holds():
    history = resumed(POLICY, fixture("1"), STEPS * 3600).learner.controller.planner.history
    seeded = [demand_at(level / PARTS) for level in history.levels[-STEPS:]]
    assert seeded == pytest.approx(wandering(0, STEPS, typical=8), rel=0.002)


def test_every_stored_field_is_in_a_fixture():
    states = [resumed(policy, fixture(f"{FORMAT}{suffix}")) for suffix, policy in KINDS.items()]
    fields = [field for state in states for field in fields_of(state.learner.controller)]
    stored = {kind for kind, table in TABLES.items() if any(row[2] is not PART for row in table)}
    assert {type(field.owner) for field in fields} == stored


@pytest.mark.parametrize("suffix", KINDS)
def test_the_newest_fixture_has_just_the_fields_that_are_written_today(suffix):
    def names(body):
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(body["spec"]["data"]))) as archive:
            model = np.load(io.BytesIO(archive.read("model.npz")))
        header, records = json.loads(model["header"].item()), records_in(body)
        parts = model.files, header["values"], header["settings"], records, records["workload"]
        return [sorted(part) for part in parts]

    assert names(written_today(KINDS[suffix])) == names(fixture(f"{FORMAT}{suffix}"))


CPU, MEMORY = {"min": "100m", "max": 4}, {"levels": ["1Gi"]}


@pytest.mark.parametrize(
    ("fields", "containers", "in_format_1"),
    [
        (
            {"targetRef__kind": "StatefulSet", "interval": "15s"},
            [{"name": "a", "cpu": CPU}, {"name": "b", "memory": MEMORY}],
            "5098ddde9be4f1eb",
        ),
        ({"targetRef__name": "a.b" + "x" * 43}, [{"name": "a", "cpu": CPU}], "646e8b3b292a497b"),
        ({"targetRef__name": "x" * 47}, [{"name": "a", "memory": MEMORY}], "c97450e4338fa215"),
        ({"targetRef__name": "x" * 70}, [{"name": "a", "memory": MEMORY}], "f64d60f81b5c84f6"),
        (
            {"prometheus": {"address": "http://p"}},
            [{"name": "a", "cpu": CPU | {"query": "q"}, "memory": MEMORY | {"query": "m"}}],
            "7c8b17a92a96ac88",
        ),
    ],
)
def test_a_digest_of_the_queries_in_format_1_becomes_one_of_the_policy(
    fields, containers, in_format_1
):
    policy = Policy.of(
        policy_body("web", replicas=None, resources={"containers": containers}, **fields)
    )
    records, wanted = records_in(fixture("1-resources")), Keys.for_resources(policy).basis
    assert migrate(records | {"basis": in_format_1}, 1, policy)["basis"] == wanted
    assert migrate(records, 1, policy)["basis"] != wanted


@pytest.mark.parametrize(
    "wrong",
    [
        {"interval": 0},
        {"time": 10**30},
        {"changeTimes": ["soon"]},
        {"hours": [{"start": 0, "days": -1, "changes": 0, "measured": 0, "short": 0}]},
        {"workload": {"startups": [1e300]}},
    ],
)
def test_case_36_records_that_make_no_sense_are_set_aside(wrong):
    body, buffer = fixture(FORMAT), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("books.json", json.dumps(records_in(body) | wrong))
    body["spec"]["data"] = base64.b64encode(buffer.getvalue()).decode()
    with pytest.raises(UnusableCheckpoint, match="damaged"):
        resumed(POLICY, body)


def test_a_flipped_bit_or_a_cut_is_refused_or_harmless_but_never_a_crash():
    body, rng, refused = encoded(three_days()), np.random.default_rng(0), 0
    whole, records = base64.b64decode(body["spec"]["data"]), decode(body, POLICY, restore).records
    for place in [
        *range(60),
        *range(len(whole) - 140, len(whole)),
        *rng.integers(0, len(whole), 50),
    ]:
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        for data in (flipped, whole[:place]):
            body["spec"]["data"] = base64.b64encode(data).decode()
            try:
                assert decode(body, POLICY, restore).records == records
            except UnusableCheckpoint:
                refused += 1
    assert refused > 300


def test_a_model_too_large_to_store_is_relearned_but_the_ledger_is_kept(monkeypatch):
    monkeypatch.setattr(checkpoint, "_MAX_MODEL_BYTES", 100)
    before = three_days()
    after = resumed(POLICY, encoded(before), STEPS * 3600)
    assert (after.learner.has_history, after.ledger.changes) == (False, before.ledger.changes)
    assert after.learner.controller.changes.steps == before.learner.controller.changes.steps


def test_it_is_saved_when_new_then_once_an_hour_and_after_many_changes():
    policy = Policy.of(policy_body("web"))
    state, saves = resumed(policy), []
    for time in range(0, 3 * 3600 + 1, 60):
        state.record_step(time, short=None)
        if state.wants_saving:
            state.note_saved(state.checkpoint().records)
            saves.append(time)
    assert (saves[0], np.diff(saves[1:]).tolist()) == (0, [3600, 3600])
    for _ in range(20):
        assert not state.wants_saving
        state.journal.begin(time, 1, 2)
        assert state.checkpoint() is None
        state.confirm_change(time)
    assert state.wants_saving


def test_it_is_saved_when_pods_are_lost_and_when_they_are_back():
    state, saves = resumed(Policy.of(policy_body("web"))), []
    for step, ready in enumerate([9, 9, 9, 3, 3, 3, 9, 9]):
        state.learner.controller.decide(Observation(step, None, 9, ready=ready))
        if state.wants_saving:
            state.note_saved(state.checkpoint().records)
            saves.append(step)
    assert saves == [0, 3, 6]


@pytest.mark.parametrize(
    ("edit", "lost"), [({"mode": "Recommend"}, 6), ({"targetRef__name": "other"}, 0)]
)
def test_the_pods_that_one_workload_lost_do_not_hold_another(edit, lost):
    state = resumed(Policy.of(policy_body("web")))
    for step, ready in enumerate([9, 3]):
        state.learner.controller.decide(Observation(step, None, 9, ready=ready))
    edited = Policy.of(policy_body("web", **edit))
    state.follow_edit(edited, Keys.for_replicas(edited))
    state.learner.controller.decide(Observation(2, None, 9, ready=3))
    assert state.learner.controller.guards.outage.lost == lost


@pytest.mark.parametrize("interval", ["15s", "60s", "5m"])
def test_a_model_takes_under_300_kib(interval):
    policy = Policy.of(policy_body("web", interval=interval))
    fields = fields_of(Controller(Settings.of(policy.spec)))
    assert sum(np.asarray(field.value).nbytes for field in fields) < 300 * 1024


@pytest.mark.parametrize("header", [[], None, {"planesOf": {"a": "f8,("}}, {"planesOf": 3}])
def test_a_snapshot_with_a_header_of_another_shape_is_damaged(header):
    np.savez(saved := io.BytesIO(), header=json.dumps(header), a=np.zeros((8, 1), np.uint8))
    with pytest.raises(ValueError, match="damaged"):
        snapshot.restore(saved.getvalue())


if __name__ == "__main__":
    for suffix, policy in KINDS.items():
        if not (path := FIXTURES / f"format-{FORMAT}{suffix}.json").exists():
            path.write_text(json.dumps(written_today(policy), indent=2) + "\n")
