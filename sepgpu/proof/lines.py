"""A problem's inequalities, A·β > 0. A is never held: each line is known by its row and scores.

β holds one plane after another, each with its bias last. The line for "score `winner` beats score
`rival` on row x" has (x, 1) under the winner's plane, and −(x, 1) under the rival's. Score 0 has
no plane. So a two-sided problem's lines are y·(x, 1), for y = ±1.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index, Matrix
from sepgpu.proof.exact import Floats, Integers
from sepgpu.proof.problem import Comparisons, Problem

Positions = Index | NDArray[np.bool_] | slice


@dataclass(frozen=True, eq=False)
class Lines:
    """For each line: its row of `matrix`, and the two scores that it compares."""

    matrix: Matrix
    planes: int
    rows: Index
    winners: Index
    rivals: Index

    @classmethod
    def of(cls, data: Dataset, problem: Problem) -> Lines:
        """All of a problem's lines, in the order of their rows, then of their rivals."""
        codes, winners, rivals = _sorted_comparisons(data, problem)
        each = np.bincount(codes, minlength=len(data.classes))  # lines for each row of a class
        if each[data.counts > 0].all():
            rows = np.arange(len(data.codes))
        else:
            rows = np.sort(
                np.concatenate([data.rows_of(code) for code in each.nonzero()[0].tolist()])
            )
        comparisons = (np.cumsum(each) - each)[data.codes[rows]]  # each row's first
        if each.max() > 1:
            repeats = each[data.codes[rows]]
            firsts = np.cumsum(repeats) - repeats
            rows = np.repeat(rows, repeats)
            comparisons = np.repeat(comparisons - firsts, repeats) + np.arange(len(rows))
        return cls(data.matrix, problem.planes, rows, winners[comparisons], rivals[comparisons])

    @classmethod
    def named(
        cls,
        dataset: Dataset,
        problems: Sequence[Problem],
        rows: Sequence[Index],
        rivals: Sequence[Index],
    ) -> list[Lines | None]:
        """Each problem's lines with its own rows and rivals, or None if it lacks one of them."""
        asked = Comparisons.of(dataset, problems)
        parts = {split: dataset.split(split) for split in asked.splits}
        datas = [parts[problem.split] for problem in problems]
        classes, sizes = len(dataset.classes), np.array(list(map(len, rows)))
        scores = max(problem.planes for problem in problems) + 1
        keys = (asked.owners * classes + asked.groups % classes) * scores + asked.rivals
        order = np.argsort(keys)
        codes = np.concatenate([data.codes[own] for data, own in zip(datas, rows, strict=True)])
        owners, all_rivals = np.arange(len(problems)).repeat(sizes), np.concatenate(rivals)
        wanted = (owners * classes + codes) * scores + all_rivals
        found = order[np.searchsorted(keys[order], wanted) % len(keys)]
        absent = (keys[found] != wanted) | (asked.rivals[found] != all_rivals)
        lacking = np.bincount(owners, absent, len(problems)).tolist()
        winners, ends = asked.winners[found], np.cumsum(sizes).tolist()
        return [
            None
            if lacks
            else cls(data.matrix, problem.planes, own, winners[end - len(own) : end], rival)
            for problem, data, own, rival, end, lacks in zip(
                problems, datas, rows, rivals, ends, lacking, strict=True
            )
        ]

    @classmethod
    def joined(cls, many: Sequence[Lines]) -> Lines | None:
        """All their lines in turn, if they are two-sided and on one dense matrix."""
        matrix = many[0].matrix
        if matrix.sparse or any(lines.planes > 1 or lines.matrix is not matrix for lines in many):
            return None
        rows, winners, rivals = zip(
            *((some.rows, some.winners, some.rivals) for some in many), strict=True
        )
        return cls(matrix, 1, *map(np.concatenate, (rows, winners, rivals)))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        """The length of β."""
        return self.planes * (self.matrix.shape[1] + 1)

    @property
    def signs(self) -> Index:
        """Each line's y, in a two-sided problem."""
        return self.winners - self.rivals

    def only(self, positions: Positions) -> Lines:
        rows, winners, rivals = (a[positions] for a in (self.rows, self.winners, self.rivals))
        return Lines(self.matrix, self.planes, rows, winners, rivals)

    def floats(self) -> tuple[Index, Floats]:
        """The entries of β that these lines touch, and the lines there, as stored."""
        columns, stored = self.matrix.touched(self.rows)
        return self.spread(columns, with_ones(stored, np.float64))

    def integers(self) -> tuple[Index, Integers, list[Fraction]]:
        """The same exactly: entry i, j of A is the integer there times the j-th unit."""
        columns = self.matrix.used_columns(self.rows)
        integers, units = self.matrix.exact(self.rows, columns)
        entries, block = self.spread(columns, with_ones(integers, object))
        units.append(Fraction(1))
        places = np.searchsorted(columns, entries % (self.matrix.shape[1] + 1))
        return entries, block, [units[place] for place in places.tolist()]

    def spread(self, columns: Index, block: NDArray[Any]) -> tuple[Index, NDArray[Any]]:
        """Make lines of `block`, which holds each one's (x, 1) in `columns`, and is overwritten."""
        columns = np.append(columns, [self.matrix.shape[1]])
        if self.planes == 1:
            block *= self.signs.astype(block.dtype)[:, None]
            return columns, block
        used = np.setdiff1d(np.union1d(self.winners, self.rivals), [0])
        spread = np.zeros((len(self), len(used), len(columns)), block.dtype)
        for scores, sign in ((self.winners, 1), (self.rivals, -1)):
            lines = np.flatnonzero(scores)
            spread[lines, np.searchsorted(used, scores[lines])] = sign * block[lines]
        entries = ((used[:, None] - 1) * (self.matrix.shape[1] + 1) + columns).ravel()
        spread = spread.reshape(len(self), len(entries))
        touched = (spread != 0).any(axis=0)
        return entries[touched], spread[:, touched]


def with_ones(block: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """(x, 1) for each row x."""
    out = np.empty((len(block), block.shape[1] + 1), dtype)
    out[:, :-1] = block
    out[:, -1] = 1
    return out


def _sorted_comparisons(data: Dataset, problem: Problem) -> Index:
    """Codes, winners and rivals, (3, comparisons), by code and then by rival."""
    comparisons = sorted(problem.comparisons(data), key=lambda c: (c[0], c[2]))
    return np.array(comparisons, np.intp).T
