"""Which rows are separated: the most that any β with no negative line can make positive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from msgspec import Struct

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.proof import planes
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.exact import Integers, combination, whole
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
from sepgpu.proof.problem import Problem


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

    `cancelling` has a weight above 0 for each line where they are 0, under which those lines add up
    to 0. So any β with no negative line is 0 there too.
    """

    rows: Index
    weights: Integers
    cancelling: tuple[Any, ...]

    class Fields(Struct):
        separation: Extent
        separated_rows: list[int]
        separating: Weights
        cancelling: list[str]

    @property
    def extent(self) -> Extent:
        if not len(self.rows):
            return Extent.OVERLAP
        return Extent.QUASI if self.cancelling else Extent.COMPLETE

    def columns(self, data: Dataset) -> Index:
        return used_columns(self.weights, data.matrix.shape[1])

    def __str__(self) -> str:
        return f"separated rows ({self.extent})"

    @classmethod
    def prove(cls, lines: Lines, weights: Integers, cancelling: Sequence[Any]) -> Separation | None:
        margins = planes.margins(lines, weights)
        tied = lines.only(margins == 0)
        if margins.min() < 0 or len(cancelling) != len(tied) or min(cancelling, default=1) <= 0:
            return None
        shares = np.array(cancelling, object)
        for score in range(1, lines.planes + 1):
            signs = (tied.winners == score).astype(int) - (tied.rivals == score)
            own = np.flatnonzero(signs)
            if combination(lines.matrix, tied.rows[own], (shares[own] * signs[own]).tolist()):
                return None
        return cls(np.unique(lines.rows[margins > 0]), weights, tuple(cancelling))

    def write(self, data: Dataset, problem: Problem) -> Fields:
        separating = write_weights(self.weights, data, problem)
        rows = data.source_rows(self.rows)
        return self.Fields(self.extent, rows, separating, written(self.cancelling))

    @classmethod
    def read(cls, fields: Fields, data: Dataset, problem: Problem) -> Separation:
        weights = whole(read_weights(fields.separating.w, fields.separating.b, data, problem))
        rows = np.sort(read_rows(fields.separated_rows, data))
        found = cls.prove(Lines.of(data, problem), weights, read_numbers(fields.cancelling))
        if not found or found.extent != fields.separation or not np.array_equal(found.rows, rows):
            raise Refused("it does not prove its separated rows")
        return found
