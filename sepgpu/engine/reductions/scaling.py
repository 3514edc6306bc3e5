"""The units that the floating-point search works in. No proof depends on them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix


@dataclass(frozen=True)
class Scaling:
    """Column j is searched as (x - shift[j]) * scale[j], within [-1, 1]; scales are powers of 2.

    `rounding[j]` is the most that rounding may have moved a value of the column, in its own units.
    """

    shift: NDArray[np.float64]
    scale: NDArray[np.float64]
    rounding: NDArray[np.float64]

    @classmethod
    def of(cls, matrix: Matrix) -> Scaling:
        low, high = matrix.extremes
        # A column that reaches 0 stays uncentred, so that its zeros remain zeros.
        offset = np.flatnonzero((low > 0) | (high < 0))
        shift = np.zeros(len(low))
        if len(offset):
            sample = (
                matrix.take(slice(None, None, max(1, matrix.shape[0] // 64))).select(offset).dense()
            )
            shift[offset] = np.sort(sample, axis=0)[len(sample) // 2]
        exponent = np.frexp(np.maximum(high - shift, shift - low))[1]
        return cls(
            shift,
            np.ldexp(1.0, -np.clip(exponent, -1000, 1024)),
            matrix.rounding(matrix.magnitudes),
        )

    def apply(self, columns: Index, stored: NDArray[Any]) -> NDArray[np.float64]:
        """(x, 1) in float64 and in search units, for rows' `stored` values in `columns`."""
        out = np.empty((len(stored), len(columns) + 1))
        out[:, -1] = 1
        np.subtract(stored, self.shift[columns], out=out[:, :-1])
        out *= np.append(self.scale[columns], 1)
        return out

    def sparse(self, stored: Any) -> Any:
        """(x, 1) in search units, as a CSR array of float64, for dense or sparse `stored` rows."""
        from sepgpu.proof.sparse import with_bias

        block = with_bias(stored)
        if self.shift.any():  # a shifted column has no 0, so nothing is filled in
            block.data -= np.append(self.shift, 0)[block.indices]
            block.eliminate_zeros()
        block.data *= np.append(self.scale, 1)[block.indices]
        return block

    def lift(self, weights: NDArray[Any]) -> NDArray[np.float64]:
        """β, or a stack of them, from search units to the data's own.

        The weights are rounded to whole numbers first, at their precision, to keep proofs short.
        """
        exponent = np.frexp(np.abs(weights).max(axis=-1, keepdims=True))[1]
        bits = 23 if weights.dtype == np.float32 else 200
        with np.errstate(over="ignore", invalid="ignore"):  # the checker refuses what overflows
            rounded = np.rint(np.ldexp(weights.astype(np.float64), bits - exponent))
            planes = np.ldexp(rounded, -bits).reshape(-1, len(self.scale) + 1)
            planes[:, :-1] *= self.scale
            planes[:, -1] -= planes[:, :-1] @ self.shift
        return planes.reshape(weights.shape)
