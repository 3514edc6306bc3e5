"""The lines that a method works on: few at first, then more as its answers get others wrong."""

from __future__ import annotations

from typing import Any

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels.peeling import sign_counts
from sepgpu.kernels.separation import working_size
from sepgpu.proof.exact import Floats

WIDEST = 1024  # columns, beyond which a first set grows no larger
FEWEST_ADDED = 64
FEWEST_DRAWN = 1000
LINES_PER_COLUMN = 5  # drawn evenly from all the lines,
LINES_PER_SIGN = 5  # and from those where a column has one sign


def first_size(width: int) -> int:
    return working_size(min(width, WIDEST))


def covering(lines: Any, generosity: int = 1) -> Index:
    """Some of the dense or CSR `lines`, drawn so that each column has several of either sign."""
    count, width = lines.shape
    rng, counts = np.random.default_rng(0), sign_counts(lines)
    wanted = generosity * max(LINES_PER_COLUMN * int(counts.any(axis=0).sum()), FEWEST_DRAWN)
    if count <= 2 * wanted:
        return np.arange(count)
    shares = generosity * LINES_PER_SIGN / np.maximum(counts, 1)
    rare = np.flatnonzero(((counts > 0) & (shares > wanted / count)).any(axis=0))
    some = lines[:, rare] if len(rare) < width else lines
    chances = (some > 0) @ shares[0, rare] + (some < 0) @ shares[1, rare]
    return np.flatnonzero(rng.random(count) < chances + wanted / count)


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
