"""The results as figures, numbered as the paper numbers them. This needs matplotlib."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viru.decide.arrays import Ints
from viru.papers.drawing import new_figure, with_legend
from viru.papers.viru import convergence, online
from viru.papers.viru.on_traces import SHOWN_CHANGE_COST, Outcome, UserStudy
from viru.papers.viru.results import RATE_POLICIES, Results
from viru.papers.viru.tables import short

_GREY, _BLUE = "0.78", "tab:blue"
_LABELLED_CHANGE_COSTS, _OFFLINE_POINTS = (20, 100, 500), 60


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Return each figure, with a name for its file."""
    yield "01-demand", _demand(results.featured)
    yield "02-convergence", _convergence(results)
    yield "03-allocation", _allocation(results.featured)
    yield "04-changes-against-cost", _changes_against_cost(results)
    yield "05-online-against-offline", _online_against_offline(results)
    yield "06-07-rate", _rate(results.featured)
    yield "08-11-policies", _policies(results.featured)
    yield "sweep-time", _sweep_time(results)


def _demand(study: UserStudy) -> Figure:
    figure, (axes,) = new_figure(f"Requested memory of user {short(study.user)}", "second", "level")
    axes.axvspan(study.active.start, study.active.stop, color=_GREY, label="active period")
    axes.plot(study.demand, drawstyle="steps-post", linewidth=0.8, label="demand")
    return with_legend(figure)


def _convergence(results: Results) -> Figure:
    title = f"Distance to the best policy, mean of {convergence.CHAINS} random chains"
    figure, (axes,) = new_figure(title, "step", f"wrong actions, of {convergence.LEVELS**2}")
    for learner, distance in results.convergence.items():
        axes.plot(np.arange(len(distance)) + 1, distance, label=learner)
    axes.set_ylim(bottom=0)
    return with_legend(figure)


def _allocation(study: UserStudy) -> Figure:
    figure, (axes,) = new_figure(f"Allocation for user {short(study.user)}", "second", "level")
    run = online.viru(study.demand, SHOWN_CHANGE_COST)
    _draw_run(axes, study, f"VIRU at λ = {SHOWN_CHANGE_COST}", run)
    return with_legend(figure)


def _changes_against_cost(results: Results) -> Figure:
    title = f"Changes over the whole trace of user {short(results.featured.user)}"
    figure, (axes,) = new_figure(title, "change cost λ", "changes")
    curve = results.cost_curve
    axes.plot([p.change_cost for p in curve], [p.whole_trace.changes for p in curve], marker="o")
    axes.set_ylim(bottom=0)
    return figure


def _online_against_offline(results: Results) -> Figure:
    study, curve = results.featured, results.cost_curve
    title = f"Online against offline, in the active period of user {short(study.user)}"
    figure, (axes,) = new_figure(title, "changes", "total cost")
    points = {p.change_cost: (p.active_period.changes, p.active_period.cost) for p in curve}
    (fewest, _), (most, _) = min(points.values()), max(points.values())
    budgets = np.unique(np.linspace(0.6 * fewest, 1.1 * most + 1, _OFFLINE_POINTS).astype(int))
    axes.plot(*zip(*points.values(), strict=True), marker="o", label="VIRU")
    axes.plot(budgets, [study.offline_cost(budget) for budget in budgets], label="offline optimum")
    for cost in _LABELLED_CHANGE_COSTS:
        axes.annotate(f"λ = {cost}", points[cost], xytext=(5, 7), textcoords="offset points")
    return with_legend(figure)


def _rate(study: UserStudy) -> Figure:
    title = f"Changes in the last {online.RATE_WINDOW} s, for user {short(study.user)}"
    figure, panels = new_figure(title, "second", "changes", len(RATE_POLICIES))
    for axes, (label, policy) in zip(panels, RATE_POLICIES.items(), strict=True):
        axes.step(_active_seconds(study), study.recent_changes(policy), where="post")
        axes.axhline(online.TARGET_RATE, color="tab:red", linestyle="--", label="target")
        axes.set_title(f"{label}: over the target for {study.seconds_over_target(policy):,} s")
    return with_legend(figure)


def _policies(study: UserStudy) -> Figure:
    runs = {name: run for name, run in study.allocations.items() if name != "demand"}
    figure, panels = new_figure(
        f"Table I for user {short(study.user)}", "second", "level", len(runs)
    )
    for axes, (name, run) in zip(panels, runs.items(), strict=True):
        _draw_run(axes, study, name, run)
    return with_legend(figure)


def _sweep_time(results: Results) -> Figure:
    figure, (axes,) = new_figure("The time of one sweep", "levels", "seconds")
    levels = [timing.levels for timing in results.sweeps]
    axes.loglog(levels, [t.viru_seconds for t in results.sweeps], marker="o", label="VIRU")
    axes.loglog(levels, [t.marco_seconds for t in results.sweeps], marker="o", label="MARCO")
    axes.set_xticks(levels, map(str, levels))
    axes.minorticks_off()
    return with_legend(figure)


def _draw_run(axes: Axes, study: UserStudy, name: str, run: Ints) -> None:
    seconds, demand, run = _active_seconds(study), study.demand[study.active], run[study.active]
    axes.fill_between(seconds, demand, step="post", color=_GREY, linewidth=0.5, label="demand")
    axes.step(seconds, run, where="post", color=_BLUE, linewidth=1.2, label="allocation")
    outcome = Outcome.of(run, demand)
    used = "" if outcome.utilization is None else f", {outcome.utilization:.1%} utilization"
    axes.set_title(f"{name}: {outcome.changes:,} changes{used}")


def _active_seconds(study: UserStudy) -> Ints:
    return np.arange(study.active.start, study.active.stop)
