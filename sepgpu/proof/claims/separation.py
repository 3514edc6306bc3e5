"""Which rows are separated: the most that any β with no negative line can make positive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.proof import planes
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.exact import Integers, whole
from sepgpu.proof.lines import Lines
from sepgpu.proof.notation import (
    Refused,
    Weights,
    read_numbers,
    read_rows,
    read_weights,
    write_weights,
    written,
)
from sepgpu.proof.overlap import Overlap
from sepgpu.proof.problem import Problem
from sepgpu.proof.sparse import weighted_sum


class Extent(StrEnum):
    """Whether all, some or none of the lines can be positive."""

    COMPLETE = "complete"
    QUASI = "quasi"
    OVERLAP = "overlap"


def used_columns(weights: Integers, columns: int) -> Index:
    """The columns on which any plane has a weight."""
    return np.flatnonzero((weights.reshape(-1, columns + 1)[:, :-1] != 0).any(axis=0))


@dataclass(frozen=True, eq=False)
class Separation(Claim):
    """`weights`, β, are positive on a line of each of `rows`. They are 0 on all lines but those.

    Any β with no negative line is 0 on those `tied` lines too. `cancelling` proves it: it is either
    a weight above 0 for each of them, under which they add up to 0, or an `Overlap`.
    """

    rows: Index
    weights: Integers
    cancelling: tuple[Any, ...] | Overlap
    tied: NDArray[np.bool_]

    class Fields(Struct, omit_defaults=True):
        separation: Extent
        separated_rows: list[int]
        separating: Weights
        cancelling: list[str] | None = None
        overlap: Overlap.Fields | None = None

    @property
    def format(self) -> int:
        return 2 if isinstance(self.cancelling, Overlap) else 1

    @property
    def extent(self) -> Extent:
        if not len(self.rows):
            return Extent.OVERLAP
        return Extent.QUASI if self.tied.any() else Extent.COMPLETE

    def columns(self, data: Dataset) -> Index:
        return used_columns(self.weights, data.matrix.shape[1])

    def __str__(self) -> str:
        return f"separated rows ({self.extent})"

    @classmethod
    def prove(
        cls, lines: Lines, weights: Integers, cancelling: Sequence[Any] | Overlap
    ) -> Separation | None:
        """The claim, if `weights` and `cancelling` prove it."""
        margins = planes.margins(lines, weights) if weights.any() else np.zeros(len(lines))
        tied = margins == 0
        if margins.min() < 0:
            return None
        rows = np.flatnonzero(np.bincount(lines.rows[~tied]))
        if isinstance(cancelling, Overlap):
            proved = cancelling.holds(lines.only(tied))
            return cls(rows, weights, cancelling, tied) if proved else None
        if len(cancelling) != np.count_nonzero(tied) or min(cancelling, default=1) <= 0:
            return None
        if weighted_sum(lines.only(tied), np.array(cancelling, object)):
            return None
        return cls(rows, weights, tuple(cancelling), tied)

    def write(self, data: Dataset, problem: Problem) -> Fields:
        separating = write_weights(self.weights, data, problem)
        shared = self.extent, data.source_rows(self.rows), separating
        if isinstance(self.cancelling, Overlap):
            return self.Fields(*shared, overlap=self.cancelling.write())
        return self.Fields(*shared, cancelling=written(self.cancelling))

    @classmethod
    def read(cls, fields: Fields, data: Dataset, problem: Problem) -> Separation:
        if (fields.cancelling is None) == (fields.overlap is None):
            raise Refused("its separated rows need either `cancelling` or `overlap`")
        weights = whole(read_weights(fields.separating.w, fields.separating.b, data, problem))
        rows = np.sort(read_rows(fields.separated_rows, data))
        cancelling = (
            Overlap.read(fields.overlap)
            if fields.overlap
            else read_numbers(fields.cancelling or ())
        )
        found = cls.prove(Lines.of(data, problem), weights, cancelling)
        if not found or found.extent != fields.separation or not np.array_equal(found.rows, rows):
            raise Refused("it does not prove its separated rows")
        return found
