"""A basis for sparse lines, in floats: a triangle first, and a small dense remainder last."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, lu
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csr_array, diags_array

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index
from sepgpu.kernels import sparse_tolerances as tol

Doubles = NDArray[np.float64]

NARROW = 64  # columns, up to which no triangle is sought
QUEUED = 4  # for so many columns in the rest, one more is ranked at a time,
SET_ASIDE = 400  # and for so many, one more joins them at a time
FIRST_LINES = 3  # for each column of the remainder
DENSE_SHARE = 0.2  # of non-zero entries, from which a product is quicker with a dense factor
REFINEMENTS = 4  # since a Gram matrix squares the rounding error
REMAINDER_BYTES = 120  # for each entry of the remainder's basis
PROBES = 4  # random directions that show which lines the remainder's basis has yet to span


class Triangle(NamedTuple):
    """Each of the `lines` is 0 on the `columns` after its own. The `rest` are the other columns."""

    lines: Index
    columns: Index
    rest: Index


class Remainder(NamedTuple):
    """A basis of `lines` and `columns`. Each `flat` column is the `columns` times its `factors`."""

    lines: Index
    columns: Index
    flat: Index
    factors: Doubles


def triangle(lines: Any, check: Callable[[], None]) -> Triangle:
    """A large triangle in a CSR array. For two-way effects, it is a spanning tree of their graph.

    A line with one open column closes that column. Whenever there is no such line, the columns
    that are most in the way go to the rest.
    """
    count, width = lines.shape
    sizes = abs(lines).tocsc()
    sizes.eliminate_zeros()
    filled = np.diff(sizes.indptr)
    is_open, taken, closed = filled > 0, [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    if np.count_nonzero(is_open) <= NARROW:
        return Triangle(taken[0], closed[0], np.flatnonzero(is_open))
    pattern = sizes.sign()
    # Of each line's open columns: how many, and the sums of their numbers and of their entries.
    left, numbers = pattern @ np.ones(width), pattern @ np.arange(width, dtype=float)
    entries, load = sizes @ np.ones(width), np.ones(count)
    rest = np.flatnonzero(filled > tol.BUSY_COLUMN * count)
    columns, growth, queue = rest, np.ones(len(rest)), rest[:0]
    while True:
        check()
        is_open[columns] = False
        counts = filled[columns]
        stored = np.repeat(sizes.indptr[columns] - np.cumsum(counts) + counts, counts)
        stored += np.arange(len(stored))
        touched, values = sizes.indices[stored], sizes.data[stored]
        np.subtract.at(left, touched, 1.0)
        np.subtract.at(numbers, touched, np.repeat(columns.astype(float), counts))
        np.subtract.at(entries, touched, values)
        np.add.at(load, touched, values * np.repeat(growth, counts))
        ready = touched[left[touched] == 1] if len(taken) > 1 else np.flatnonzero(left == 1)
        ready = ready[load[ready] < tol.MOST_GROWTH * entries[ready]]
        if len(ready):
            ready = ready[np.argsort(load[ready] / entries[ready])]
            columns, firsts = np.unique(numbers[ready].astype(np.intp), return_index=True)
            growth = load[ready[firsts]] / entries[ready[firsts]]
            taken.append(ready[firsts])
            closed.append(columns)
        elif is_open.any():
            queue = queue[is_open[queue]]
            if not len(queue):
                hindrance = np.maximum(left, 2) ** -3 @ pattern * is_open
                queue = np.argsort(-hindrance)[: 1 + len(rest) // QUEUED]
                queue = queue[is_open[queue]]
            columns = queue[: 1 + len(rest) // SET_ASIDE]
            growth, rest = np.ones(len(columns)), np.append(rest, columns)
        else:
            return Triangle(np.concatenate(taken), np.concatenate(closed), rest)


def remainder(lines: Any, free: Any, flat: float, check: Callable[[], None]) -> Remainder:
    """A basis for `lines @ free`, two CSR arrays, whose product is never made whole.

    A direction counts as 0 where the lines along it are below `flat`, relative to their terms.
    """
    rng, (count, _), width = np.random.default_rng(0), lines.shape, free.shape[1]
    squares = np.bincount(lines.indices, lines.data**2, lines.shape[1])
    units = np.sqrt(squares @ free.power(2)) + np.finfo(float).tiny
    free = csr_array(free @ diags_array(1 / units))
    # Columns that vanish on their own, one for each component of a graph, may be very many.
    seen = np.abs(rng.standard_normal((PROBES, count)) @ lines @ free).max(axis=0, initial=0)
    live = np.flatnonzero(seen > flat)
    require_memory(REMAINDER_BYTES * len(live) ** 2, "the dense part of these rows")
    free, taken = free[:, live], np.zeros(0, np.intp)
    block, gram = np.zeros((0, len(live))), np.zeros((len(live), len(live)))
    added, rank = rng.permutation(count)[: FIRST_LINES * len(live)], 0
    columns, dependent, factors = live[:0], np.arange(len(live)), np.zeros((0, len(live)))
    while len(added):
        check()
        more = _product(lines[added], free)
        taken, block, known = np.append(taken, added), np.vstack([block, more]), rank
        gram += more.T @ more
        columns, dependent, factors = dependence(block, gram, flat)
        rank = len(columns)
        if not len(dependent) or 0 < known >= rank:
            break
        probes = np.zeros((len(live), PROBES))
        probes[dependent] = rng.standard_normal((len(dependent), PROBES))
        probes[columns] = -factors @ probes[dependent]
        heights = np.abs(lines @ (free @ probes)).max(axis=1)
        heights[taken] = 0
        outside = np.flatnonzero(heights > flat * np.sqrt(len(dependent)))
        most = FIRST_LINES * len(dependent) + NARROW
        highest = outside[np.argsort(-heights[outside])[:most]]
        added = np.union1d(highest, rng.permutation(outside)[:most])
    if rank:
        places = lu(block[:, columns], p_indices=True, overwrite_a=True, check_finite=False)[0]
        taken = taken[np.argsort(places)]
    columns, dependent = live[columns], live[dependent]
    others = np.append(dependent, np.setdiff1d(np.arange(width), live))
    every = np.zeros((rank, len(others)))
    every[:, : len(dependent)] = factors * units[dependent] / units[columns, None]
    return Remainder(taken[:rank], columns, others, every)


def _product(lines: Any, free: Any) -> Doubles:
    if free.nnz > DENSE_SHARE * free.shape[0] * free.shape[1] and lines.nnz < 100 * lines.shape[0]:
        return lines @ free.toarray()
    return (lines @ free).toarray()


def dependence(block: Doubles, gram: Doubles, flat: float) -> tuple[Index, Index, Doubles]:
    """Independent columns of a block, the others, and those in terms of the first."""
    upper, order, rank, _ = dpstrf(gram, tol=flat**2)
    rank = rank if gram.diagonal().max() > flat**2 else 0  # LAPACK takes any first pivot
    columns, dependent = np.split(order.astype(np.intp) - 1, [rank])
    combinations = np.zeros((len(gram), len(dependent)))
    combinations[dependent, np.arange(len(dependent))] = 1
    for step in range(REFINEMENTS if rank and len(dependent) else 0):
        right = block.T @ (block @ combinations) if step else gram[:, dependent]
        change = cho_solve((upper[:rank, :rank], False), right[columns], check_finite=False)
        combinations[columns] -= change
        if np.abs(change).max() < tol.NO_FACTOR:
            break
    return columns, dependent, -combinations[columns]
