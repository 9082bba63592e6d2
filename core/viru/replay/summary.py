"""The facts and tables of a replay as text, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from viru.demand.series import Series
from viru.replay.backtest import Backtest, describe_changes
from viru.replay.scenario import Scenario
from viru.replay.score import Score, combined, missed_targets
from viru.spec.units import DAY, format_duration

Row = Sequence[str]

_HEADINGS = ("replica-hours", "waste", "utilization", "changes", "a day", "shortfall")
# Earlier timestamps count from the start of a trace, and are not dates.
_DATES = (3650 * DAY, 250e9)


def has_dates(trace: Series) -> bool:
    return _DATES[0] < trace.start < _DATES[1] - len(trace.values) * trace.step


def describe_trace(trace: Series, warmup: int) -> tuple[str, str]:
    extent = f"{len(trace.values):,} steps of {format_duration(trace.step)}"
    if has_dates(trace):
        extent += f" from {datetime.fromtimestamp(trace.start, UTC):%Y-%m-%d %H:%M} UTC"
    if gaps := int(np.isnan(trace.values).sum()):
        extent += f", {gaps:,} with no data"
    if warmup:
        extent += f", the first {warmup:,} not scored"
    return "Trace", f"{trace.name}: {extent}"


def facts(scenario: Scenario) -> list[tuple[str, str]]:
    spec, bounds = scenario.spec, scenario.spec.replica_rules
    policy = (
        f"{bounds.min} to {bounds.max} replicas of capacity {scenario.capacity:g}, "
        f"{describe_changes(spec)}, shortfall {spec.shortfall}, "
        f"start-up {format_duration(scenario.settings.startup * scenario.trace.step)}"
    )
    notes = [("Note", note) for note in scenario.notes]
    return [describe_trace(scenario.trace, scenario.warmup), ("Policy", policy), *notes]


def score_rows(scores: Mapping[str, Score]) -> list[Row]:
    return [("", *_HEADINGS), *((name, *_cells(score)) for name, score in scores.items())]


def backtest_rows(test: Backtest) -> list[Row]:
    settings = test.scenario.settings
    return [
        ("", *_HEADINGS, "targets"),
        *(
            (name, *_cells(score), "missed" if missed_targets(score, settings) else "met")
            for name, score in test.scores.items()
        ),
    ]


def overall_scores(tests: Sequence[Backtest]) -> dict[str, Score]:
    return {name: combined([test.scores[name] for test in tests]) for name in tests[0].scores}


def _cells(score: Score) -> Row:
    return (
        f"{score.replica_hours:,.{0 if score.replica_hours >= 100 else 1}f}",
        percent(score.waste),
        percent(score.utilization),
        f"{score.changes:,}",
        f"{score.changes_per_day:,.1f}",
        percent(score.shortfall, 2),
    )


def percent(share: float | None, digits: int = 1) -> str:
    return "-" if share is None else f"{share:.{digits}%}"
