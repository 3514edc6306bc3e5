"""Proving which rows are separated: the most that any hyperplane with no wrong row can be."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix
from sepgpu.engine.separability.proof import plane as planes
from sepgpu.engine.separability.proof.exact import combination


def holds(
    matrix: Matrix,
    rows: Index,
    signs: NDArray[Any],
    separated: NDArray[np.bool_],
    plane: NDArray[Any],
    weights: Sequence[Any],
) -> bool:
    """Whether `plane` is strict on the `separated` rows and 0 on the rest, which `weights` cancel.

    As the weights are all above 0, any plane with no wrong row is 0 on the rest.
    """
    rest = ~separated
    if len(weights) != np.count_nonzero(rest) or any(weight <= 0 for weight in weights):
        return False
    if (np.sign(planes.scores(matrix, rows, plane[None])[0]) * signs != separated).any():
        return False
    signed = [weight * sign for weight, sign in zip(weights, signs[rest].tolist(), strict=True)]
    return not combination(matrix, rows[rest], signed)
