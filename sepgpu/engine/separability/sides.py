"""One problem's rows, in each form that the work on it needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index, Matrix
from sepgpu.engine.separability.proof import plane as plane_proof
from sepgpu.kernels.scaling import Scaling


@dataclass(frozen=True)
class Sides:
    """Sorted `rows` of a matrix, and their `signs`. A position is an index into both."""

    matrix: Matrix
    scaling: Scaling
    rows: Index
    signs: NDArray[np.int8]

    @classmethod
    def of(cls, matrix: Matrix, signs: NDArray[np.int8]) -> Sides:
        return cls(matrix, Scaling.of(matrix), np.arange(len(signs)), signs)

    def only(self, positions: Index | NDArray[np.bool_]) -> Sides:
        return replace(self, rows=self.rows[positions], signs=self.signs[positions])

    def stored(self) -> Any:
        """The rows as the matrix stores them."""
        whole = len(self.rows) == self.matrix.shape[0]
        return self.matrix.values if whole else self.matrix.values[self.rows]

    def floats(self, positions: Index) -> tuple[Index, NDArray[np.float64]]:
        """The columns that some rows touch, and y·(x, 1) there, in search units."""
        rows = self.rows[positions]
        if self.matrix.sparse:
            entries = len(rows) * len(self.matrix.used_columns(rows))
            require_memory(48 * entries, "the search on these rows")
        columns, block = self.matrix.touched(rows)
        return columns, self.scaling.signed_rows(columns, block, self.signs[positions])

    def integers(self, positions: Index) -> tuple[Index, NDArray[np.object_], list[Any]]:
        """The columns that some rows touch, y·(x, 1) there in integers, and each column's unit."""
        rows = self.rows[positions]
        columns = self.matrix.used_columns(rows)
        require_memory(100 * len(rows) * len(columns), "exact arithmetic on these rows")
        integers, units = self.matrix.exact(rows, columns)
        signed = np.hstack([integers, np.ones((len(rows), 1), object)])
        signed[self.signs[positions] < 0] *= -1
        return columns, signed, [*units, 1]

    def widen(self, columns: Index, weights: NDArray[Any]) -> NDArray[Any]:
        """A plane on all columns, from its weights on some and its bias."""
        plane = np.zeros(self.matrix.shape[1] + 1, weights.dtype)
        plane[np.append(columns, -1)] = weights
        return plane

    def margins(self, plane: NDArray[Any]) -> NDArray[np.float64]:
        """About y·(w·x + b) on each row, with exact signs."""
        return self.signs * plane_proof.scores(self.matrix, self.rows, plane[None])[0]
