"""About how likely random labels, in a problem's class sizes, are to be separable too.

It is an estimate from the sizes, the rows' rank and their repeats, made only when it is asked for.
Most problems have so many rows for each column that no rank is needed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index, Matrix
from sepgpu.engine import twins
from sepgpu.kernels import capacity, ranks
from sepgpu.kernels.capacity import NEGLIGIBLE
from sepgpu.proof.problem import Problem

DIGITS = 3
PAIRWISE_PRODUCTS = 3e9  # that finding every pair's own rank may take


class _Rows(NamedTuple):
    """Some rows: how many are `distinct`, their rank, and (size, count) of their groups of twins.

    `free` of them can be given any score, whatever the others get, and are not in the `rank`.
    """

    distinct: int
    rank: int
    free: int
    repeats: tuple[tuple[int, int], ...]


class _Known:
    """What has been found out about one split's rows. It must not keep the split alive."""

    def __init__(self, data: Dataset) -> None:
        self.sizes: list[int] = data.counts.tolist()
        self.most_rank = data.matrix.shape[1] + 1
        self.by_classes: dict[tuple[int, ...], _Rows] = {}
        # Classes that measure alike share a profile, the first one's code, and so their answers.
        self.first_alike: dict[_Rows, int] = {}
        self.profiles = list(range(len(self.sizes)))
        self.by_profiles: dict[tuple[int, int], float] = {}
        self.by_class: dict[int, _Rows] = {}
        # Of all the rows: which have no column to themselves, and the rank of those.
        self.overall: tuple[NDArray[np.bool_], int] | None = None
        typical = 2 * len(data.codes) / len(self.sizes)
        each = typical * self.most_rank * min(typical, self.most_rank) + 1e7
        self.pairwise = len(self.sizes) ** 2 / 2 * each <= PAIRWISE_PRODUCTS


_known: WeakKeyDictionary[Dataset, _Known] = WeakKeyDictionary()


def chance(data: Dataset, problem: Problem) -> float:
    """From 0 to 1, to three decimal places. `data` is the split's."""
    known = _known.get(data) or _known.setdefault(data, _Known(data))
    if problem.kind == "pair" and not known.pairwise:
        return _of_one_pair_among_many(data, known, *problem.members)
    winner_of = {code: winner for code, winner, _ in problem.comparisons(data)}
    sizes = [0] * (problem.planes + 1)
    for code, winner in winner_of.items():
        sizes[winner] += known.sizes[code]
    if capacity.two_sided(*sorted(sizes)[-2:], known.most_rank) < NEGLIGIBLE:
        return 0.0
    return _given(_rows(data, known, tuple(sorted(winner_of))), sizes)


def _of_one_pair_among_many(data: Dataset, known: _Known, first: int, second: int) -> float:
    """Each class is measured once, and two are taken to span as much as the whole data allows."""
    found = known.by_profiles.get((known.profiles[first], known.profiles[second]))
    if found is not None:
        return found
    sizes = known.sizes[first], known.sizes[second]
    if capacity.two_sided(*sizes, known.most_rank) < NEGLIGIBLE:
        return 0.0
    if known.overall is None:
        bound, is_bound = ranks.bound_rows(data.matrix.values), np.zeros(len(data.codes), bool)
        is_bound[bound] = True
        known.overall = is_bound, ranks.at_most(data.matrix, bound, 2 * max(known.sizes))
    is_bound, overall_rank = known.overall
    for code in {first, second} - known.by_class.keys():
        known.by_class[code] = _one_class(data.matrix, data.rows_of(code), is_bound)
    one, other = known.by_class[first], known.by_class[second]
    rank, free = min(one.rank + other.rank, overall_rank), one.free + other.free
    if free or one.repeats or other.repeats:
        both = _Rows(one.distinct + other.distinct, rank, free, one.repeats + other.repeats)
        found = _given(both, sizes)
    else:
        found = round(capacity.two_sided(*sizes, rank), DIGITS)
    for code, rows in ((first, one), (second, other)):
        known.profiles[code] = known.first_alike.setdefault(rows, code)
    known.by_profiles[known.profiles[first], known.profiles[second]] = found
    return found


def _one_class(matrix: Matrix, rows: Index, is_bound: NDArray[np.bool_]) -> _Rows:
    """A row is free beside any other class only if it is free among all the rows."""
    own, free = _measured(matrix, rows[is_bound[rows]]), int(np.count_nonzero(~is_bound[rows]))
    return _Rows(own.distinct + free, own.rank + own.free, free, own.repeats)


def _rows(data: Dataset, known: _Known, codes: tuple[int, ...]) -> _Rows:
    if codes not in known.by_classes:
        rows = np.concatenate([data.rows_of(code) for code in codes])
        known.by_classes[codes] = _measured(data.matrix, rows)
    return known.by_classes[codes]


def _measured(matrix: Matrix, rows: Index) -> _Rows:
    firsts, sizes = twins.distinct(matrix, rows)
    block: Any = matrix.values[rows[firsts]]
    bound = ranks.bound_rows(block)
    repeats = tuple(Counter(sizes[sizes > 1].tolist()).items())
    return _Rows(len(firsts), ranks.rank(block[bound]), len(firsts) - len(bound), repeats)


def _given(rows: _Rows, sizes: Sequence[int]) -> float:
    """Twins must all get one label, and then count as one row. Free rows never stand in the way."""
    shares, agreeing = np.array(sizes) / sum(sizes), 1.0
    for size, count in rows.repeats:
        agreeing *= float(np.sum(shares**size)) ** count
    bound = rows.distinct - rows.free
    if agreeing < NEGLIGIBLE or rows.rank >= bound:
        return round(agreeing, DIGITS)
    # Rounding the running totals keeps their sum.
    left = np.diff(np.rint(np.cumsum(shares) * bound), prepend=0).astype(int).tolist()
    left = [max(size, 1) for size in left]
    return round(agreeing * capacity.softmax(left, rows.rank), DIGITS)
