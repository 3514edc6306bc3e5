"""Factors, and the polynomial contrasts of ordered ones."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import labels
from sepgpu.data.formulas import bases
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.data.matrix import Index
from sepgpu.data.tables.columns import Contrasts

TRUTH = ("False", "True")
MOST_ORDERED_LEVELS = 95  # as in R


class Kind(Enum):
    """The column's class in R, which decides its contrasts and what it means as numbers."""

    CHARACTER = auto()
    LOGICAL = auto()
    FACTOR = auto()
    ORDERED = auto()
    LABELLED = auto()


class Factor(NamedTuple):
    """`codes`, (n,), index `levels`; -1 is missing.

    The levels are `ranked` if their order is more than alphabetical. Where they are value labels,
    `numbers` has the number that each stands for.
    """

    codes: Index
    levels: tuple[str, ...]
    kind: Kind = Kind.FACTOR
    ranked: bool = False
    numbers: tuple[float, ...] | None = None
    contrasts: Contrasts | None = None  # as in R, they go once the levels change

    @classmethod
    def of_truth(cls, truth: Index) -> Factor:
        return cls(truth.astype(np.intp), TRUTH, Kind.LOGICAL, True)

    @classmethod
    def of_texts(cls, texts: NDArray[np.str_]) -> Factor:
        return cls(*labels.classify(*labels.distinct(texts)), Kind.CHARACTER)

    @classmethod
    def of_numbers(cls, x: Exact) -> Factor:
        """A level for each value. As in R, fractions that agree in 15 digits are one value."""
        values = x.shown()
        codes, levels = labels.distinct(values)
        if values.dtype == np.float64:
            codes, levels = _merged_at_15_digits(codes, levels)
        return cls(*labels.classify(codes, levels), ranked=True)

    @property
    def missing(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def take(self, rows: Index) -> Factor:
        return self._replace(codes=self.codes[rows])

    def used(self) -> Factor:
        """Without the levels that do not occur."""
        used = np.flatnonzero(np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:])
        return self if len(used) == len(self.levels) else self._with_levels(used.tolist())

    def reordered(self, first: Sequence[int]) -> Factor:
        """With these levels first."""
        order = list(dict.fromkeys([*first, *range(len(self.levels))]))
        return self._with_levels(order)._replace(ranked=True)

    def _with_levels(self, chosen: list[int]) -> Factor:
        recoded = np.full(len(self.levels) + 1, -1)
        recoded[chosen] = np.arange(len(chosen))
        return self._replace(
            codes=recoded[self.codes],
            levels=tuple(self.levels[k] for k in chosen),
            numbers=self.numbers and tuple(self.numbers[k] for k in chosen),
            contrasts=None,
        )

    def find(self, level: str) -> int | None:
        """The code of a level, or of a label's number. Numbers and truth may be spelled any way."""
        for names in (self.levels, tuple(map(str, self.numbers or ()))):
            if level in names:
                return names.index(level)
            codes, _ = labels.classify(np.arange(len(names) + 1), [*names, level])
            if len(found := np.flatnonzero(codes[:-1] == codes[-1])):
                return int(found[0])
        return None

    def texts(self) -> NDArray[np.str_]:
        """Each row's level."""
        return np.array(self.levels)[self.codes]


def _merged_at_15_digits(codes: Index, levels: list[str]) -> tuple[Index, list[str]]:
    """0.1 + 0.2 joins 0.3. The shortest spelling names them both."""
    short = [level if float(level).is_integer() else f"{float(level):.15g}" for level in levels]
    groups, distinct = labels.factorise([repr(float(level)) for level in short])
    if len(distinct) == len(levels):
        return codes, levels
    longest_first = sorted(zip(groups.tolist(), levels, strict=True), key=lambda g: -len(g[1]))
    names = dict(longest_first)
    return groups[codes], [names[k] for k in range(len(distinct))]


def crossed(factors: Sequence[Factor]) -> Factor:
    """One level for each combination that occurs. The first factor varies fastest."""

    def both(first: Factor, second: Factor) -> Factor:
        size = len(first.levels)
        pairs, codes = np.unique(second.codes * size + first.codes, return_inverse=True)
        levels = (f"{first.levels[k % size]}.{second.levels[k // size]}" for k in pairs.tolist())
        return Factor(codes, tuple(levels))

    return reduce(both, factors)


def polynomial_contrasts(factor: Factor) -> list[Exact]:
    """The columns of R's `contr.poly`, but for their lengths."""
    count = len(factor.levels)
    by_level = bases.orthogonal_polynomials(Read(np.arange(count)), count - 1)
    return [Exact(column.integers[factor.codes], column.unit) for column in by_level]


def polynomial_names(factor: Factor) -> list[str]:
    """What R appends to the factor's name."""
    degrees = range(1, len(factor.levels))
    return [f".{'LQC'[degree - 1]}" if degree <= 3 else f"^{degree}" for degree in degrees]
