"""What the stages, the referee and the analyses work on: is there a β with A·β > 0?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index
from sepgpu.engine.findings import WeightedLines
from sepgpu.engine.reductions import Reduction
from sepgpu.engine.reductions.columns import Columns, Units
from sepgpu.engine.reductions.scaling import Scaling
from sepgpu.proof import planes
from sepgpu.proof.exact import Floats
from sepgpu.proof.lines import Lines, Positions, with_ones


@dataclass(frozen=True)
class Excerpt:
    """Some lines written out, (m, k), after `reductions`, which it can undo."""

    lines: NDArray[Any]
    reductions: tuple[Reduction, ...] = ()

    @property
    def entries(self) -> Index:
        """Which entry of β each column was, when the lines were written out."""
        return next(step.kept for step in self.reductions if isinstance(step, Columns))

    def reduced(self, reduction: Any) -> Excerpt:
        return Excerpt(reduction.apply(self.lines), (*self.reductions, reduction))

    def lift(self, weights: NDArray[Any]) -> NDArray[Any]:
        """β, from weights on these lines' own columns."""
        for reduction in reversed(self.reductions):
            weights = reduction.lift(weights)
        return weights


@dataclass(frozen=True)
class System:
    """A problem's lines, or some of them, in each form that the work on them needs."""

    lines: Lines
    scaling: Scaling

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def scale(self) -> Floats:
        """What the search multiplies each column of A by."""
        return np.tile(np.append(self.scaling.scale, 1), self.lines.planes)

    def in_search_units(self, amounts: Floats) -> Floats:
        """An amount for each of the data's columns, as one for each column of A. A bias has 0."""
        return np.tile(np.append(amounts, 0), self.lines.planes) * self.scale

    def noise(self, most: float = 1) -> Floats:
        """What a computation left in each column of A, in search units: at `most` so much of it."""
        relative, absolute = self.lines.matrix.noise
        capped = absolute * (most / np.maximum(relative, most))
        return self.in_search_units(capped)

    def only(self, positions: Positions) -> System:
        return System(self.lines.only(positions), self.scaling)

    def on_columns(self, columns: Index) -> tuple[System, Columns]:
        """The system on some of the data's columns, and the way back to all."""
        lines, size = self.lines, self.lines.matrix.shape[1] + 1
        rows, renumbered = np.unique(lines.rows, return_inverse=True)
        matrix = lines.matrix.take(rows).select(columns)
        entries = size * np.arange(lines.planes)[:, None] + np.append(columns, [size - 1])
        narrow = System(replace(lines, matrix=matrix, rows=renumbered), Scaling.of(matrix))
        return narrow, Columns(entries.ravel(), lines.width)

    def positions(self, rows: Index, rivals: Index) -> Index:
        """Where the lines with these rows and rivals are."""
        scores = self.lines.planes + 1
        return np.searchsorted(self.lines.rows * scores + self.lines.rivals, rows * scores + rivals)

    def weighted(self, positions: Index, weights: Floats, cancel: bool = False) -> WeightedLines:
        rows, rivals = self.lines.rows[positions], self.lines.rivals[positions]
        return WeightedLines(rows, rivals, weights, cancel)

    def margins(self, weights: NDArray[Any]) -> Floats:
        """About A·β, with exact signs."""
        return planes.margins(self.lines, weights)

    def in_floats(self) -> Excerpt:
        """The lines in search units, on the entries of β that they touch."""
        self._require_room(48, "the search on these rows")
        columns, stored = self.lines.matrix.touched(self.lines.rows)
        entries, lines = self.lines.spread(columns, self.scaling.apply(columns, stored))
        return Excerpt(lines, (self.scaling, Columns(entries, self.lines.width)))

    def in_integers(self) -> Excerpt:
        """The same exactly. The biases come first, so that a basis of columns prefers them."""
        self._require_room(100, "exact arithmetic on these rows")
        entries, lines, units = self.lines.integers()
        is_weight = (entries + 1) % (self.lines.matrix.shape[1] + 1) > 0
        order = np.argsort(is_weight, kind="stable")
        undo = Columns(entries[order], self.lines.width), Units(np.array(units, object)[order])
        return Excerpt(lines[:, order], undo)

    def _require_room(self, entry_bytes: int, what: str) -> None:
        lines, width = self.lines, self.lines.width
        if lines.matrix.sparse:
            width = lines.planes * (len(lines.matrix.used_columns(lines.rows)) + 1)
        require_memory(entry_bytes * len(lines) * width, what)

    def whole(self, signs_only: bool = False) -> Any:
        """All of A in the data's own units, or just its signs: dense if the rows fill it."""
        lines, matrix = self.lines, self.lines.matrix
        if matrix.sparse or lines.planes > 1:
            return self.sparse()
        everything = np.array_equal(lines.rows, np.arange(matrix.shape[0]))
        stored, rows = matrix.values, slice(None) if everything else lines.rows
        if 2 * len(lines) < len(stored):
            stored, rows = stored[rows], slice(None)
        if signs_only:
            stored = (stored > 0).view(np.int8) - (stored < 0).view(np.int8)
        stored = stored[rows]
        block = with_ones(stored, np.int8 if signs_only else np.float64)
        return lines.spread(np.arange(matrix.shape[1]), block)[1]

    def sparse(self, scaled: bool = False) -> Any:
        """All of A as a CSR array, in the data's own units or in the search's."""
        from sepgpu.proof.sparse import spread, with_bias

        lines = self.lines
        rows, places = np.unique(lines.rows, return_inverse=True)
        stored = lines.matrix.values
        stored = stored if len(rows) == stored.shape[0] else stored[rows]
        block = self.scaling.sparse(stored) if scaled else with_bias(stored)
        require_memory(60 * block.nnz / len(rows) * len(lines), "the search on these rows")
        return spread(lines, block[places])
