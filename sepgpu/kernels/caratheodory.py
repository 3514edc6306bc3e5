"""Carathéodory's reduction, for a batch: from many lines that cancel to a core among them.

Weights y ≥ 0 with Aᵀy = 0 and a fixed sum form a polytope, whose vertices are the cores. From a
point in it, each line in turn gains or loses weight against a basis of the lines before it, until
it or a basic line has none left. This is the simplex method's pivot, and one pass over the lines
ends on a vertex (Kortanek and Zhu, Mathematical Programming 42, 1988, call it purification).

The given weights need only nearly cancel. An artificial line takes up what is left over, and each
line moves in the direction that takes weight from it, as in the simplex method's first phase.

It works in float64. On a GPU all problems pivot in step, and the host waits for none of it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import lapack, pivoting
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray

UNCHOSEN = 2.0**-100  # a line this small is never a factorisation's pivot


def vertices(
    backend: Backend,
    rows: DeviceArray,
    signs: HostArray,
    weights: HostArray,
    check: Callable[[], None],
) -> HostArray:
    """New weights, (b, m), that are positive on a core, or on no line if none was reached.

    The lines are `rows`, (b, m, d), times `signs`, (b, m), which are 0 for padding. Their `weights`
    are at most 1, and it works best if the lightest come first.
    """
    count, m, _ = rows.shape
    start, weights = _without_basis(backend, rows, signs, weights)
    if backend.on_host:
        start = _with_basis(start.entries, weights)
    basis, problems = start.basis, np.arange(count)
    own, basic = (np.take_along_axis(weights, lines, axis=1) for lines in (start.waiting, basis))
    if backend.on_host and count == 1:
        places, basic = pivoting.alone(start.entries, own, basic, check)
    else:
        places, basic = pivoting.in_step(backend, start.entries, own, basic, check)
    for lines, taken in zip(start.waiting.T, places, strict=True):
        basis[problems, taken] = lines
    found = np.zeros((count, m + 2))
    found[problems[:, None], basis[:, :-1]] = basic[:, :-1]
    artificial, found = found[:, :1], found[:, 1:-1]
    least = tol.ZERO_WEIGHT * found.max(axis=1, keepdims=True)
    return np.where((found > least) & (artificial <= least), found, 0)


class _Start(NamedTuple):
    """Lines are numbered from 1. The artificial line is 0, and -1 is none.

    `entries`, (b, k + 2, d + 2), has the `waiting` lines, (b, k), in terms of the `basis`,
    (b, d + 2), and then two rows of zeros. After a line's d entries come a 1, which keeps the
    weights' sum, and its reduced cost.
    """

    entries: DeviceArray
    waiting: Index
    basis: Index


def _without_basis(
    backend: Backend, rows: DeviceArray, signs: HostArray, weights: HostArray
) -> tuple[_Start, HostArray]:
    """A start with every place vacant, and the lines' weights by their numbers, (b, m + 3)."""
    count, m, d = rows.shape
    entries = backend.xp.zeros((count, m + 3, d + 2))
    lines, factors = entries[:, 1 : m + 1], signs[:, :, None]
    backend.fused(_write_lines, lines[:, :, :d], rows, backend.put(factors))
    lines[:, :, d : d + 1] = backend.put(np.abs(factors))
    weights = np.pad(weights, [(0, 0), (1, 2)])
    left_over = backend.get(backend.combine(backend.put(weights), entries))
    left_over[:, d] = 0
    weights[:, 0] = np.abs(left_over).max(axis=1) + tol.TINY
    artificial = -left_over / weights[:, :1]
    artificial[:, -1] = 1
    entries[:, :1] = backend.put(artificial[:, None])
    waiting = np.broadcast_to(np.arange(m + 1), (count, m + 1))
    return _Start(entries, waiting, np.full((count, d + 2), -1)), weights


def _with_basis(entries: HostArray, weights: HostArray) -> _Start:
    """The same after the pivots that fill the basis, which LAPACK makes far more quickly.

    A small multiple of the identity goes under the lines. Where a pivot comes from there, no line
    is left with an entry in that column, and its place stays vacant.
    """
    count, lines, size = len(entries), entries.shape[1] - 2, entries.shape[2] - 1
    columns = np.zeros((count, size, lines + size))
    columns[:, :, :lines] = entries[:, :lines, :size].mT
    columns[:, :, 0] *= UNCHOSEN
    columns[:, np.arange(size), lines + np.arange(size)] = tol.PIVOT
    order = lapack.in_terms_of_pivot_rows(columns)
    real = (order < lines) & (np.take_along_axis(weights, np.minimum(order, lines), axis=1) > 0)
    basis = np.pad(np.where(real, order, -1)[:, :size], [(0, 0), (0, 1)], constant_values=-1)
    others = np.where(real, order, lines)[:, size:]
    in_turn = np.argsort(others, axis=1)[:, : (others < lines).sum(axis=1).max()]
    waiting = np.take_along_axis(others, in_turn, axis=1)

    entries = np.zeros((count, waiting.shape[1] + 2, size + 1))
    entries[:, :-2, :-1] = columns[np.arange(count)[:, None], :, size + in_turn]
    entries[:, 0] /= UNCHOSEN
    entries *= basis[:, None] >= 0
    entries[:, :-2][waiting == lines] = 0
    entries[:, 0, -1] = 1
    return _Start(entries, np.where(waiting < lines, waiting, -1), basis)


def _write_lines(xp: Any, lines: Any, rows: Any, signs: Any) -> None:
    lines[...] = rows * signs
