"""A regression's constraints, A·β ≥ 0, and the same as a problem on labelled rows."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import limits
from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index, Matrix
from sepgpu.data.numbers import small_and_whole
from sepgpu.data.regression import NONE, Family, Regression
from sepgpu.proof import planes
from sepgpu.proof.claims.separation import Extent, Separation
from sepgpu.proof.kinds.pair import Pair
from sepgpu.proof.kinds.softmax import Softmax
from sepgpu.proof.lines import Lines
from sepgpu.proof.models import families
from sepgpu.proof.models.elimination import IntegerRows
from sepgpu.proof.models.families import Rule
from sepgpu.proof.notation import written
from sepgpu.proof.problem import Problem

Mask = NDArray[np.bool_]
# The fingerprint depends on these, so a change would orphan certificates.
_SMALL_ENTRIES = 1 << 20  # a matrix of this size is posed densely,
_DENSE_SHARE = 1 / 8  # and so is one that is as full as this


class Name(NamedTuple):
    """A coefficient. `level` is the outcome's, where each level has its own slopes."""

    level: str | None
    term: str


class _Rows(Dataset):
    """The posed problem's rows. They are always stored in one way, so they are hashed as stored."""

    @cached_property
    def fingerprint(self) -> str:
        matrix, values = self.matrix, self.matrix.values
        long = [(j, written(column.tolist())) for j, column in sorted(matrix.long.items())]
        digest = hashlib.sha256(json.dumps([matrix.shape, self.classes, long]).encode())
        places = [np.diff(values.indptr), values.indices] if matrix.sparse else []
        for array in (self.codes, *places):
            digest.update(array.astype("<u4").data)
        digest.update(np.ascontiguousarray(values.data if matrix.sparse else values, "<f8").data)
        return digest.hexdigest()


class Posed(NamedTuple):
    """A problem with the constraints' own answer. `rows` has the design's row for each of its."""

    dataset: Dataset
    problem: Problem
    rows: Index


@dataclass(frozen=True, eq=False)
class Constraints:
    """Line i of A is `signs[i]` times row i of `matrix`, and comes from the design's `rows[i]`.

    β has the thresholds, and then each vector of slopes. `names` has all but its fixed effects.
    """

    regression: Regression
    matrix: Matrix
    signs: Index
    rows: Index
    names: dict[int, Name]

    @classmethod
    def of(cls, regression: Regression) -> Constraints:
        design, outcome = regression.design, regression.outcome
        x, terms = design.matrix, design.terms
        cuts, levels = families.thresholds(outcome), families.slope_levels(outcome)
        if cuts and design.has_intercept:
            x, terms = x.select(np.arange(1, x.shape[1])), terms[1:]
        names = {j: Name(None, cut) for j, cut in enumerate(cuts)}
        for k, level in enumerate(levels):
            start = len(cuts) + k * x.shape[1]
            names |= {start + j: Name(level, term) for j, term in enumerate(terms)}
        rules = sorted(families.rules(outcome), key=lambda rule: rule.code)
        rows, which = _applied(rules, outcome.codes, x)
        matrix = _under_rules(x.take(rows), rules, which, len(cuts), len(levels))
        return cls(regression, matrix, np.array([r.sign for r in rules])[which], rows, names)

    @cached_property
    def integers(self) -> IntegerRows:
        """`matrix`, with each column in whole numbers."""
        return IntegerRows.of(self.matrix)

    @cached_property
    def posed(self) -> Posed:
        """A problem's lines have a bias. It stands for the intercept, or else it is held at 0."""
        design, outcome = self.regression.design, self.regression.outcome
        if not design.constant:
            # (a, 1)·β > 0 and (a, −1)·β > 0 can both hold just where a·β > 0 can.
            both = np.tile(np.arange(len(self.rows)), 2)
            sides = np.repeat([1, -1], len(self.rows))
            matrix = _times(self.matrix.take(both), self.signs[both] * sides)
            return self._two_sided(matrix, sides, self.rows[both])
        if (absorbed := self._absorbed()) is not None:
            return self._two_sided(absorbed, self.signs, self.rows)
        if outcome.family is not Family.MULTINOMIAL:
            return self._two_sided(self._without_first(self.matrix), self.signs, self.rows)
        rows = np.flatnonzero(outcome.codes >= 0)
        matrix = _compact(self._without_first(design.matrix.take(rows)))
        dataset = _Rows(matrix, outcome.codes[rows], outcome.levels, self.regression.name)
        return Posed(dataset, Softmax(None, tuple(range(len(outcome.levels)))), rows)

    def _absorbed(self) -> Matrix | None:
        """For a log link: the lines without most of one fixed effect, where floats do it exactly.

        A group's effect can always meet one of its equations, which then fixes it. So that row is
        taken from each of the group's rows. It becomes ±(0, 1) itself, and holds the bias at 0.
        """
        from scipy.sparse import csr_array

        design, outcome = self.regression.design, self.regression.outcome
        x, groups = design.matrix.values, design.groups
        log_link = outcome.family in (Family.POISSON, Family.LOG_BINOMIAL)
        if groups is None or not log_link:
            return None
        if design.matrix.long or not small_and_whole(x.data).all():
            return None
        equations = np.flatnonzero(outcome.codes > NONE)
        used, firsts = np.unique(groups[equations], return_index=True)
        shape = groups.max() + 1, len(groups)
        chosen = csr_array((np.ones(len(used)), (used, equations[firsts])), shape)
        differences = x - (chosen @ x)[groups]
        differences.eliminate_zeros()
        kept = np.bincount(differences.indices, minlength=x.shape[1]) > 0
        kept[0] = True  # a matrix needs a column
        return Matrix(differences[:, kept][self.rows], np.zeros(np.count_nonzero(kept), bool))

    def _without_first(self, matrix: Matrix) -> Matrix:
        """The bias can replace the first intercept or threshold, since it is the sum of them."""
        if not self.regression.design.has_intercept or matrix.shape[1] == 1:
            return matrix
        return matrix.select(np.arange(1, matrix.shape[1]))

    def _two_sided(self, matrix: Matrix, signs: Index, rows: Index) -> Posed:
        codes = (signs > 0).astype(np.intp)
        dataset = _Rows(_compact(matrix), codes, ("below", "above"), self.regression.name)
        return Posed(dataset, Pair(None, (1, 0)), rows)

    def strict(self, separation: Separation) -> Mask:
        """Which constraints can be strict, given what is proved of the posed problem."""
        dataset, problem, rows = self.posed
        if separation.extent is not Extent.QUASI:
            return np.full(len(self.rows), separation.extent is Extent.COMPLETE)
        if problem.planes > 1:
            return planes.margins(Lines.of(dataset, problem), separation.weights) > 0
        strict = np.zeros(len(rows), bool)
        strict[separation.rows] = True
        return strict[: len(self.rows)]

    def source_rows(self, posed_rows: Index) -> list[int]:
        """The source's rows behind some of the posed problem's, sorted."""
        return self.regression.row_numbers[np.unique(self.posed.rows[posed_rows])].tolist()


def _applied(rules: list[Rule], codes: Index, x: Matrix) -> tuple[Index, Index]:
    """Each constraint's row and rule, in the order of the rows."""
    each = np.bincount([rule.code for rule in rules])
    repeats = np.where(codes >= 0, each[codes], 0)
    entries = 2 * x.values.nnz / len(codes) + max(len(rule.shares) for rule in rules)
    limits.require_memory(48 * (entries + 1) * repeats.sum(), "this model")
    rows = np.repeat(np.arange(len(codes)), repeats)
    within = np.arange(len(rows)) - (np.cumsum(repeats) - repeats)[rows]
    return rows, (np.cumsum(each) - each)[codes[rows]] + within


def _under_rules(x: Matrix, rules: list[Rule], which: Index, cuts: int, vectors: int) -> Matrix:
    """Each row of `x` under the rule that `which` gives it, but for the sign."""
    from scipy.sparse import csr_array, hstack

    if vectors == 1 and not cuts and all(rule.own == 0 for rule in rules):
        return x
    shares = np.zeros((len(rules), cuts))
    for k, rule in enumerate(rules):
        for threshold, share in rule.shares:
            shares[k, threshold] = -share
    own, rival = np.array([(rule.own, rule.rival) for rule in rules])[which].T
    blocks = [_times(x, (own == k).astype(np.intp) - (rival == k)) for k in range(vectors)]
    values = hstack([csr_array(shares)[which], *(block.values for block in blocks)], format="csr")
    long = {
        cuts + k * x.shape[1] + j: column
        for k, block in enumerate(blocks)
        for j, column in block.long.items()
    }
    return Matrix(values, np.append(np.zeros(cuts, bool), np.tile(x.decimal, vectors)), long)


def _times(matrix: Matrix, signs: Index) -> Matrix:
    """Each row times -1, 0 or 1."""
    values: Any = matrix.values.copy()
    values.data *= np.repeat(signs, np.diff(values.indptr))
    values.eliminate_zeros()
    long = {j: column * signs.astype(object) for j, column in matrix.long.items()}
    return Matrix(values, matrix.decimal, long)


def _compact(matrix: Matrix) -> Matrix:
    """Dense, where that costs little."""
    entries = matrix.shape[0] * matrix.shape[1]
    if entries > _SMALL_ENTRIES and matrix.values.nnz < _DENSE_SHARE * entries:
        values = matrix.values
        values = values if values.has_sorted_indices else values.sorted_indices()
        return Matrix(values, matrix.decimal, matrix.long)
    return Matrix(matrix.dense(), matrix.decimal, matrix.long)
