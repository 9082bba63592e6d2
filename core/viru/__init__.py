"""Average-cost resource allocation with a price on every change.

The names in `__all__` are the public library. Every submodule is private and may change.
"""

from viru.decide.solver import Solution, solve

__all__ = ["Solution", "solve"]
