"""Drop digits that are only noise from what a model keeps, since a checkpoint cannot pack them."""

import math

import numpy as np

from viru.decide.arrays import Floats
from viru.decide.jit import compiled


@compiled
def to_places(value: float, bits: int) -> float:
    """Keep so many binary places."""
    return math.ldexp(np.rint(math.ldexp(value, bits)), -bits)


@compiled
def to_digits(value: float, bits: int, places: int) -> float:
    """Keep so many significant binary digits, and no more than so many places."""
    return to_places(value, min(bits - math.frexp(value)[1], places))


@compiled
def all_to_digits(values: Floats, bits: int, places: int) -> Floats:
    rounded = np.empty(len(values))
    for i in range(len(values)):
        rounded[i] = to_digits(values[i], bits, places)
    return rounded
