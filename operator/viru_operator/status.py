"""Turn what a pass found into the policy's status. Pure: the caller does the writing."""

from dataclasses import dataclass
from typing import Literal

from viru.decide.controller import Controller
from viru.decide.decision import Decision, Reason
from viru.decide.ledger import Ledger, changes_met, shortfall_met
from viru.spec.policy import PolicySpec
from viru.spec.status import ChangeRecord, Condition, LastDecision, PolicyStatus, ShortfallRecord
from viru.spec.units import format_duration, seconds
from viru_operator.demand import Reading
from viru_operator.kube import format_time
from viru_operator.policy import Blocked

_Verdict = tuple[Literal["True", "False", "Unknown"], str, str]
_CONDITIONS = ("Ready", "DemandAvailable", "ScalingLimited", "TargetsMet", "Learning")
_MOVES = {reason.name for reason in (Reason.DemandRose, Reason.RiseExpected, Reason.DemandFell)}
_WAITS = (Reason.ChangeLimited, Reason.RollingOut)
_STARTUPS_TO_WAIT, _INTERVALS_TO_WAIT = 3, 10


@dataclass(frozen=True)
class Outcome:
    """A pass that reached a decision."""

    spec: PolicySpec
    controller: Controller
    reading: Reading
    decision: Decision
    changed: bool
    current_replicas: int
    ledger: Ledger
    waited_for_pods: int
    reading_history: bool


def build_status(
    before: PolicyStatus, generation: int, time: int, result: Outcome | Blocked
) -> PolicyStatus:
    if isinstance(result, Blocked):
        unknown: _Verdict = ("Unknown", result.reason, "not checked while the policy is not ready")
        verdicts: list[_Verdict] = [("False", result.reason, str(result)), *[unknown] * 4]
        status = PolicyStatus(
            last_decision=before.last_decision,
            recent_changes=before.recent_changes,
            overrides=before.overrides,
        )
    else:
        verdicts = [judge(result) for judge in (_ready, _available, _limited, _targets, _learning)]
        status = _figures(result, _last_decision(before.last_decision, time, result))

    since = {(old.type, old.status): old.last_transition_time for old in before.conditions}
    conditions = [
        Condition(
            type=kind,
            status=holds,
            reason=reason,
            message=message,
            last_transition_time=since.get((kind, holds), format_time(time)),
            observed_generation=generation,
        )
        for kind, (holds, reason, message) in zip(_CONDITIONS, verdicts, strict=True)
    ]
    return status.model_copy(update={"observed_generation": generation, "conditions": conditions})


def essence(status: PolicyStatus) -> object:
    """Return the part of a status whose change is worth a write. Drifting figures are not."""
    return (
        status.observed_generation,
        status.current_replicas,
        status.recommended_replicas,
        status.last_decision,
        status.startup,
        status.recent_changes,
        status.overrides,
        [(condition.status, condition.reason) for condition in status.conditions],
    )


def new_warnings(before: PolicyStatus, after: PolicyStatus) -> dict[str, str]:
    """Return the reason and message of each trouble that has just begun."""

    def troubles(status: PolicyStatus) -> dict[str, str]:
        return {
            condition.reason: condition.message
            for condition in status.conditions
            if condition.status == ("True" if condition.type == "ScalingLimited" else "False")
            and condition.type != "Learning"
        }

    known = {"Suspended", *(reason.name for reason in _WAITS), *troubles(before)}
    return {reason: text for reason, text in troubles(after).items() if reason not in known}


def _figures(outcome: Outcome, last_decision: LastDecision) -> PolicyStatus:
    settings, prices = outcome.controller.settings, outcome.controller.tuner.prices
    ledger, demand = outcome.ledger, outcome.reading.replicas
    target, interval = settings.target, seconds(outcome.spec.interval)
    return PolicyStatus(
        demand=None if demand is None else round(min(demand, 1e15), 2),
        current_replicas=outcome.current_replicas,
        recommended_replicas=outcome.decision.replicas,
        last_decision=last_decision,
        changes=ChangeRecord(
            cost=format_duration(round(prices.change * interval)),
            target_per_day=round(target.rate * settings.steps_per_day, 2) if target else None,
            observed_per_day=round(ledger.changes / ledger.days, 2),
        ),
        shortfall=ShortfallRecord(
            cost=format_duration(round(prices.shortfall * interval)),
            target=round(settings.shortfall, 9),
            observed=round(ledger.short / ledger.measured, 6) if ledger.measured else None,
        ),
        startup=format_duration(settings.startup * interval),
    )


def _last_decision(before: LastDecision | None, time: int, outcome: Outcome) -> LastDecision:
    replicas, reason = outcome.decision.replicas, outcome.decision.reason
    if before and before.replicas == replicas and not outcome.changed:
        # The reason for the last change explains the size for as long as that size is kept.
        explains = reason is Reason.DemandCovered and before.reason in _MOVES
        if explains or before.reason == reason.name:
            return before
    return LastDecision(
        time=format_time(time), replicas=replicas, reason=reason.name, message=reason.value
    )


def _ready(outcome: Outcome) -> _Verdict:
    if (available := _available(outcome))[0] == "False":
        return available
    if outcome.spec.mode == "Recommend":
        return "True", "Recommending", "deciding without scaling the workload"
    return "True", "Enforcing", "deciding and scaling the workload"


def _available(outcome: Outcome) -> _Verdict:
    if problem := outcome.reading.problem:
        return "False", problem.reason, problem.message
    if outcome.controller.recovery.doubted:
        return "False", Reason.Recovering.name, Reason.Recovering.value
    return "True", "DemandKnown", "every query returns a number"


def _limited(outcome: Outcome) -> _Verdict:
    reason = outcome.decision.reason
    patience = max(_STARTUPS_TO_WAIT * outcome.controller.settings.startup, _INTERVALS_TO_WAIT)
    if outcome.waited_for_pods > patience * seconds(outcome.spec.interval):
        message = "capacity is not arriving: pods are missing, and none is turning Ready"
        return "True", "PodsNotReady", message
    if reason in (Reason.AtMaximum, Reason.ScaledToZero, *_WAITS):
        return "True", reason.name, reason.value
    if outcome.reading.problem:
        return "Unknown", "DemandUnknown", "demand is not fully known"
    return "False", "WithinBounds", "demand fits within max"


def _targets(outcome: Outcome) -> _Verdict:
    settings, ledger = outcome.controller.settings, outcome.ledger
    per_day = settings.steps_per_day
    too_many = settings.target and not changes_met(
        ledger.changes, ledger.days * per_day, settings.target
    )
    if not shortfall_met(ledger.short, ledger.measured, settings.shortfall, per_day):
        also = ", and so is the rate of changes" if too_many else ""
        message = f"shortfall is more than 10% over its target{also}; check max and startup"
        return "False", "TooOftenShort", message
    if too_many:
        message = "the rate of changes is more than 10% over its target, as capacity comes first"
        return "False", "TooManyChanges", message
    return "True", "WithinTargets", "changes and shortfall are within their targets"


def _learning(outcome: Outcome) -> _Verdict:
    experience = outcome.controller.experience
    if outcome.reading_history:
        return "True", Reason.ReadingHistory.name, Reason.ReadingHistory.value
    if experience.is_young:
        return "True", "LittleHistory", "under two days of demand are known, so expect more waste"
    if experience.is_surprised:
        return "True", "NewPeak", "within the last day, demand was over twice any peak before"
    return "False", "Learned", "at least two days of demand are known"
