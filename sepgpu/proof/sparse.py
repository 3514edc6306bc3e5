"""Lines, and their products, in space that grows only with their non-zero entries."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import LARGEST_EXACT_FLOAT, as_integers, small_and_whole
from sepgpu.data.subnormals import require_kept
from sepgpu.proof.exact import UNDERFLOW, Floats, Integers, combination, sums
from sepgpu.proof.lines import Lines

_HUGE_BITS = 1000  # a product beyond this many bits is cut to them, and is too large for any proof


class Direction(NamedTuple):
    """A β that is 0 but for exact `factors` at some `entries`."""

    entries: Index
    factors: Integers


def with_bias(stored: Any) -> Any:
    """(x, 1) for each dense or sparse row x, as a CSR array of float64."""
    from scipy.sparse import csr_array

    if isinstance(stored, np.ndarray):
        require_kept(stored)
        places, width = np.flatnonzero(stored != 0), stored.shape[1]
        starts = np.searchsorted(places, np.arange(len(stored) + 1) * width)
        columns = places - np.repeat(np.arange(len(stored)) * width, np.diff(starts))
        values = stored.ravel()[places]
    else:
        values, columns, starts = stored.data, stored.indices, stored.indptr
    count, width = stored.shape
    values = np.insert(values.astype(np.float64), starts[1:], 1)
    columns = np.insert(columns, starts[1:], width)
    return csr_array((values, columns, starts + np.arange(count + 1)), (count, width + 1))


def spread(lines: Lines, block: Any) -> Any:
    """The lines as a CSR array, from one of each line's (x, 1)."""
    from scipy.sparse import csr_array

    size, lengths = block.shape[1], np.diff(block.indptr)

    def under(scores: Index, signs: Index) -> Any:
        """Each line's (x, 1), times its sign, under the plane of one of its scores."""
        columns = block.indices + np.repeat(size * np.maximum(scores - 1, 0), lengths)
        values = block.data * np.repeat(signs, lengths)
        return csr_array((values, columns, block.indptr), (len(lines), size * lines.planes))

    if lines.planes == 1:
        return under(lines.winners, lines.signs)
    winning, losing = (under(scores, np.sign(scores)) for scores in (lines.winners, lines.rivals))
    return winning - losing


def as_stored(lines: Lines, entries: Index) -> Any:
    """The lines on some entries of β, in their order, as a CSR array of the stored values."""
    values, bias = lines.matrix.values, lines.matrix.shape[1]
    planes, own_columns = np.divmod(entries, bias + 1)
    columns = np.unique(own_columns[own_columns < bias])
    stored = values[lines.rows] if (few := len(lines) < values.shape[0] // 2) else values
    stored = stored[:, columns] if lines.matrix.sparse else stored.take(columns, axis=1)
    block = with_bias(stored) if few else with_bias(stored)[lines.rows]
    places = planes * (len(columns) + 1) + np.searchsorted(columns, own_columns)
    return spread(lines, block)[:, places]


def weighted_sum(lines: Lines, weights: Integers) -> dict[int, Fraction]:
    """Σ weight·line, exactly: its non-zero entries."""
    size, total = lines.matrix.shape[1] + 1, dict[int, Fraction]()
    for plane in range(lines.planes):
        signs = (lines.winners == plane + 1).astype(int) - (lines.rivals == plane + 1)
        own = np.flatnonzero(signs)
        found = combination(
            lines.matrix, lines.rows[own], np.where(signs > 0, weights, -weights)[own].tolist()
        )
        total |= {plane * size + j % size: value for j, value in found.items()}
    return total


def along(lines: Lines, directions: Sequence[Direction]) -> Any:
    """Each line times each direction, as a CSC array of the nearest floats. Every 0 is exact."""
    from scipy.sparse import csc_array

    if not directions:
        return csc_array((len(lines), 0))
    entries = np.unique(np.concatenate([direction.entries for direction in directions]))
    block, size = as_stored(lines, entries).tocsc(), lines.matrix.shape[1] + 1
    places, values = [], []
    summed: Any
    for direction in directions:
        own = np.searchsorted(entries, direction.entries)
        starts, counts = block.indptr[own], block.indptr[own + 1] - block.indptr[own]
        stored = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        terms = np.repeat(np.arange(len(own)), counts)
        positions, floats = block.indices[stored], block.data[stored]
        is_long = not lines.matrix.long.keys().isdisjoint((direction.entries % size).tolist())
        if not is_long and _exact_in_floats(floats, direction.factors):
            summed = np.bincount(positions, floats * direction.factors.astype(np.float64)[terms])
        else:
            columns = direction.entries[terms] % size
            summed = _rounded_sums(lines, positions, columns, floats, direction.factors, terms)
        places.append(np.flatnonzero(summed))
        values.append(summed[places[-1]])
    starts = np.cumsum([0, *map(len, places)])
    shape = len(lines), len(directions)
    return csc_array((np.concatenate(values), np.concatenate(places), starts), shape, np.float64)


def _exact_in_floats(stored: Floats, factors: Integers) -> bool:
    """Whether all are whole, and no line's sum of products can leave the exact range."""
    if any(factor.denominator != 1 for factor in factors) or not small_and_whole(stored).all():
        return False
    return sum(map(abs, factors)) * int(np.abs(stored).max(initial=1)) < LARGEST_EXACT_FLOAT


def _rounded_sums(
    lines: Lines, positions: Index, columns: Index, signed: Floats, factors: Integers, terms: Index
) -> Floats:
    """For each line, the sum of its `signed` entries times factors[terms], rounded only once."""
    matrix, rows = lines.matrix, lines.rows[positions]
    weight = columns < matrix.shape[1]
    found, unit = matrix.exact_entries(rows[weight], columns[weight], signed[weight])
    sizes = np.full(len(signed), unit.denominator, object)
    sizes[weight] = np.abs(found)
    integers, scale = as_integers(factors)
    products = np.where(signed > 0, sizes, -sizes) * np.array(integers, object)[terms]
    total, bottom = sums(products, positions, len(lines)), (unit * scale).denominator
    others, out = np.flatnonzero(total), np.zeros(len(lines))
    near = np.minimum(np.abs(total[others]), bottom << _HUGE_BITS) / bottom
    out[others] = np.maximum(near.astype(np.float64), UNDERFLOW) * np.sign(total[others])
    return out
