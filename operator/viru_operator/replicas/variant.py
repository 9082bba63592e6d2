"""The steps of a pass over a policy's `replicas`."""

import math
from dataclasses import dataclass, replace
from functools import partial
from time import time as wall_clock

from viru.decide.common.decision import Decision, Observation, Reason
from viru.decide.common.ladder import replicas_needed
from viru.decide.common.limits import Scheduled
from viru.decide.common.settings import Settings
from viru.decide.replicas import lookout
from viru.decide.replicas.controller import Controller
from viru.decide.replicas.timetable import Timetable
from viru.demand.source import Reading
from viru.spec.units import format_duration
from viru_operator.kube.api import Api
from viru_operator.kube.cluster import Cluster
from viru_operator.kube.policy import Policy
from viru_operator.kube.workload import Workload
from viru_operator.learning.federation import Membership, SharedLessons
from viru_operator.learning.history import HistoryLoader, PastReader
from viru_operator.learning.state import PolicyState
from viru_operator.prometheus.clients import PrometheusClients
from viru_operator.replicas import figures
from viru_operator.replicas.cpu_requests import CpuRequests
from viru_operator.replicas.demand import read_demand
from viru_operator.replicas.progress import Progress
from viru_operator.replicas.ready_log import ReadyLog
from viru_operator.replicas.scaler import CpuChange, Scaler
from viru_operator.replicas.startup import StartupMeter
from viru_operator.replicas.target import Target
from viru_operator.status.conditions import Findings
from viru_operator.status.reasons import Blocked, ConditionReason, cause_of
from viru_operator.status.reporter import Reporter


@dataclass(frozen=True)
class Observed:
    """The workload and its demand, at the time of one pass."""

    policy: Policy
    time: int
    workload: Workload
    reading: Reading
    past: PastReader | None
    seen: Observation
    settings: Settings


class ReplicaVariant:
    """Sets how many replicas one workload has."""

    def __init__(
        self,
        api: Api,
        cluster: Cluster,
        clients: PrometheusClients,
        history: HistoryLoader,
        lessons: SharedLessons,
        state: PolicyState[Controller],
        reporter: Reporter,
    ) -> None:
        self._api, self._cluster, self._clients, self._history = api, cluster, clients, history
        self._state, self._learner, self._reporter = state, state.learner, reporter
        self._membership = Membership(lessons, state.policy.uid)
        self._startup = StartupMeter(state.notes.startups)
        self._turn_to_target(state.policy)
        self._timetable: tuple[object, Timetable] | None = None
        self._made_settings: tuple[object, Settings] | None = None
        self.data_time: float | None = None
        self._decided_at = math.inf

    async def observe(self, policy: Policy, time: int) -> Observed:
        if self._target.ref != policy.spec.target_ref:
            self._turn_to_target(policy)
        reading, past = await read_demand(self._clients, self._cpu_requests, policy, time)
        if reading.problem is None:
            self.data_time = time - reading.age
        workload = await self._target.read()
        if policy.enforces and (rival := self._cluster.rival(policy)):
            message = f"{rival} scales the same workload; remove it, or use mode: Recommend"
            raise Blocked(ConditionReason.TargetConflict, message)
        self._progress.observe(workload, time)
        if workload.rollout:
            self._cpu_requests.note_rollout(time)
        current = await self._current_size(policy, time, workload)
        if policy.spec.replica_rules.startup is None and workload.ready != 0:
            await self._startup.refresh(self._target, time)
        settings = self._settings(policy)
        seen = self._observation(policy, time, workload, reading, current)
        if past and seen.scheduled:
            rules = policy.spec.replica_rules
            past = replace(
                past, timetable=partial(Timetable, rules, policy.interval, settings.startup)
            )
        return Observed(policy, time, workload, reading, past, seen, settings)

    async def learn(self, observed: Observed) -> None:
        policy, learner = observed.policy, self._learner
        learner.controller.note_size(observed.seen.current)
        learner.adapt(self._state.keys.basis, policy.interval, observed.settings)
        await learner.catch_up(self._history, observed.past, policy, observed.time)
        if learner.is_reading:  # this model is about to be replaced, and has nothing to teach
            self._membership.leave()
        else:
            step, policies = observed.seen.step, self._cluster.policies
            self._membership.exchange(policy, learner.controller, step, policies)

    async def decide(self, observed: Observed) -> Decision:
        is_reading = self._learner.is_reading
        seen = replace(observed.seen, reading_history=True) if is_reading else observed.seen
        decision: Decision = await self._learner.decide(seen)
        self._decided_at = observed.time
        return decision

    async def apply(self, observed: Observed, decision: Decision) -> figures.Applied:
        self._state.record_step(observed.time, short=self._is_short(observed))
        return await self._carry_out(observed, decision)

    async def _carry_out(
        self, observed: Observed, decision: Decision, cpu: CpuChange | None = None
    ) -> figures.Applied:
        policy, time, seen = observed.policy, observed.time, observed.seen
        resizes = bool(cpu and cpu.resizes)
        size, changed = observed.workload.replicas, resizes or decision.replicas != seen.current
        if policy.enforces:
            if size != decision.replicas and not changed:
                decision = Decision(seen.current, Reason.Restored)
            changed = await self._scaler.enforce(
                policy, time, observed.workload, seen, decision, cpu
            )
            size = decision.replicas if changed else size
        elif changed:
            await self._scaler.recommend(policy, time, seen, decision, cpu)
        await self._reporter.announce_ready(policy, time, seen.ready)
        return figures.Applied(time, decision, changed, size)

    def report(self, observed: Observed, applied: figures.Applied) -> Findings:
        controller, ledger = self._learner.controller, self._state.ledger
        interval, before = observed.policy.interval, self._reporter.status.last_decision
        fields = figures.size_fields(applied, before) | self._change_fields()
        fields["startup"] = format_duration(controller.settings.startup * interval)
        return Findings(
            controller=controller,
            ledger=ledger,
            enforces=observed.policy.enforces,
            action="scaling the workload",
            is_reading_history=self._learner.is_reading,
            data_problem=cause_of(observed.reading.problem),
            is_stopped=not controller.limits_at(observed.seen).most,
            saturation=figures.saturation(controller),
            limit=figures.limit(controller, applied.decision, self._progress.waited // interval),
            fields=fields | {"federation": self._membership.status},
            figures=partial(
                figures.drifting, controller, ledger, observed.policy, observed.reading,
                observed.seen.per_replica,
            ),
        )  # fmt: skip

    async def is_urgent(self, policy: Policy, time: int) -> bool:
        if not policy.enforces or policy.spec.replica_rules.surge_checks is False:
            return False
        seen = await self._look(policy, time)
        return seen is not None and self._calls_for_pass(seen)

    def _calls_for_pass(self, seen: Observation) -> bool:
        return lookout.is_urgent(self._learner.controller, seen)

    async def _look(self, policy: Policy, time: int) -> Observation | None:
        reading, _ = await read_demand(self._clients, self._cpu_requests, policy, time)
        if reading.replicas is None:
            return None
        workload = await self._target.read()
        return self._observation(policy, time, workload, reading, workload.replicas)

    def interrupt(self, blocked: Blocked) -> dict[str, object]:
        if not blocked.is_passing:
            self._scaler.stand_back()
            self._membership.leave()
        return self._change_fields()

    def close(self) -> None:
        self._membership.leave()

    def _turn_to_target(self, policy: Policy) -> None:
        self._target = Target(self._api, self._cluster, policy.namespace, policy.spec.target_ref)
        self._scaler, self._progress = Scaler(self._target, self._state, self._reporter), Progress()
        self._cpu_requests, self._ready_log = CpuRequests(self._target), ReadyLog()
        self._startup.measure_soon()

    def _settings(self, policy: Policy) -> Settings:
        startup = self._startup.steps(policy.interval)
        if not self._made_settings or self._made_settings[0] != (policy, startup):
            self._made_settings = (
                (policy, startup),
                Settings.of(policy.spec, policy.speedup, startup),
            )
        return self._made_settings[1]

    def _scheduled(self, policy: Policy, time: int) -> Scheduled | None:
        if not (rules := policy.spec.replica_rules).schedules:
            return None
        startup = self._settings(policy).startup
        if not self._timetable or self._timetable[0] != (policy, startup):
            self._timetable = (policy, startup), Timetable(rules, policy.interval, startup)
        return self._timetable[1].at(time)

    def _is_paused(self, policy: Policy, workload: Workload) -> bool:
        last = self._reporter.status.last_decision
        # A size of zero can be viru's own, from before `min` was raised.
        chose_zero = last and last.replicas == 0 and last.reason != Reason.ScaledToZero.name
        rules = policy.spec.replica_rules
        # A schedule must start what it stopped, even if the status missed a step in between.
        was_stopped = rules.schedules and self._scaler.last_advice == 0
        return workload.replicas == 0 < rules.min and not (chose_zero or was_stopped)

    def _observation(
        self, policy: Policy, time: int, workload: Workload, reading: Reading, current: int
    ) -> Observation:
        # In Recommend mode the real backlog is the doing of another autoscaler's sizes.
        waiting = reading.backlog if policy.enforces else None
        since = min(time - policy.interval, self._decided_at)  # a late pass looks back further
        return Observation(
            step=time // policy.interval,
            demand=reading.replicas,
            current=current,
            partial=reading.partial,
            paused=self._is_paused(policy, workload),
            rolling_out=self._progress.rolling_out,
            ready=self._ready(policy, time, workload),
            follows_outage=self._target.has_recovered_since(since),
            saturated=reading.saturated,
            actual=workload.replicas,
            scheduled=self._scheduled(policy, time),
            backlog=None if waiting is None else waiting / policy.interval,
        )

    async def _current_size(self, policy: Policy, time: int, workload: Workload) -> int:
        """Recommend mode follows its own advice, so that it shows what Enforce would do."""
        if policy.enforces:
            return await self._scaler.size_to_decide_from(policy, time, workload)
        self._scaler.stand_back()
        advised = self._scaler.last_advice
        return (
            workload.replicas if advised is None or self._is_paused(policy, workload) else advised
        )

    def _ready(self, policy: Policy, time: int, workload: Workload) -> int:
        """A kind that is known only by its /scale is taken to be Ready one start-up after it."""
        if workload.ready is not None:
            self._ready_log.note(wall_clock(), workload.ready)
            return self._ready_log.before(time + policy.interval)
        size = workload.replicas
        return self._learner.controller.ready(size) if policy.enforces else size

    def _is_short(self, observed: Observed) -> bool | None:
        seen, ready = observed.seen, observed.workload.ready
        controller = self._learner.controller
        if not observed.policy.enforces:
            ready = controller.ready(seen.current)
        if seen.paused or seen.demand is None or seen.partial or ready is None:
            return None
        held_to = seen.scheduled.most_ready if seen.scheduled else math.inf
        if held_to < controller.settings.max_replicas and ready >= held_to:
            return False  # what a schedule's max holds back was asked for
        if controller.backlog:
            return controller.backlog.is_late
        is_capped = controller.guards.saturation.is_short and ready <= (seen.ready or 0)
        return is_capped or replicas_needed(seen.demand) > ready

    def _change_fields(self) -> dict[str, object]:
        changes = self._state.journal.entries or None
        return {"recent_changes": changes, "overrides": self._scaler.overrides}
