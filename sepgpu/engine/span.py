"""The span of some sparse lines: a basis, and the directions along which they are 0."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import as_integers
from sepgpu.engine.reductions.projection import Projection
from sepgpu.engine.system import System
from sepgpu.kernels import elimination
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.proof.enclosure import eliminated
from sepgpu.proof.exact import Floats, whole
from sepgpu.proof.sparse import Direction, along, as_stored

SIMPLE_DENOMINATOR = 10_000
MOST_SOLVED = 400  # entries of a direction that is solved for exactly


class Span(NamedTuple):
    """A basis of lines, on the `pivots`, whose first `triangular` form a triangle.

    Each of the other `flat` columns that the lines use has a column of `directions`, a CSC array,
    which is 1 there and 0 on the rest of them. Along it, the lines are about 0.
    """

    basis: Index
    pivots: Index
    triangular: int
    flat: Index
    directions: Any


def span(lines: Any, check: Callable[[], None], flat: float = tol.FLAT) -> Span:
    """That of a CSR array, in floats."""
    found = elimination.triangle(lines, check)
    order = np.append(found.columns, found.rest)
    ordered = lines[:, order]
    free = eliminated(ordered[found.lines])
    rest = elimination.remainder(ordered, free, flat, check)
    directions = free[:, rest.flat] - free[:, rest.columns] @ csr_array(rest.factors)
    unused = np.setdiff1d(np.arange(lines.shape[1]), order)
    directions = vstack([directions, csr_array((len(unused), len(rest.flat)))], format="csr")
    return Span(
        np.append(found.lines, rest.lines),
        np.append(found.columns, found.rest[rest.columns]),
        len(found.lines),
        found.rest[rest.flat],
        directions[np.argsort(np.append(order, unused))].tocsc(),
    )


def exact_directions(system: System, found: Span, scale: Floats) -> list[Direction]:
    """The span's directions in the data's units, each with its own column first.

    `found` is for the system's lines times `scale`. Where the lines are exactly dependent, they are
    all but certainly 0 along the direction. Where they are only nearly so, they are nearly 0.
    """
    rough = []
    for k, own in enumerate(found.flat.tolist()):
        part = slice(*found.directions.indptr[k : k + 2])
        entries, values = found.directions.indices[part], found.directions.data[part]
        kept = (np.abs(values) > tol.NO_FACTOR * np.abs(values).max()) & (entries != own)
        factors = values[kept] * scale[entries[kept]] / scale[own]
        rough.append((np.append(own, entries[kept]).astype(np.intp), np.append(1.0, factors)))
    directions = [Direction(entries, _simple(factors)) for entries, factors in rough]
    basis = system.lines.only(found.basis)
    for k in np.flatnonzero(np.diff(along(basis, directions).indptr)).tolist():
        if len(directions[k].entries) <= MOST_SOLVED:
            directions[k] = _solved(system.only(found.basis), directions[k])
    return directions


def _simple(factors: Floats) -> Any:
    """Whole factors: in the ratios of simple fractions, if the floats are near to any."""
    values, places = np.unique(factors, return_inverse=True)
    simple = []
    for value in values.tolist():
        simple.append(Fraction(value).limit_denominator(SIMPLE_DENOMINATOR))
        if abs(simple[-1] - value) > tol.SIMPLE_FACTOR * abs(value):
            return whole(factors)
    return whole(np.array(simple, object))[places]


def _solved(basis: System, direction: Direction) -> Direction:
    """A direction on the same entries along which the basis is exactly 0, if there is one."""
    entries = np.roll(direction.entries, -1)  # its own comes last, so that it is no pivot
    touching = np.flatnonzero(np.diff(as_stored(basis.lines, entries).indptr))
    lines = basis.lines.only(touching)
    narrow, widening = System(lines, basis.scaling).on_columns(_columns(basis, entries))
    some = span(as_stored(lines, entries[:-1]), lambda: None).basis if len(entries) > 1 else []
    if not len(some):
        return direction
    written, integers, units = narrow.lines.only(some).integers()
    places = np.searchsorted(widening.kept[written], entries) % len(written)
    present = widening.kept[written][places] == entries
    projection = Projection(integers[:, places] * present.astype(int), np.arange(len(some)))
    if len(entries) - 1 not in projection.free:
        return direction
    weights = projection.lift((projection.free == len(entries) - 1).astype(int).astype(object))
    factors = np.array(as_integers(weights / np.array(units, object)[places])[0], object)
    used = np.flatnonzero(factors)[::-1]
    return Direction(entries[used], whole(factors[used]))


def _columns(system: System, entries: Index) -> Index:
    """The data's columns behind some entries of β."""
    bias = system.lines.matrix.shape[1]
    return np.setdiff1d(entries % (bias + 1), [bias])
