"""Ranks of integer matrices."""

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import random_prime


def independent_columns(integers: NDArray[np.object_]) -> Index:
    """The earliest columns that are independent. All but certainly, they span the rest.

    Independence modulo a prime implies independence, and is quick to find.
    """
    from flint import fmpz_mat, nmod_mat

    whole_matrix = fmpz_mat(len(integers), integers.shape[1], integers.ravel().tolist())
    reduced, rank = nmod_mat(whole_matrix, random_prime()).rref()
    pivots, column = [], 0
    for row in range(rank):
        while int(reduced[row, column]) == 0:
            column += 1
        pivots.append(column)
    return np.array(pivots, np.intp)
