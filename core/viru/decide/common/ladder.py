"""The replica counts that the model tells apart. Their number is capped, whatever the bounds."""

import math
from bisect import bisect_left

MAX_LEVELS = 128


def replicas_needed(demand: float) -> int:
    """Round demand up, forgiving the float error of a division by capacity."""
    return math.ceil((1e15 if demand > 1e15 else demand) - 1e-9)


class Ladder:
    """Every count from `lowest` to `highest` if they fit; otherwise rungs a fixed ratio apart."""

    def __init__(self, lowest: int, highest: int, allowed: tuple[int, ...] = ()) -> None:
        self.rungs = [size for size in allowed if lowest <= size <= highest] or [lowest]
        while (rung := self.rungs[-1]) < highest:
            left = MAX_LEVELS - len(self.rungs)
            even_ratio = round(rung * (highest / max(rung, 1)) ** (1 / left))
            self.rungs.append(rung + 1 if highest - rung <= left else max(rung + 1, even_ratio))

    def level(self, replicas: int) -> int:
        """Return the lowest level with at least this many replicas, or else the top one."""
        return min(bisect_left(self.rungs, replicas), len(self.rungs) - 1)
