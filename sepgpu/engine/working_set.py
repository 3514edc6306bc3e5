"""The lines that a method works on: few at first, then more as its answers get others wrong."""

from __future__ import annotations

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels.newton import working_size
from sepgpu.proof.exact import Floats

WIDEST = 1024  # columns, beyond which a first set grows no larger
FEWEST_ADDED = 64


def first_size(width: int) -> int:
    return working_size(min(width, WIDEST))


class WorkingSet:
    """`positions` of lines in a system. Those that are added come last."""

    def __init__(self, positions: Index) -> None:
        self.positions = positions

    @classmethod
    def spread(cls, candidates: Index, width: int) -> WorkingSet:
        """An even sample."""
        return cls(candidates[:: -(-len(candidates) // first_size(width))])

    @classmethod
    def worst(cls, margins: Floats, count: int) -> WorkingSet:
        """The lines with the lowest margins."""
        count = min(count, len(margins))
        return cls(np.argpartition(margins, count - 1)[:count])

    def admit(self, margins: Floats, limit: float = 0) -> bool:
        """Add the other lines at or below `limit`, if there are any, and some of the next worst."""
        outside = margins.copy()
        outside[self.positions] = np.inf
        wrong = int(np.count_nonzero(outside <= limit))
        if not wrong:
            return False
        most = max(len(self.positions) // 2, FEWEST_ADDED)
        count = min(2 * wrong + most // 4, most, len(margins) - len(self.positions))
        self.positions = np.append(self.positions, self.worst(outside, count).positions)
        return True
