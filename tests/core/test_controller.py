import numpy as np
import pytest

import viru
from support import wandering
from viru.decide import snapshot
from viru.decide.controller import Controller
from viru.decide.decision import Decision, Observation, Reason
from viru.decide.ladder import MAX_LEVELS, Ladder
from viru.decide.ledger import Ledger, within_target
from viru.decide.settings import ChangeCost, ChangeTarget, Settings
from viru.replay.scenario import simulate

DAY = 288
DAILY = ChangeTarget(24, DAY)


def settings(fewest=1, most=60, changes=DAILY):
    return Settings(fewest, most, changes, DAY)


def trained(*, fewest=1):
    controller = Controller(settings(fewest))
    for step, demand in enumerate(wandering(0, 300)):
        controller.rehearse(step, demand)
    return controller


def changes_in(allocations):
    return np.count_nonzero(np.diff(allocations))


@pytest.mark.parametrize("seed", range(12))
def test_allocation_covers_demand_within_the_bounds(seed):
    rng = np.random.default_rng(seed)
    fewest, most = int(rng.integers(0, 4)), int(rng.choice([4, 30, 500, 10_000]))
    demand = wandering(seed, 200, typical=most / 4) * rng.choice(
        [0, 1, 9], 200, p=[0.05, 0.9, 0.05]
    )
    changes = [DAILY, ChangeCost(0), ChangeCost(1e7)][seed % 3]

    allocations = simulate(demand, settings(fewest, most, changes))

    assert (allocations >= np.clip(demand, fewest, most)).all()
    assert allocations.max() <= most


@pytest.mark.parametrize("seed", range(3))
def test_no_decision_depends_on_a_later_sample(seed):
    demand = wandering(seed, 600)
    other_future = np.concatenate([demand[:400], np.full(200, 55.0)])
    assert (simulate(demand, settings())[:400] == simulate(other_future, settings())[:400]).all()


@pytest.mark.parametrize("changes", [DAILY, ChangeCost(20)])
def test_saving_and_restoring_changes_no_later_decision(changes):
    demand = wandering(3, 400)
    demand[100:110] = np.nan
    controller, decisions = Controller(settings(changes=changes)), []
    for step, value in enumerate(demand):
        controller = snapshot.restore(snapshot.save(controller))
        decisions.append(controller.rehearse(step, value).replicas)
    assert decisions == simulate(demand, settings(changes=changes)).tolist()


def test_a_snapshot_in_an_unknown_format_is_refused():
    with pytest.raises(ValueError, match="format"):
        snapshot.restore(snapshot.save(trained()).replace('"format":1', '"format":99'))


@pytest.mark.parametrize(("typical", "most"), [(5, 20), (25, 120), (2000, 10_000)])
@pytest.mark.parametrize("count", [12, 36])
def test_the_rate_of_changes_meets_its_target_at_any_size(typical, most, count):
    days = 12
    demand = wandering(1, days * DAY, typical)
    allocations = simulate(demand, settings(most=most, changes=ChangeTarget(count, DAY)))
    assert changes_in(allocations[2 * DAY :]) / (days - 2) == pytest.approx(count, rel=0.1)


def test_a_flat_month_does_not_wind_the_price_down():
    demand = np.concatenate([np.full(30 * DAY, 12.0), wandering(2, 4 * DAY)])
    assert changes_in(simulate(demand, settings())[-3 * DAY :]) <= 3 * 24 * 1.25


def test_demand_that_alternates_faster_than_the_target_settles_high():
    demand = np.tile([4.0, 4, 4, 9, 9, 9], 4 * DAY // 6)
    last_days = simulate(demand, settings(changes=ChangeTarget(12, DAY)))[-2 * DAY :]
    assert changes_in(last_days) <= 2 * 12 * 1.1
    assert np.median(last_days) == 9


def test_with_a_fixed_cost_it_learns_the_optimum_of_the_true_chain():
    rng, size, cost = np.random.default_rng(4), 8, 12
    chain = 0.7 * np.eye(size) + 0.15 * (np.eye(size, k=1) + np.eye(size, k=-1))
    chain += np.diag(1 - chain.sum(axis=1))
    levels = [0]
    for draw in rng.random(20_000):
        levels.append(int(np.searchsorted(chain[levels[-1]].cumsum(), draw)))
    action, best = viru.solve(chain, np.arange(1, size + 1), cost).action, [0]
    for level in levels:
        best.append(action[best[-1], level])

    learned = simulate(np.array(levels) + 1.0, settings(most=size, changes=ChangeCost(cost)))

    optimum = sum(best[1:]) + len(levels) + cost * changes_in(best)
    assert learned.sum() + cost * changes_in(learned) == pytest.approx(optimum, rel=0.01)


def test_free_changes_follow_demand_exactly():
    demand = wandering(5, 300)
    assert (simulate(demand, settings(changes=ChangeCost(0))) == np.ceil(demand)).all()


def test_the_first_sample_and_a_level_never_seen_get_modest_headroom():
    assert 10 <= Controller(settings()).decide(Observation(0, 10, 1)).replicas <= 15
    assert 50 <= trained().decide(Observation(300, 49.5, 12)).replicas <= 60


@pytest.mark.parametrize("demand", [None, np.nan, np.inf, -1])
def test_unusable_demand_holds_the_size_and_teaches_nothing(demand):
    controller = trained()
    controller.decide(Observation(300, None, 37))
    counts, price = controller.model.counts.copy(), controller.price
    for step in range(301, 400):
        assert controller.decide(Observation(step, demand, 37)) == Decision(
            37, Reason.DemandUnknown
        )
    assert controller.price == price
    controller.decide(Observation(400, 12, 37))
    assert (controller.model.counts == counts).all()


def test_missed_steps_are_not_learned_as_a_transition():
    controller = trained()
    counts = controller.model.counts.copy()
    controller.decide(Observation(500, 50, 12))
    assert (controller.model.counts == counts).all()


@pytest.mark.parametrize(
    ("fewest", "seen", "expected"),
    [
        (1, Observation(300, 3, 40, partial=True), Decision(40, Reason.DemandPartial)),
        (1, Observation(300, 45, 40, partial=True), Decision(45, Reason.DemandRose)),
        (5, Observation(300, None, 2), Decision(5, Reason.OutOfBounds)),
        (1, Observation(300, None, 90), Decision(60, Reason.OutOfBounds)),
        (1, Observation(300, 1e300, 12), Decision(60, Reason.AtMaximum)),
        (2, Observation(300, 12, 0), Decision(0, Reason.ScaledToZero)),
        (0, Observation(300, None, 0), Decision(1, Reason.Woken)),
    ],
)
def test_guards(fewest, seen, expected):
    assert trained(fewest=fewest).decide(seen) == expected


def test_a_change_that_was_never_applied_does_not_raise_the_price():
    controller = Controller(settings())
    controller.decide(Observation(0, 10, 2))
    price = controller.price
    for step in range(1, 50):
        assert controller.decide(Observation(step, 10, 2)).replicas >= 10
    assert controller.price <= price


@pytest.mark.parametrize(
    ("fewest", "most"), [(1, 1), (0, 127), (0, 128), (1, 10_000), (9000, 10_000)]
)
def test_the_ladder_spans_the_bounds_in_a_table_of_fixed_size(fewest, most):
    rungs = np.array(Ladder(fewest, most).rungs)
    assert (rungs[0], rungs[-1], len(rungs)) == (fewest, most, min(most - fewest + 1, MAX_LEVELS))
    assert (np.diff(rungs) >= 1).all()
    assert (np.diff(rungs) <= np.maximum(1, 0.09 * rungs[:-1])).all()


def test_the_ledger_forgets_what_is_over_a_week_old():
    ledger = Ledger()
    for step in range(10 * DAY):
        early = step < 2 * DAY
        ledger.record(step / DAY, 1 / DAY, changed=early or step % 24 == 0, short=early)
    assert (ledger.changes, ledger.shortfall) == (pytest.approx(7 * 12, abs=1), 0)
    assert ledger.days == pytest.approx(7, abs=0.05)


@pytest.mark.parametrize(
    ("changes", "steps", "met"), [(26, 1, True), (27, 1, False), (52, 576, True), (53, 576, False)]
)
def test_a_target_is_met_up_to_a_tenth_over(changes, steps, met):
    assert within_target(changes, steps, DAILY) == met
