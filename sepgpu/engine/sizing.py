"""The size of a run, by which `auto` chooses its device."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sepgpu.data.dataset import Dataset
from sepgpu.engine.residence import Residence
from sepgpu.engine.runtime.devices import Job, work_of
from sepgpu.proof.problem import Comparisons, Problem


def job(dataset: Dataset, scope: str | None, problems: Sequence[Problem]) -> Job:
    """The problems' work, each by its lines and its β. A GPU has none in wide sparse data."""
    matrix = dataset.split(scope).matrix
    if not Residence.suits(matrix):
        return Job(None)
    if not problems:
        return Job()
    comparisons, columns = Comparisons.of(dataset, problems), matrix.shape[1] + 1
    lines = np.bincount(comparisons.owners, comparisons.sizes())
    widths = columns * np.array([problem.planes for problem in problems], float)
    return Job(float(work_of(lines, widths).sum()), matrix.shape[0] * columns)
