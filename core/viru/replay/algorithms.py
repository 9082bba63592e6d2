"""Every autoscaler that a replay can run, by its name on the command line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from viru.baselines.extremes import references
from viru.baselines.hpa import Hpa
from viru.baselines.hpa_spec import DEFAULT_UTILIZATION, Behavior
from viru.baselines.hpa_tuned import best_hpa
from viru.baselines.offline import offline
from viru.baselines.q_learning import q_learning
from viru.baselines.target_tracking import target_tracking
from viru.baselines.threshold import threshold
from viru.decide.arrays import Floats, Ints
from viru.decide.settings import Settings
from viru.errors import InputError
from viru.replay.federation import FEDERATED, federate
from viru.replay.scenario import Advance, Scenario, rehearse


@dataclass(frozen=True, eq=False)
class Run:
    replicas: Ints
    """Requested after each sample was seen."""
    about: str = ""
    change_prices: Floats | None = None


Algorithm = Callable[[Scenario, Advance], Run]


def _viru(scenario: Scenario, advance: Advance) -> Run:
    replicas, prices = rehearse(scenario.demand, scenario.settings, advance)
    return Run(replicas, change_prices=prices)


def together(name: str, scenarios: Sequence[Scenario], advance: Advance) -> list[Run]:
    """Run one of the FEDERATED algorithms, with these scenarios as its members."""
    runs = []
    for member in federate(scenarios, FEDERATED[name], advance):
        about = f"learned from {len(member.learned_from)} of the other traces"
        about = about if len(scenarios) > 1 else "alone, with no other trace to learn from"
        runs.append(Run(member.replicas, about, member.change_prices))
    return runs


def _alone(name: str) -> Algorithm:
    return lambda scenario, _: together(name, [scenario], lambda steps: None)[0]


def _actual(scenario: Scenario, _: Advance) -> Run:
    if scenario.actual is None:
        raise InputError(f"{scenario.trace.name}: the replicas that ran are not on record")
    return Run(scenario.actual, "the replicas on record")


def _given_hpa(scenario: Scenario) -> Hpa:
    bounds = scenario.spec.replicas
    return scenario.hpa or Hpa(DEFAULT_UTILIZATION / 100, max(bounds.min, 1), bounds.max)


def _hpa(choose: Callable[[Scenario], Hpa], about: str) -> Algorithm:
    def run(scenario: Scenario, _: Advance) -> Run:
        hpa = choose(scenario)
        return Run(hpa.run(scenario.demand, scenario.trace.step), f"{about}: {hpa.describe()}")

    return run


def _extreme(name: str, about: str) -> Algorithm:
    def run(scenario: Scenario, _: Advance) -> Run:
        bounds = scenario.spec.replicas
        return Run(references(scenario.demand, bounds.min, bounds.max)[name], about)

    return run


def _baseline(rule: Callable[[Floats, Settings], Ints], about: str) -> Algorithm:
    return lambda scenario, _: Run(rule(scenario.demand, scenario.settings), about)


ALGORITHMS: dict[str, Algorithm] = {
    "viru": _viru,
    **{name: _alone(name) for name in FEDERATED},
    "actual": _actual,
    "hpa": _hpa(_given_hpa, "a simulated HPA"),
    "hpa-behavior": _hpa(
        lambda scenario: replace(_given_hpa(scenario), behavior=Behavior()),
        "a simulated HPA with the default behavior block",
    ),
    "hpa-tuned": _hpa(
        lambda scenario: best_hpa(scenario.demand, scenario.settings, scenario.warmup),
        "the best HPA in hindsight",
    ),
    "static": _extreme("static", "holds the peak"),
    "follow": _extreme("follow", "follows demand exactly"),
    "threshold": _baseline(threshold, "the paper's threshold policy"),
    "target-tracking": _baseline(target_tracking, "the paper's target-tracking policy"),
    "q-learning": _baseline(q_learning, "the paper's Q-learning policy"),
    "offline": _baseline(offline, "knows the future, and is never short of what max allows"),
}
