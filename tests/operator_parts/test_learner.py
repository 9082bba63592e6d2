import asyncio

import pytest

from support import policy_body, settings
from viru.decide.controller import Controller
from viru.decide.decision import Decision, Observation, Reason
from viru.decide.settings import Budget
from viru.demand.replies import DemandError
from viru_operator.kube import format_time
from viru_operator.learner import MAX_GAP_STEPS, Learner
from viru_operator.policy import Policy
from viru_operator.startup import StartupMeter, time_to_ready

EXACT = settings(cost=0.0, startup=0)
POLICY = Policy.of(policy_body("web", interval="1s"))


class Waiting:
    """A learner whose history is in a long queue, until the test hands it over."""

    def __init__(self, policy=EXACT):
        self.learner, self.jobs = Learner(Controller(policy), "", 1, has_history=False), []

    def has_queue(self, _):
        return True

    def start(self, *_):
        self.jobs.append(asyncio.Future())
        return self.jobs[-1]

    async def fill(self, *_):
        raise DemandError("PrometheusTimeout", "too slow")

    def decide(self, time, demand, current, source="any"):
        asyncio.run(self.learner.catch_up(self, source, POLICY, time))
        return asyncio.run(self.learner.decide(Observation(time, demand, current)))


def test_while_history_is_read_it_scales_up_but_not_down_and_loses_no_sample():
    waiting = Waiting()
    waiting.decide(0, None, 2, source=None)
    assert not waiting.jobs
    assert waiting.decide(1, 30, 2) == Decision(30, Reason.DemandRose)
    assert waiting.decide(2, 5, 30) == Decision(30, Reason.ReadingHistory)
    waiting.jobs[0].set_result(warmed := Controller(EXACT))
    assert waiting.decide(3, 5, 30) == Decision(5, Reason.DemandFell)
    assert warmed.planner.visits.sum() == 3


def test_without_history_it_goes_on_from_live_demand_and_tries_again_later():
    waiting = Waiting()
    waiting.decide(0, 5, 30)
    waiting.jobs[0].set_exception(DemandError("PrometheusTimeout", "too slow"))
    with pytest.raises(DemandError):
        waiting.decide(1, 5, 30)
    for time, tries in ((1, 1), (1000, 2)):
        assert (waiting.decide(time, 5, 30).replicas, len(waiting.jobs)) == (5, tries)


def test_rehearsed_changes_spend_no_limit():
    waiting = Waiting(limited := settings(cost=0.0, startup=0, limit=Budget(2, 100)))
    waiting.decide(4, 30, 30)
    waiting.jobs[0].set_result(warmed := Controller(limited))
    for step, demand in enumerate([3, 6, 9, 9]):
        warmed.rehearse(step, demand)
    assert waiting.decide(5, 5, 30).replicas == 5


@pytest.mark.parametrize(("away", "relearns"), [(10, False), (MAX_GAP_STEPS + 2, True)])
def test_time_away_that_cannot_be_filled_is_a_gap_and_a_long_one_is_relearned(away, relearns):
    waiting = Waiting()
    waiting.learner.has_history = True
    waiting.decide(0, 30, 30)
    assert waiting.decide(away, 2, 30) == Decision(30, Reason.Recovering)
    assert bool(waiting.jobs) == relearns


def test_a_model_that_fails_is_replaced_and_the_changes_are_kept():
    waiting = Waiting()
    waiting.decide(0, 30, 2)
    waiting.decide(1, 30, 30)
    waiting.learner.controller.planner = None
    with pytest.raises(AttributeError):
        waiting.decide(2, 30, 30)
    assert waiting.decide(3, 40, 30).replicas == 40
    assert waiting.learner.controller.changes_made() == [0, 3]


def test_startup_rises_at_once_and_falls_only_after_a_day(monkeypatch):
    async def measure(*_):
        return next(measurements)

    measurements, meter, steps = iter([None, 50, 65, *[50] * 48]), StartupMeter(), []
    monkeypatch.setattr(meter, "_measure", measure)
    for turn in range(51):
        asyncio.run(meter.refresh(None, None, 3600 * turn))
        steps.append(meter.steps(interval=60))
    assert steps == [1, 1, *[2] * 48, 1]


def pod(delay, ready="True", restarts=0):
    condition = {"type": "Ready", "status": ready, "lastTransitionTime": format_time(100 + delay)}
    status = {"conditions": [condition], "containerStatuses": [{"restartCount": restarts}]}
    return {"metadata": {"creationTimestamp": format_time(100)}, "status": status}


def test_startup_leaves_out_pods_that_restarted_flapped_or_are_not_ready():
    misleading = [pod(900, restarts=1), pod(90_000), pod(700, ready="False")]
    assert time_to_ready(misleading) is None
    assert time_to_ready([pod(20), pod(30), pod(35), pod(40), pod(600), *misleading]) == 40
