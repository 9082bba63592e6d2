"""Over days of made-up demand, both targets are held, and the forecast earns its keep."""

import numpy as np
import pytest

from support import DAY, changes_in, settings, wandering
from viru.decide.settings import Budget
from viru.replay.scenario import simulate
from viru.replay.score import ready_after, score


def scored(demand, policy, since):
    requested = simulate(demand, policy)
    ready = ready_after(requested, policy.startup)
    return score(demand[since:], requested[since:], ready[since:], DAY)


def noisy(seed, values):
    return values * np.random.default_rng(seed).lognormal(0, 0.02, len(values))


@pytest.mark.parametrize(
    ("typical", "most", "count", "shortfall", "startup"),
    [
        (3, 12, 12, 0.01, 1),
        (25, 120, 24, 0.01, 1),
        (25, 120, 24, 0.02, 4),
        (2000, 10_000, 36, 0.02, 1),
        (25, 120, 12, 0.01, 0),
        (2000, 10_000, 36, 0.01, 0),
    ],
)
def test_both_targets_are_held_and_used_at_any_size(typical, most, count, shortfall, startup):
    target = Budget(count, DAY)
    policy = settings(max_replicas=most, target=target, shortfall=shortfall, startup=startup)
    result = scored(wandering(1, 14 * DAY, typical), policy, since=2 * DAY)
    assert 0.8 * count <= result.changes_per_day <= 1.1 * count
    assert (0.5 * shortfall if startup else 0) <= result.shortfall <= 1.1 * shortfall


@pytest.mark.parametrize("startup", [1, 3])
def test_it_scales_up_ahead_of_a_daily_surge_and_down_after_it(startup):
    hour = np.arange(10 * DAY) % DAY / 12
    demand = noisy(0, np.where((hour >= 9) & (hour < 17), 30.0, 8.0))
    last_days = simulate(demand, settings(startup=startup, shortfall=0.002)).reshape(-1, DAY)[-4:]
    assert (last_days[:, 9 * 12 - startup] >= 30).all()
    assert (last_days[:, [7 * 12, 19 * 12]] <= 14).all()


@pytest.mark.parametrize("level", [12.3, 500], ids=["flat", "impossible"])
def test_a_day_after_a_week_of_useless_demand_it_is_back_to_normal(level):
    usual = wandering(2, 12 * DAY)
    upset = np.concatenate([usual[: 5 * DAY], np.full(7 * DAY, level), usual[5 * DAY : 9 * DAY]])
    after = scored(upset, settings(), since=-3 * DAY)
    normal = scored(usual[: 9 * DAY], settings(), since=-3 * DAY)
    assert after.changes_per_day <= 24 * 1.2
    assert after.shortfall <= 0.015
    assert after.waste <= 1.2 * normal.waste


def test_it_follows_a_workload_that_has_calmed_down():
    demand = np.concatenate([wandering(3, 7 * DAY, 20), noisy(3, np.full(7 * DAY, 20.0))])
    assert scored(demand, settings(), since=-2 * DAY).waste < 0.12


def test_one_spike_leaves_no_trace_an_hour_later():
    calm = noisy(4, np.full(5 * DAY, 10.0))
    spiked = np.where(np.arange(len(calm)) == 4 * DAY, 100, calm)
    policy, after = settings(max_replicas=120), 4 * DAY + 12
    assert simulate(spiked, policy)[after:].max() <= simulate(calm, policy)[after:].max() + 2


@pytest.mark.parametrize("startup", [0, 1])
def test_demand_that_alternates_faster_than_the_target_settles_high(startup):
    demand = np.tile([3.5, 3.5, 3.5, 8.5, 8.5, 8.5], 4 * DAY // 6)
    last_days = simulate(demand, settings(target=Budget(12, DAY), startup=startup))[-2 * DAY :]
    assert changes_in(last_days) <= 2 * 12 * 1.1
    assert 9 <= np.median(last_days) <= 10


def test_an_idle_workload_reaches_zero_in_few_changes():
    allocations = simulate(np.zeros(DAY), settings(min_replicas=0))
    assert allocations[-1] == 0
    assert changes_in(allocations) <= 2
