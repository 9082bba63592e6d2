"""Over days of made-up demand, both targets are held, and the forecast earns its keep."""

import numpy as np
import pytest

from support import DAY, changes_in, settings, wandering
from viru.decide.common.settings import Budget
from viru.decide.replicas.controller import Controller
from viru.replay.replicas.player import simulate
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


def daily_cycle(days, steps_per_day=DAY):
    return 14 + 8 * np.sin(np.arange(days * steps_per_day) * 2 * np.pi / steps_per_day)


def second_day_after(upset):
    usual = noisy(2, daily_cycle(7))
    demand = np.concatenate([usual[: 5 * DAY], upset, usual[5 * DAY :]])
    return scored(demand, settings(max_replicas=120), since=-DAY)


@pytest.mark.parametrize("level", [12.3, 500], ids=["flat", "above max"])
def test_a_day_after_a_week_of_flat_or_impossible_demand_it_is_back_to_normal(level):
    after, normal = second_day_after(np.full(7 * DAY, level)), second_day_after([])
    assert after.changes <= 1.5 * normal.changes
    assert after.shortfall <= 0.02
    assert after.waste <= 1.25 * normal.waste


@pytest.mark.parametrize("level", [12.3, 500], ids=["flat", "above max"])
def test_prices_stand_still_while_there_is_nothing_to_gain(level):
    controller, prices = Controller(settings()), []
    for step, demand in enumerate([*wandering(2, 3 * DAY), *[level] * 7 * DAY]):
        controller.rehearse(step, demand)
        prices.append(controller.tuner.prices)
    assert prices[-1] == prices[-4 * DAY]


def test_a_day_after_a_week_of_wild_spikes_most_of_the_cover_for_them_is_gone():
    spikes = np.where(np.random.default_rng(0).random(7 * DAY) < 0.05, 60.0, 8.0)
    assert second_day_after(spikes).waste < 0.35


def test_a_bursty_workload_that_falls_idle_is_released_within_days():
    bursts = np.where(np.random.default_rng(0).random(5 * DAY) < 0.05, 60.0, 0.0)
    policy = settings(min_replicas=0, max_replicas=120, shortfall=0.001)
    assert simulate(np.append(bursts, np.zeros(4 * DAY)), policy)[-DAY:].max() <= 1


@pytest.mark.parametrize(
    ("demand", "steps_per_day", "waste"),
    [
        (daily_cycle(4, 1440), 1440, 0.12),
        (np.geomspace(5, 100, 5 * DAY), DAY, 0.09),
        (np.linspace(9000, 1, 10 * DAY), DAY, 0.09),
    ],
    ids=["cycle", "growth", "decline"],
)
def test_smooth_demand_that_never_returns_to_its_past_is_followed_closely(
    demand, steps_per_day, waste
):
    target = Budget(24, steps_per_day)
    policy = settings(
        max_replicas=10_000, steps_per_day=steps_per_day, target=target, shortfall=0.001
    )
    assert scored(demand, policy, since=steps_per_day).waste < waste


def test_it_follows_a_workload_that_has_calmed_down():
    demand = np.concatenate([wandering(3, 7 * DAY, 20), noisy(3, np.full(7 * DAY, 20.0))])
    assert scored(demand, settings(), since=-2 * DAY).waste < 0.12


def test_one_spike_leaves_no_trace_an_hour_later():
    calm = noisy(4, np.full(5 * DAY, 10.0))
    spiked = np.where(np.arange(len(calm)) == 4 * DAY, 100, calm)
    policy, after = settings(max_replicas=120), 4 * DAY + 12
    assert simulate(spiked, policy)[after:].max() <= simulate(calm, policy)[after:].max() + 2


def test_a_start_up_of_six_hours_costs_less_than_holding_the_peak_of_a_daily_cycle():
    day = 1440
    demand = noisy(0, 10 + 6 * np.sin(2 * np.pi * np.arange(10 * day) / day))
    policy = settings(steps_per_day=day, target=Budget(24, day), shortfall=0.001, startup=360)
    requested = simulate(demand, policy)
    assert requested[-4 * day :].mean() < 0.95 * np.ceil(demand.max())
    assert (ready_after(requested, 360) < demand)[-4 * day :].mean() <= 0.001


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
