"""Presolve: a column whose non-zero entries have one sign settles the lines that it touches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index


class Round(NamedTuple):
    """The `lines` that some `columns` settled, and the sign that each of those has on them."""

    lines: Index
    columns: Index
    signs: NDArray[Any]


def peel(values: Any) -> tuple[NDArray[np.bool_], list[Round]]:
    """Peel dense or sparse lines, (m, d), while such a column is left. Only their signs count.

    Returns which lines remain, and the rounds. No settled line can be part of a conflict.
    """
    above, below = values > 0, values < 0
    left, rounds = np.ones(values.shape[0], bool), []

    def count(lines: slice | Index) -> NDArray[np.int32]:
        return np.array([side[lines].sum(axis=0, dtype=np.int32) for side in (above, below)])

    counts = count(slice(None))
    while len(columns := np.flatnonzero((counts[0] > 0) != (counts[1] > 0))):
        touched = above[:, columns].sum(axis=1) + below[:, columns].sum(axis=1) > 0
        lines = np.flatnonzero(touched & left)
        rounds.append(Round(lines, columns, np.sign(counts[0, columns] - counts[1, columns])))
        left[lines] = False
        counts -= count(lines)
    return left, rounds
