"""The decision core for one policy, and its warm start from Prometheus."""

from viru.decide.controller import Controller
from viru.decide.settings import Settings
from viru.demand.prometheus import Prometheus
from viru.spec.policy import PolicySpec
from viru.spec.units import seconds
from viru_operator.demand import read_history

MAX_HISTORY_SAMPLES = 100_000
_RETRY_SECONDS = 600


class Learner:
    def __init__(self, spec: PolicySpec, settings: Settings) -> None:
        self._spec = spec
        self.controller = Controller(settings)
        self._history_due: int | None = 0

    def suits(self, spec: PolicySpec, settings: Settings) -> bool:
        """Tell whether what was learned still holds for an edited policy."""
        return (
            settings == self.controller.settings
            and spec.replicas.demand == self._spec.replicas.demand
            and spec.history == self._spec.history
        )

    def wants_history(self, time: int) -> bool:
        return self._history_due is not None and time >= self._history_due

    def warm_start(self, prometheus: Prometheus, time: int) -> int:
        """Rehearse the history before `time`, as a replay would, and return its sample count."""
        self._history_due = time + _RETRY_SECONDS
        interval = int(seconds(self._spec.interval))
        count = min(int(min(seconds(self._spec.history), time)) // interval, MAX_HISTORY_SAMPLES)
        start = time - count * interval
        past = read_history(prometheus, self._spec.replicas.demand, start, interval, count)
        controller = Controller(self.controller.settings)
        samples = zip(past.values.tolist(), past.partial.tolist(), strict=True)
        for step, (demand, partial) in enumerate(samples, start=start // interval):
            controller.rehearse(step, demand, partial=partial)
        self.controller, self._history_due = controller, None
        return int(controller.model.visits.sum())
