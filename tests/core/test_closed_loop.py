"""The core on readings that its own Ready pods have capped. A step is a minute."""

import copy
import math
import pickle
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from support import changes_in, settings, ticks_learned, wandering
from viru.decide import snapshot
from viru.decide.common.decision import Observation, Reason
from viru.decide.common.settings import Budget
from viru.decide.replicas.controller import Controller
from viru.decide.replicas.guards.cap import Cap
from viru.decide.replicas.lookout import is_urgent, look_offsets
from viru.replay.score import ready_after

MINUTES = {"steps_per_day": 1440, "target": Budget(24, 1440), "max_replicas": 500}


class Workload:
    """Pods that take `startup` steps to turn Ready, and report no more than `cap` each."""

    def __init__(self, size=6, cap=0.98, noise=0.0, **changed):
        self.controller = Controller(settings(**MINUTES | changed))
        self.sizes, self.reasons, self.cap = [size], [], cap
        self.unready, self.room, self.noise = 0, math.inf, noise
        self.late_readings = []
        """Each reading waits behind these, as it does for a scrape."""
        self._rng = np.random.default_rng(0)

    @property
    def ready(self):
        started = min(self.sizes[-max(self.controller.settings.startup, 1) :])
        return max(min(started, self.room) - self.unready, 0)

    def run(self, demand, steps=1, **more):
        """Return the sizes that it chose."""
        for value in np.broadcast_to(demand, np.shape(demand) or steps).tolist():
            most = self.ready * self.cap * (1 + self.noise * self._rng.uniform(-1, 1))
            self.late_readings.append(None if math.isnan(value) else min(value, most))
            reading = self.late_readings.pop(0)
            seen = Observation(len(self.sizes), reading, self.sizes[-1], ready=self.ready, **more)
            decision = self.controller.decide(seen)
            self.sizes.append(decision.replicas)
            self.reasons.append(decision.reason)
        return self.sizes[-(np.size(demand) if np.shape(demand) else steps) :]


def steady(level, steps=600):
    return level * np.exp(np.random.default_rng(1).normal(0, 0.01, steps))


def settled(level=5.3, **changed):
    workload = Workload(math.ceil(2 * level), **changed)
    workload.run(steady(level))
    return workload


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"startup": 3},
        {"startup": 0},
        {"algorithm": "H2Q"},
        {"cap": 1.0},
        {"cap": 1.0, "noise": 0.03},
        {"cap": 0.98, "noise": 0.01},
        {"limit": Budget(1, 1440)},
    ],
)
def test_case_27_a_surge_on_saturated_pods_is_met_within_ten_steps_and_not_overshot(kind):
    workload = settled(**kind)
    sizes = workload.run(steady(24, 45))
    assert sizes[9] >= 24
    assert 24 <= sizes[-1] <= 40
    assert Reason.Saturated in workload.reasons[-45:]


@pytest.mark.parametrize("lag", [1, 2])
def test_a_climb_does_not_end_on_a_reading_from_before_its_pods_were_ready(lag):
    workload = settled()
    workload.late_readings = [5.3] * lag
    sizes = workload.run(24, 20)
    climb = sizes[: np.argmax(np.array(sizes) > 24) + 1]
    assert climb == sorted(climb)
    assert min(sizes[len(climb) :]) >= 24
    assert sizes[-1] <= 40


@pytest.mark.parametrize("level", [13, 23.5])
def test_a_climb_does_not_come_down_so_far_that_it_must_begin_again(level):
    workload = settled(cap=1.0)
    sizes = workload.run(steady(level, 30))
    assert min(sizes[np.argmax(sizes) :]) >= 1.1 * level


def test_a_climb_is_undone_at_once_with_the_limit_spent():
    workload = settled(20, limit=Budget(1, 1440))
    before = workload.sizes[-1]
    sizes = workload.run(steady(1.1 * before, 6))
    assert (max(sizes), Reason.ClimbEnded in workload.reasons[-6:]) == (2 * before, True)
    assert 1.1 * before < sizes[-1] < 1.5 * before


@pytest.mark.parametrize("obstacle", [{"rolling_out": True}, {"partial": True}])
def test_a_climb_that_ends_while_nothing_may_be_lowered_is_undone_afterwards(obstacle):
    workload = settled(20, limit=Budget(1, 1440))
    before = workload.sizes[-1]
    assert workload.run(steady(1.1 * before, 10), **obstacle)[-1] >= 2 * before
    workload.controller = snapshot.restore(snapshot.save(workload.controller))
    assert 1.1 * before < workload.run(steady(1.1 * before, 2))[-1] < 1.5 * before
    assert changes_in(workload.run(steady(0.5 * before, 10))) == 0


@pytest.mark.parametrize(("gap", "doubles"), [(0, False), (10, True)])
def test_a_climb_that_begins_after_a_gap_skips_its_small_first_step(gap, doubles):
    workload = settled(20, cap=1.0, shortfall=0.01)
    size = workload.sizes[-1]
    workload.run(np.full(gap, np.nan))
    assert (decide_at_cap(workload, size) == 2 * size) == doubles


def test_a_cap_above_capacity_is_found_from_readings_that_follow_the_replicas():
    workload = settled(cap=1.3)
    assert workload.run(steady(60, 20))[-1] >= 60
    assert workload.controller.guards.saturation.detector.cap.load == pytest.approx(1.3)


def test_a_cap_below_capacity_does_not_drag_the_size_down():
    workload = Workload(100, cap=0.8)
    sizes = workload.run(steady(90, 300))
    assert np.mean(0.8 * np.array(sizes[60:]) >= 90) > 0.9


@pytest.mark.parametrize("lag", [0, 2])
@pytest.mark.parametrize("kind", [{}, {"target": None, "cost": 1.0}], ids=["target", "cost"])
@pytest.mark.parametrize(("cap", "noise"), [(0.8, 0.02), (0.8, 0.05), (0.5, 0.02)])
def test_a_noisy_cap_below_capacity_does_not_drag_the_size_down(cap, noise, kind, lag):
    workload = Workload(int(32 / cap), cap=cap, noise=noise, shortfall=0.01, **kind)
    workload.late_readings = [30.0] * lag
    served = cap * np.array(workload.run(steady(30, 360))[180:])
    assert 30 <= served.mean() <= 36
    assert workload.controller.guards.saturation.detector.cap.load == pytest.approx(cap, rel=0.05)


def test_pods_that_turn_slower_get_their_size_back_across_restarts():
    def sizes(*, restarts):
        workload = Workload(34, cap=1.0, noise=0.03, shortfall=0.01)
        workload.run(steady(30, 200))
        workload.cap = 0.75
        for demand in steady(30, 120):
            workload.run(demand)
            if restarts:
                workload.controller = snapshot.restore(snapshot.save(workload.controller))
        return workload.sizes

    plain = sizes(restarts=False)
    assert 39 <= np.mean(plain[-30:]) <= 50
    assert sizes(restarts=True) == plain


def after_cuts(sizes, loads, steps, *, startup=0, cap=1.0, advice=None):
    """Show a controller each size at its load, with noise. Return its cap and last decision."""
    controller = Controller(settings(**MINUTES | {"target": None, "cost": 0.01}))
    controller.guards.saturation.detector.cap.load = cap
    counts, readings = np.repeat(sizes, steps), np.repeat(np.multiply(sizes, loads), steps)
    ready = ready_after(counts, startup).tolist()
    noisy = readings * (1 + 0.015 * (-1) ** np.arange(len(readings)))
    for step, (reading, size) in enumerate(zip(noisy.tolist(), counts.tolist(), strict=True)):
        seen = Observation(step, reading, advice or size, ready=ready[step], actual=size)
        decision = controller.decide(seen)
    return controller.guards.saturation.detector.cap.load, decision


@pytest.mark.parametrize(("last_load", "is_paused"), [(0.7, True), (0.5, False)])
def test_quick_cuts_that_take_the_reading_with_them_pause_until_it_falls_alone(
    last_load, is_paused
):
    _, decision = after_cuts([80, 60, 45], [0.7, 0.7, last_load], [20, 2, 2])
    assert (decision.replicas == 45) == is_paused
    assert (decision.reason is Reason.FallUnproven) == is_paused


@pytest.mark.parametrize(("advice", "cap"), [(None, 0.7), (50, 1)], ids=["viru's", "an HPA's"])
def test_only_viru_s_own_cuts_show_a_cap_and_set_off_a_climb(advice, cap):
    found, decision = after_cuts([80, 60, 45], [0.7] * 3, 20, advice=advice)
    assert found == pytest.approx(cap, abs=0.01)
    assert (decision.replicas >= 88) == (advice is None)


@pytest.mark.parametrize(
    ("load_with_more", "changed", "cap"),
    [(0.7, {}, 0.7), (0.35, {}, 1), (0.35, {"startup": 4}, 1), (0.35, {"cap": 1.3}, 1.3)],
)
def test_a_cap_that_cuts_showed_stays_only_if_more_pods_raise_the_reading(
    load_with_more, changed, cap
):
    found, _ = after_cuts([80, 60, 45, 90], [0.7, 0.7, 0.7, load_with_more], 20, **changed)
    assert found == pytest.approx(cap, abs=0.01)


def test_cuts_that_raise_the_load_show_no_cap_though_demand_falls_between_them():
    found, _ = after_cuts(np.repeat([80, 72, 65, 58, 52], 2), [0.8, 0.72] * 5, 12)
    assert found == 1


@pytest.mark.parametrize("kind", [{}, {"target": None, "cost": 1.0}], ids=["target", "cost"])
@pytest.mark.parametrize("minutes", [70, 110])
def test_demand_that_falls_smoothly_and_comes_back_leaves_no_cap_behind(minutes, kind):
    shape = np.r_[[100] * 120, np.geomspace(100, 45, minutes), np.geomspace(45, 60, 30), [60] * 90]
    workload = Workload(110, cap=1.0, **kind)
    sizes = workload.run(shape * np.exp(np.random.default_rng(2).normal(0, 0.02, len(shape))))
    assert workload.controller.guards.saturation.detector.cap.load == 1
    assert np.mean(sizes[-30:]) < 72


def test_capped_readings_of_a_history_are_not_learned_as_demand():
    controller = Controller(settings(**MINUTES))
    for step, reading in enumerate([*steady(5, 100), *[9.8] * 300]):
        controller.rehearse_from(Observation(step, reading, 10, ready=10, is_history=True))
    assert (controller.maturity.samples, ticks_learned(controller)) == (100, 105)
    assert controller.last_replicas == 20


def test_a_query_that_has_exceeded_capacity_pays_nothing():
    def sizes(*, knows_ready):
        controller, chosen = snapshot.restore(saved), [workload.sizes[-1]]
        for step, demand in enumerate(wandering(3, 600).tolist(), len(workload.sizes)):
            ready = chosen[-1] if knows_ready else None
            chosen.append(
                controller.decide(Observation(step, demand, chosen[-1], ready=ready)).replicas
            )
        return chosen

    workload = Workload(cap=math.inf)
    workload.run(np.repeat([4.0, 12, 40, 12], 20))
    saved = snapshot.save(workload.controller)
    assert sizes(knows_ready=True) == sizes(knows_ready=False)


def test_one_glitch_above_the_cap_does_not_switch_the_guard_off():
    workload = settled()
    workload.cap = math.inf
    workload.run(53, 2)
    workload.cap = 0.98
    workload.run(steady(5.3, 300))
    assert workload.run(steady(100, 10))[-1] >= 100


@pytest.mark.parametrize("kind", [{}, {"startup": 0}])
@pytest.mark.parametrize("level", [1.0, 5.9, 20.0])
def test_constant_demand_just_under_capacity_is_probed_once(level, kind):
    workload = Workload(math.ceil(level), cap=1.0, **kind)
    assert changes_in(workload.run(level, 600)[60:]) <= 2
    assert workload.sizes[-1] <= 1.2 * level + 1


def test_demand_that_goes_flat_near_capacity_is_probed_once():
    workload = settled(12.3, cap=1.0)
    workload.run(np.geomspace(12.3, 12.99, 3))
    assert changes_in(workload.run(12.3, 1500)) <= 5


def test_throttling_starts_a_climb_below_capacity_but_not_on_pods_that_are_mostly_idle():
    workload = settled(10, cap=math.inf)
    assert workload.run(8, 2, saturated=True)[-1] > workload.sizes[-3]
    assert max(workload.run(8, 200, saturated=True)) <= 32


@pytest.mark.parametrize(("cap", "noise"), [(0.96, 0.02), (0.97, 0.03), (1.0, 0.05)])
def test_a_noisy_cap_holds_no_surge_back_for_long(cap, noise):
    sizes = settled(cap=cap, noise=noise).run(steady(24, 200))
    assert min(sizes[25:]) >= 24


def test_relearning_in_the_midst_of_a_climb_does_not_start_it_afresh():
    workload = settled(max_replicas=10_000)
    before, earlier = workload.run(math.inf, 30)[-1], workload.controller
    workload.controller = earlier.with_settings(replace(earlier.settings, startup=2))
    workload.controller.continue_from(earlier)
    assert workload.run(math.inf, 30)[-1] <= 1.5 * before + 1


def test_a_few_pods_that_stay_unready_cause_no_oscillation():
    workload = settled(100)
    workload.unready = 4
    assert changes_in(workload.run(steady(100, 240))) <= 12


def test_pods_that_are_lost_a_few_at_a_time_add_up_to_an_outage():
    workload = settled(100, cap=math.inf)
    before = workload.sizes[-1]
    for workload.unready in range(3, 60, 3):
        workload.run(100 - workload.unready)
    assert min(workload.sizes[-18:]) >= 0.97 * before
    assert workload.controller.is_in_incident


def test_a_new_policy_lowers_nothing_while_no_pod_is_ready():
    workload = Workload(11, target=None, cost=1.0)
    workload.unready = 11
    assert set(workload.run(10, 100)) == {11}


def test_case_28_while_pods_that_were_ready_are_not_nothing_is_lowered_or_learned():
    workload = settled(10.5)
    before, learned = workload.sizes[-1], ticks_learned(workload.controller)
    workload.room = before - 8  # and no new pod starts
    sizes = workload.run(steady(10.5, 300))
    assert set(sizes) == {before + 8}
    assert ticks_learned(workload.controller) == learned
    workload.room = math.inf
    assert workload.run(steady(10.5, 30))[-1] <= before + 1


@pytest.mark.parametrize("fills_the_gap", [False, True])
def test_case_28_holds_after_a_restart_from_a_checkpoint_of_a_smaller_size(fills_the_gap):
    workload = settled()
    saved, first = snapshot.save(workload.controller), len(workload.sizes)
    size = workload.run(steady(20, 60))[-1]
    workload.controller, workload.unready = snapshot.restore(saved), 12
    for step in range(first, len(workload.sizes)) if fills_the_gap else ():
        workload.controller.rehearse_from(Observation(step, 20, 0, is_history=True))
    assert min(workload.run(6, 40)) == size
    workload.unready = 0
    assert workload.run(6, 120)[-1] < size


def test_a_new_policy_lowers_nothing_while_the_ready_pods_look_saturated():
    workload = Workload(12, target=None, cost=1.0)
    workload.unready = 8
    assert min(workload.run(10, 20)) == 12


def test_the_last_reading_of_an_outage_lowers_nothing_though_the_pods_are_back():
    workload = Workload(6, target=None, cost=1.0)
    workload.run(math.nan)
    workload.unready = 4
    workload.run(math.nan)
    workload.unready = 0
    assert workload.run(1.96) == [6]


@pytest.mark.parametrize(("shortfall", "doubles"), [(0.001, True), (0.01, False)])
def test_under_a_strict_target_even_a_small_rise_to_the_cap_doubles(shortfall, doubles):
    workload = settled(20, cap=1.0, shortfall=shortfall)
    size = workload.sizes[-1]
    assert (decide_at_cap(workload, size) == 2 * size) == doubles


def test_false_alarms_end_the_doubling_until_they_have_faded():
    workload = settled(20, cap=1.0, shortfall=0.001)
    for _ in range(8):
        workload.run([math.inf, *steady(20, 30)])
    size = workload.sizes[-1]
    assert decide_at_cap(copy.deepcopy(workload), size) < 1.5 * size
    size = workload.run(steady(20, 1500))[-1]
    assert decide_at_cap(workload, size) == 2 * size


@pytest.mark.parametrize(
    ("shortfall", "last_load", "doubles"),
    [(0.001, 0.95, True), (0.001, 0.979, False), (0.01, 0.95, False)],
)
def test_under_a_strict_target_a_steep_rise_to_a_cap_never_met_doubles(
    shortfall, last_load, doubles
):
    workload = settled(20, shortfall=shortfall, min_replicas=30)
    workload.controller.guards.saturation.detector.last_reading = last_load * 30
    assert (workload.run(math.inf) == [60]) == doubles


def test_a_look_at_the_scrape_that_the_last_pass_read_is_no_sign_of_a_cap():
    workload = settled(20, shortfall=0.001, min_replicas=30, startup=3)
    workload.controller.guards.saturation.detector.last_reading = 29
    size = workload.run(29.1)[0]
    assert not is_urgent(workload.controller, Observation(601, 29.1, size, ready=30))


def test_a_false_alarm_is_over_in_ten_minutes_however_slowly_pods_start():
    workload = settled(20, shortfall=0.001, min_replicas=30, startup=120)
    assert workload.run(math.inf)[0] >= 2 * 29
    sizes = workload.run(20, 11)
    assert min(sizes[:10]) >= 2 * 29 > sizes[10]


def test_under_a_strict_target_a_climb_to_a_modest_rise_ends_with_room_to_spare():
    workload = settled(20, shortfall=0.001)
    demand = 1.25 * workload.sizes[-1]
    assert min(workload.run(demand, 25)) >= 1.15 * demand
    assert Reason.ClimbEnded in workload.reasons[-25:]


def decide_at_cap(workload, size):
    """Return the size chosen once demand reaches the cap by less than a leap."""
    workload.controller.guards.saturation.detector.last_reading = 0.98 * size
    return workload.run(math.inf)[0]


@pytest.mark.parametrize(
    ("cap", "load", "unready", "expected"),
    [
        (1.0, 0.9, 0, False),
        (1.0, 1.0, 0, True),
        (1.0, 1.0, 7, True),
        (1.0, 0.5, 7, False),
        (1.0, None, 0, False),
        (math.inf, 1.15, 0, False),
        (math.inf, 1.3, 0, True),
    ],
)
def test_a_look_calls_for_a_pass_only_in_a_surge_and_changes_nothing(cap, load, unready, expected):
    workload = settled(20, cap=cap, shortfall=0.001)
    size, step, guards = workload.sizes[-1], len(workload.sizes), workload.controller.guards
    before, ready = pickle.dumps(guards), size - unready
    seen = Observation(step, load and load * ready, size, ready=ready)
    assert is_urgent(workload.controller, seen) == expected
    assert pickle.dumps(guards) == before


def test_in_a_climb_a_look_calls_for_a_pass_once_the_new_pods_are_saturated_too():
    workload = settled(20, cap=1.0, startup=3)
    ready, size = workload.ready, workload.run(math.inf)[0]
    looks = [Observation(len(workload.sizes), count, size, ready=count) for count in (ready, size)]
    assert [is_urgent(workload.controller, seen) for seen in looks] == [False, True]


@pytest.mark.parametrize(
    ("interval", "offsets"), [(29, []), (30, [15]), (60, [15, 30, 45]), (300, [75, 150, 225])]
)
def test_there_are_at_most_three_looks_and_at_least_15_s_apart(interval, offsets):
    assert look_offsets(interval) == offsets


def eager(**changed):
    """Changes are so cheap that nothing but a guard keeps the plan from following demand down."""
    workload = Workload(3, target=None, cost=0.1, shortfall=0.3, **changed)
    workload.run(steady(2.5, 60))
    return workload.controller, len(workload.sizes)


@pytest.mark.parametrize(
    ("reading", "sizes_kept"), [(0.98 * 8, 3), (0.98 * 3, 3), (2.5, 1)], ids=["8", "3", "uncapped"]
)
def test_a_reading_that_fewer_pods_may_have_capped_lowers_nothing_until_a_scrape(
    reading, sizes_kept
):
    controller, step = eager()
    seen = [Observation(step, 2.5, 12, ready=3, partial=True)]
    seen += [Observation(step + later, reading, 12, ready=12) for later in (1, 2, 3)]
    sizes = [controller.decide(one).replicas for one in seen]
    assert sizes.count(12) == sizes_kept
    assert sizes[-1] < 12


@pytest.mark.parametrize(("reading", "is_kept"), [(0.98 * 3, True), (4, False)])
def test_at_a_long_interval_only_the_old_cap_itself_is_doubted(reading, is_kept):
    controller, step = eager(steps_per_day=288)
    controller.decide(Observation(step, 2.5, 12, ready=3, partial=True))
    decision = controller.decide(Observation(step + 1, reading, 12, ready=12))
    assert (decision.replicas == 12) == is_kept


@pytest.mark.parametrize("fills_the_gap", [False, True])
def test_a_takeover_in_mid_climb_lowers_nothing_on_the_old_pods_reading(fills_the_gap):
    controller, step = eager()
    if fills_the_gap:
        controller.rehearse_from(Observation(step, 2.94, 0, is_history=True))
    decisions = [controller.decide(Observation(step + n, 2.94, 6, ready=6)) for n in (1, 2, 3)]
    assert [one.reason for one in decisions[:2]] == [Reason.PodsJustReady] * 2
    assert [one.replicas < 6 for one in decisions] == [False, False, True]


def test_a_scale_down_that_the_ready_count_never_showed_may_have_capped_the_next_reading():
    controller = Controller(settings(**MINUTES | {"target": None, "cost": 0.01}))
    for step in range(20):
        controller.decide(Observation(step, 2.5, 12, ready=12))
    assert controller.decide(Observation(20, 9.15, 3, ready=12)).replicas >= 10
    assert controller.decide(Observation(21, 2.94, 30, ready=30)).replicas == 30


@pytest.mark.parametrize("kind", [{}, {"startup": 0}, {"algorithm": "H2Q"}])
def test_headroom_is_kept_above_demand_and_absorbs_a_surge_of_its_size(kind):
    plain, roomy = settled(20, **kind), settled(20, headroom=0.4, **kind)
    assert min(roomy.sizes[-300:]) >= 1.4 * 19.5
    assert np.mean(roomy.sizes[-300:]) <= 1.5 * np.mean(plain.sizes[-300:])
    assert roomy.run(27, 3)[0] >= 1.4 * 27
    assert Reason.Saturated not in roomy.reasons
    assert snapshot.restore(snapshot.save(roomy.controller)).settings.headroom == 0.4
    assert snapshot.carry_over(plain.controller, roomy.controller.settings) is None


def test_lost_pods_are_not_replaced_while_the_rest_can_serve_demand():
    workload = settled(20)
    before, workload.unready = workload.sizes[-1], 4
    assert set(workload.run(5, 200)) == {before}
    assert workload.reasons[-1] is Reason.PodsUnready


def test_one_unready_pod_of_many_is_no_outage():
    workload = settled(100)
    workload.unready = 1
    assert workload.run(steady(50, 120))[-1] < 70


def test_replacements_that_never_start_do_not_hold_the_size_once_the_lost_pods_are_back():
    workload = settled(10.5)
    before = workload.sizes[-1]
    workload.room = 4
    workload.run(steady(10.5, 10))
    workload.room = before
    sizes = workload.run(steady(10.5, 120))
    assert sizes[50] >= 2 * before - 4 > before + 1 >= sizes[-1]


def test_case_13_a_climb_whose_pods_never_start_stops_at_twice_the_ready_ones():
    workload = settled()
    workload.room = workload.sizes[-1]
    assert max(workload.run(50, 600)) == 2 * workload.room


@pytest.mark.parametrize(
    ("cap", "noise"), [(0.98, 0), (1.0, 0), (1.3, 0), (1.0, 0.06), (0.98, 0.035)]
)
def test_pods_that_are_busy_whatever_the_demand_cause_no_runaway(cap, noise):
    workload = settled(cap=cap, noise=noise, max_replicas=10_000)
    sizes = workload.run(math.inf, 240)
    assert changes_in(sizes[60:]) <= 3
    assert sizes[-1] < 1500
    assert workload.reasons[-1] is Reason.MorePodsDoNotHelp


def test_a_true_surge_past_the_fast_climb_is_still_met():
    assert settled().run(steady(100, 30))[-1] >= 100


@pytest.mark.parametrize(("answers", "of"), [(2, 5), (3, 6), (9, 10)])
def test_case_30_flapping_data_gives_one_move_to_the_fallback_and_one_back(answers, of):
    workload = settled(5, fallback=20)
    flapping = np.where(np.arange(360) % of >= of - answers, steady(5, 360), np.nan)
    assert set(workload.run(flapping)) == {20}
    after = workload.run(steady(5, 40))
    assert (after[0], changes_in(after), after[-1] < 8) == (20, 1, True)


def test_data_that_fails_again_and_again_is_given_ever_longer_to_prove_steady():
    workload = settled(5, fallback=20)
    sizes = workload.run(np.where(np.arange(720) % 45 == 0, np.nan, steady(5, 720)))
    assert changes_in(sizes) <= 4


def test_saving_and_restoring_in_the_midst_of_incidents_changes_no_decision():
    def sizes(*, restarts):
        workload = Workload(fallback=9)
        for step, demand in enumerate(np.repeat([5, 24, np.nan, 20, 20, 5], 12).tolist()):
            workload.unready = 15 * (48 <= step < 55)
            workload.run(demand)
            if restarts:
                workload.controller = snapshot.restore(snapshot.save(workload.controller))
        return workload.sizes

    assert sizes(restarts=True) == sizes(restarts=False)


@pytest.mark.parametrize("level", [7.9, 15.3, 15.8])
def test_flat_demand_sets_off_one_false_alarm_and_not_one_every_few_hours(level):
    demand = level * np.exp(np.random.default_rng(0).normal(0, 0.002, 3 * 1440))
    workload = Workload(math.ceil(level), cap=math.inf, shortfall=0.001, startup=1)
    for step, value in enumerate(demand[:-1440].tolist()):  # a history without the Ready counts
        workload.controller.rehearse(step + 1, value)
    workload.sizes *= len(demand) - 1439
    sizes = workload.run(demand[-1440:])
    assert changes_in(sizes) <= 2
    assert sizes[-1] == math.ceil(level) + 1


@pytest.mark.parametrize("fall", [0.03, 0.04, 0.05])
def test_a_size_that_follows_a_ramp_finds_no_cap_in_it(fall):
    cap, ready = Cap(settings(**MINUTES)), 40
    for step in range(60):
        reading = 34 * (1 - fall) ** step
        cap.observe(reading, ready, ready, has_jumped=False)
        if reading < 0.83 * ready:
            ready = math.ceil(reading / 0.92)
        assert cap.load == 1


def near_the_cap(then, *, late=0):
    """Return what the tuner is told, if six steps at a load of 0.97 end with more pods."""
    controller = settled(35).controller
    told = controller.tuner.record_past_shortfall = mock.Mock()
    readings = [(38.8, 40)] * 6 + [(38.8, 50)] * late + [(then, 50)]
    for step, (reading, ready) in enumerate(readings, controller.last_step + 1):
        controller.requests = []
        controller.guards.saturation.detector.cap.highest = 0.995
        controller.decide(Observation(step, reading, ready, ready=ready))
    return [call.args[0] for call in told.call_args_list]


@pytest.mark.parametrize("late", [0, 2])
def test_steps_near_the_cap_count_as_short_once_more_pods_show_more_demand(late):
    assert near_the_cap(then=43, late=late) == [6]
    assert near_the_cap(then=39, late=late) == []


def test_demand_that_rises_well_after_more_pods_came_was_not_hidden():
    assert near_the_cap(then=43, late=3) == []


@pytest.mark.parametrize(("earlier", "is_free"), [(0, True), (3, False)])
def test_a_false_alarm_is_no_step_short_unless_there_are_many(earlier, is_free):
    controller = settled(35, shortfall=0.001).controller
    controller.guards.saturation.false_alarms = earlier
    before, size = controller.tuner.shortfall_weight, controller.last_replicas
    controller.guards.saturation.detector.cap.highest = 0.95
    decision = controller.decide(
        Observation(controller.last_step + 1, 0.97 * size, size, ready=size)
    )
    assert decision.reason is Reason.Saturated
    assert (controller.tuner.shortfall_weight <= before) == is_free


@pytest.mark.parametrize("seed", [0, 1])
def test_a_noisy_cap_does_not_hide_most_of_the_shortfall(seed):
    rng, minute = np.random.default_rng(seed), np.arange(8 * 1440)
    demand = (35 + 5 * np.sin(minute / 229)) * np.exp(rng.normal(0, 0.01, len(minute)))
    workload = Workload(45, noise=0.02, shortfall=0.01)
    workload.run(demand)
    is_short = np.array(workload.sizes[:-1]) < demand
    assert is_short[4 * 1440 :].mean() < 0.02


@pytest.mark.parametrize("roughness", [0.1, 0.5])
def test_a_noisy_cap_does_not_hide_bursts_that_are_over_in_a_step(roughness):
    demand = 30 * np.random.default_rng(0).lognormal(0, roughness, 6 * 1440)
    workload = Workload(60, noise=0.01, shortfall=0.01)
    workload.run(demand)
    is_short = np.array(workload.sizes[:-1]) < demand
    assert is_short[2 * 1440 :].mean() <= 0.011


@pytest.mark.parametrize(("ready", "load", "is_capped"), [(90, 0.965, True), (50, 1.6, False)])
def test_rough_demand_is_judged_by_the_pods_that_are_ready(ready, load, is_capped):
    detector = settled(80).controller.guards.saturation.detector
    detector.usual_move, detector.cap.highest = 0.18, 0.99
    for reading in [0.85 * ready] * 8 + [load * ready]:
        seen = Observation(0, reading, 100, ready=ready)
        signs = detector.read(seen, reading, ready, is_climbing=False, is_wary=False)
    assert detector._stops_rough_demand(load, signs.move, 100) == is_capped


@pytest.mark.parametrize(("readings", "is_probed"), [([30.3], False), ([30.3, 30.6, 30.5], True)])
def test_a_reading_that_a_climb_proved_hides_no_noisy_cap_around_it(readings, is_probed):
    detector = settled(30).controller.guards.saturation.detector
    detector.proven_reading, detector.cap.highest = 30.3, 0.997

    def is_suspect(reading):
        seen = Observation(0, reading, 31, ready=31)
        return detector.read(seen, reading, 31, is_climbing=False, is_wary=False).is_suspect

    assert any(is_suspect(one) for one in readings * 12) == is_probed
