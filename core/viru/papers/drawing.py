"""The look that both papers' figures share. This needs matplotlib."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def new_figure(title: str, across: str, up: str, count: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9, 2.6 + 1.6 * count), dpi=120, layout="constrained")
    figure.suptitle(title, fontweight="bold", parse_math=False)
    panels = list(figure.subplots(count, sharex=True, sharey=True, squeeze=False).flat)
    for axes in panels:
        axes.set_ylabel(up)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    panels[-1].set_xlabel(across)
    return figure, panels


def with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
