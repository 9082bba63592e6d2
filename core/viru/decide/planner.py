"""Keep a solved plan close to the model and the price, without solving at every step."""

import numpy as np

from viru.decide.ladder import Ladder
from viru.decide.model import DemandModel
from viru.decide.solver import Plan, best_plan

_PRICE_DRIFT = 1.1
_MAX_AGE = 240


class Planner:
    def __init__(self, ladder: Ladder) -> None:
        self._rungs = np.array(ladder.rungs, float)
        self.plan: Plan | None = None
        self.price = 0.0
        self.visits = np.zeros(len(ladder.rungs), np.int64)
        self.age = 0

    def current(self, model: DemandModel, level: int, price: float) -> Plan:
        """Return a plan, solving again if it is old, mispriced, or knew little of this level."""
        self.age += 1
        if (
            self.plan is None
            or self.age >= _MAX_AGE
            or not self.price / _PRICE_DRIFT <= price <= self.price * _PRICE_DRIFT
            or model.visits[level] > 2 * self.visits[level]
        ):
            self.plan = best_plan(
                model.transitions(),
                np.broadcast_to(self._rungs[:, None], model.counts.shape),
                np.arange(len(self._rungs)),
                price,
                home=int(model.visits.argmax()),
                start=self.plan,
            )
            self.price, self.visits, self.age = price, model.visits.copy(), 0
        return self.plan
