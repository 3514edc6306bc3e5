"""A problem as the search for a linear layer takes it, and that search's lines as the problem's."""

from __future__ import annotations

import numpy as np

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index
from sepgpu.engine.findings import WeightedLines
from sepgpu.engine.residence import Residence
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.layer import Layer
from sepgpu.kernels.layer_rows import DenseRows, Rows, SparseRows
from sepgpu.kernels.resident import Resident
from sepgpu.proof.problem import Problem

BYTES_PER_LINE = 28  # in the arrays that one step holds


def layer_for(problem: Problem, workspace: Workspace, backend: Backend) -> tuple[Layer, Index]:
    """A search from 0, and the split's rows that it is on. A row's score must beat all others."""
    data, scaling = workspace.dataset.split(problem.split), workspace.scaling
    winner_of = np.full(len(data.classes), -1)
    for code, winner, _ in problem.comparisons(data):
        winner_of[code] = winner
    numbers = np.flatnonzero(winner_of[data.codes] >= 0)
    matrix, scores, dense = data.matrix, problem.planes + 1, Residence.suits(data.matrix)
    copies = 8 * (matrix.shape[1] + 1) * dense
    require_memory(len(numbers) * (copies + BYTES_PER_LINE * scores), "the search on these rows")
    rows: Rows
    if dense:
        resident = Resident(
            backend,
            len(numbers),
            lambda part: matrix.dense(numbers[part]),
            scaling.shift,
            scaling.scale,
        )
        rows = DenseRows(backend, resident.rows[: len(numbers), :])
    else:
        rows = SparseRows(scaling.sparse(matrix.values[numbers]).astype(np.float32))
    return Layer(rows, winner_of[data.codes[numbers]], scores), numbers


def short_lines(layer: Layer, numbers: Index, cancel: bool) -> WeightedLines:
    """The lines that fall short, weighted by how far."""
    rivals, rows = np.nonzero(layer.margins < 1)
    shortfalls = 1 - layer.margins[rivals, rows].astype(np.float64)
    return WeightedLines(numbers[rows], rivals, shortfalls, cancel)
