"""The stored format, field by field: the stored name, the attribute that holds it, and its type.

Renaming an attribute changes only the second column. Any other change to a released format needs a
migration. A test checks that no public attribute is left out. Private ones derive from settings.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from viru.decide.common.change_log import ChangeLog
from viru.decide.common.gap_guard import GapGuard
from viru.decide.common.maturity import Maturity
from viru.decide.common.tuner import Tuner
from viru.decide.forecast.history import History
from viru.decide.forecast.model import Model
from viru.decide.h2q.planner import QPlanner
from viru.decide.h2q.situation import Situation
from viru.decide.plan.planner import Planner
from viru.decide.plan.tuner import Account, SteadyTuner
from viru.decide.queue.analogues import ArrivalHistory
from viru.decide.queue.backlog import Backlog
from viru.decide.queue.planner import QueuePlanner
from viru.decide.queue.throughput import Throughput
from viru.decide.regression.forecasts import Forecasts, Outlook
from viru.decide.regression.record import Record
from viru.decide.regression.regression import Regression
from viru.decide.regression.signals import Signals
from viru.decide.replicas.chain import ChainPlanner
from viru.decide.replicas.controller import Controller
from viru.decide.replicas.guards import Guards
from viru.decide.replicas.guards.arrivals import Arrivals
from viru.decide.replicas.guards.cap import Cap
from viru.decide.replicas.guards.descent import Descent
from viru.decide.replicas.guards.detector import SaturationDetector
from viru.decide.replicas.guards.fallback import FallbackGuard
from viru.decide.replicas.guards.hindsight import Hindsight
from viru.decide.replicas.guards.outage import OutageGuard
from viru.decide.replicas.guards.saturation import SaturationGuard
from viru.decide.resources.controller import ResizeController
from viru.decide.resources.joint import JointPlan
from viru.decide.resources.memory import MemoryModel
from viru.decide.resources.planner import ContainerPlanner

ARRAY = np.ndarray
# An object that has a table of its own, a tuple of such objects, or None.
PART = object

_EVERY_CONTROLLER = (
    ("tuner", "tuner", PART),
    ("changes", "changes", PART),
    ("maturity", "maturity", PART),
    ("lastStep", "last_step", int),
)
_EVERY_TUNER = (
    ("changeWeight", "change_weight", float),
    ("shortfallWeight", "shortfall_weight", float),
    ("samples", "samples", int),
    ("peak", "peak", float),
    ("swing", "swing", float),
    ("recentSwing", "recent_swing", float),
    ("needed", "needed", int),
    ("stillFor", "still_for", int),
)

TABLES: dict[type, tuple[tuple[str, str, Any], ...]] = {
    Controller: (
        *_EVERY_CONTROLLER,
        ("planner", "planner", PART),
        ("guards", "guards", PART),
        ("backlog", "backlog", PART),
        ("requests", "requests", list[int]),
        ("lastReplicas", "last_replicas", int),
    ),
    ResizeController: (
        *_EVERY_CONTROLLER,
        ("planners", "planners", PART),
        ("requests", "requests", list[list[int]]),
        ("lastSizes", "last_sizes", ARRAY),
    ),
    Tuner: _EVERY_TUNER,
    SteadyTuner: (
        *_EVERY_TUNER,
        ("latestSwing", "latest_swing", float),
        ("changes", "changes", PART),
        ("shortfalls", "shortfalls", PART),
    ),
    Account: (
        ("debt", "debt", float),
        ("days", "days", float),
    ),
    ChangeLog: (
        ("confirmed", "confirmed", list[int]),
        ("pending", "pending", int | None),
    ),
    Maturity: (
        ("samples", "samples", int),
        ("peak", "peak", float),
        ("surprisedUntil", "surprised_until", float),
    ),
    GapGuard: (
        ("lastTrusted", "last_trusted", float),
        ("demands", "demands", list[float]),
        ("sizes", "sizes", list[int]),
        ("sizeBeforeFall", "size_before_fall", int),
        ("gapBegan", "gap_began", int | None),
        ("doubtUntil", "doubt_until", int),
        ("doubted", "doubted", int),
    ),
    Guards: (
        ("gap", "gap", PART),
        ("outage", "outage", PART),
        ("arrivals", "arrivals", PART),
        ("saturation", "saturation", PART),
        ("hindsight", "hindsight", PART),
        ("fallback", "fallback", PART),
        ("overshootDue", "overshoot_due", float),
    ),
    Arrivals: (("counts", "counts", list[int]),),
    OutageGuard: (
        ("wereReady", "were_ready", int),
        ("lost", "lost", int),
        ("stepsReplaced", "steps_replaced", int),
        ("wasAbsent", "was_absent", bool),
        ("lastRequested", "last_requested", int),
        ("stepsAtSize", "steps_at_size", int),
        ("neverReady", "never_ready", int),
    ),
    SaturationDetector: (
        ("cap", "cap", PART),
        ("descent", "descent", PART),
        ("lastReading", "last_reading", float),
        ("usualMove", "usual_move", float),
        ("recentMove", "recent_move", float),
        ("provenReading", "proven_reading", float),
        ("hoverSteps", "hover_steps", float),
        ("samples", "samples", int),
    ),
    SaturationGuard: (
        ("detector", "detector", PART),
        ("climbingSteps", "climbing_steps", int),
        ("cappedSteps", "capped_steps", int),
        ("stepsOffCap", "steps_off_cap", int),
        ("firstReading", "first_reading", float),
        ("firstLoad", "first_load", float),
        ("beganWithLeap", "began_with_leap", bool),
        ("falseAlarms", "false_alarms", float),
        ("stepAfterLeap", "step_after_leap", float),
        ("limit", "limit", int),
        ("stepsAtLimit", "steps_at_limit", int),
        ("wait", "wait", int),
    ),
    Hindsight: (
        ("steps", "steps", int),
        ("ready", "ready", int),
        ("stepsWithMore", "steps_with_more", int),
    ),
    Cap: (
        ("load", "load", float),
        ("highest", "highest", float),
        ("timesExceeded", "times_exceeded", float),
        ("stepsSinceExceeded", "steps_since_exceeded", int),
        ("timesMet", "times_met", float),
        ("podCounts", "pod_counts", list[int]),
        ("leastLoad", "least_load", float),
        ("lastLoad", "last_load", float),
        ("lastReady", "last_ready", int),
        ("stepsAtOtherSize", "steps_at_other_size", int),
        ("hasRested", "has_rested", bool),
        ("sizesFollowed", "sizes_followed", int),
        ("isAMean", "is_a_mean", bool),
    ),
    Descent: (
        ("size", "size", int),
        ("stepsAtSize", "steps_at_size", int),
        ("meanReading", "mean_reading", float),
        ("meanLoad", "mean_load", float),
        ("highestMean", "highest_mean", float),
        ("firstSize", "first_size", int),
        ("firstLoad", "first_load", float),
        ("sizeBefore", "size_before", int),
        ("loadBefore", "load_before", float),
        ("cuts", "cuts", int),
        ("unjudgedCuts", "unjudged_cuts", int),
        ("leastSecondLook", "least_second_look", float),
        ("trialStepsLeft", "trial_steps_left", int),
        ("proof", "proof", float),
        ("capBefore", "cap_before", float),
    ),
    FallbackGuard: (
        ("steadyDays", "steady_days", float),
        ("waitDays", "wait_days", float),
    ),
    ChainPlanner: (
        ("counts", "counts", ARRAY),
        ("visits", "visits", ARRAY),
        ("lastStep", "last_step", int),
        ("level", "level", int),
        ("hold", "hold", ARRAY),
        ("target", "target", ARRAY),
        ("solvedPrice", "solved_price", float),
        ("solvedVisits", "solved_visits", ARRAY),
        ("age", "age", int),
    ),
    Planner: (
        ("history", "history", PART),
        ("model", "model", PART),
    ),
    QueuePlanner: (("arrivals", "arrivals", PART),),
    ArrivalHistory: (
        ("blocks", "blocks", ARRAY),
        ("firstStep", "first_step", int),
        ("lastStep", "last_step", int),
        ("latest", "latest", list[float]),
    ),
    Backlog: (
        ("cohorts", "cohorts", ARRAY),
        ("newestAge", "newest_age", int),
        ("lastStep", "last_step", int | None),
        ("wasMeasured", "was_measured", bool),
        ("throughput", "throughput", PART),
        ("expected", "expected", float),
        ("needed", "needed", int),
        ("patience", "patience", float),
    ),
    Throughput: (
        ("speed", "speed", float),
        ("peakArrivals", "peak_arrivals", float),
        ("arrivals", "arrivals", float),
        ("proven", "proven", int),
        ("ready", "ready", int),
        ("steps", "steps", int),
        ("served", "served", float),
        ("slowReady", "slow_ready", int),
        ("slowRate", "slow_rate", float),
        ("isStalled", "is_stalled", bool),
    ),
    History: (
        ("levels", "levels", ARRAY),
        ("firstStep", "first_step", int),
        ("lastStep", "last_step", int),
        ("lastClosed", "last_closed", int),
        ("openLevel", "open_level", int),
    ),
    Model: (
        ("learned", "learned", ARRAY),
        ("version", "version", int),  # after `learned`, which another version undoes
        ("period", "period", int),
        ("periodAt", "period_at", int),
        ("lessons", "lessons", int),
        ("lessonAt", "lesson_at", int),
    ),
    Forecasts: (
        ("signals", "signals", PART),
        ("near", "near", PART),
        ("far", "far", PART),
        ("levels", "levels", ARRAY),
        ("pastSignals", "past_signals", ARRAY),
        ("firstStep", "first_step", int),
        ("lastStep", "last_step", int),
        ("lowest", "lowest", float),
        ("highest", "highest", float),
    ),
    Signals: (
        ("samples", "samples", int),
        ("lastSlot", "last_slot", int),
        ("lastLevel", "last_level", float),
        ("trackers", "trackers", ARRAY),
        ("slots", "slots", ARRAY),
    ),
    Outlook: (
        ("regression", "regression", PART),
        ("record", "record", PART),
        ("forecasts", "forecasts", ARRAY),
        ("forecast", "forecast", float),
    ),
    Regression: (
        ("moments", "moments", ARRAY),
        ("weights", "weights", ARRAY),
        ("samples", "samples", int),
        ("usualError", "usual_error", float),
    ),
    Record: (
        ("forecasts", "forecasts", ARRAY),
        ("errors", "errors", ARRAY),
        ("offered", "offered", int),
        ("count", "count", int),
        ("regime", "regime", float),
    ),
    QPlanner: (
        ("situation", "situation", PART),
        ("tables", "tables", ARRAY),
        ("replayed", "replayed", int),
        ("replaysDue", "replays_due", float),
    ),
    Situation: (
        ("demand", "demand", float),
        ("usual", "usual", float),
        ("slow", "slow", float),
        ("peak", "peak", float),
        ("swing", "swing", float),
        ("samples", "samples", int),
        ("lastStep", "last_step", int),
        ("recent", "recent", ARRAY),
        ("moves", "moves", ARRAY),
        ("offered", "offered", int),
        ("count", "count", int),
    ),
    ContainerPlanner: (
        ("forecasts", "forecasts", PART),
        ("memory", "memory", PART),
        ("gapGuard", "gap_guard", PART),
        ("near", "near", PART),
        ("far", "far", PART),
        ("lastCpu", "last_cpu", float | None),
        ("trail", "trail", ARRAY),
        ("advised", "advised", int),
        ("solvedAt", "solved_at", int),
        ("solvedPrices", "solved_prices", list[float]),
    ),
    MemoryModel: (
        ("peaks", "peaks", ARRAY),
        ("recurring", "recurring", ARRAY),
        ("peakSteps", "peak_steps", ARRAY),
        ("moves", "moves", ARRAY),
        ("samples", "samples", int),
        ("need", "need", float),
    ),
    JointPlan: (
        ("states", "states", ARRAY),
        ("best", "best", ARRAY),
        ("firstSizes", "first_sizes", ARRAY),
        ("secondSizes", "second_sizes", ARRAY),
        ("regrets", "regrets", ARRAY),
        ("spacing", "spacing", list[float]),
    ),
}


class Field(NamedTuple):
    """One stored value, and where a controller holds it."""

    path: str
    owner: object
    attribute: str
    type: Any

    @property
    def value(self) -> Any:
        return getattr(self.owner, self.attribute)


def fields_of(part: object, prefix: str = "") -> Iterator[Field]:
    for stored, attribute, kind in TABLES[type(part)]:
        if kind is not PART:
            yield Field(prefix + stored, part, attribute, kind)
        elif isinstance(inner := getattr(part, attribute), tuple):
            for index, each in enumerate(inner):
                yield from fields_of(each, f"{prefix}{stored}.{index}.")
        elif inner is not None:
            yield from fields_of(inner, f"{prefix}{stored}.")
