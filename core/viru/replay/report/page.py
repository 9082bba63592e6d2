"""Fill the page's template. It escapes every value, and the charts get no text of the user's."""

from collections.abc import Sequence
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from viru.replay import resizing_text, summary
from viru.replay.backtest import Backtest
from viru.replay.report import charts
from viru.replay.resizing import SHOWN_NAMES, SHOWN_UNITS, ResizeBacktest
from viru.replay.scenario import NO_QUERY, NO_WORKLOAD
from viru.replay.verdict import overall_verdict, verdict
from viru.spec.policy import PolicySpec
from viru.spec.text import policy_yaml


def render(tests: Sequence[Backtest]) -> str:
    rows = summary.score_rows(summary.overall_scores(tests))
    return _page(rows, overall_verdict(tests), [_section(test) for test in tests])


def render_resizing(tests: Sequence[ResizeBacktest]) -> str:
    scores = resizing_text.overall(tests)
    sections = [_resizing_section(test) for test in tests]
    return _page(resizing_text.rows(scores), resizing_text.comparison(scores), sections)


def _page(rows: list[summary.Row], lines: list[str], sections: list[dict[str, object]]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        version=version("viru"),
        plotly=get_plotlyjs(),
        overall_rows=rows,
        overall_verdict=lines,
        sections=sections,
    )


def _common(test: Backtest | ResizeBacktest, tracks: dict[str, charts.Track]) -> dict[str, object]:
    namespace = test.scenario.namespace if isinstance(test, Backtest) else None
    trace, policy = test.scenario.trace, _policy_to_apply(test.scenario.spec, namespace)
    return {
        "name": trace.name,
        "about": {name: run.about for name, run in test.runs.items()},
        "timelines": {title: charts.timeline(track) for title, track in tracks.items()},
        "steps_per_point": charts.steps_per_point(trace),
        "policy": policy,
        "has_blanks": NO_QUERY in policy or NO_WORKLOAD in policy,
    }


def _section(test: Backtest) -> dict[str, object]:
    scenario = test.scenario
    track = charts.Track(
        scenario.trace,
        scenario.demand,
        sizes={name: run.replicas for name, run in test.runs.items()},
        prices={name: run.change_prices for name, run in test.runs.items()},
        unit="replicas",
        price_unit="replica-hours",
        startup=scenario.settings.startup,
        warmup=scenario.warmup,
    )
    return _common(test, {"Demand and replicas": track}) | {
        "facts": summary.facts(scenario),
        "verdict": verdict(test),
        "rows": summary.backtest_rows(test),
        "curve": charts.curve(test) if test.curves else None,
        "rival": "HPA",
    }


def _resizing_section(test: ResizeBacktest) -> dict[str, object]:
    scenario, runs = test.scenario, test.runs.items()
    tracks = {
        f"{('CPU', 'Memory')[kind]} use and requests": charts.Track(
            scenario.trace,
            scenario.used[:, kind] / SHOWN_UNITS[kind],
            sizes={name: run.requests[:, kind] / SHOWN_UNITS[kind] for name, run in runs},
            prices={name: run.change_prices for name, run in runs if kind == scenario.kinds[-1]},
            unit=SHOWN_NAMES[kind],
            price_unit="core-hours",
            startup=scenario.settings.timing.startup,
            warmup=scenario.warmup,
        )
        for kind in scenario.kinds
    }
    return _common(test, tracks) | {
        "facts": resizing_text.facts(scenario),
        "verdict": resizing_text.verdict(test),
        "rows": resizing_text.rows(test.scores),
        "curve": None,
        "rival": "VPA",
    }


def _policy_to_apply(spec: PolicySpec, namespace: str | None) -> str:
    """Return the policy that was replayed, in the mode that is safe beside an HPA."""
    fields = spec.model_dump(mode="json", by_alias=True, exclude_none=True, exclude_defaults=True)
    fields |= {"shortfall": spec.shortfall, "mode": "Recommend"}
    fields.pop("suspend", None)
    if rate := spec.changes.rate:
        fields["changes"] = {"target": rate.manifest(), **fields.pop("changes", {})}
    ordered = {name: fields[name] for name in spec.manifest() if name in fields}
    place = {"namespace": namespace} if namespace else {}
    return policy_yaml({"name": spec.target_ref.name, **place}, ordered)
