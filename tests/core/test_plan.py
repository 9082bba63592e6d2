"""The plan that follows the forecast, its tuner, and the pace of a day."""

from dataclasses import replace

import numpy as np
import pytest

from support import DAY, settings, wandering
from viru.decide import snapshot
from viru.decide.common.decision import Observation, Reason
from viru.decide.common.settings import Budget
from viru.decide.plan.outlook import WINDOWS, Outlook, windows_for
from viru.decide.plan.renewal import solve
from viru.decide.plan.tuner import SteadyTuner
from viru.decide.replicas.controller import Controller
from viru.decide.snapshot.fields import ARRAY, fields_of
from viru.replay.replicas.player import simulate


def test_on_certain_demand_the_plan_is_the_one_worked_out_by_hand():
    """Demand stays at 10 for the 240 ticks in sight, so 11 is worth leaving once λ is under 240."""
    windows = windows_for(1, 60, 1440)
    outlook = Outlook(
        np.array([10.0, 10, 11, 12]), np.zeros((WINDOWS, 4)), np.full(WINDOWS, 10.0), 0.1
    )
    assert solve(outlook, windows, 120.0, 50.0) == pytest.approx([10, 10, 10.5, 0.5])
    assert solve(outlook, windows, 720.0, 50.0) == pytest.approx([10, 10, 13, 3])


def test_the_plan_covers_a_risk_once_running_short_costs_more_than_that():
    outgrown = np.tile([0.1, 0.1, 0, 0], (WINDOWS, 1))
    outlook = Outlook(np.array([10.0, 10, 11, 12]), outgrown, np.full(WINDOWS, 10.0), 0.1)
    cheap, dear = (solve(outlook, windows_for(1, 60, 1440), 10.0, mu) for mu in (100.0, 1e4))
    assert (round(cheap[1]), round(dear[1])) == (10, 11)


@pytest.mark.parametrize("count", [4, 24])
@pytest.mark.parametrize("seed", range(2))
def test_no_day_of_a_storm_has_over_twice_the_target_unless_demand_forces_it(seed, count):
    rng = np.random.default_rng(seed)
    wild = np.repeat(rng.lognormal(0, 0.7, 3 * DAY // 2), 2).clip(0.2, 3.5)
    demand = 30 * np.r_[rng.lognormal(0, 0.02, 4 * DAY), wild]
    controller = Controller(settings(max_replicas=200, target=Budget(count, DAY)))
    sizes = np.array([controller.rehearse(*each).replicas for each in enumerate(demand)])
    changed = np.flatnonzero(np.diff(sizes)) + 1
    in_day = np.array([((step - DAY < changed) & (changed <= step)).sum() for step in changed])
    assert count < in_day.max() <= 2 * count + 3
    assert (sizes[changed] > sizes[changed - 1])[in_day > 2 * count].all()


def test_the_first_start_up_counts_as_one_tick_short():
    def weight_after(short_steps):
        tuner = SteadyTuner(settings(startup=12))
        for step in range(20):
            tuner.record(10, 10, short=step in short_steps)
        return tuner.shortfall_weight

    assert weight_after(range(12)) == weight_after([0]) < weight_after([0, 12])


@pytest.mark.parametrize(("day", "caution"), [(5760, 1), (1440, 1), (288, 2), (144, 4), (24, 4)])
def test_a_target_of_too_few_shortfalls_to_tune_by_starts_at_a_higher_price(day, caution):
    def start(day):
        rules = settings(steps_per_day=day, target=Budget(24, day), shortfall=0.001)
        return SteadyTuner(rules).shortfall_weight

    assert start(day) / start(1440) == pytest.approx(caution, rel=0.01)


@pytest.mark.parametrize("startup", [1, 12, DAY, 60 * DAY])
def test_one_sample_never_leads_far_above_itself(startup):
    assert 2 <= Controller(settings(startup=startup)).rehearse(0, 2.0).replicas <= 10


def test_a_day_that_is_spent_holds_the_size_and_says_so_unless_it_is_far_too_large():
    controller = Controller(settings())
    for step in range(DAY):
        controller.rehearse(step, 5.0)
    controller.changes.replace(range(DAY - 45, DAY))
    assert controller.decide(Observation(DAY, 5, 19)).reason is Reason.BusyDay
    assert controller.decide(Observation(DAY + 1, 5, 50)).reason is Reason.DemandFell
    controller.changes.replace(range(DAY - 20, DAY))
    assert controller.decide(Observation(DAY + 2, 5, 19)).reason is Reason.DemandFell


def test_an_overspend_is_paid_back_and_then_forgotten():
    def price_after(extra, days):
        tuner = SteadyTuner(settings())
        for step, demand in enumerate(np.resize([5, 9.0], (5 + days) * DAY)):
            tuner.record_step(demand, 10, 10)
            pays_back = extra and 6 * DAY <= step < 7 * DAY
            for _ in range((step % 12 == 0 and not pays_back) + extra * (step == 5 * DAY)):
                tuner.record_change()
        return tuner.prices.change

    assert price_after(24, 1) > 1.5 * price_after(0, 1)
    assert price_after(24, 3) == pytest.approx(price_after(0, 3), rel=0.15)


@pytest.mark.parametrize(("swing_after", "is_forgotten"), [(1, True), (30, False)])
def test_what_a_storm_added_to_the_price_of_shortfall_goes_once_it_is_over(
    swing_after, is_forgotten
):
    tuner = SteadyTuner(settings(shortfall=0.001))
    first = tuner.shortfall_weight
    for step in range(7 * DAY):
        tuner.record(10 + 30 * (step % 2), 50, short=step % (DAY // 2) == 0)
    assert tuner.shortfall_weight > 4 * first
    for step in range(6 * DAY):
        tuner.record(10 + swing_after * (step % 2), 50, short=False)
    assert (tuner.shortfall_weight < 1.1 * first) == is_forgotten


@pytest.mark.parametrize("interval", [1, 15, 60])
def test_a_full_model_is_small_at_any_interval(interval):
    day = 86_400 // interval
    controller = Controller(settings(steps_per_day=day, target=Budget(24, day)))
    stride = 60 // interval
    for minute, demand in enumerate(wandering(1, 15 * 1440, typical=30)):
        controller.planner.history.add(minute * stride, demand)
    for step in range(15 * day, 15 * day + 90 * stride):
        controller.rehearse(step, 30.0 + step // stride % 7)
    assert controller.planner.model.lessons >= 3
    arrays = [one.value for one in fields_of(controller) if one.type is ARRAY]
    assert sum(one.nbytes for one in [*arrays, controller.planner.model.weights]) < 200 * 1024
    assert len(snapshot.save(controller)) * 4 / 3 < 128 * 1024  # it is stored in base64


def test_a_finer_interval_makes_much_the_same_choices():
    demand = wandering(2, 2 * 1440, typical=30)
    coarse = settings(max_replicas=200, steps_per_day=1440, target=Budget(24, 1440))
    fine = replace(coarse, steps_per_day=5760, target=Budget(24, 5760), startup=4)
    first, second = simulate(demand, coarse), simulate(np.repeat(demand, 4), fine)
    assert second.mean() == pytest.approx(first.mean(), rel=0.05)
    assert np.count_nonzero(np.diff(second)) <= 1.3 * np.count_nonzero(np.diff(first))


def test_compacting_a_controller_frees_its_weights_and_changes_no_decision():
    kept, compacted = (Controller(settings(steps_per_day=1440)) for _ in range(2))
    for step, demand in enumerate(wandering(2, 300, typical=30)):
        assert compacted.rehearse(step, demand) == kept.rehearse(step, demand)
        compacted.compact()
    held = [one for one in vars(compacted.planner.model).values() if isinstance(one, np.ndarray)]
    assert [one.dtype for one in held] == [np.int16]
    assert held[0].any()
