"""The paper's figures 2 to 5, with 95% confidence intervals. This needs matplotlib."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, PercentFormatter

from viru.papers.drawing import new_figure, with_legend
from viru.papers.h2q.experiment import PERIODS, SECONDS, STORM, Comparison, Results, margin

# Each curve is shifted by this share of the axis, so that error bars do not hide each other.
_STAGGER = 0.005


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Return each figure, with a name for its file."""

    def draw(comparison: Comparison, title: str, across: str, up: str) -> Figure:
        title = f"{title}: {results.tasks} tasks, {results.seeds} seeds"
        figure, (axes,) = new_figure(title, across, up)
        for place, (name, values) in enumerate(comparison.values.items(), -2):
            points = comparison.across + place * _STAGGER * comparison.across.max()
            axes.errorbar(
                points, values.mean(axis=0), margin(values), label=name,
                marker="o", markersize=3, elinewidth=0.7, capsize=2,
            )  # fmt: skip
        axes.yaxis.set_major_locator(AutoLocator())
        return figure

    time = draw(results.execution_ms, "Execution time", "VMs", "ms from arrival to end")
    yield "2-execution-time", with_legend(time)
    energy = draw(results.joules_a_task, "Energy", "training epoch", "joules a task")
    yield "3-energy", with_legend(energy)

    faults = draw(results.on_time, "Fault tolerance", "second of arrival", "tasks on time")
    began, ended = (period * SECONDS / PERIODS for period in (STORM.start, STORM.stop))
    faults.axes[0].axvspan(began, ended, color="0.92", label="storm of failures")
    faults.axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    yield "4-fault-tolerance", with_legend(faults)
    reward = draw(results.reward, "Learning speed", "training epoch", "reward a task")
    # The first epochs' error bars would flatten everything else.
    means = np.array([values.mean(axis=0) for values in results.reward.values.values()])
    reward.axes[0].set_ylim(1.1 * means.min(), 0.8 * means.max())
    yield "5-learning-speed", with_legend(reward)
