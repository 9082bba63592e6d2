"""The HPA that hindsight would pick: the least wasteful settings that hold both targets.

The search covers target utilisation from 10% to 100%, a scale-down window of up to an hour, a
tolerance of up to 50% in each direction, and the minimum. It tries a coarse grid, and then makes
seeded random changes to the best settings so far. Scaling up is not limited, which favours the HPA.
"""

import math
import random
from itertools import product
from typing import NamedTuple

import numpy as np

from viru.baselines.allowance import EXACT, Allowance
from viru.baselines.hpa import Hpa
from viru.baselines.hpa_spec import Behavior, RatePolicy, ScaleDown, ScaleUp
from viru.baselines.hpa_trial import best_minimum
from viru.baselines.readings import ready_lag
from viru.decide.arrays import Floats, Ints
from viru.decide.common.settings import Settings
from viru.spec.units import DAY

_LONGEST_WINDOW, _WIDEST_TOLERANCE = 3600, 50

# The grid. Its most promising settings come first, so that later runs can be dropped early.
_TARGETS = (98, 95, 91, 86, 80, 73, 65, 55, 45, 35, 25, 17, 10)
_WINDOWS = (_LONGEST_WINDOW, 1800, 900, 300, 0)
_TOLERANCES = list(product((30, 18, 8, _WIDEST_TOLERANCE), (5, 0, 12, 25)))
_MINIMUMS_IN_USUAL_RANGE, _MINIMUMS_ABOVE = 10, 5

_SETTINGS_KEPT, _TRIES_FOR_A_WINDOW, _LAST_TRIES = 12, 1000, 1500
# Random changes seldom gain more than this, so a setting further behind is not followed up.
_WORTH_IMPROVING = 1.25


class _Setting(NamedTuple):
    """One point of the search. Shares are in percent."""

    target: int
    window: int
    """In seconds."""
    tolerance_down: int
    tolerance_up: int
    minimum: int

    def as_hpa(self, most: int) -> Hpa:
        at_once = [RatePolicy(type="Pods", value=most, period_seconds=15)]
        behavior = Behavior(
            scale_up=ScaleUp(policies=at_once, tolerance=self.tolerance_up / 100),
            scale_down=ScaleDown(
                stabilization_window_seconds=self.window, tolerance=self.tolerance_down / 100
            ),
        )
        return Hpa(self.target / 100, self.minimum, most, behavior)


def best_hpa(
    demand: Floats,
    settings: Settings,
    warmup: int = 0,
    *,
    saturate: bool = False,
    allowance: Allowance = EXACT,
) -> Hpa:
    """The first `warmup` steps are not scored. A fixed change cost is paid instead of a target."""
    search = _Search(demand, settings, warmup, saturate, allowance)
    minimums = _minimums(demand, settings)
    rng, finalists = random.Random(0), []
    # Each window starts afresh, since the best of one would crowd out the starts of the others.
    for window in dict.fromkeys(map(search.nearest_window, _WINDOWS)):
        search.start_from([])
        for (down, up), target in product(_TOLERANCES, _TARGETS):
            search.try_with_minimums(_Setting(target, window, down, up, 0), minimums)
        search.improve(_TRIES_FOR_A_WINDOW, rng)
        finalists += search.best
    search.start_from(finalists)
    search.improve(_LAST_TRIES, rng)
    stay_at_max = _Setting(100, _LONGEST_WINDOW, 10, 10, settings.max_replicas)
    return (search.best[0][1] if search.best else stay_at_max).as_hpa(settings.max_replicas)


class _Search:
    """One trace with its targets, and the best settings found for it so far."""

    def __init__(
        self, demand: Floats, settings: Settings, warmup: int, saturate: bool, allowance: Allowance
    ) -> None:
        self._settings = settings
        self._step, most = DAY / settings.steps_per_day, settings.max_replicas
        # Passes on the same sample change nothing here, so one is enough. Some samples get none.
        passes = np.diff(np.ceil(np.arange(len(demand) + 1) * self._step / Hpa.period - 1e-9))
        seen = np.where(passes > 0, demand, np.nan)
        ranked = np.sort(seen[warmup:][~np.isnan(seen[warmup:])])
        self._trace = (demand, seen, ranked, np.append(0.0, ranked.cumsum()))

        scored = demand[warmup:][~np.isnan(demand[warmup:])]
        changes, short = allowance.in_steps(settings, len(scored))
        self._allowed = changes, max(short, float((scored - 1e-9 > most).sum()))
        lag = min(ready_lag(settings), len(demand)) if saturate else 0
        self._replay = (most, min(settings.startup, len(demand)), lag, warmup)

        self._kept, self._least_cost = _SETTINGS_KEPT, math.inf
        self._tried: set[_Setting] = set()
        self.best: list[tuple[float, _Setting]] = []
        """Costs with their settings, cheapest first. Each holds the targets."""

    def start_from(self, found: list[tuple[float, _Setting]]) -> None:
        self._kept, self.best = _SETTINGS_KEPT, sorted(found)[:_SETTINGS_KEPT]

    def improve(self, tries: int, rng: random.Random) -> None:
        """Try settings near the best: near many at first, and near the very best at the end."""
        for done in range(tries if self.best else 0):
            self._kept = math.ceil(_SETTINGS_KEPT * (1 - done / tries))
            del self.best[self._kept :]
            if (setting := self._near(rng.choice(self.best)[1], rng)) not in self._tried:
                self._tried.add(setting)
                self.try_with_minimums(setting, np.array([setting.minimum]))

    def try_with_minimums(self, setting: _Setting, minimums: Ints) -> None:
        window = max(math.ceil(setting.window / self._step - 1e-9), 1)
        rule = (
            setting.target / 100,
            window,
            setting.tolerance_down / 100,
            setting.tolerance_up / 100,
        )
        to_beat = self.best[-1][0] if len(self.best) == self._kept else math.inf
        to_beat = min(to_beat, _WORTH_IMPROVING * self._least_cost)
        change_cost = self._settings.cost or 0.0
        cost, minimum = best_minimum(
            self._trace, rule, minimums, self._replay, self._allowed, change_cost, to_beat
        )
        # Settings that cost exactly the same have behaved the same, and one of them is enough.
        if cost < to_beat and all(cost != other for other, _ in self.best):
            self._least_cost = min(self._least_cost, cost)
            self.best = sorted([*self.best, (cost, setting._replace(minimum=minimum))])[
                : self._kept
            ]

    def nearest_window(self, length: float) -> int:
        """Return a window that ends with a sample and a pass. One sample's is the same as none."""
        unit = max(self._step, Hpa.period)
        units = min(round(length / unit), int(_LONGEST_WINDOW / unit))
        return round(units * unit) if units * unit > self._step else 0

    def _near(self, setting: _Setting, rng: random.Random) -> _Setting:
        """Move about half of the fields, by amounts that are all small or all large."""
        reach = 0.2 * 0.05 ** rng.random()

        def moved(value: float, least: int, most: int, span: float, unit: float = 1) -> int:
            move = rng.gauss(0, max(reach * span, unit)) if rng.random() < 0.5 else 0
            return min(max(round(value + move), least), most)

        fewest, most = max(self._settings.min_replicas, 1), self._settings.max_replicas
        window = moved(setting.window, 0, _LONGEST_WINDOW, _LONGEST_WINDOW, self._step)
        target = moved(setting.target, 10, 100, span=90)
        # Half of the time, the utilisations at which it acts stay put while the target moves.
        scale = setting.target / target if rng.random() < 0.5 else 1
        down = 100 - (100 - setting.tolerance_down) * scale
        up = (100 + setting.tolerance_up) * scale - 100
        return _Setting(
            target,
            self.nearest_window(window),
            moved(down, 0, _WIDEST_TOLERANCE, span=_WIDEST_TOLERANCE),
            moved(up, 0, _WIDEST_TOLERANCE, span=_WIDEST_TOLERANCE),
            moved(setting.minimum, fewest, most, span=setting.minimum + 20),
        )


def _minimums(demand: Floats, settings: Settings) -> Ints:
    fewest = max(settings.min_replicas, 1)
    usual, peak = np.nanpercentile(demand.clip(fewest, settings.max_replicas), [99, 100])
    spread = (
        np.linspace(fewest, usual, _MINIMUMS_IN_USUAL_RANGE),
        np.geomspace(usual, peak, _MINIMUMS_ABOVE),
    )
    return np.unique(np.ceil(np.concatenate(spread) - 1e-9).astype(np.int64))
