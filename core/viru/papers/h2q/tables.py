"""The results as tables, with how each of the paper's claims fared."""

from collections.abc import Iterator

from viru.papers.h2q.cloud import VMS_A_HOST
from viru.papers.h2q.experiment import EPOCHS, POLICIES, Comparison, Results, margin
from viru.papers.viru.tables import Table

_HEADINGS = ("execution, ms", "energy, J a task", "on time in a storm", "reward while learning")
_FORMATS = (",.0f", ".2f", ".1%", ".3f")


def tables(results: Results) -> Iterator[Table]:
    comparisons, grades = list(results.comparisons.values()), results.flexibility()

    def cell(comparison: Comparison, name: str, form: str) -> str:
        by_seed = comparison.figure_of(name)
        return f"{by_seed.mean():{form}} ± {float(margin(by_seed)):{form}}"

    def row(name: str) -> tuple[str, ...]:
        cells = (cell(each, name, form) for each, form in zip(comparisons, _FORMATS, strict=True))
        return name, *cells, grades[name].name.lower()

    yield Table(
        f"{results.hosts:,} hosts, {VMS_A_HOST * results.hosts:,} VMs, {results.tasks} tasks",
        [("", *_HEADINGS, "flexibility"), *map(row, POLICIES)],
        f"Means of {results.seeds} seeds, with 95% confidence intervals. Energy is after the last "
        f"of {EPOCHS} epochs, and reward is the mean over all of them, so a fast learner has more.",
    )
    yield Table(
        "H2Q against each rival",
        [
            ("", *_HEADINGS),
            *((name, *(each.h2q_against(name) for each in comparisons)) for name in POLICIES[1:]),
        ],
        "The paper has H2Q better than the three learners on all four. A difference is unclear if "
        "its 95% confidence interval, seed against seed, includes zero.",
    )
