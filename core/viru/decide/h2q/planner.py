"""H2Q as an autoscaler: double Q-learning of how much headroom to hold above usual demand.

Sizes are counted in swings, and time in holds: the usual time between two changes. So a table has
no unit, and suits a workload of any size. The price of a change is known, so it is a toll, and the
size held is no part of the state.

Demand does not depend on the size, so each move shows what every headroom would have cost. Nothing
is ever tried on the workload in order to learn.
"""

import math

import numpy as np
from numpy.typing import NDArray

from viru.decide.arrays import Floats
from viru.decide.common.decision import Advice, Prices
from viru.decide.common.ladder import replicas_needed
from viru.decide.common.limits import Limits, at_least, at_most
from viru.decide.common.settings import Settings
from viru.decide.h2q.double_q import update
from viru.decide.h2q.situation import GOLDEN_RATIO, Situation, move_steps
from viru.decide.jit import compiled

# The actions: from half a swing below usual demand to 18 above, closest together near zero.
_BELOW, _ABOVE, _SCALE, _SPACING = 8, 40, 0.5, 0.11
_HEADROOMS = _SCALE * np.sinh(np.arange(-_BELOW, _ABOVE) * _SPACING)
# The states: how far demand has jumped from usual, by how usual demand is trending.
_JUMPS, _TRENDS = np.array([-0.5, 0.5]), np.array([-1, -0.3, 0.3, 1])
_STATES = (len(_JUMPS) + 1) * (len(_TRENDS) + 1)
_FIRST_HEADROOM = 2
_HORIZON_HOLDS, _RATE, _REPLAYS_A_MOVE = 2, 0.02, 32
_ROUNDING = 1e-6


class QPlanner:
    """H2Q's planner: two tables of what each headroom costs in each state."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._move_steps = settings, move_steps(settings)
        self.situation = Situation(settings)
        self.tables = np.tile(-np.abs(_HEADROOMS - _FIRST_HEADROOM), (2, _STATES, 1))
        """[side, state, headroom]: minus the cost to come."""
        self.replayed, self.replays_due = 0, 0.0

    def observe(self, step: int, demand: float) -> None:
        self.situation.update(step, demand)
        self.replays_due += _REPLAYS_A_MOVE / self._move_steps

    def advise(self, current: int, prices: Prices, limits: Limits | None = None) -> Advice:
        now, settings = self.situation, self._settings
        limits = limits or settings.limits
        toll = prices.change / now.unit / settings.hold_steps
        self._learn(toll, prices.shortfall / now.unit)

        state = _state(now.jump / now.unit, now.trend / now.unit)
        values = (self.tables[0, state] + self.tables[1, state]) / 2
        sizes = now.usual + now.unit * _HEADROOMS
        least = max(replicas_needed(now.demand), limits.fewest)
        best = sizes[np.where(sizes >= least - 1, values, -np.inf).argmax()]
        fewer = max(at_most(limits.allowed, math.floor(best)), at_least(limits.allowed, least))
        more = at_least(limits.allowed, fewer + 1)
        of_fewer, of_more, of_current = np.interp([fewer, more, current], sizes, values)
        hold = of_current >= max(of_fewer, of_more) - toll and current <= max(sizes[-1], fewer) + 1
        return Advice(bool(hold), more if of_more > of_fewer else fewer)

    def drop_plan(self) -> None:
        """Its tables follow new prices and bounds by themselves."""

    def experience(self) -> Floats:
        """Return the days that the remembered moves spent in each state."""
        now = self.situation
        return _visits(now.moves[: now.count], now.unit) / now.moves_a_day

    def _learn(self, toll: float, shortfall_price: float) -> None:
        count, self.replays_due = int(self.replays_due), self.replays_due % 1
        if count and (now := self.situation).count:
            _replay(
                self.tables, now.moves[: now.count], now.unit, self.replayed, count,
                toll, shortfall_price, self._move_steps / self._settings.hold_steps,
            )  # fmt: skip
            self.replayed += count


@compiled
def _state(jump: float, trend: float) -> int:
    state = 0
    for edge in _JUMPS:
        state += (jump > edge) * (len(_TRENDS) + 1)
    for edge in _TRENDS:
        state += trend > edge
    return state


@compiled
def _visits(moves: NDArray[np.float32], unit: float) -> Floats:
    visits = np.zeros(_STATES)
    for move in moves:
        visits[_state(move[0] / unit, move[1] / unit)] += 1
    return visits


@compiled
def _replay(
    tables: Floats, moves: NDArray[np.float32], unit: float, first: int, count: int,
    toll: float, shortfall_price: float, holds: float,
) -> None:  # fmt: skip
    """Learn every action from each of `count` moves, at today's prices. A move lasts `holds`."""
    discount, tolls = 1 - holds / _HORIZON_HOLDS, np.empty(len(_HEADROOMS))
    for number in range(first, first + count):
        # Multiples of an irrational number spread evenly, so they stand in for chance.
        place, dither = int(number * GOLDEN_RATIO % 1 * len(moves)), number * math.sqrt(2) % 1
        move = moves[place]
        state = _state(move[0] / unit, move[1] / unit)
        next_state = _state(move[2] / unit, move[3] / unit)
        needed, shift, later = move[2] / unit - _ROUNDING, move[4] / unit, move[5] / unit
        for action in range(len(tolls)):
            tolls[action] = toll if _HEADROOMS[action] >= min(needed, _HEADROOMS[-1]) else math.inf
        for action, headroom in enumerate(_HEADROOMS):
            # Holding is free while it covers demand. It lands between actions, hence the dither.
            left = headroom - shift
            held = int(math.asinh(left / _SCALE) / _SPACING + _BELOW + dither)
            held = min(max(held, 0), len(tolls) - 1)
            usual_toll = tolls[held]
            if left >= needed:
                tolls[held] = 0.0
            reward = -holds * (headroom + shortfall_price * (later > headroom + _ROUNDING))
            update(tables, place % 2, state, action, reward, next_state, tolls, discount, _RATE)
            tolls[held] = usual_toll
