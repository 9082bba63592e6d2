"""A controller's state as versioned JSON. A restored controller makes the same decisions."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from viru.decide.controller import Controller
from viru.decide.settings import Settings
from viru.decide.solver import Plan


class _SolvedPlan(BaseModel):
    average_cost: float
    held: list[tuple[int, int]]
    target: list[int]
    price: float
    visits: list[int]
    age: int


class _Snapshot(BaseModel):
    format: Literal[1]
    settings: Settings
    counts: list[tuple[int, int, int]]
    visits: list[int]
    previous_level: int | None
    weight: float | None
    solved: _SolvedPlan | None
    last_step: int | None
    last_replicas: int
    last_was_change: bool


def save(controller: Controller) -> str:
    model, planner = controller.model, controller.planner
    solved = None
    if planner.plan is not None:
        solved = _SolvedPlan(
            average_cost=planner.plan.average_cost,
            held=np.argwhere(planner.plan.hold).tolist(),
            target=planner.plan.target.tolist(),
            price=planner.price,
            visits=planner.visits.tolist(),
            age=planner.age,
        )
    return _Snapshot(
        format=1,
        settings=controller.settings,
        counts=[(d, e, model.counts[d, e]) for d, e in np.argwhere(model.counts).tolist()],
        visits=model.visits.tolist(),
        previous_level=model.previous,
        weight=controller.tuner.weight if controller.tuner else None,
        solved=solved,
        last_step=controller.last_step,
        last_replicas=controller.last_replicas,
        last_was_change=controller.last_was_change,
    ).model_dump_json()


def restore(text: str) -> Controller:
    """Rebuild a controller. Raises ValueError for text in another format."""
    saved = _Snapshot.model_validate_json(text)
    controller = Controller(saved.settings)
    model, planner = controller.model, controller.planner
    for d, e, count in saved.counts:
        model.counts[d, e] = count
    model.visits[:], model.previous = saved.visits, saved.previous_level
    if controller.tuner and saved.weight is not None:
        controller.tuner.weight = saved.weight
    if solved := saved.solved:
        hold = np.zeros(model.counts.shape, bool)
        hold[tuple(np.transpose(solved.held))] = True
        planner.plan = Plan(solved.average_cost, hold, np.array(solved.target))
        planner.price, planner.visits[:], planner.age = solved.price, solved.visits, solved.age
    controller.last_step, controller.last_replicas = saved.last_step, saved.last_replicas
    controller.last_was_change = saved.last_was_change
    return controller
