"""How a forecast has moved and erred, and the Markov model that this gives.

Each forecast was made before its outcome was known, so the errors are honest ones.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from viru.decide.arrays import Floats
from viru.decide.jit import compiled
from viru.decide.regression.regression import HALF_LIFE_DAYS
from viru.decide.regression.rounding import to_digits, to_places

# The record is most of a model's memory and of its checkpoint, so finer steps are thinned.
_DAYS, _MAX_A_DAY = 14, 480
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_FINEST = 0.008
# The states reach above the highest forecast so far, or the first ramp would get no headroom.
_BELOW, _ABOVE = 0.03, 0.3
# A state borrows from those within about 5%, and a little from all, so sparse ones borrow most.
_NEIGHBOURHOOD, _POOLED = 0.05, 0.002
# Days three times rougher than the last one count less, and five times hardly at all.
_REGIME_WIDTH = 1.1
# The chance of a jump to anywhere, so that a steady trend leaves no state out of reach.
_STRAY = 1e-6
# Errors are binned finely near zero (0.15%) and coarsely far from it.
_BINS, _BIN_SCALE, _BIN_STEP = 161, 0.02, 0.0775
_MIDDLES = _BIN_SCALE * np.sinh((np.arange(_BINS) - _BINS // 2) * _BIN_STEP)
_EDGES = _BIN_SCALE * np.sinh((np.arange(_BINS) - _BINS / 2) * _BIN_STEP)
# Half an imaginary sample has an exponential tail, so an error never seen is still possible.
_TAIL_SAMPLES, _TAIL_WIDTH, _FIRST_SPREAD = 0.5, 2.0, 0.05


@dataclass(frozen=True, eq=False)
class Model:
    """A Markov chain over forecasts, with the chance of running short at each size."""

    states: Floats
    """Evenly spaced forecasts."""
    transitions: Floats
    risk: Floats
    """[a, s]: the chance that demand is above capacity a by the time a resize is done."""
    outrun: Floats
    """[a, s]: the chance that it is above already."""


class Record:
    """Two weeks of one forecast's values, moves and errors."""

    def __init__(self, steps_per_day: float) -> None:
        self._stride = math.ceil(steps_per_day / _MAX_A_DAY)
        a_day = max(steps_per_day / self._stride, 1.0)
        self._fade = 0.5 ** (1 / (HALF_LIFE_DAYS * a_day))
        size = int(_DAYS * a_day)
        self.forecasts = np.zeros((size, 3), np.float32)
        """Each forecast, how far it then moved, and the regime at the time."""
        self.errors = np.zeros((size, 2), np.uint8)
        """The bins of demand less that forecast: at the time, and one start-up later."""
        self.offered = self.count = 0
        self.regime = 0.0
        """The log of how rough the last day was."""

    def add(self, forecast: float, move: float, error_now: float, error_later: float) -> None:
        block, offset = divmod(self.offered, self._stride)
        self.offered += 1
        # An irregular pick from each block, or a periodic spike would be always or never seen.
        if offset == int(block * _GOLDEN_RATIO % 1 * self._stride):
            place = self.count % len(self.forecasts)
            _write(
                self.forecasts, self.errors, place,
                forecast, move, self.regime, error_now, error_later,
            )  # fmt: skip
            self.count += 1

    def model(self, forecast: float, capacities: Floats, move_steps: int, most: int) -> Model:
        """Return the model for allocations at these levels, on `most` states around `forecast`."""
        seen = self.forecasts[: self.count, 0]
        low = float(seen.min(initial=forecast)) - _BELOW
        high = float(seen.max(initial=forecast)) + _ABOVE
        states = np.linspace(low, high, min(most, int((high - low) / _FINEST) + 2))
        moves, errors = _histograms(
            self.forecasts, self.errors, self.count, self._fade, self.regime, states
        )
        borrowing = (1 + ((states[:, None] - states) / _NEIGHBOURHOOD) ** 2) ** -1.5 + _POOLED
        now, later = borrowing @ errors
        now[:, _BINS // 2] += 0.1
        margins = capacities[:, None] - states
        return Model(
            states,
            _transitions(borrowing @ moves, move_steps),
            risk=_read_off(_with_tail(later), margins),
            outrun=_read_off(_at_least(now), margins),
        )


@compiled
def _write(
    forecasts: NDArray[np.float32], errors: NDArray[np.uint8], place: int,
    forecast: float, move: float, regime: float, error_now: float, error_later: float,
) -> None:  # fmt: skip
    row = forecasts[place]
    row[0], row[1], row[2] = to_places(forecast, 8), to_digits(move, 4, 12), regime
    errors[place, 0], errors[place, 1] = _bin(error_now), _bin(error_later)


@compiled
def _bin(error: float) -> int:
    return min(max(int(math.asinh(error / _BIN_SCALE) / _BIN_STEP + _BINS / 2), 0), _BINS - 1)


@compiled
def _histograms(
    forecasts: NDArray[np.float32],
    bins: NDArray[np.uint8],
    count: int,
    fade: float,
    regime: float,
    states: Floats,
) -> tuple[Floats, Floats]:
    size, spacing = len(states), states[1] - states[0]
    moves, errors = np.zeros((size, 2 * size + 1)), np.zeros((2, size, _BINS))
    recency = 1.0
    for number in range(count - 1, max(count - len(forecasts), 0) - 1, -1):
        place = number % len(forecasts)
        recency *= fade
        rougher = max(forecasts[place, 2] - regime, 0.0)
        weight = recency * math.exp(-((rougher / _REGIME_WIDTH) ** 4))
        state = int((forecasts[place, 0] - states[0]) / spacing + 0.5)
        errors[0, state, bins[place, 0]] += weight
        errors[1, state, bins[place, 1]] += weight
        # Splitting a move between two distances keeps its mean, however small it is.
        distance = min(max(forecasts[place, 1] / spacing + size, 0.0), 2 * size - 1e-6)
        beyond = distance - int(distance)
        moves[state, int(distance)] += weight * (1 - beyond)
        moves[state, int(distance) + 1] += weight * beyond
    return moves, errors


def _transitions(moves: Floats, move_steps: int) -> Floats:
    size = len(moves)
    moves[:, size - 1 : size + 2] += 0.02  # a first guess: down one state, stay, or up one
    starts = np.arange(size)[:, None]
    ends = (starts + np.arange(-size, size + 1)).clip(0, size - 1)
    counts = np.bincount((starts * size + ends).ravel(), moves.ravel()).reshape(size, size)
    jumps = (1 - _STRAY) * counts / counts.sum(axis=1, keepdims=True) + _STRAY / size
    # Moves are measured over several steps, where drift shows through the noise.
    return np.asarray(jumps / move_steps + np.eye(size) * (1 - 1 / move_steps))


def _at_least(errors: Floats) -> Floats:
    return errors[:, ::-1].cumsum(axis=1)[:, ::-1]


def _with_tail(errors: Floats) -> Floats:
    samples = errors.sum(axis=1, keepdims=True) + 1e-9
    mean = (errors @ _MIDDLES)[:, None] / samples
    upside = (errors * np.maximum(_MIDDLES - mean, 0) ** 2).sum(axis=1, keepdims=True)
    spread = np.sqrt(2 * upside / samples + _FIRST_SPREAD**2 / (samples + 1))
    tail = np.exp(-np.maximum(_EDGES - mean, 0) / (_TAIL_WIDTH * spread))
    return np.asarray(_at_least(errors) + _TAIL_SAMPLES * tail)


def _read_off(at_least: Floats, margins: Floats) -> Floats:
    place = np.interp(margins, _EDGES, np.arange(_BINS))
    below, states = np.minimum(place.astype(int), _BINS - 2), np.arange(len(at_least))
    lower, upper = at_least[states, below], at_least[states, below + 1]
    return np.asarray((lower + (place - below) * (upper - lower)) / at_least[:, 0]).clip(0, 1)
