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
from viru_operator.learner import Learner
from viru_operator.policy import Blocked, Policy, PolicyGone
from viru_operator.status import Outcome, build_status, essence, new_warnings
from viru_operator.workload import Workload

logger = logging.getLogger(__name__)

_STATUS_REFRESH_SECONDS = 300


class Reconciler:
    def __init__(self, kube: Kube, prometheus: Prometheus, policy: Policy) -> None:
        self._kube, self._prometheus = kube, prometheus
        self._learner: Learner | None = None
        self._subject: object = None
        self._ledger = Ledger()
        self._recommended: int | None = None
        self._status = self._written = policy.status()
        self._written_at = 0

    def close(self) -> None:
        self._prometheus.close()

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
        settings = Settings.of(spec, policy.speedup())
        learner = self._adopt(spec, settings)

        reading = read_demand(self._prometheus, spec.replicas.demand, time)
        if reading.replicas is not None and learner.wants_history(time):
            self._warm_start(learner, policy, time)
        workload = Workload.read(self._kube, policy.namespace, spec.target_ref)

        # Recommend mode follows its own advice, so that it shows what Enforce would do.
        current, ready = workload.replicas, workload.ready
        if self._recommended is not None:
            current = ready = self._recommended
        step = time // int(seconds(spec.interval))
        seen = Observation(step, reading.replicas, current, reading.partial)
        decision = learner.controller.decide(seen)

        enforce, changed = spec.mode == "Enforce", decision.replicas != current
        if not enforce and decision.reason is not Reason.ScaledToZero:
            self._recommended = decision.replicas
        if enforce and changed:
            changed = policy.is_current(self._kube) and workload.scale(
                self._kube, decision.replicas
            )
        if changed:
            self._announce(policy, time, spec, seen, decision)

        day = 1 / settings.steps_per_day
        self._ledger.record(step * day, day, changed=changed, short=_is_short(reading, ready))
        replicas = decision.replicas if enforce and changed else workload.replicas
        price = learner.controller.price
        return Outcome(spec, settings, reading, decision, changed, replicas, price, self._ledger)

    def _adopt(self, spec: PolicySpec, settings: Settings) -> Learner:
        """Keep what an edit of the policy leaves valid."""
        if self._subject != (subject := (spec.target_ref, spec.mode)):
            self._subject, self._ledger, self._recommended = subject, Ledger(), None
        if self._learner is None or not self._learner.suits(spec, settings):
            self._learner = Learner(spec, settings)
        return self._learner

    def _warm_start(self, learner: Learner, policy: Policy, time: int) -> None:
        try:
            samples = learner.warm_start(self._prometheus, time)
        except DemandError as error:
            message = f"learning from live demand until history can be read: {error}"
            policy.post_event(self._kube, time, "HistoryUnavailable", message)
        else:
            logger.info("%s: learned from %d samples of history", policy, samples)

    def _announce(
        self, policy: Policy, time: int, spec: PolicySpec, seen: Observation, decision: Decision
    ) -> None:
        if spec.mode == "Recommend":
            reason, verb = "Recommended", "Would scale"
        else:
            reason, verb = (
                "ScaledUp" if decision.replicas > seen.current else "ScaledDown",
                "Scaled",
            )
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
