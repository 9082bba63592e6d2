"""Every autoscaler that can size a pod in a replay, by its name on the command line."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from viru.baselines.vpa import vpa
from viru.baselines.vpa_tuned import best_vpa
from viru.decide.arrays import Bools, Floats
from viru.decide.common.settings import Settings
from viru.decide.resources.bounds import MILLICORES_A_UNIT, UNITS, Bounds, ResizeSettings
from viru.decide.resources.controller import ResizeController
from viru.replay.scenario import Advance, Run, Scenario
from viru.spec.policy import PolicySpec

# Sizes, scores and charts are in cores and GiB.
SHOWN_UNITS = np.array([1.0, 2**30])
_STEPS_BETWEEN_PROGRESS = 500
_LARGEST_USE = 1e18


@dataclass(frozen=True, eq=False)
class Usage:
    """What one container used."""

    used: Floats
    """[step, resource], in cores and bytes."""
    throttled: Bools | None = None
    """The steps in which its CPU limit held it back."""

    @property
    def bounded(self) -> Floats:
        """`used`, cut off far above any max, so that a change of unit cannot overflow."""
        return np.minimum(self.used, _LARGEST_USE)


def managed_bounds(spec: PolicySpec) -> dict[int, Bounds]:
    """Return the bounds of each resource that the policy sizes."""
    (pair,) = _settings(spec, Settings.timing_of(spec)).containers
    return {kind: bounds for kind, bounds in enumerate(pair) if bounds}


def _settings(spec: PolicySpec, timing: Settings) -> ResizeSettings:
    return ResizeSettings.of(spec.resource_rules, timing)


def _limits(spec: PolicySpec) -> tuple[Floats, Floats]:
    return _settings(spec, Settings.timing_of(spec)).limits()


def _run(scenario: Scenario, requests: Floats, about: str, prices: Floats | None = None) -> Run:
    return Run((requests / SHOWN_UNITS)[:, list(managed_bounds(scenario.spec))], about, prices)


def _viru(usage: Usage, scenario: Scenario, advance: Advance) -> Run:
    timing, used = scenario.settings, usage.bounded[:, None] / UNITS
    timing = replace(timing, startup=max(timing.startup, 1))
    core = ResizeController(_settings(scenario.spec, timing))
    sizes, prices = np.empty(usage.used.shape), np.empty(len(used))
    for first in range(0, len(used), _STEPS_BETWEEN_PROGRESS):
        for step in (batch := range(first, min(first + _STEPS_BETWEEN_PROGRESS, len(used)))):
            clipped = None if usage.throttled is None else usage.throttled[step : step + 1]
            sizes[step] = core.rehearse(step, used[step], clipped=clipped).sizes[0]
            prices[step] = core.tuner.prices.change
        advance(len(batch))
    core_hours = MILLICORES_A_UNIT / 1000 * 24 / timing.steps_per_day
    return _run(scenario, (sizes * UNITS).round(3), "", prices * core_hours)


def _vpa(usage: Usage, scenario: Scenario, _: Advance) -> Run:
    requests = vpa(usage.bounded, scenario.trace.step, *_limits(scenario.spec))
    return _run(scenario, requests, "a simulated VPA")


def _tuned_vpa(usage: Usage, scenario: Scenario, _: Advance) -> Run:
    settings, used = _settings(scenario.spec, scenario.settings), usage.bounded
    found = best_vpa(used, settings, scenario.warmup, scenario.allowance)
    _least, most = settings.limits()
    requests = vpa(used, scenario.trace.step, found.least, most, found.flags)
    return _run(scenario, requests, f"a VPA tuned in hindsight: {found.describe()}")


def _static(usage: Usage, scenario: Scenario, _: Advance) -> Run:
    peaks = np.nan_to_num(np.fmax.reduce(usage.used[scenario.warmup :]))
    requests = np.tile(peaks.clip(*_limits(scenario.spec)), (len(usage.used), 1))
    return _run(scenario, requests, "holds the peak")


ALGORITHMS: dict[str, Callable[[Usage, Scenario, Advance], Run]] = {
    "viru": _viru,
    "vpa": _vpa,
    "static": _static,
    "vpa-tuned": _tuned_vpa,  # a new one goes last, since scripts read CSV columns by place
}
