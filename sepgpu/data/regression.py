"""A regression, as the user specifies it and as it is read from a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Final, Literal, NamedTuple

from msgspec import Struct

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from sepgpu.data.matrix import Index, Matrix

INTERCEPT = "Intercept"
REVISION: Final = 2
# Where rows hold counts, proportions or two levels, each row's code is one of these.
NONE, ALL, SOME = range(3)


class Family(StrEnum):
    BINOMIAL = "binomial"
    MULTINOMIAL = "multinomial"
    CUMULATIVE = "cumulative"
    ADJACENT = "adjacent"
    SEQUENTIAL = "sequential"
    POISSON = "poisson"
    LOG_BINOMIAL = "log-binomial"

    @property
    def has_thresholds(self) -> bool:
        """Whether thresholds take the intercept's place."""
        return self in (Family.CUMULATIVE, Family.ADJACENT)

    @property
    def is_ordinal(self) -> bool:
        return self.has_thresholds or self is Family.SEQUENTIAL


class Specification(Struct, frozen=True):
    """What the user asked. `weights` names a column, and `order` lists the outcome's levels.

    The terms that are `left_out` have columns of zeros. Under the first `revision` of the reading,
    which older certificates have, each logarithm is rounded by itself, and `poly` and `scale` see
    only the complete rows.
    """

    formula: str
    family: Family | None = None
    weights: str | None = None
    order: tuple[str, ...] | None = None
    revision: Literal[1, 2] = 1
    left_out: tuple[str, ...] = ()


class Design(NamedTuple):
    """A sparse matrix, each of whose columns is a positive multiple of the model's.

    `terms` names the first columns, and the others are fixed effects. With `constant`, either the
    first column is the intercept, or fixed effects absorb it. `noise` has the relative rounding
    that columns inherit from those that they were computed from.
    `groups`, (n,), has each row's level of the fixed effect with the most intercepts, if any.
    The `rounded` terms hold a function that sepgpu had to round.
    """

    matrix: Matrix
    terms: tuple[str, ...]
    constant: bool
    noise: Mapping[int, float]
    groups: Index | None
    rounded: frozenset[str] = frozenset()

    @property
    def has_intercept(self) -> bool:
        """Whether the intercept has a column."""
        return self.constant and self.terms[:1] == (INTERCEPT,)


class Outcome(NamedTuple):
    """`codes`, (n,), index `levels`, or are `NONE`, `ALL` or `SOME`. Rows of weight 0 have -1."""

    family: Family
    codes: Index
    levels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Regression:
    """The complete rows of a table. `row_numbers`, (n,), are theirs among its `source_rows`."""

    specification: Specification
    design: Design
    outcome: Outcome
    row_numbers: Index
    source_rows: int
    name: str
    reading: Mapping[str, Any]
    notices: tuple[str, ...]
    row_names: NDArray[Any] | None = None
