"""CountConstraint: how many objects a check requires."""

from __future__ import annotations

import math
from typing import NamedTuple


class CountConstraint(NamedTuple):
    # Each of these names must exist.
    names: frozenset[str] = frozenset()
    exact_count: int | None = None
    min_count: int | None = None
    max_count: int | None = None
    # min_count is a percentage of the matching objects.
    is_percentage: bool = False
    allow_empty: bool = False
    # A name in `names` need not exist.
    allow_missing: bool = False
    # No object may match.
    absent: bool = False

    @property
    def is_range(self) -> bool:
        return self.min_count is not None or self.max_count is not None

    def get_min_count(self, match_count: int) -> int:
        """Return how many objects must be ready when `match_count` objects match."""
        if self.min_count is None:
            return 1
        if not self.is_percentage:
            return self.min_count
        return math.ceil(max(match_count, len(self.names), 1) * self.min_count / 100)
