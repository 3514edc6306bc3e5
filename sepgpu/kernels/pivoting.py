"""The pivots of Carathéodory's reduction: for a batch in step, or for a lone problem on the host.

`entries`, (b, k + 2, width), has k lines in terms of a basis, each with its reduced cost last, and
then two rows of zeros. Each line in turn gains weight if that lowers the cost, and otherwise loses
it, until it or a basic line has none left. In the second case it takes that line's place.

Both ways keep a few lines at a time, a panel, up to date, and the later ones catch up by one
product for each panel. They return each line's place, (k, b), where the last column stands for
none, and the basic lines' weights, (b, width).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.blas import dger

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray

AT_ONCE = 1e30  # the rate of a vacant place in the basis, which no real rate reaches
PANEL = 32


def alone(
    entries: HostArray, weights: HostArray, basic: HostArray, check: Callable[[], None]
) -> tuple[HostArray, HostArray]:
    """For b = 1, where no line has an entry in a vacant place. It makes a third as many calls."""
    lines, basic, last = entries[0, :-2], basic[0] + tol.TIE, entries.shape[2] - 1
    basic[last] = np.inf
    places, own_weights = np.full(len(lines), last), weights[0].tolist()
    for start in range(0, len(lines), PANEL):
        check()
        stop = min(start + PANEL, len(lines))
        # The panel's pivots so far turn a line t into t - t[pivots] @ updates.
        pivots, updates, count = np.zeros(PANEL, np.intp), np.zeros((PANEL, last + 1)), 0
        for k in range(start, stop):
            line, own = lines[k], own_weights[k]
            line -= line.take(pivots[:count]).dot(updates[:count])
            gaining = line[last] < -tol.PIVOT
            rates = line / basic
            place = rates.argmax() if gaining else rates.argmin()
            if abs(line[place]) <= tol.PIVOT:
                rates[np.abs(line) <= tol.PIVOT] = 0
                place = rates.argmax() if gaining else rates.argmin()
            rate, pivot = float(rates[place]), float(line[place])
            enters = rate > 0 if gaining else rate * own < -1
            given = -1 / rate if enters else own
            basic += given * line
            if enters:
                basic[place], places[k], pivots[count] = own - given, place, place
                line[place] -= 1
                update = np.divide(line, pivot, out=updates[count])
                if count:
                    earlier = updates[:count]
                    dger(-1.0, update, earlier[:, place].copy(), a=earlier.T, overwrite_a=True)
                count += 1
            np.maximum(basic, tol.TIE, out=basic)
        lines[stop:] -= lines[stop:, pivots[:count]] @ updates[:count]
    return places[:, None], basic[None]


def in_step(
    backend: Backend,
    entries: DeviceArray,
    weights: HostArray,
    basic: HostArray,
    check: Callable[[], None],
) -> tuple[HostArray, HostArray]:
    """The lines have `weights`, (b, k). A place is vacant if its `basic` weight is 0."""
    tableau, steps = _Tableau(backend, entries, weights, basic), weights.shape[1]
    panel = min(max(entries.shape[2] // 4, 4), PANEL)
    with np.errstate(all="ignore"):  # what is divided by 0 is not selected
        for start in range(0, steps, panel):
            check()
            tableau.eliminate(start, min(start + panel, steps))
    return backend.get(tableau.places), backend.get(tableau.entries[:, -1:])[:, 0]


class _Tableau:
    """The pivots' state, on the device. The last row of `entries` has the `basic` weights."""

    def __init__(
        self, backend: Backend, entries: DeviceArray, weights: HostArray, basic: HostArray
    ) -> None:
        self.backend, self.entries = backend, entries
        count, height, width = entries.shape
        entries[:, -1:] = backend.put(basic[:, None])
        self.basic = entries[:, -1]
        self.places = backend.xp.empty((height - 2, count), np.intp)
        self._weights = backend.put(weights.T[:, :, None])
        self._vacant = backend.put((basic == 0) * AT_ONCE)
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
