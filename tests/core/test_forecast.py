"""The history, and the network that reads it."""

import numpy as np
import pytest

from support import DAY, settings, wandering
from viru.decide.forecast import mixture, network
from viru.decide.forecast.features import examples
from viru.decide.forecast.history import MISSING, PARTS, History, demand_at, strongest_period
from viru.decide.forecast.model import Model
from viru.decide.forecast.pretrained import pretrained
from viru.decide.plan.planner import Planner


def history_of(demand, steps_per_day=1440, tick=1):
    history = History(steps_per_day, tick)
    for step, value in enumerate(demand):
        if not np.isnan(value):
            history.add(step, value)
    return history


def latest(history, count):
    levels = history.levels[-count:]
    return [None if one == MISSING else round(demand_at(one / PARTS), 1) for one in levels]


def test_a_tick_holds_the_highest_of_its_steps_and_an_open_one_shows_at_once():
    assert latest(history_of([1, 5, 2, 3, 0, 0], 4320, 3), 2) == [5, 3]
    assert latest(history_of([1, 5, 2, 3, 0, 0, 9], 4320, 3), 2) == [5, 9]
    assert latest(history_of([1, 5, 2, 3, 0, 0, 1, 1, 1], 4320, 3), 3) == [5, 3, 1]


def test_a_short_gap_is_bridged_and_a_long_one_stays_unknown():
    assert latest(history_of([3, np.nan, 15]), 3) == [3, 7, 15]
    assert latest(history_of([3, *[np.nan] * 4, 15]), 6) == [3, None, None, None, None, 15]


@pytest.mark.parametrize("period", [7, 45, 360])
def test_any_period_is_found_under_noise_and_a_trend(period):
    demand = wandering(period, 3 * 1440) + 8 * (np.arange(3 * 1440) % period < 3 + period / 20)
    assert strongest_period(history_of(demand).levels, 1440) % period == 0


def test_a_past_moment_is_described_without_what_came_after_it():
    demand, windows = wandering(0, 3000), np.array([[[1, 5], [2, 60]]])
    seen = []
    for future in (demand[2500:], 3 * demand[2500:]):
        levels = history_of(np.r_[demand[:2500], future]).levels
        seen.append(
            examples(levels, np.array([len(levels) - 501]), 1440.0, np.array([60]), windows)
        )
    assert (seen[0][0] == seen[1][0]).all()
    assert (seen[0][1] < seen[1][1]).all()


def test_the_gradient_is_that_of_the_network():
    rng, widths = np.random.default_rng(0), (8, 12, 8, 4)
    weights = rng.normal(0, 0.5, network.weight_count(widths)).astype(np.float32)
    inputs, slopes = (rng.normal(size=(5, width)).astype(np.float32) for width in (8, 4))
    lower, upper, _ = network.forward(weights, widths, inputs)
    gradient = network.backward(weights, widths, (inputs, lower, upper), slopes)
    for nudge in rng.normal(0, 1e-4, (5, len(weights))).astype(np.float32):
        up, down = (network.forward(weights + one, widths, inputs)[2] for one in (nudge, -nudge))
        assert ((up - down) * slopes).sum() / 2 == pytest.approx(gradient @ nudge, abs=2e-5)


@pytest.mark.parametrize("seed", range(2))
def test_the_chances_that_it_gives_come_true(seed):
    demand, planner = wandering(seed, 8 * DAY, typical=40), Planner(settings(max_replicas=500))
    expected, happened = np.zeros(2), np.zeros(2)
    for step, value in enumerate(demand[:-1]):
        planner.observe(step, value)
        outlook = planner.outlook()
        for i, chance in enumerate((0.3, 0.05)):
            place = np.argmin(np.abs(outlook.outgrown[1] - chance))
            expected[i] += outlook.outgrown[1, place]
            happened[i] += demand[step + 1] > outlook.sizes[place]
    assert happened == pytest.approx(expected, rel=0.3)


def test_it_learns_a_shape_that_it_was_not_trained_on():
    rng, demand = np.random.default_rng(0), [10.0]
    for _ in range(10 * DAY):  # a chaotic map: no period, but each value follows from the last
        share = (demand[-1] - 5) / 30
        demand.append(
            5 + 30 * np.clip(3.9 * share * (1 - share) + rng.normal(0, 0.003), 0.01, 0.99)
        )
    planner = Planner(settings())
    for step, value in enumerate(demand[: 9 * DAY]):
        planner.observe(step, value)
    levels = history_of(demand, DAY).levels
    moments, windows = len(levels) - np.arange(2, DAY), np.ones((DAY - 2, 1, 2), int)
    rows, outcomes = examples(levels, moments, float(DAY), np.full(DAY - 2, 60), windows)
    before, after = (
        mixture.loss(rows, network.forward(weights, mixture.WIDTHS, rows)[2], outcomes)[0]
        for weights in (pretrained().forecast, planner.model.weights)
    )
    assert after < before - 0.3


def test_what_was_learned_beside_other_pretrained_weights_is_dropped():
    model = Model()
    model.learned = np.full(len(model.weights), 7, np.int16)
    model.version = pretrained().version
    assert (model.learned == 7).all()
    model.version = pretrained().version + 1
    assert (model.weights == pretrained().forecast).all()
