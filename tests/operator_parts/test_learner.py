from concurrent.futures import Future

import pytest

from support import settings, spec_with
from viru.decide.controller import Controller
from viru.decide.decision import Decision, Observation, Reason
from viru.decide.settings import Budget
from viru.demand.prometheus import DemandError
from viru.spec.policy import PolicySpec
from viru_operator.kube import format_time
from viru_operator.learner import Learner
from viru_operator.startup import StartupMeter, time_to_ready

EXACT = settings(cost=0.0, startup=0)


class SlowHistory:
    def __init__(self):
        self.jobs = []

    def start(self, *_):
        self.jobs.append(Future())
        return self.jobs[-1]


@pytest.fixture
def waiting():
    learner, history = Learner(PolicySpec.model_validate(spec_with()), EXACT, None), SlowHistory()
    learner.catch_up(history, 1000, query_works=False)
    assert not history.jobs
    learner.catch_up(history, 1000, query_works=True)
    return learner, history


def test_while_history_is_read_it_scales_up_but_not_down_and_loses_no_sample(waiting):
    learner, history = waiting
    assert learner.decide(Observation(0, 30, 2)) == Decision(30, Reason.DemandRose)
    assert learner.decide(Observation(1, 5, 30)) == Decision(30, Reason.ReadingHistory)
    history.jobs[0].set_result(warmed := Controller(EXACT))
    learner.catch_up(history, 1002, query_works=True)
    assert learner.decide(Observation(2, 5, 30)) == Decision(5, Reason.DemandFell)
    assert warmed.planner.visits.sum() == 3


def test_without_history_it_goes_on_from_live_demand_and_tries_again_later(waiting):
    learner, history = waiting
    history.jobs[0].set_exception(DemandError("PrometheusTimeout", "too slow"))
    with pytest.raises(DemandError):
        learner.catch_up(history, 1001, query_works=True)
    for time, tries in ((1002, 1), (2000, 2)):
        learner.catch_up(history, time, query_works=True)
        assert (learner.decide(Observation(time, 5, 30)).replicas, len(history.jobs)) == (5, tries)


@pytest.mark.parametrize(("resumed", "replicas"), [(False, 5), (True, 30)])
def test_rehearsed_changes_spend_the_limit_only_after_a_restart(resumed, replicas):
    limited, history = settings(cost=0.0, startup=0, limit=Budget(2, 100)), SlowHistory()
    learner = Learner(PolicySpec.model_validate(spec_with()), limited, None, resumed=resumed)
    learner.catch_up(history, 1000, query_works=True)
    history.jobs[0].set_result(warmed := Controller(limited))
    for step, demand in enumerate([3, 6, 9, 9]):
        warmed.rehearse(step, demand)
    learner.catch_up(history, 1000, query_works=True)
    assert learner.decide(Observation(4, 5, 30)).replicas == replicas


def test_startup_rises_at_once_and_falls_only_after_a_day(monkeypatch):
    measurements = iter([None, 50, 65, *[50] * 48])
    monkeypatch.setattr(StartupMeter, "_measure", lambda *_: next(measurements))
    meter = StartupMeter()
    steps = [meter.steps(None, "", None, 1800 * turn, interval=60) for turn in range(51)]
    assert steps == [1, 1, *[2] * 48, 1]


def pod(delay, ready="True", restarts=0):
    condition = {"type": "Ready", "status": ready, "lastTransitionTime": format_time(100 + delay)}
    status = {"conditions": [condition], "containerStatuses": [{"restartCount": restarts}]}
    return {"metadata": {"creationTimestamp": format_time(100)}, "status": status}


def test_startup_leaves_out_pods_that_restarted_flapped_or_are_not_ready():
    misleading = [pod(900, restarts=1), pod(90_000), pod(700, ready="False")]
    assert time_to_ready(misleading) is None
    assert time_to_ready([pod(20), pod(30), pod(35), pod(40), pod(600), *misleading]) == 40
