"""Presolve: a column whose non-zero y·x all share one sign settles the rows that it touches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.kernels import tolerances as tol

Round = tuple[Index, Index, NDArray[Any]]  # the rows settled, the columns that did it, their signs


def peel(values: Any, signs: NDArray[Any]) -> tuple[NDArray[np.bool_], list[Round]]:
    """Peel the dense or sparse rows `values`, (m, d), until no such column is left.

    Returns which rows remain, and the rounds. No settled row can be part of a conflict.
    """
    above, below = values > 0, values < 0
    left, rounds = np.ones(len(signs), bool), []

    def count(rows: NDArray[np.bool_] | Index) -> NDArray[np.int32]:
        plus, minus = (np.arange(len(signs))[rows][signs[rows] == s] for s in (1, -1))
        sums = [
            side[r].sum(axis=0, dtype=np.int32) for r in (plus, minus) for side in (above, below)
        ]
        return np.array([sums[0] + sums[3], sums[1] + sums[2]])

    counts = count(left)
    while len(columns := np.flatnonzero((counts[0] > 0) != (counts[1] > 0))):
        touched = above[:, columns].sum(axis=1) + below[:, columns].sum(axis=1) > 0
        rows = np.flatnonzero(touched & left)
        rounds.append((rows, columns, np.sign(counts[0, columns] - counts[1, columns])))
        left[rows] = False
        counts -= count(rows)
    return left, rounds


def restore(
    plane: NDArray[np.float64], values: Any, signs: NDArray[Any], rounds: list[Round], scale: Any
) -> NDArray[np.float64]:
    """Extend a hyperplane for the remaining rows to all, by large weights on the peeled columns."""
    plane = plane.copy()
    with np.errstate(all="ignore"):  # the checker refuses what overflows
        for rows, columns, directions in reversed(rounds):
            block = values[rows].astype(np.float64)
            push = np.zeros(len(scale))
            push[columns] = directions * scale[columns]
            size = abs(block) @ np.abs(plane[:-1]) + abs(plane[-1])
            lacking = (
                np.maximum(-signs[rows] * (block @ plane[:-1] + plane[-1]), 0)
                + size * tol.RESTORED_MARGIN
            )
            factor = (lacking / (signs[rows] * (block @ push))).max()
            plane[:-1] += np.ldexp(push, np.frexp(factor)[1] + 1)
    return plane
