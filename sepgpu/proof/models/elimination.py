"""Sparse Gaussian elimination, in rational numbers."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from math import lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import numbers
from sepgpu.data.matrix import Index, Matrix

Form = dict[int, Any]  # a linear form: its entries other than 0, as integers or FLINT's fractions

_FEWEST_IN_BATCH = 256
_DENSE_SHARE = 1 / 4  # of the rows, which a dense column fills
_TEST_BITS = 64
_ROWS_PER_TEST = 50  # testing this many rows costs about as much as eliminating one


@dataclass(frozen=True, eq=False)
class IntegerRows:
    """A sparse matrix, each of whose columns is scaled to whole numbers.

    `pattern` is the matrix as stored. Its entry k is exactly `entries[k]` after that scaling.
    """

    pattern: Any
    entries: NDArray[Any]

    @classmethod
    def of(cls, matrix: Matrix) -> IntegerRows:
        pattern = matrix.values
        plain = (pattern.data == np.rint(pattern.data)) & (np.abs(pattern.data) < 1e15)
        entries = np.where(plain, pattern.data, 0).astype(np.int64)
        scaled = np.zeros(matrix.shape[1], bool)
        scaled[pattern.indices[~plain]] = True
        scaled[list(matrix.long)] = True
        places = np.flatnonzero(scaled[pattern.indices])
        if not len(places):
            return cls(pattern, entries)
        entries = entries.astype(object)
        places = places[np.argsort(pattern.indices[places], kind="stable")]
        for own in np.split(places, np.flatnonzero(np.diff(pattern.indices[places])) + 1):
            j, column = int(pattern.indices[own[0]]), pattern.data[own]
            if j in matrix.long:
                column = matrix.long[j][np.searchsorted(pattern.indptr, own, "right") - 1]
            entries[own] = np.array(numbers.as_integers(column, bool(matrix.decimal[j]))[0], object)
        return cls(pattern, entries)

    def forms(self, rows: Index) -> Iterator[Form]:
        starts, ends = self.pattern.indptr[rows].tolist(), self.pattern.indptr[rows + 1].tolist()
        for start, end in zip(starts, ends, strict=True):
            columns, entries = self.pattern.indices[start:end], self.entries[start:end]
            yield dict(zip(columns.tolist(), entries.tolist(), strict=True))

    def is_zero(self, rows: Index, weights: NDArray[np.object_]) -> NDArray[np.bool_]:
        """Whether each of these rows, times some integer weights, is 0."""
        starts, lengths = self.pattern.indptr[rows], np.diff(self.pattern.indptr)[rows]
        owners = np.repeat(np.arange(len(rows)), lengths)
        places = np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]
        weighted = (weights != 0)[self.pattern.indices[places]]
        owners, places = owners[weighted], places[weighted]
        zero = np.ones(len(rows), bool)
        if len(places):
            firsts = np.flatnonzero(np.diff(owners, prepend=-1))
            products = self.entries[places] * weights[self.pattern.indices[places]]
            zero[owners[firsts]] = np.add.reduceat(products, firsts) == 0
        return zero


class Solutions:
    """The β on which some forms are 0. Each entry in `solved` is a form in the other, free ones."""

    def __init__(self) -> None:
        self.solved: dict[int, Form] = {}
        self._users: dict[int, set[int]] = defaultdict(set)  # whose forms may hold a free entry

    def copy(self) -> Solutions:
        """The same β, which can be narrowed apart."""
        other = Solutions()
        other.solved = {j: dict(form) for j, form in self.solved.items()}
        other._users.update((j, set(users)) for j, users in self._users.items())
        return other

    def free(self, width: int) -> list[int]:
        """The entries that determine the others."""
        return [j for j in range(width) if j not in self.solved]

    def in_terms_of(self, free: Collection[int]) -> Solutions:
        """The same β, solved so that these entries are free, as far as they can be."""
        other = self.copy()
        for j in free:
            if candidates := [k for k in other.solved.get(j, ()) if k not in free]:
                other._solve(other.solved.pop(j) | {j: -1}, candidates)
        return other

    def reduced(self, form: Form) -> Form:
        """The same form on these β, in their free entries. It is empty if it is always 0."""
        total: Form = {}
        for j, factor in form.items():
            if j not in self.solved:
                total[j] = total.get(j, 0) + factor
                continue
            for free, entry in self.solved[j].items():
                total[free] = total.get(free, 0) + factor * entry
        return {j: entry for j, entry in total.items() if entry}

    def require_zero(self, form: Form) -> bool:
        """Add an equation. Returns whether it is independent of the earlier ones."""
        if form := self.reduced(form):
            self._solve(form, form)
        return bool(form)

    def require_all(self, forms: Iterable[Form], dense: Collection[int]) -> None:
        """Add equations. Those that come down to the `dense` entries are solved together."""
        left = []
        for form in map(self.reduced, forms):
            if sparse := [j for j in form if j not in dense]:
                self._solve(form, sparse)
            elif form:
                left.append(form)
        if not left:
            return
        from flint import fmpq_mat

        columns = sorted(set().union(*left))
        entries = [form.get(j, 0) for form in left for j in columns]
        echelon, rank = fmpq_mat(len(left), len(columns), entries).rref()
        for row in range(rank):
            form = {j: entry for k, j in enumerate(columns) if (entry := echelon[row, k])}
            self._solve(form, [min(form)])

    def _solve(self, form: Form, candidates: Iterable[int]) -> None:
        """Solve a reduced equation for the candidate that the fewest forms hold."""
        pivot = min(candidates, key=lambda j: len(self._users[j]))
        factor = _negative_inverse(form[pivot])
        solution = {j: entry * factor for j, entry in form.items() if j != pivot}
        changed = [pivot]
        for user in self._users.pop(pivot):
            own = self.solved.get(user, {})
            if share := own.pop(pivot, 0):
                changed.append(user)
                for j, entry in solution.items():
                    if total := own.get(j, 0) + share * entry:
                        own[j] = total
                    else:
                        del own[j]
        self.solved[pivot] = solution
        for j in solution:
            self._users[j].update(changed)

    def sample(self, width: int) -> NDArray[np.object_]:
        """One of these β, in integers, by a chance that no data or certificate can foresee."""
        draw = random.Random().getrandbits
        values: list[Any] = [draw(_TEST_BITS) for _ in range(width)]
        for j, form in self.solved.items():
            values[j] = sum(entry * values[free] for free, entry in form.items())
        return np.array(whole_multiples(values), object)


def _negative_inverse(entry: Any) -> Any:
    if entry in (1, -1):
        return -entry
    from flint import fmpq

    return -1 / fmpq(entry)


def whole_multiples(values: Collection[Any]) -> list[int]:
    """Integers and fractions, times their common denominator."""
    common = lcm(*{int(value.denominator) for value in values})
    return [int(value.numerator) * (common // int(value.denominator)) for value in values]


def solve(
    solutions: Solutions,
    matrix: IntegerRows,
    rows: Index,
    wanted: Collection[int],
    check: Callable[[], None],
) -> Solutions:
    """Narrow the `solutions` to those that are 0 on these `rows`, and return them.

    It stops as soon as the `wanted` entries must all be 0, which few rows are enough for as a rule.
    Otherwise, rows are passed over that are 0 on a random solution: they are in the span of those
    already used, but for a chance of 2**-64 each. `check` may raise, to stop the work.
    """
    count, width = matrix.pattern.shape
    filled = np.bincount(matrix.pattern.indices, minlength=width)
    dense = set(np.flatnonzero(filled > _DENSE_SHARE * count).tolist())
    if (filled > 0).sum() <= _FEWEST_IN_BATCH:
        dense = set(range(width))
    # Rows of one fixed effect together soon fix the other coefficients, if those are finite.
    rows = rows[np.diff(matrix.pattern.indptr)[rows] > 0]
    groups = _rarest_columns(matrix.pattern, filled)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    size, until_test = _FEWEST_IN_BATCH + len(dense), count / _ROWS_PER_TEST
    while len(rows) and any(solutions.solved.get(j) != {} for j in wanted):
        check()
        if until_test < 0:
            rows = rows[~matrix.is_zero(rows, solutions.sample(width))]
            firsts = np.unique(groups[rows], return_index=True)[1]  # the likeliest to be new
            rows = np.append(rows[firsts], np.delete(rows, firsts))
            until_test = max(len(firsts), len(rows) / _ROWS_PER_TEST)
        solutions.require_all(matrix.forms(rows[:size]), dense)
        rows, until_test = rows[size:], until_test - size
    return solutions


def _rarest_columns(pattern: Any, filled: Index) -> Index:
    """For each row that is not empty: of its columns, the one that the fewest rows fill."""
    width = len(filled)
    rarity = np.append((filled * width + np.arange(width))[pattern.indices], np.iinfo(np.intp).max)
    return np.minimum.reduceat(rarity, pattern.indptr[:-1]) % width
