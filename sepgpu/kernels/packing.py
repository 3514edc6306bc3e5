"""Many cores that share few rows. Any removal must take a row from each.

Give each core a share, so that those of no row's cores add up to more than 1. No removal is then
smaller than the sum of the shares. The best shares come from a linear programme, whose prices say
which rows the next cores should avoid.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog, nnls
from scipy.sparse import csc_array

from sepgpu.data.matrix import Index
from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import tolerances as tol

Doubles = NDArray[np.float64]

POOL_LINES = 4  # for each column, in the first pool from which a core is drawn
POOL_GROWTH = 4
POOL_TRIES = 3
PATIENCE = 12  # wrong lines in a row that give no core, before the rest are passed over
STALLED_ROUNDS = 3
PROGRAMME_TRIES = 60  # what a linear programme costs, beside one for each of its cores
DENOMINATOR = 5040  # of the shares


class Packing:
    """`cores` among `lines`, (m, k), as positions. Line i is on row `owners[i]`, counted from 0.

    The lines come in rising order of their margins under a good plane, and the first `wrong` are
    those that it gets wrong. Every core has one of them. `tries` is the most pools to try.
    """

    def __init__(self, lines: Doubles, owners: Index, wrong: int, tries: int) -> None:
        self._lines, self._owners, self._wrong, self._tries = _whitened(lines), owners, wrong, tries
        self._random = np.random.default_rng(0)
        self.cores: list[Index] = []

    def add_disjoint(self, check: Callable[[], None]) -> None:
        """Draw cores from rows that none has used, until there are no more."""
        used, misses = np.zeros(self._owners.max() + 1, bool), 0
        # Other wrong lines are dear, since each could have had a core of its own.
        prices = (np.arange(len(self._lines)) < self._wrong).astype(np.float64)
        for line in range(self._wrong):
            check()
            if misses == PATIENCE or self._tries <= 0:
                return
            if not used[self._owners[line]]:
                core = self._core_with(line, np.flatnonzero(~used[self._owners]), prices)
                misses = misses + 1 if core is None else 0
                if core is not None:
                    self.cores.append(core)
                    used[self._owners[core]] = True

    def add_cheap(self, enough: int, check: Callable[[], None]) -> None:
        """Add cores that would raise the best sum of shares, until that shows `enough`."""
        everything, reached = np.arange(len(self._lines)), [-np.inf] * STALLED_ROUNDS
        while self.cores and self._tries > self._wrong + PROGRAMME_TRIES:
            check()
            self._tries -= PROGRAMME_TRIES + len(self.cores)
            holds = _holdings([self._owners[core] for core in self.cores], self._owners.max() + 1)
            found, row_prices = _best_shares(holds)
            reached.append(found.sum())
            stalled = reached[-1] - reached[-1 - STALLED_ROUNDS] < steer.LEAST_GAIN
            if stalled or reached[-1] > enough - 1 + steer.LEAST_GAIN:
                return
            prices = row_prices[self._owners]
            for line in range(self._wrong):
                core = self._core_with(line, everything, prices)
                if core is None:
                    continue
                if row_prices[np.unique(self._owners[core])].sum() < 1 - steer.SHARE_ERROR:
                    self.cores.append(core)
                    prices[core] += steer.LEAST_PRICE  # so that the round's cores differ

    def _core_with(self, line: int, allowed: Index, prices: Doubles) -> Index | None:
        """A core of this line and cheap `allowed` ones, from ever larger random pools."""
        size = POOL_LINES * self._lines.shape[1] + 32
        for attempt in range(POOL_TRIES):
            self._tries -= 2**attempt
            pool = allowed if size >= len(allowed) else self._pool(allowed, size)
            pool = pool[pool != line]
            if not len(pool):
                return None
            # Lawson and Hanson's method prefers long columns, and ends on independent ones.
            columns = self._lines[pool].T / (prices[pool] + steer.LEAST_PRICE)
            try:
                factors, residual = nnls(columns, -self._lines[line])
            except RuntimeError:
                return None
            if residual < tol.OUTSIDE_SPAN:
                return np.append(line, pool[factors > tol.ZERO_WEIGHT * factors.max()])
            if size >= len(allowed):
                return None
            size *= POOL_GROWTH
        return None

    def _pool(self, allowed: Index, size: int) -> Index:
        """About `size` random lines, the more likely the lower their margins."""
        places = len(allowed) * self._random.random(size) ** 2
        return allowed[np.unique(places.astype(np.intp))]


def _whitened(lines: Doubles) -> Doubles:
    """The lines, each of length 1, in a basis in which no direction is much longer than another."""
    lines = lines / (np.abs(lines).max(axis=0) + tol.TINY)
    basis, sizes, _ = np.linalg.svd(lines, full_matrices=False)
    basis = basis[:, sizes > tol.DEPENDENT * sizes[0]]
    return basis / (np.linalg.norm(basis, axis=1, keepdims=True) + tol.TINY)


def shares(cores: Sequence[Index]) -> list[int]:
    """Whole shares, in about the best proportions, for cores that are given by their rows."""
    holds = _holdings(cores, max(rows.max() for rows in cores) + 1)
    if np.bincount(holds.indices).max() == 1:
        return [1] * len(cores)
    found = (_best_shares(holds)[0] * DENOMINATOR + steer.SHARE_ERROR).astype(np.int64)
    return (found // max(np.gcd.reduce(found), 1)).tolist()


def _holdings(cores: Sequence[Index], rows: int) -> csc_array:
    """A 1 for each row of each core, (rows, cores)."""
    places, starts = np.concatenate(cores), np.cumsum([0, *map(len, cores)])
    holds = csc_array((np.ones(len(places)), places, starts), shape=(rows, len(cores)))
    holds.sum_duplicates()
    return holds.sign()


def _best_shares(holds: csc_array) -> tuple[Doubles, Doubles]:
    """The shares with the greatest sum, and each row's price."""
    (rows, cores), used = holds.shape, np.unique(holds.indices)
    best = linprog(-np.ones(cores), holds[used], np.ones(len(used)), method="highs-ipm")
    prices = np.zeros(rows)
    if not best.success:
        return np.eye(1, cores)[0], prices
    prices[used] = np.maximum(-best.ineqlin.marginals, 0)
    return np.maximum(best.x, 0), prices
