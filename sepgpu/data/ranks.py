"""Ranks, products and solutions of integer matrices. This is where FLINT's long calls are made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import long_calls
from sepgpu.data.matrix import Index
from sepgpu.data.numbers import random_prime

Integers = NDArray[np.object_]
_SAMPLED = 1000  # entries, to tell how long they are


def to_flint(integers: Integers) -> Any:
    """An `fmpz_mat`."""
    from flint import fmpz_mat

    return fmpz_mat(len(integers), integers.shape[1], integers.ravel().tolist())


def from_flint(matrix: Any) -> Integers:
    """An `fmpz_mat` as Python's integers."""
    entries = np.array([int(entry) for entry in matrix.entries()], object)
    return entries.reshape(matrix.nrows(), matrix.ncols())


def independent_columns(integers: Integers) -> Index:
    """The earliest columns that are independent. All but certainly, they span the rest.

    Independence modulo a prime implies independence, and is quick to find.
    """
    return long_calls.call(integers.size * min(integers.shape), _pivots, integers)


def _pivots(integers: Integers) -> Index:
    from flint import nmod_mat

    reduced, rank = nmod_mat(to_flint(integers), random_prime()).rref()
    pivots, column = [], 0
    for row in range(rank):
        while int(reduced[row, column]) == 0:
            column += 1
        pivots.append(column)
    return np.array(pivots, np.intp)


def product(left: Integers, right: Integers) -> Integers:
    """`left @ right`."""
    steps = left.size * right.shape[1] * _words(left) * _words(right)
    return long_calls.call(steps, _product, left, right)


def _product(left: Integers, right: Integers) -> Integers:
    return from_flint(to_flint(left) * to_flint(right))


def solve(square: Integers, right: Integers) -> tuple[Integers, int]:
    """X with `square @ X == right`, for a regular `square`: numerators, and their denominator."""
    # The answer's numbers are as long as a whole row of the square's, and are found word by word.
    digits = len(square) * _words(square) + _words(right)
    steps = 5 * square.size * _words(square) * digits * right.shape[1]
    return long_calls.call(steps, _solve, square, right)


def _solve(square: Integers, right: Integers) -> tuple[Integers, int]:
    tops, bottom = to_flint(square).solve(to_flint(right)).numer_denom()
    return from_flint(tops), int(bottom)


def _words(integers: Integers) -> int:
    """About how many machine words the longer entries take."""
    sample = integers.flat[:: 1 + integers.size // _SAMPLED]
    return 1 + max((int(value).bit_length() for value in sample), default=0) // 60
