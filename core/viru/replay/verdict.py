"""Say in plain words whether a replay held its targets."""

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.ledger import SLACK
from viru.decide.settings import Settings
from viru.replay.score import Score


def verdict(result: Score, demand: Floats, settings: Settings) -> str:
    lines, missed = [], False
    if settings.target:
        wanted = settings.target.rate * settings.steps_per_day
        missed = result.changes_per_day > SLACK * wanted
        figures = f"{result.changes_per_day:,.1f} a day against {wanted:,.1f}"
        lines.append(_line("change", missed, figures))
    if result.shortfall is not None:
        short = result.shortfall > SLACK * settings.shortfall
        figures = f"{result.shortfall:.2%} against {settings.shortfall * 100:g}%"
        lines.append(_line("shortfall", short, figures))
        if missed and not short:
            lines.append("Capacity comes first: a scale-up that demand needs is never delayed.")
        missed |= short
    if beyond := np.count_nonzero(demand > settings.max_replicas + 1e-9):
        lines.append(f"Demand needed more than max in {beyond:,} of {len(demand):,} steps.")
    if missed and len(demand) < 7 * settings.steps_per_day:
        lines.append("The trace is under a week long, and its first days go to learning.")
    return "\n".join(lines)


def _line(target: str, missed: bool, figures: str) -> str:
    return f"The {target} target was {'missed by more than 10%' if missed else 'met'}: {figures}."
