"""The span of some sparse lines: a basis, and the directions along which they are 0."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import as_integers
from sepgpu.engine.reductions.projection import Projection
from sepgpu.engine.system import System
from sepgpu.kernels import elimination
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.subtables import unit_powers
from sepgpu.proof.enclosure import eliminated
from sepgpu.proof.exact import Floats, whole
from sepgpu.proof.lines import Lines
from sepgpu.proof.sparse import Direction, along, as_stored, weighted_sum

SIMPLE_DENOMINATOR = 10_000
FLOAT_BITS = 50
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


class Changed(NamedTuple):
    """Lines on independent columns, a CSR array, with the entry of β that each column stands for.

    The lines are exactly 0 along the `null` directions. Along the `small` ones they are what
    rounding left of a dependence, which is a column like any other once it is magnified. Those
    come last, and `span` is that of the others.
    """

    lines: Any
    entries: Index
    span: Span
    null: list[Direction]
    small: list[Direction]

    def left_over(self, system: System, weights: Floats) -> Floats:
        """Σ weight·line for some of the lines, exactly, as floats in these columns.

        It is scaled to a largest entry of 1, since floats might not hold it otherwise.
        """
        total = weighted_sum(system.lines, whole(weights))
        scale, pivots = system.scale, self.span.pivots.tolist()
        sums: list[Any] = [total.get(j, 0) * Fraction(scale[j]) for j in pivots]
        for entries, factors in self.small:
            terms = zip(entries.tolist(), factors, strict=True)
            sums.append(sum(total.get(j, 0) * factor for j, factor in terms))
        largest = max(map(abs, sums)) or 1
        return np.array([value / largest for value in sums], np.float64)


def replaced(system: System, small: Sequence[Direction]) -> tuple[Any, Floats]:
    """The lines in search units, with each `small` direction's products in its own column.

    Lines on which those are large are scaled down. Returns a CSR array, and each line's factor.
    """
    scale, own = system.scale, [entries[0] for entries, _ in small]
    scale[own] = 0
    lines = system.sparse() @ diags_array(scale)
    if not small:
        return lines, np.ones(len(system))
    products = along(system.lines, small)
    factors = np.minimum(unit_powers(products, 1), 1)
    lines = lines + products @ eye_array(len(scale), format="csr")[own]
    return (diags_array(factors) @ lines).tocsr(), factors


def changed_columns(
    system: System, check: Callable[[], None], known: Sequence[Direction] = (), solving: bool = True
) -> Changed:
    """A system's lines, as `replaced` by the `known` directions, with dependences examined.

    Without `solving`, which is slow, only those with simple factors are found to be exact.
    """
    lines = replaced(system, known)[0]
    found = span(lines, check)
    directions = _exact_directions(system, found, check, solving)
    scaled = list(map(in_range, directions))
    products = along(system.lines, scaled)
    is_small = np.diff(products.indptr) > 0
    null, small = list(compress(directions, ~is_small)), list(compress(scaled, is_small))
    lines = lines[:, found.pivots]
    if small:
        small, products = _magnified(small, products[:, is_small])
        lines = hstack([lines, products], format="csr")
    return Changed(lines, np.append(found.pivots, found.flat[is_small]), found, null, small)


def _magnified(directions: list[Direction], products: Any) -> tuple[list[Direction], Any]:
    """The directions, each in a unit that makes its largest product about 1, and the products."""
    units = unit_powers(products, 0)
    pairs = zip(directions, map(Fraction, units), strict=True)
    magnified = [Direction(entries, factors * unit) for (entries, factors), unit in pairs]
    return magnified, products @ diags_array(units)


def in_range(direction: Direction) -> Direction:
    """A direction with whole factors, in a unit that floats can hold."""
    bits = max(map(abs, direction.factors)).bit_length()
    unit = Fraction(1, 1 << bits) if bits > FLOAT_BITS else 1
    return Direction(direction.entries, direction.factors * unit)


def _exact_directions(
    system: System, found: Span, check: Callable[[], None], solving: bool
) -> list[Direction]:
    """The span's directions in the data's units, each with its own column first.

    Where the lines are exactly dependent, they are all but certainly 0 along the direction. Where
    they are only nearly so, they are nearly 0.
    """
    rough, scale = [], system.scale
    for k, own in enumerate(found.flat.tolist()):
        part = slice(*found.directions.indptr[k : k + 2])
        entries, values = found.directions.indices[part], found.directions.data[part]
        kept = (np.abs(values) > tol.NO_FACTOR * np.abs(values).max()) & (entries != own)
        factors = values[kept] * scale[entries[kept]] / scale[own]
        rough.append((np.append(np.intp(own), entries[kept]), np.append(1.0, factors)))
    directions = [Direction(entries, _simple(factors)) for entries, factors in rough]
    basis = system.only(found.basis)
    size = system.lines.matrix.shape[1] + 1
    biases = found.pivots[found.pivots % size == size - 1]
    # Centring leaves a bias too small for floats to show. If that is not all, take every pivot.
    for hidden in (biases, found.pivots) if solving else ():
        for k in np.flatnonzero(np.diff(along(basis.lines, directions).indptr)).tolist():
            check()
            entries = np.append(rough[k][0], np.setdiff1d(hidden, rough[k][0]))
            if len(entries) <= MOST_SOLVED and _seems_exact(basis.lines, *rough[k]):
                directions[k] = _solved(basis, entries) or directions[k]
    return directions


def _seems_exact(lines: Lines, entries: Index, factors: Floats) -> bool:
    """Whether the lines are as near to 0 along a direction as float64 can tell."""
    block = as_stored(lines, entries)
    return bool(np.abs(block @ factors).max() <= tol.NO_FACTOR * (abs(block) @ abs(factors)).max())


def _simple(factors: Floats) -> Any:
    """Whole factors: in the ratios of simple fractions, if the floats are near to any."""
    values, places = np.unique(factors, return_inverse=True)
    simple = []
    for value in values.tolist():
        simple.append(Fraction(value).limit_denominator(SIMPLE_DENOMINATOR))
        if abs(simple[-1] - value) > tol.SIMPLE_FACTOR * abs(value):
            return whole(factors)
    return whole(np.array(simple, object))[places]


def _solved(basis: System, entries: Index) -> Direction | None:
    """A direction on these entries, its own first, that is exactly 0 on enough of the basis."""
    entries = np.roll(entries, -1)  # its own comes last, so that it is no pivot
    touching = np.flatnonzero(np.diff(as_stored(basis.lines, entries).indptr))
    lines = basis.lines.only(touching)
    narrow, widening = System(lines, basis.scaling).on_columns(_columns(basis, entries))
    if len(entries) < 2 or not len(lines):
        return None
    some = span(as_stored(lines, entries[:-1]), lambda: None).basis
    if not len(some):
        return None
    written, integers, units = narrow.lines.only(some).integers()
    places = np.searchsorted(widening.kept[written], entries) % len(written)
    present = widening.kept[written][places] == entries
    projection = Projection(integers[:, places] * present.astype(int), np.arange(len(some)))
    if len(entries) - 1 not in projection.free:
        return None
    weights = projection.lift((projection.free == len(entries) - 1).astype(int).astype(object))
    factors = np.array(as_integers(weights / np.array(units, object)[places])[0], object)
    used = np.flatnonzero(factors)[::-1]
    return Direction(entries[used], whole(factors[used]))


def _columns(system: System, entries: Index) -> Index:
    """The data's columns behind some entries of β."""
    bias = system.lines.matrix.shape[1]
    return np.setdiff1d(entries % (bias + 1), [bias])
