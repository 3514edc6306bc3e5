"""Presolve: a column whose non-zero entries have one sign settles the lines that it touches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.kernels import tolerances as tol

Doubles = NDArray[np.float64]


class Round(NamedTuple):
    """The `lines` that some `columns` settled, and the sign that each of those has on them."""

    lines: Index
    columns: Index
    signs: NDArray[Any]


def peel(values: Any) -> tuple[NDArray[np.bool_], list[Round]]:
    """Peel dense or CSR lines, (m, d), while such a column is left. Only their signs count.

    Returns which lines remain, and the rounds. No settled line can be part of a conflict.
    """
    left, rounds, by_column = np.ones(values.shape[0], bool), [], None
    counts = sign_counts(values)
    while len(columns := np.flatnonzero((counts[0] > 0) != (counts[1] > 0))):
        if isinstance(values, np.ndarray):
            lines = np.flatnonzero(values[:, columns].any(axis=1) & left)
        else:
            by_column = values.tocsc() if by_column is None else by_column
            block = by_column[:, columns]
            lines = np.unique(block.indices[(block.data != 0) & left[block.indices]])
        rounds.append(Round(lines, columns, np.sign(counts[0, columns] - counts[1, columns])))
        left[lines] = False
        counts -= sign_counts(values[lines])
    return left, rounds


def sign_counts(values: Any) -> NDArray[Any]:
    """How many entries of each column are above 0, and how many below, (2, d)."""
    if isinstance(values, np.ndarray):
        return np.array([side.sum(axis=0, dtype=np.int32) for side in (values > 0, values < 0)])
    sides = values.data > 0, values.data < 0
    return np.array([np.bincount(values.indices, s, values.shape[1]) for s in sides], np.int32)


def restore(
    written: Callable[[Index], Any], rounds: list[Round], weights: Doubles, scale: Doubles
) -> Doubles:
    """`weights`, with enough added on the peeled columns to make the settled lines positive.

    `written` gives the lines at some positions, and `scale` is each column's natural weight.
    """
    weights = weights.copy()
    with np.errstate(all="ignore"):  # the checker refuses what overflows
        for settled in reversed(rounds):
            lines = written(settled.lines)
            push = np.zeros(len(weights))
            push[settled.columns] = settled.signs * scale[settled.columns]
            sizes = abs(lines) @ np.abs(weights)
            lacking = np.maximum(-(lines @ weights), 0) + sizes * tol.RESTORED_MARGIN
            factor = (lacking / (lines @ push)).max()
            weights += np.ldexp(push, np.frexp(factor)[1] + 1)
    return weights
