"""Workers whose work can wait, in a closed loop with a queue that knows each piece's true age."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest

from support import changes_in, settings, wandering
from viru.baselines.lag_rule import best_lag_rule, plain_lag_rule
from viru.baselines.waiting import serve_all
from viru.decide import snapshot
from viru.decide.common.decision import Observation, Reason
from viru.decide.common.limits import Limits, Scheduled
from viru.decide.common.settings import Budget
from viru.decide.queue.throughput import Throughput
from viru.decide.replicas.controller import Controller
from viru.decide.replicas.lookout import is_urgent
from viru.replay.replicas.player import simulate
from viru.replay.score import ready_after

DAY, WAIT = 1440, 10


def queue_settings(**changed):
    fields = {"steps_per_day": DAY, "target": Budget(24, DAY), "max_wait": WAIT}
    return settings(**fields | {"max_replicas": 200} | changed)


class Workers:
    """New replicas serve only once a whole start-up has passed."""

    def __init__(self, **changed):
        self.controller = Controller(queue_settings(**changed))
        self.sizes, self.waits, self.reasons = [self.controller.last_replicas], [], []
        self.waiting, self.stuck = deque(), 0.0

    @property
    def backlog(self):
        return self.stuck + sum(amount for _, amount in self.waiting)

    def run(self, arrivals, *, speed=1.0, stuck_share=0.0, ready=None, **seen):
        """Return the sizes chosen. `ready` limits the replicas that are."""
        first = len(self.sizes)
        for arrived in arrivals:
            step, startup = len(self.waits), self.controller.settings.startup
            serving = min(*self.sizes[-startup - 1 :], np.inf if ready is None else ready)
            self.stuck += arrived * stuck_share
            self.waiting.append([step, arrived * (1 - stuck_share)])
            left = serving * speed
            while self.waiting and self.waiting[0][1] <= left + 1e-9:
                left -= self.waiting.popleft()[1]
            if self.waiting:
                self.waiting[0][1] -= left
            self.waits.append(step - self.waiting[0][0] if self.waiting else 0)
            fields = {"demand": arrived, "backlog": self.backlog, "ready": serving} | seen
            decision = self.controller.decide(Observation(step, current=self.sizes[-1], **fields))
            self.sizes.append(decision.replicas)
            self.reasons.append(decision.reason)
        return np.array(self.sizes[first:])


def settled(rate=10.0, **changed):
    workers = Workers(**changed)
    workers.run([rate] * 400)
    return workers


def bursty(seed, steps):
    rng = np.random.default_rng(seed)
    return wandering(seed, steps, typical=4) + 40 * (rng.random(steps) < 0.05)


def test_bursts_need_no_headroom_and_both_targets_hold():
    arrivals, workers = bursty(0, 4 * DAY), Workers()
    sizes = workers.run(arrivals)[2 * DAY :]
    assert sizes.mean() < 1.4 * arrivals[2 * DAY :].mean() < arrivals.max() / 4
    assert changes_in(sizes) <= 1.1 * 2 * 24
    assert np.mean(np.array(workers.waits[2 * DAY :]) >= WAIT) <= 0.01


def test_a_drained_burst_is_not_left_in_many_small_steps():
    sizes = Workers(min_replicas=0).run([0, 0, 0, 0.01, 40, *[0] * 20])
    assert (sizes[-1], changes_in(sizes[3:]) <= 3) == (0, True)


@pytest.mark.parametrize("seed", range(8))
def test_work_is_on_time_within_bounds_and_a_restore_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    startup = int(rng.integers(0, 6))
    wait, allowed = int(rng.choice([startup + 5, 20, 200])), (0, 2, 4, 8, 16, 32, 200)
    fields = {"startup": startup, "max_wait": wait, "min_replicas": 0}
    workers = Workers(**fields, allowed=allowed * (seed % 2))
    arrivals = bursty(seed, 900) * (np.arange(900) % 300 < 200)
    workers.run(arrivals[: 400 + seed])
    twin = Workers(**fields)
    twin.__dict__ = {
        "controller": snapshot.restore(snapshot.save(workers.controller)),
        "waiting": deque(map(list, workers.waiting)),
        **{name: list(getattr(workers, name)) for name in ("sizes", "waits", "reasons")},
        "stuck": 0.0,
    }
    assert np.array_equal(workers.run(arrivals[400 + seed :]), twin.run(arrivals[400 + seed :]))
    assert set(workers.sizes) <= set(allowed if seed % 2 else range(201))
    assert max(workers.waits) < wait


def test_no_decision_depends_on_a_later_sample():
    arrivals = bursty(1, 1200)
    other = np.concatenate([arrivals[:700], 3 * bursty(2, 500)])
    ours, theirs = simulate(arrivals, queue_settings()), simulate(other, queue_settings())
    assert np.array_equal(ours[:700], theirs[:700])
    assert not np.array_equal(ours, theirs)


def test_it_goes_to_zero_and_wakes_on_the_first_message_before_any_rate_shows_it():
    workers = settled(3.0, min_replicas=0)
    assert workers.run([0.0] * 120)[-1] == 0
    assert is_urgent(workers.controller, Observation(520, 0.0, 0, backlog=0.01))
    assert workers.run([0.01], demand=0.0)[0] == 1
    assert workers.run([0.0] * 120)[-1] == 0
    assert max(workers.waits) < WAIT


def test_a_backlog_from_an_outage_is_drained_without_overshoot():
    workers = settled()
    usual = workers.sizes[-1]
    assert workers.run([10.0] * 60, ready=0).min() >= usual
    sizes = workers.run([10.0] * 120)
    drained = next(step for step, wait in enumerate(workers.waits[-120:]) if wait < WAIT)
    assert drained <= 3 * WAIT
    # The hour's work would need this many for a whole wait.
    assert sizes.max() <= 10 + 600 / WAIT
    assert (np.diff(sizes[:40]) < 0).sum() <= 2
    assert (sizes.sum() - (600 + 1200)) / 1800 < 0.15
    assert sizes[-1] <= usual + 1


@pytest.mark.parametrize(("speed", "stuck_share"), [(1, 1 / 12), (1, 0.5), (0, 0)])
def test_a_stuck_partition_or_message_causes_no_runaway(speed, stuck_share):
    workers = settled()
    usual = workers.sizes[-1]
    sizes = workers.run([10.0] * DAY, speed=speed, stuck_share=stuck_share)
    assert sizes.min() >= usual
    assert sizes.max() <= 3 * usual
    assert workers.reasons[-1] is Reason.QueueStalled

    workers.waiting.appendleft([0, workers.stuck])
    workers.stuck = 0.0
    assert workers.run([10.0] * 400)[-1] <= usual + 2
    assert workers.waits[-1] < WAIT


def test_a_stuck_partition_does_not_double_the_size_every_morning():
    day = np.repeat([10.0, 0.0], 200)
    sizes = settled(max_replicas=2000).run(np.tile(day, 7), stuck_share=0.5)
    assert sizes.max() <= 4 * 10


@pytest.mark.parametrize("speed", [0.6, 0.15])
def test_slow_replicas_catch_up_after_a_standstill(speed):
    workers = settled()
    workers.run([10.0] * 300, speed=speed)
    workers.run([10.0] * 30, speed=0)
    assert workers.reasons[-1] is Reason.QueueStalled
    workers.run([10.0] * 200, speed=speed)
    assert workers.waits[-1] < WAIT


def test_a_message_that_never_leaves_keeps_one_replica():
    workers = settled(min_replicas=0)
    workers.stuck = 0.003
    assert workers.run([10.0] * 200).max() <= 12
    assert set(workers.run([0.0] * 400)[-200:]) == {1}


@pytest.mark.parametrize("speed", [0.85, 0.6, 0.3])
def test_replicas_that_are_slower_than_stated_still_catch_up(speed):
    workers = settled()
    sizes = workers.run([10.0] * DAY, speed=speed)
    assert np.mean(np.array(workers.waits[-DAY // 2 :]) >= WAIT) <= 0.02
    assert sizes[-DAY // 2 :].mean() <= 1.3 * 10 / speed


def test_pods_that_never_start_cause_no_runaway():
    workers = settled()
    assert workers.run([20.0] * 600, ready=workers.sizes[-1]).max() <= 2 * 20 + 2


def test_one_wild_reading_of_the_backlog_does_not_go_to_max():
    workers = settled()
    assert workers.run([10.0], backlog=1e9)[0] <= 2 * 11
    assert workers.run([10.0] * 60)[-1] <= 11


@pytest.mark.parametrize("reading", [0.0, 3.0, 40.0])
@pytest.mark.parametrize("rise", [np.full(300, 30.0), np.linspace(10, 30, 300)])
def test_a_backlog_reading_that_is_stuck_does_not_hide_a_rise(reading, rise):
    workers = settled()
    sizes = workers.run([*rise, *[30.0] * 60], backlog=reading)
    assert max(workers.waits) < WAIT
    assert 30 <= sizes[-1] <= sizes.max() <= 36


def test_replicas_that_are_faster_than_stated_get_no_more_than_the_stated_capacity_asks():
    workers = settled()
    assert workers.run([30.0] * 300, speed=4).max() <= 36
    assert not workers.controller.backlog.is_late


def test_one_wild_reading_of_arrivals_is_not_taken_for_a_stuck_backlog():
    workers = settled()
    assert workers.run([10.0], demand=1e9)[0] <= 11


def test_a_queue_that_is_purged_lets_the_size_fall():
    workers = settled()
    workers.run([100.0] * 5)
    workers.waiting.clear()
    assert workers.run([10.0] * 120)[-1] <= 12


def test_with_no_backlog_reading_the_size_follows_arrivals_up_and_never_down():
    workers = settled()
    usual, unknown = workers.sizes[-1], {"backlog": None, "partial": True}
    assert workers.run([1.0] * 100, **unknown).min() == usual
    workers.run([30.0] * 100, **unknown)
    assert max(workers.waits) < WAIT


def test_with_no_arrivals_reading_the_backlog_alone_raises_the_size_but_not_far():
    workers = settled()
    workers.run([15.0] * 200, demand=0.0, partial=True)
    assert workers.waits[-1] < WAIT
    assert workers.run([15.0] * 200, demand=0.0, partial=True, speed=0).max() <= 4 * 15


def test_a_wait_shorter_than_a_start_up_is_held_with_headroom():
    arrivals, workers = wandering(3, 3 * DAY), Workers(max_wait=2, startup=3)
    workers.run(arrivals)
    assert np.mean(np.array(workers.waits[2 * DAY :]) >= 2) <= 0.02


def test_a_schedules_max_holds_and_what_it_kept_waiting_is_served_after_it():
    workers = settled()
    night = Scheduled(Limits(0, 0, max_by="night"), 0)
    assert set(workers.run([10.0] * 120, scheduled=night)) == {0}
    workers.run([10.0] * 90)
    assert workers.waits[-1] < WAIT


def test_a_step_is_late_once_it_ends_with_work_as_old_as_the_wait():
    arrivals = np.array([5, 0, np.nan, 0, 0, 0, 0])
    served, late = serve_all(arrivals, np.ones(7, np.int64), 2)
    assert np.array_equal(served, [1, 1, np.nan, 1, 1, 1, 0], equal_nan=True)
    assert late.tolist() == [False, False, False, True, True, False, False]


def test_the_lag_rule_settles_where_its_threshold_says_and_sleeps_after_its_cooldown():
    wanted = queue_settings(min_replicas=0)
    sizes = plain_lag_rule(wanted).run(np.repeat([10.0, 0.0], 200), wanted)
    assert sizes[100:200].mean() == pytest.approx(10, abs=0.3)
    assert sizes[-1] == 0


@pytest.mark.parametrize("startup", [0, 1, 3])
def test_the_tuned_lag_rule_holds_both_targets_for_little_more_than_the_work(startup):
    arrivals, wanted = wandering(4, DAY), replace(queue_settings(), startup=startup)
    sizes = best_lag_rule(arrivals, wanted).run(arrivals, wanted)
    assert changes_in(sizes) <= 24
    assert serve_all(arrivals, ready_after(sizes, startup), WAIT)[1].mean() <= 0.01
    assert sizes.mean() < 1.25 * arrivals.mean()


def test_the_step_in_which_replicas_leave_says_nothing_of_their_speed():
    throughput = Throughput(queue_settings())
    for ready, served in [(10, 10), (2, -6), *[(2, 2)] * 8]:
        throughput.observe(2, served, ready, is_busy=True)
        assert (throughput.speed, throughput.is_stalled) == (1, False)
