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
from typing import Any

import numpy as np

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray

VACANT = -1.0  # the weight of a place in the basis that no line has taken
NEVER = 1e30  # a step's length, where nothing limits it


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
    tableau = _Tableau(backend, rows, signs, weights)
    count, m = weights.shape
    panel = int(np.clip(rows.shape[2] // 8, 4, 32))
    with np.errstate(all="ignore"):  # what is divided by 0 is not selected
        for start in range(0, m + 1, panel):
            check()
            tableau.eliminate(start, min(start + panel, m + 1))
    places, basic = backend.get(tableau.places), backend.get(tableau.basic)
    # A place in the basis belongs to the last line that took it.
    problems, owners = np.arange(count), np.full(basic.shape, -1)
    for line, taken in enumerate(places):
        owners[problems, taken] = line
    found = np.zeros((count, m + 2))
    found[problems[:, None], owners[:, :-1]] = basic[:, :-1]
    left_over, found = found[:, :1], found[:, 1:-1]
    least = tol.ZERO_WEIGHT * found.max(axis=1, keepdims=True)
    return np.where((found > least) & (left_over <= least), found, 0)


class _Tableau:
    """`entries`, (b, m + 3, d + 2), has each line in terms of the basis, the artificial one first.

    After a line's d entries come a 1, which keeps the weights' sum, and its reduced cost. A line
    whose `places` entry is that last column left without entering the basis. After the lines come
    a row of zeros, and the `basic` lines' weights.
    """

    def __init__(
        self, backend: Backend, rows: DeviceArray, signs: HostArray, weights: HostArray
    ) -> None:
        self.backend = backend
        count, m, d = rows.shape
        self.entries = backend.xp.zeros((count, m + 3, d + 2))
        lines = self.entries[:, 1 : m + 1]
        backend.fused(_write_lines, lines[:, :, :d], rows, backend.put(signs[:, :, None]))
        lines[:, :, d : d + 1] = backend.put(np.abs(signs[:, :, None]))
        shares = np.pad(weights, [(0, 0), (1, 2)])
        sums = backend.get(backend.combine(backend.put(shares), self.entries))
        sums[:, d] = 0
        shares[:, 0] = np.abs(sums).max(axis=1) + tol.TINY
        artificial = -sums / shares[:, :1]
        artificial[:, -1] = 1
        self.entries[:, :1] = backend.put(artificial[:, None])
        self.entries[:, -1:] = backend.put(np.full((count, 1, d + 2), VACANT))
        self.weights = backend.put(shares.T[:, :, None])
        self.places = backend.xp.empty((m + 1, count), np.intp)
        self.columns = backend.put(np.arange(d + 2)[None])
        self.starts = backend.put(self.entries[0].size * np.arange(count)[:, None])
        self.keys = backend.xp.empty((count, d + 3))[:, :-1]

    @property
    def basic(self) -> DeviceArray:
        return self.entries[:, -1]

    def eliminate(self, start: int, stop: int) -> None:
        """Pivot on these lines. Each is replaced by what its pivot subtracts from later lines."""
        backend, entries, basic, keys = self.backend, self.entries, self.basic, self.keys
        (count, height, width), size = entries.shape, stop - start
        panel, last = entries[:, start:stop], np.int64(width - 1)
        # Each pivot reads its column: in the panel's other lines, in its own, and in the weights.
        wanted = np.tile([*range(start, stop), 0, height - 1], (size, 1))
        wanted[:, size] = wanted.diagonal()
        np.fill_diagonal(wanted, height - 2)
        offsets = backend.put(width * wanted)
        for k in range(size):
            line, own = panel[:, k], self.weights[start + k]
            cost, place = line[:, -1:], self.places[start + k]
            backend.fused(_limits, keys, line, basic, cost, own, self.columns, last)
            backend.argmin(keys, place)
            place = place.reshape(count, 1)
            read = backend.fused(_flat, self.starts, place, offsets[k : k + 1])
            column = backend.gather(entries, read)
            pivot, leaving = column[:, -2:-1], column[:, -1:]
            update = backend.fused(
                _pivot, line, basic, own, place, pivot, leaving, self.columns, last
            )
            backend.subtract_product(panel, column[:, :-2, None], update.reshape(count, 1, width))
        if later := height - 2 - stop:
            offsets = backend.put(width * np.arange(stop, stop + later)[None, :, None])
            places = self.places[start:stop].T[:, None]
            read = backend.fused(_flat, self.starts.reshape(count, 1, 1), places, offsets)
            backend.subtract_product(entries[:, stop:-2], backend.gather(entries, read), panel)


def _write_lines(xp: Any, lines: Any, rows: Any, signs: Any) -> None:
    lines[...] = rows * signs


def _flat(xp: Any, starts: Any, places: Any, offsets: Any) -> Any:
    return starts + places + offsets


def _limits(
    xp: Any, keys: Any, line: Any, basic: Any, cost: Any, own: Any, columns: Any, last: Any
) -> None:
    """The ratio test: how far the line's weight can move before each place needs a pivot.

    A vacant place needs one at once, the largest first.
    """
    gaining = cost < -tol.PIVOT
    vacant = basic < 0
    falling = xp.where(vacant, xp.abs(line), xp.where(gaining, line, -line))
    limits = xp.where(falling > tol.PIVOT, (basic + tol.TIE) / falling, 2 * NEVER)
    limits = xp.where(vacant & (falling > tol.PIVOT), -falling, limits)
    keys[...] = xp.where(columns == last, xp.where(gaining, NEVER, own), limits)


def _pivot(
    xp: Any,
    line: Any,
    basic: Any,
    own: Any,
    place: Any,
    pivot: Any,
    leaving: Any,
    columns: Any,
    last: Any,
) -> Any:
    """Move the weights. The line becomes, and this returns, the update for a 1 in its place."""
    enters = place != last
    given = xp.where(enters, -xp.maximum(leaving, 0) / pivot, own)
    taken = (columns == place) & enters
    moved = xp.where(basic < 0, basic, xp.maximum(basic + given * line, 0))
    basic[...] = xp.where(taken, xp.maximum(own - given, 0), moved)
    update = (line - taken) * xp.where(enters, 1 / pivot, 0)
    line[...] = update
    return update
