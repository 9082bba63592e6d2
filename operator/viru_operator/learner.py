"""The decision core for one policy, and its warm start from Prometheus.

History is read on a small pool of its own, so that it delays no policy's passes. Until it is in,
the policy scales up but not down.
"""

import concurrent.futures
import contextlib
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from viru.decide.controller import Controller
from viru.decide.decision import Decision, Observation, Reason
from viru.decide.settings import Settings
from viru.demand.access import Access
from viru.demand.prometheus import Prometheus
from viru.spec.policy import PolicySpec
from viru.spec.units import seconds
from viru_operator.demand import read_history

MAX_HISTORY_SAMPLES = 100_000
_WORKERS, _PATIENCE_SECONDS, _RETRY_SECONDS = 2, 8, 600


class HistoryReader:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._pool = ThreadPoolExecutor(_WORKERS, "history")
        self._unfinished: set[Future[Controller]] = set()
        self._lock = threading.Lock()

    def start(self, spec: PolicySpec, settings: Settings, time: int) -> Future[Controller]:
        """Begin a warm start. One that need not queue is waited for, as it is usually quick."""
        with self._lock:
            self._unfinished = {other for other in self._unfinished if not other.done()}
            queued = len(self._unfinished) >= _WORKERS
            self._unfinished.add(job := self._pool.submit(self._rehearse, spec, settings, time))
        if not queued:
            concurrent.futures.wait([job], _PATIENCE_SECONDS)
        return job

    def _rehearse(self, spec: PolicySpec, settings: Settings, time: int) -> Controller:
        interval = int(seconds(spec.interval))
        count = min(int(min(seconds(spec.history), time)) // interval, MAX_HISTORY_SAMPLES)
        start = time - count * interval
        with contextlib.closing(Prometheus(self._access)) as prometheus:
            past = read_history(prometheus, spec.replicas.demand, start, interval, count)
        controller = Controller(settings)
        samples = zip(past.values.tolist(), past.partial.tolist(), strict=True)
        for step, (demand, partial) in enumerate(samples, start=start // interval):
            controller.rehearse(step, demand, partial=partial)
        return controller


class Learner:
    def __init__(
        self,
        spec: PolicySpec,
        settings: Settings,
        earlier: "Learner | None",
        *,
        resumed: bool = False,
    ) -> None:
        """`resumed` means that another process has been running this policy."""
        self._spec, self._resumed = spec, resumed
        self.controller = Controller(settings)
        if earlier:
            earlier.close()
            self.controller.take_over_from(earlier.controller)
        self._history_due: int | None = 0 if seconds(spec.history) else None
        self._job: Future[Controller] | None = None
        self._meanwhile: list[Observation] = []

    def close(self) -> None:
        if self._job:
            self._job.cancel()

    def suits(self, spec: PolicySpec, settings: Settings) -> bool:
        """Tell whether what was learned still holds for an edited policy."""
        return (
            settings == self.controller.settings
            and spec.replicas.demand == self._spec.replicas.demand
            and spec.history == self._spec.history
        )

    def catch_up(self, history: HistoryReader, time: int, *, query_works: bool) -> None:
        """Start or finish the warm start, if one is due. Raises what reading history raised."""
        is_due = self._history_due is not None and time >= self._history_due
        if self._job is None and is_due and query_works:
            self._job = history.start(self._spec, self.controller.settings, time)
        if self._job is None or not self._job.done():
            return
        job, meanwhile = self._job, self._meanwhile
        self._job, self._meanwhile, self._history_due = None, [], time + _RETRY_SECONDS
        warmed = job.result()
        for seen in meanwhile:
            warmed.rehearse(seen.step, seen.demand, partial=seen.partial)
        # After a restart, the rehearsed changes are the best guess at those really made.
        if not self._resumed:
            warmed.take_over_from(self.controller)
        self.controller, self._history_due = warmed, None

    def decide(self, seen: Observation) -> Decision:
        if self._job is not None:
            self._meanwhile.append(seen)
        # After a failed first try it has been learning from live demand, and goes on doing so.
        if self._job is None or self._history_due or seen.partial:
            return self.controller.decide(seen)
        decision = self.controller.decide(replace(seen, partial=True))
        is_held = decision.reason is Reason.DemandPartial
        return replace(decision, reason=Reason.ReadingHistory) if is_held else decision
