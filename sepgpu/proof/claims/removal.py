"""Bounds on the fewest rows whose removal leaves a separable problem."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.proof import cores, planes
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Integers, whole
from sepgpu.proof.lines import Lines
from sepgpu.proof.named_lines import read_lines
from sepgpu.proof.notation import Refused, read_rows, read_weights, write_weights
from sepgpu.proof.problem import Problem


class SharedCore(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A core's `rows` and `rivals`, as in a no, and how many times it counts."""

    rows: list[int]
    share: Annotated[int, Meta(ge=1)]
    rivals: list[str] | None = None


class RemovalRecord(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """`unfinished` proves nothing: it tells a run that resumes to search again."""

    rows: list[int]
    w: list[str | list[str]]
    b: str | list[str]
    lower: int
    upper: int
    cores: list[SharedCore]
    unfinished: bool = False


@dataclass(frozen=True, eq=False)
class Removal(Claim):
    """`weights`, β, are positive on every line but those of `rows`.

    Any removal takes a row from each of the `cores`. So its size, times the most that one row's
    cores have in `shares`, is at least the sum of all the shares.
    """

    rows: Index
    weights: Integers
    cores: tuple[Core, ...]
    shares: tuple[int, ...]
    unfinished: bool = False

    class Fields(Struct):
        removal: RemovalRecord

    def __str__(self) -> str:
        return "rows to remove"

    @property
    def upper(self) -> int:
        """How many rows are enough."""
        return len(self.rows)

    @property
    def lower(self) -> int:
        """How many rows are needed."""
        return lower_bound(self.cores, self.shares)

    def write(self, data: Dataset, problem: Problem) -> Fields:
        weights, classes = write_weights(self.weights, data, problem), problem.names(data).classes
        listed = [
            SharedCore(
                data.source_rows(core.rows),
                share,
                [classes[k] for k in core.rivals.tolist()] if classes else None,
            )
            for core, share in zip(self.cores, self.shares, strict=True)
        ]
        rows, bounds = data.source_rows(self.rows), (self.lower, self.upper)
        return self.Fields(
            RemovalRecord(rows, weights.w, weights.b, *bounds, listed, self.unfinished)
        )

    @classmethod
    def read(cls, fields: Fields, data: Dataset, problem: Problem) -> Removal:
        stored, lines = fields.removal, Lines.of(data, problem)
        weights = whole(read_weights(stored.w, stored.b, data, problem))
        rows = np.unique(read_rows(stored.rows, data))
        if not len(rows) == len(stored.rows) == stored.upper or not np.isin(rows, lines.rows).all():
            raise Refused("its rows to remove are not `upper` different rows of the problem")
        if not np.isin(wrong_rows(lines, weights), rows).all():
            raise Refused("its weights get a row wrong that it does not remove")
        named = [read_lines(core.rows, core.rivals, data, problem) for core in stored.cores]
        proved = tuple(core for core in cores.prove_many(named) if core is not None)
        shares = tuple(core.share for core in stored.cores)
        if len(proved) < len(shares) or not 0 <= stored.lower <= lower_bound(proved, shares):
            raise Refused("its cores do not prove its lower bound on the rows to remove")
        return cls(rows, weights, proved, shares, stored.unfinished)


def wrong_rows(lines: Lines, weights: NDArray[Any]) -> Index:
    """The rows that have a line on which `weights` are not positive, exactly."""
    return np.unique(lines.rows[planes.margins(lines, weights) <= 0])


def lower_bound(proved: Sequence[Core], shares: Sequence[int]) -> int:
    """The sum of the shares over the most that any row carries, rounded up."""
    loads: Counter[int] = Counter()
    for core, share in zip(proved, shares, strict=True):
        loads.update(dict.fromkeys(core.rows.tolist(), share))
    return -(-sum(shares) // max(loads.values(), default=1))
