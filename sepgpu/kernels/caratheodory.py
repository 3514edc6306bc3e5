"""Carathéodory's reduction, for a batch: from many lines that cancel to a core among them.

Weights y ≥ 0 with Aᵀy = 0 and a fixed sum form a polytope, whose vertices are the cores. From a
point in it, each line in turn gains or loses weight against a basis of the lines before it, until
it or a basic line has none left. This is the simplex method's pivot, and one pass over the lines
ends on a vertex (Kortanek and Zhu, Mathematical Programming 42, 1988, call it purification).

The given weights need only nearly cancel. An artificial line takes up what is left over, and each
line moves in the direction that takes weight from it, as in the simplex method's first phase.

All problems pivot in step, in float64, and the host waits for none of it. A few lines at a time, a
panel, are kept up to date, and the later ones catch up by one product for each panel.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import lapack
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray

AT_ONCE = 1e30  # the rate of a vacant place in the basis, which no real rate reaches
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
    count, m, d = rows.shape
    start, weights = _without_basis(backend, rows, signs, weights)
    if backend.on_host:
        start = _with_basis(start.entries, weights)
    tableau, steps = _Tableau(backend, start, weights), start.waiting.shape[1]
    panel = int(np.clip(d // 4, 4, 16 if backend.on_host else 32))
    with np.errstate(all="ignore"):  # what is divided by 0 is not selected
        for first in range(0, steps, panel):
            check()
            tableau.eliminate(first, min(first + panel, steps))
    problems, basis = np.arange(count), start.basis
    for lines, places in zip(start.waiting.T, backend.get(tableau.places), strict=True):
        basis[problems, places] = lines
    found = np.zeros((count, m + 2))
    found[problems[:, None], basis[:, :-1]] = backend.get(tableau.basic)[:, :-1]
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


class _Tableau:
    """The pivots' state. The last row of `entries` has the `basic` lines' weights.

    `places` says where each waiting line entered the basis. The last column means that it did not.
    """

    def __init__(self, backend: Backend, start: _Start, weights: HostArray) -> None:
        self.backend, self.entries = backend, start.entries
        count, height, width = start.entries.shape
        self.entries[:, -1:] = backend.put(np.take_along_axis(weights, start.basis, 1)[:, None])
        self.basic = self.entries[:, -1]
        self.places = backend.xp.empty((height - 2, count), np.intp)
        self._weights = backend.put(np.take_along_axis(weights, start.waiting, 1).T[:, :, None])
        self._vacant = backend.put((start.basis < 0) * AT_ONCE)
        self._columns = backend.put(np.append(np.arange(width - 1), -1)[None])
        self._in_basis = backend.put(np.append(np.ones(width - 1), 0)[None])
        self._starts = backend.put(height * width * np.arange(count)[:, None])
        # CuPy takes seconds to compile its `argmax` for contiguous rows, so these have gaps.
        self._rates = backend.xp.empty((count, width + 1))[:, :-1]

    def eliminate(self, start: int, stop: int) -> None:
        """Pivot on these lines. Each is replaced by what its pivot subtracts from later lines."""
        backend, entries, basic, vacant = self.backend, self.entries, self.basic, self._vacant
        (count, height, width), size = entries.shape, stop - start
        panel, last = entries[:, start:stop], np.int64(width - 1)
        # Each pivot reads its column: in the panel's other lines, in its own, and in the weights.
        wanted = np.tile([*range(start, stop), 0, height - 1], (size, 1))
        wanted[:, size] = wanted.diagonal()
        np.fill_diagonal(wanted, height - 2)
        offsets = backend.put(width * wanted[:, None])
        for k in range(size):
            line, own, place = panel[:, k], self._weights[start + k], self.places[start + k]
            state = line, basic, vacant, own
            backend.fused(_ratio_test, self._rates, *state, line[:, -1:], self._in_basis)
            self._rates.argmax(axis=1, out=place)
            place = place.reshape(count, 1)
            column = backend.gather(entries, backend.fused(_sum, self._starts, place, offsets[k]))
            pivot, leaving = column[:, -2:-1], column[:, -1:]
            update = backend.fused(_pivot, *state, place, pivot, leaving, self._columns, last)
            backend.subtract_product(panel, column[:, :-2, None], update[:, None])
        if stop < height - 2:
            offsets = backend.put(width * np.arange(stop, height - 2)[None, :, None])
            places = self.places[start:stop].T[:, None]
            read = backend.fused(_sum, self._starts.reshape(count, 1, 1), places, offsets)
            backend.subtract_product(entries[:, stop:-2], backend.gather(entries, read), panel)


def _write_lines(xp: Any, lines: Any, rows: Any, signs: Any) -> None:
    lines[...] = rows * signs


def _sum(xp: Any, starts: Any, places: Any, offsets: Any) -> Any:
    return starts + places + offsets


def _ratio_test(
    xp: Any, rates: Any, line: Any, basic: Any, vacant: Any, own: Any, cost: Any, in_basis: Any
) -> None:
    """How fast each basic line's weight would run out, and last, how fast the line's own would.

    A vacant place goes first, the largest entry's before the others. Otherwise the line gains
    weight if that lowers the cost, and loses weight if not.
    """
    gaining = cost < -tol.PIVOT
    size = xp.abs(line)
    falling = line * (2.0 * gaining - 1) / (basic + tol.TIE)
    basic_rates = xp.maximum(falling, size * vacant) * (size * in_basis > tol.PIVOT)
    rates[...] = basic_rates + (1 - in_basis) * ((1.0 - gaining) / (own + tol.TINY) + tol.TINY)


def _pivot(
    xp: Any,
    line: Any,
    basic: Any,
    vacant: Any,
    own: Any,
    place: Any,
    pivot: Any,
    leaving: Any,
    columns: Any,
    last: Any,
) -> Any:
    """Move the weights. The line becomes, and this returns, the update for a 1 in its place."""
    enters, taken = place != last, columns == place
    inverse = xp.where(enters, 1 / pivot, 0)
    given = xp.where(enters, -leaving * inverse, own)
    basic[...] = xp.maximum(xp.where(taken, own - given, basic + given * line), 0)
    vacant *= ~taken
    update = (line - taken) * inverse
    line[...] = update
    return update
