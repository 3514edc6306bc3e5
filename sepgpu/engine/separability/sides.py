"""One problem's rows, in each form that the work on it needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index, Matrix
from sepgpu.engine.separability.proof import plane as plane_proof
from sepgpu.engine.separability.proof.exact import whole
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
        everything = len(self.rows) == self.matrix.shape[0]
        return self.matrix.values if everything else self.matrix.values[self.rows]

    def floats(self, positions: Index) -> tuple[Index, NDArray[np.float64]]:
        """The columns that some rows touch, and y·(x, 1) there, in search units."""
        rows = self.rows[positions]
        if self.matrix.sparse:
            entries = len(rows) * len(self.matrix.used_columns(rows))
            require_memory(48 * entries, "the search on these rows")
        columns, block = self.matrix.touched(rows)
        return columns, self.scaling.signed_rows(columns, block, self.signs[positions])

    def exact(self, positions: Index) -> tuple[Index, NDArray[np.object_], list[Fraction]]:
        """The columns that some rows touch, x there in integers, and each column's unit."""
        rows = self.rows[positions]
        columns = self.matrix.used_columns(rows)
        require_memory(100 * len(rows) * len(columns), "exact arithmetic on these rows")
        return columns, *self.matrix.exact(rows, columns)

    def integers(self, positions: Index) -> tuple[NDArray[np.object_], Callable[[Any], Any]]:
        """y·(1, x) for some rows, in integers, and the map from weights on those to a plane."""
        columns, integers, units = self.exact(positions)
        signed = np.hstack([np.ones((len(integers), 1), object), integers])
        signed[self.signs[positions] < 0] *= -1

        def to_plane(weights: NDArray[np.object_]) -> NDArray[np.object_]:
            plane = [w / unit for w, unit in zip(weights[1:], units, strict=True)]
            return self.widen(columns, whole(np.array([*plane, weights[0]], object)))

        return signed, to_plane

    def widen(self, columns: Index, weights: NDArray[Any]) -> NDArray[Any]:
        """A plane on all columns, from its weights on some and its bias."""
        plane = np.zeros(self.matrix.shape[1] + 1, weights.dtype)
        plane[np.append(columns, -1)] = weights
        return plane

    def margins(self, plane: NDArray[Any]) -> NDArray[np.float64]:
        """About y·(w·x + b) on each row, with exact signs."""
        return self.signs * plane_proof.scores(self.matrix, self.rows, plane[None])[0]
