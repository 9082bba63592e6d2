"""A made-up trace, so that viru can be tried with no data at hand."""

import numpy as np

from viru.demand.series import Series
from viru.spec.units import DAY

_DAYS, _STEP = 7, 300


def synthetic() -> Series:
    """Return a week of requests a second: a daily cycle, slow drift, noise and a few surges."""
    rng = np.random.default_rng(0)
    days = np.arange(0, _DAYS * DAY, _STEP) / DAY
    cycle = 150 + 850 * np.sin(np.pi * days) ** 4
    drift = np.convolve(rng.normal(0, 0.03, len(days)), 0.9 ** np.arange(40))[: len(days)]
    surges = np.convolve(rng.random(len(days)) < 0.004, 300 * 0.85 ** np.arange(20))[: len(days)]
    noise = rng.normal(0, 0.04, len(days))
    return Series("synthetic", 0.0, _STEP, ((cycle + surges) * np.exp(drift + noise)).round(1))
