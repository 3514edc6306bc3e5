"""Where each class of each split lies in the copy of the rows that the batched searches share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index, Matrix
from sepgpu.engine.runtime import pools
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.batch import Batch, Spans
from sepgpu.kernels.resident import Resident
from sepgpu.proof.problem import Comparisons, Problem

DENSE_COLUMNS = 1024  # sparse data is held densely up to this many columns,
DENSE_ENTRIES = 1 << 28  # and this many entries


class Residence:
    """The rows are sorted by class, then by number. A split is a range, so its classes are runs."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._data = workspace.dataset.split(workspace.scope)
        self._order, self._class_starts = self._data.by_class

    @classmethod
    def of(cls, workspace: Workspace) -> Residence:
        return workspace.once(cls, lambda: cls(workspace))

    @staticmethod
    def suits(matrix: Matrix) -> bool:
        rows, columns = matrix.shape
        return not matrix.sparse or (columns <= DENSE_COLUMNS and rows * columns <= DENSE_ENTRIES)

    def on(self, backend: Backend) -> Resident:
        return self._workspace.once((Resident, backend), lambda: self._copy_to(backend))

    def batch(self, backend: Backend, problems: Sequence[Problem]) -> Batch:
        comparisons = Comparisons.of(self._workspace.dataset, problems)
        starts = np.concatenate([self._starts(split) for split in comparisons.splits])
        signs = comparisons.winners - comparisons.rivals
        spans = Spans(comparisons.owners, starts[comparisons.groups], comparisons.sizes(), signs)
        return Batch(self.on(backend), spans)

    def split_rows(self, problems: Sequence[Problem], rows: Index, counts: Index) -> Index:
        """Some resident rows' numbers in their problems' splits. Each has so many, in turn."""
        return self._order[rows] - self._first_rows(problems).repeat(counts)

    def resident_rows(self, problems: Sequence[Problem], rows: Sequence[Index]) -> Index:
        """The way back, from each problem's own rows."""
        firsts = self._first_rows(problems).repeat(list(map(len, rows)))
        return self._places[np.concatenate(rows) + firsts]

    @cached_property
    def _places(self) -> Index:
        places = np.empty_like(self._order)
        places[self._order] = np.arange(len(places))
        return places

    def _first_rows(self, problems: Sequence[Problem]) -> Index:
        return np.array([self._first_row(problem.split) for problem in problems])

    def _first_row(self, split: str | None) -> int:
        if split is None or split == self._workspace.scope:
            return 0
        return self._workspace.dataset.splits[split].start

    def _starts(self, split: str | None) -> Index:
        earlier = self._data.codes[: self._first_row(split)]
        return self._class_starts[:-1] + np.bincount(earlier, minlength=len(self._data.classes))

    def _copy_to(self, backend: Backend) -> Resident:
        matrix, scaling = self._data.matrix, self._workspace.scaling
        rows, columns = matrix.shape
        if backend.on_host:
            require_memory(4 * rows * (columns + 1) + 64 * rows, f"searching {self._data.name}")

        def fetch(part: slice) -> np.ndarray:
            return matrix.dense(self._order[part])

        with pools.mapper(self._workspace.workers) as each:  # the other workers await this copy
            units = scaling.shift, scaling.scale
            return Resident(backend, rows, fetch, *units, each, self._class_starts)
