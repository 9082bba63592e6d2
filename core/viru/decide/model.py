"""The demand chain, learned by counting which level followed which."""

import numpy as np

from viru.decide.arrays import Floats

# The prior weighs as much as one sample, so a level's own counts soon take over.
_PRIOR_SAMPLES = 1.0
# The part of the prior that returns to the levels seen so far, so that no level is a trap.
_RETURN_SHARE = 0.1
# Before any sample: down one level, stay, up one level. This also connects all the levels.
_FIRST_GUESS = (0.25, 0.5, 0.25)


class DemandModel:
    def __init__(self, levels: int) -> None:
        self.counts = np.zeros((levels, levels), np.int64)
        self.visits = np.zeros(levels, np.int64)
        self.previous: int | None = None

    def observe(self, level: int) -> None:
        if self.previous is not None:
            self.counts[self.previous, level] += 1
        self.visits[level] += 1
        self.previous = level

    def interrupt(self) -> None:
        """Note a gap: the samples on its two sides are not a transition."""
        self.previous = None

    def transitions(self) -> Floats:
        """Return P. A level with few counts is taken to move as all the levels together do."""
        weights = self.counts + _PRIOR_SAMPLES * (
            (1 - _RETURN_SHARE) * self._pooled_moves()
            + _RETURN_SHARE * self.visits / self.visits.sum()
        )
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _pooled_moves(self) -> Floats:
        size = len(self.visits)
        levels = np.arange(size)
        distance = levels - levels[:, None] + size
        by_distance = np.zeros(2 * size + 1)
        by_distance += np.bincount(distance.ravel(), self.counts.ravel(), len(by_distance))
        by_distance[size - 1 : size + 2] += _FIRST_GUESS
        moves = by_distance[distance]
        return np.asarray(moves / moves.sum(axis=1, keepdims=True))
