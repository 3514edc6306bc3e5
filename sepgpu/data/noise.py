"""How much rounding a computation may have left in each column.

Typed numbers, with few significant digits, count as exact. Other columns show by their digits
whether they were computed in float64, in float32 or in a 16-bit float.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Relative to a column's typical value. These two allow for the rounding of several operations.
SINGLE = 5e-7  # in a column of float32, or of one printed with any number of digits
DOUBLE = 5e-13  # the least in any other computed column
HALF_BITS = (11, 8)  # of float16 and bfloat16, to which a finer result is rounded once
FINEST_STEP = 2.0**-8  # values that are all multiples of this lie on a grid, as sixteenths do
RESIDUE = 10  # times the noise of the first principal component: a later one that holds no more
FEWEST_HALVES = 12  # values with a fraction, below which so few bits may be chance

TYPED_DIGITS = 6  # a column with no more significant digits is taken as exact
SHOWN_DIGITS = 1e-15  # a value this near to a shorter decimal is that decimal
SAMPLE_ENTRIES = 1 << 16
FEWEST_ROWS = 64

Doubles = NDArray[np.float64]


def of(values: Any) -> tuple[Doubles, Doubles]:
    """For dense or CSR `values`: each column's relative noise, or 0, and its typical size."""
    columns = values.shape[1]
    if values.dtype.kind != "f":
        return np.zeros(columns), np.ones(columns)
    sizes, places = _sample(values)
    counts = np.maximum(np.bincount(places, minlength=columns), 1)
    shares = 1 / counts[places]
    geometric = np.exp(np.bincount(places, np.log(sizes) * shares, columns))
    # A few huge values would make the mean's noise swamp all the others.
    typical = np.minimum(np.bincount(places, sizes * shares, columns), 4 * geometric)
    fractional = sizes != np.rint(sizes)
    relative = _relative(sizes[fractional], places[fractional], columns)
    if relative.all() and (rank := _rank_of_components(values, typical)):
        relative[rank:] = 1
    return relative, typical


def may_exceed_single(values: Any, magnitudes: Doubles) -> bool:
    """A quick look, at a few entries and at each column's greatest size, for what `of` may find."""
    few = values[:: max(1, len(values) // FEWEST_ROWS)] if isinstance(values, np.ndarray) else None
    few = values.data if few is None else few.ravel()
    few = few[:: max(1, len(few) // 4096) | 1]
    halves = np.count_nonzero(_fit_in(few[few != np.rint(few)], max(HALF_BITS)))
    tiny = 0 < magnitudes[-1] < RESIDUE * SINGLE * magnitudes[0]
    return bool(tiny or halves >= max(FEWEST_HALVES, len(few) / 20))


def _fit_in(sizes: Doubles, bits: int) -> NDArray[np.bool_]:
    whole = np.ldexp(np.frexp(sizes)[0], bits)
    return whole == np.rint(whole)


def _rank_of_components(values: Any, typical: Doubles) -> int:
    """Where the columns look like principal components past the data's rank: that rank. Else 0.

    Such components are centred, and the first ones dwarf the rest, which are all rounding.
    Columns in unlike units are seldom both centred and so ordered.
    """
    is_residue = typical < RESIDUE * SINGLE * typical[0]
    rank = int(is_residue.argmax())
    if not rank or not isinstance(values, np.ndarray) or not is_residue[rank:][1:].all():
        return 0
    means = np.abs(values[:, :rank].mean(axis=0, dtype=np.float64))
    return rank * (rank < len(typical) - 1 and bool((means < typical[:rank] / 2).all()))


def _sample(values: Any) -> tuple[Doubles, NDArray[np.intp]]:
    """The sizes and the columns of some entries other than 0: enough of each column's to judge."""
    rows, columns = values.shape
    if not isinstance(values, np.ndarray):
        return np.abs(values.data, dtype=float), values.indices
    step = max(1, rows // max(FEWEST_ROWS, SAMPLE_ENTRIES // columns))
    sample = values[::step]
    # A column that is mostly whole numbers or zeros shows its fractions only in a full pass.
    scarce = (sample != np.rint(sample)).sum(axis=0) < FEWEST_HALVES if step > 1 else False
    sample = sample * ~np.asarray(scarce)
    sizes, places = [sample[sample != 0]], [np.nonzero(sample)[1]]
    if len(rare := np.flatnonzero(scarce)):
        height = max(1, SAMPLE_ENTRIES // len(rare))
        for start in range(0, rows, height):
            block = values[start : start + height].take(rare, axis=1)
            where = np.nonzero(block != np.rint(block))
            sizes.append(block[where])
            places.append(rare[where[1]])
    return np.abs(np.concatenate(sizes), dtype=float), np.concatenate(places)


def _relative(sizes: Doubles, places: NDArray[np.intp], columns: int) -> Doubles:
    def everywhere(holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.bincount(places, ~holds, columns) == 0

    with np.errstate(all="ignore"):
        leading = np.nan_to_num(sizes / 10 ** np.floor(np.log10(sizes)), posinf=1)
        singles = sizes.astype(np.float32)
        off_single = np.abs(singles / sizes - 1)
    digits = np.full(len(sizes), 15)  # more make no difference, and floats could not tell
    for shown in range(14, TYPED_DIGITS - 1, -1):
        scaled = leading * 10.0 ** (shown - 1)
        digits[np.abs(scaled - np.rint(scaled)) <= scaled * SHOWN_DIGITS] = shown
    most = np.full(columns, TYPED_DIGITS)
    np.maximum.at(most, places, digits)
    noise = np.maximum(5 * 10.0**-most, DOUBLE)
    # A printed float32 is within half its own last place of that float.
    printed = off_single <= 5.01 * 10.0**-digits / leading + SHOWN_DIGITS
    noise[everywhere(printed)] = SINGLE
    enough = np.bincount(places, minlength=columns) >= FEWEST_HALVES
    floating = enough & ~everywhere(sizes % FINEST_STEP == 0)
    for bits in HALF_BITS:
        noise[floating & everywhere(_fit_in(sizes, bits))] = 2.0**-bits / 2
    return noise * (most > TYPED_DIGITS)
