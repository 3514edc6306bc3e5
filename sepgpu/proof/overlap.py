"""Proving that any β with no negative line is 0 on all the tied lines, without long numbers.

A few of the lines nearly cancel under given weights. Among them is a basis, whose weights can make
up the rest and stay above 0. So β is 0 on the basis, and on all that it spans.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from sepgpu.data.matrix import Index
from sepgpu.proof import enclosure
from sepgpu.proof.exact import Integers
from sepgpu.proof.lines import Lines
from sepgpu.proof.notation import Refused, read_numbers, written
from sepgpu.proof.sparse import Direction, along, as_stored, weighted_sum

Place = Annotated[int, Meta(ge=0, lt=2**62)]


class Change(Struct, forbid_unknown_fields=True):
    """A `Direction`, as a certificate has it."""

    entries: list[Place]
    factors: list[str]


@dataclass(frozen=True, eq=False)
class Overlap:
    """`weights` nearly cancel the tied lines at `lines`, of which the first are the basis.

    Each of the `changes` replaces the column of A at its first entry by A times that direction.
    After that, all columns but the `pivots` are 0 on the tied lines. The basis has a line for each
    pivot, and its first `triangular` lines and pivots form a lower triangle.
    """

    lines: Index
    weights: Integers
    pivots: Index
    triangular: int
    changes: tuple[Direction, ...]

    class Fields(Struct, forbid_unknown_fields=True):
        lines: list[Place]
        weights: list[str]
        pivots: list[Place]
        triangular: Place
        changes: list[Change]

    def holds(self, tied: Lines) -> bool:
        """Whether it proves that no β is positive on a tied line, and negative on none."""
        return self._well_formed(tied) and self._spans(tied) and self.cancels(tied)

    def cancels(self, tied: Lines) -> bool:
        """Whether the basis is regular, and can make up for the residual with weights above 0."""
        heaviest = max(self.weights)
        try:
            residual = [abs(r.numerator) / (r.denominator * heaviest) for r in self.residual(tied)]
        except OverflowError:
            return False
        room = self.weights[: len(self.pivots)] / heaviest
        return enclosure.solution_is_within(
            self.basis(tied), self.triangular, np.array(residual, float), room.astype(float)
        )

    def basis(self, tied: Lines) -> Any:
        """The basis on the pivots, after the changes: a square CSR array."""
        from scipy.sparse import hstack

        lines, changed = tied.only(self.lines[: len(self.pivots)]), self._changed_pivots()
        both = hstack([as_stored(lines, self.pivots), along(lines, [*changed.values()])], "csr")
        places = np.arange(len(self.pivots))
        places[list(changed)] = len(self.pivots) + np.arange(len(changed))
        return both[:, places]

    def residual(self, tied: Lines) -> list[Fraction]:
        """The weighted sum of the lines on the pivots, after the changes, exactly."""
        total, zero = weighted_sum(tied.only(self.lines), self.weights), Fraction(0)
        residual = [total.get(entry, zero) for entry in self.pivots.tolist()]
        for place, (entries, factors) in self._changed_pivots().items():
            residual[place] = factors @ np.array([total.get(j, zero) for j in entries.tolist()])
        return residual

    def _changed_pivots(self) -> dict[int, Direction]:
        by_entry = {int(change.entries[0]): change for change in self.changes}
        return {k: by_entry[j] for k, j in enumerate(self.pivots.tolist()) if j in by_entry}

    def _well_formed(self, tied: Lines) -> bool:
        return (
            self.triangular <= len(self.pivots) <= len(self.lines) == len(self.weights)
            and len(self.pivots) > 0
            and _distinct_below(self.lines, len(tied))
            and _distinct_below(self.pivots, tied.width)
            and all(_distinct_below(change.entries, tied.width) for change in self.changes)
            and in_order(self.changes)
            and min(self.weights) > 0
        )

    def _spans(self, tied: Lines) -> bool:
        """Whether all columns but the pivots are 0 on the tied lines, after the changes."""
        pivots = set(self.pivots.tolist())
        vanishing = [change for change in self.changes if change.entries[0] not in pivots]
        accounted = [*pivots, *(change.entries[0] for change in vanishing)]
        others = np.setdiff1d(np.arange(tied.width), accounted)
        if len(others) and as_stored(tied, others).count_nonzero():
            return False
        return not along(tied, vanishing).nnz

    def write(self) -> Fields:
        """Its place in a certificate."""
        changes = [Change(entries.tolist(), written(factors)) for entries, factors in self.changes]
        lines, pivots = self.lines.tolist(), self.pivots.tolist()
        return self.Fields(lines, written(self.weights), pivots, self.triangular, changes)

    @classmethod
    def read(cls, fields: Fields) -> Overlap:
        """What a certificate says, unchecked."""
        if not all(0 < len(change.entries) == len(change.factors) for change in fields.changes):
            raise Refused("one of its changes of column does not have a factor for each entry")
        changes = tuple(
            Direction(np.array(c.entries, np.intp), np.array(read_numbers(c.factors), object))
            for c in fields.changes
        )
        lines, pivots = np.array(fields.lines, np.intp), np.array(fields.pivots, np.intp)
        weights = np.array(read_numbers(fields.weights), object)
        if any(weight.denominator != 1 for weight in weights):
            raise Refused("the weights of its overlap are not whole")
        return cls(lines, weights, pivots, fields.triangular, changes)


def in_order(changes: Sequence[Direction]) -> bool:
    """Whether they can be undone: each uses its own column, which no earlier one has used."""
    used: set[int] = set()
    for entries, factors in changes:
        if entries[0] in used or factors[0] == 0:
            return False
        used.update(entries.tolist())
    return True


def _distinct_below(places: Index, end: int) -> bool:
    ordered = np.sort(places)
    return bool((np.diff(ordered, prepend=-1, append=end) > 0).all())
