"""One pass over one policy: read, decide, scale, report. It blocks, so it runs on a thread."""

import logging

from viru.decide.decision import Decision, Observation, Reason
from viru.decide.ladder import replicas_needed
from viru.decide.ledger import Ledger
from viru.decide.settings import Settings
from viru.demand.prometheus import DemandError, Prometheus
from viru.spec.policy import PolicySpec
from viru.spec.units import seconds
from viru_operator.demand import Reading, read_demand
from viru_operator.kube import Kube, KubeError
from viru_operator.learner import HistoryReader, Learner
from viru_operator.policy import Blocked, Policy, PolicyGone
from viru_operator.startup import StartupMeter
from viru_operator.status import Outcome, build_status, essence, new_warnings
from viru_operator.workload import Workload

logger = logging.getLogger(__name__)

_STATUS_REFRESH_SECONDS = 300


class Reconciler:
    def __init__(
        self, kube: Kube, prometheus: Prometheus, history: HistoryReader, policy: Policy
    ) -> None:
        self._kube, self._prometheus, self._history = kube, prometheus, history
        self._startup = StartupMeter()
        self._learner: Learner | None = None
        self._subject: object = None
        self._ledger = Ledger()
        self._recommended: int | None = None
        self._status = self._written = policy.status()
        self._written_at = 0

    def close(self) -> None:
        self._prometheus.close()
        if self._learner:
            self._learner.close()

    def run(self, policy: Policy, time: int) -> None:
        """Act on the demand at `time`. Raises only PolicyGone."""
        result: Outcome | Blocked
        try:
            result = self._act(policy, time)
        except Blocked as blocked:
            result = blocked
        except KubeError as error:
            result = Blocked("ApiError", str(error))
        except PolicyGone:
            raise
        except Exception:
            logger.exception("%s: the pass failed", policy)
            result = Blocked("InternalError", "the pass failed; see the operator's log")
        self._report(policy, time, result)

    def _act(self, policy: Policy, time: int) -> Outcome:
        spec = policy.spec()
        if spec.suspend:
            raise Blocked("Suspended", "spec.suspend is set, so the workload keeps its size")
        reading = read_demand(self._prometheus, spec.replicas.demand, time)
        workload = Workload.read(self._kube, policy.namespace, spec.target_ref)
        learner = self._adopt(policy, spec, workload, time)
        try:
            learner.catch_up(self._history, time, query_works=reading.replicas is not None)
        except DemandError as error:
            message = f"learning from live demand until history can be read: {error}"
            policy.post_event(self._kube, time, "HistoryUnavailable", message)

        paused = workload.replicas == 0 < spec.replicas.min and not self._chose_zero()
        # Recommend mode follows its own advice, so that it shows what Enforce would do.
        current, ready = workload.replicas, workload.ready
        if self._recommended is not None and not paused:
            current = self._recommended
            ready = learner.controller.ready(current)
        step = time // int(seconds(spec.interval))
        seen = Observation(step, reading.replicas, current, reading.partial, paused)
        decision = learner.decide(seen)

        enforce, changed = spec.mode == "Enforce", decision.replicas != current
        self._recommended = None if enforce or paused else decision.replicas
        if enforce and changed:
            changed = policy.is_current(self._kube) and workload.scale(
                self._kube, decision.replicas
            )
        if changed:
            self._announce(policy, time, spec, seen, decision)

        controller = learner.controller
        day = 1 / controller.settings.steps_per_day
        short = None if paused else _is_short(reading, ready)
        self._ledger.record(step * day, day, changed=changed, short=short)
        return Outcome(
            spec=spec,
            settings=controller.settings,
            reading=reading,
            decision=decision,
            changed=changed,
            current_replicas=decision.replicas if enforce and changed else workload.replicas,
            prices=controller.tuner.prices,
            ledger=self._ledger,
        )

    def _adopt(self, policy: Policy, spec: PolicySpec, workload: Workload, time: int) -> Learner:
        """Keep what an edit of the policy leaves valid."""
        if self._subject != (subject := (spec.target_ref, spec.mode)):
            self._subject, self._ledger, self._recommended = subject, Ledger(), None
            self._startup = StartupMeter()
        measured = 1
        if spec.replicas.startup is None:
            interval = int(seconds(spec.interval))
            measured = self._startup.steps(self._kube, policy.namespace, workload, time, interval)
        settings = Settings.of(spec, policy.speedup(), measured)
        if self._learner is None or not self._learner.suits(spec, settings):
            resumed = self._learner is None and self._status.last_decision is not None
            self._learner = Learner(spec, settings, self._learner, resumed=resumed)
        return self._learner

    def _chose_zero(self) -> bool:
        """Tell whether a size of zero is viru's own, from before `min` was raised."""
        last = self._status.last_decision
        return last is not None and last.replicas == 0 and last.reason != Reason.ScaledToZero.name

    def _announce(
        self, policy: Policy, time: int, spec: PolicySpec, seen: Observation, decision: Decision
    ) -> None:
        if spec.mode == "Recommend":
            reason, verb = "Recommended", "Would scale"
        else:
            reason = "ScaledUp" if decision.replicas > seen.current else "ScaledDown"
            verb = "Scaled"
        demand = "" if seen.demand is None else f" for a demand of {seen.demand:.5g} replicas"
        message = (
            f"{verb} {spec.target_ref.kind} {spec.target_ref.name} from {seen.current} "
            f"to {decision.replicas}{demand}: {decision.reason.value}"
        )
        policy.post_event(self._kube, time, reason, message, replicas=decision.replicas)

    def _report(self, policy: Policy, time: int, result: Outcome | Blocked) -> None:
        status = build_status(self._status, policy.generation, time, result)
        for reason, message in new_warnings(self._status, status).items():
            policy.post_event(self._kube, time, reason, message)
        self._status = status
        fresh = time - self._written_at < _STATUS_REFRESH_SECONDS
        if fresh and essence(status) == essence(self._written):
            return
        try:
            policy.write_status(self._kube, status)
        except KubeError as error:
            logger.warning("%s: cannot write the status: %s", policy, error)
        else:
            self._written, self._written_at = status, time


def _is_short(reading: Reading, ready: int | None) -> bool | None:
    if reading.replicas is None or reading.partial or ready is None:
        return None
    return replicas_needed(reading.replicas) > ready
