"""Doubt low demand just after a gap.

A `rate()` whose window reaches back into a gap reads a fraction of the truth, and nothing in the
reply says so. So demand counts as whole again once it is back near its level before the gap, or
once such a window must have filled.
"""

import math

from viru.decide.settings import Settings

_BACK_TO = 0.9
_GAPS_DOUBTED = 2
_LONGEST_DAYS = 10 / 1440


class Recovery:
    def __init__(self, settings: Settings) -> None:
        self._longest = math.ceil(_LONGEST_DAYS * settings.steps_per_day)
        self.last_whole = 0.0
        self.gap_began: int | None = None
        self.doubt_until = self.doubted = 0

    def note_gap(self, step: int) -> None:
        if self.gap_began is None:
            self.gap_began = step

    def doubts(self, step: int, demand: float) -> bool:
        """Take in a sample, and tell whether it may still be too low."""
        if self.gap_began is not None:
            length = min(_GAPS_DOUBTED * max(step - self.gap_began, 1), self._longest)
            self.gap_began, self.doubt_until = None, max(self.doubt_until, step + length)
        # The count keeps a source with endless small gaps from being doubted for ever.
        may_doubt = step < self.doubt_until and self.doubted < self._longest
        if may_doubt and demand < _BACK_TO * self.last_whole:
            self.doubted += 1
            return True
        self.last_whole, self.doubt_until, self.doubted = demand, 0, 0
        return False
