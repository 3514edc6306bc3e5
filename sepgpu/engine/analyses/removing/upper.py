"""β that gets few rows wrong, for problems that none can separate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.engine.findings import Finding
from sepgpu.engine.layers import layer_for
from sepgpu.engine.residence import Residence
from sepgpu.engine.runtime.clock import Stopped
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import trimming
from sepgpu.kernels.backend import Backend, Singles
from sepgpu.proof.exact import Floats
from sepgpu.proof.problem import Comparisons, Problem

WIDEST = 2100  # columns, beyond which no Gram matrix is made
FEWEST_STEPS, MOST_STEPS = 60, 300
STEPS_PER_COLUMN = 3  # beyond the fewest
STEP_ENTRIES = 6e9  # of the data, that all of one problem's steps may pass over
MOST_STARTS = 48
START_ENTRIES = 400_000  # of the data, in all of one problem's starts
BATCH_LINES = 1 << 17
BATCH_ENTRIES = 1 << 22
USUAL_PROBLEMS = 45  # a run with more has less effort for each
LAYER_STEPS = 200
LAYER_PRODUCTS = 4e10  # that all of one layer's steps may take to score its rows


def effort(workspace: Workspace) -> float:
    """The share of the usual extra work that each problem of this run may take."""
    return min(1, USUAL_PROBLEMS / workspace.problems)


def batches(findings: list[Finding], workspace: Workspace) -> Iterator[list[Finding]]:
    """Two-sided problems of about one size go together, and the others alone."""
    together = [finding for finding in findings if _is_batched(finding.problem, workspace)]
    yield from ([finding] for finding in findings if not _is_batched(finding.problem, workspace))
    if not together:
        return
    sizes = _sizes([finding.problem for finding in together], workspace)
    columns = workspace.dataset.matrix.shape[1] + 1
    waiting = np.argsort(-sizes, kind="stable")
    while len(waiting):
        lines = sizes[waiting[0]] * _starts(int(sizes[waiting[0]]), workspace)
        count = min(BATCH_LINES // lines, BATCH_ENTRIES // (lines * columns)) or 1
        own, waiting = np.split(waiting, [count])
        yield [together[k] for k in own.tolist()]


def propose(problems: Sequence[Problem], workspace: Workspace) -> list[Floats]:
    """β for each of one batch's problems: the best so far, if the time runs out."""
    search = _by_batch if _is_batched(problems[0], workspace) else _by_layer
    found = workspace.devices.run(partial(search, problems, workspace), len(problems) > 1)
    return list(workspace.scaling.lift(found))


def _is_batched(problem: Problem, workspace: Workspace) -> bool:
    matrix = workspace.dataset.split(workspace.scope).matrix
    return problem.planes == 1 and matrix.shape[1] <= WIDEST and Residence.suits(matrix)


def _sizes(problems: Sequence[Problem], workspace: Workspace) -> Index:
    comparisons = Comparisons.of(workspace.dataset, problems)
    return np.bincount(comparisons.owners, comparisons.sizes()).astype(np.intp)


def _starts(lines: int, workspace: Workspace) -> int:
    entries = lines * (workspace.dataset.matrix.shape[1] + 1)
    return max(1, int(min(START_ENTRIES / entries, MOST_STARTS) * effort(workspace)))


def _by_batch(problems: Sequence[Problem], workspace: Workspace, backend: Backend) -> Singles:
    """A small problem is entered several times, and its best start is kept."""
    lines, columns = int(_sizes(problems, workspace).max()), workspace.dataset.matrix.shape[1] + 1
    starts = _starts(lines, workspace)
    wanted = min(FEWEST_STEPS + STEPS_PER_COLUMN * columns * effort(workspace), MOST_STEPS)
    steps = int(max(min(wanted, STEP_ENTRIES / (lines * columns)), FEWEST_STEPS))
    copies = [problem for problem in problems for _ in range(starts)]
    batch = Residence.of(workspace).batch(backend, copies)
    varied = np.arange(len(copies)) % starts > 0
    best, wrong = trimming.search(batch, steps, varied, workspace.clock.stop)
    return best[wrong.reshape(-1, starts).argmin(axis=1) + starts * np.arange(len(problems))]


def _by_layer(problems: Sequence[Problem], workspace: Workspace, backend: Backend) -> Singles:
    """The same costs, by each row's worst line, for a softmax or for very wide rows."""
    (problem,) = problems
    layer, numbers = layer_for(problem, workspace, backend)
    matrix = workspace.dataset.split(problem.split).matrix
    each = matrix.values.nnz / matrix.shape[0] if matrix.sparse else matrix.shape[1]
    products = len(numbers) * (each + 1) * len(layer.planes)
    steps = int(np.clip(LAYER_PRODUCTS / products, FEWEST_STEPS // 2, LAYER_STEPS))
    ridges = np.geomspace(*steer.TRIMMING_LAYER_RIDGES, steps).tolist()
    best, fewest = layer.weights, len(numbers)
    with suppress(Stopped):
        for progress, ridge in zip(np.linspace(0, 1, steps).tolist(), ridges, strict=True):
            worst = 1 - layer.margins.min(axis=0)
            layer.advance(trimming.fading(np, worst, trimming.reach(progress)))
            layer.relax(ridge)
            wrong = int(np.count_nonzero(layer.margins.min(axis=0) <= 0))
            if wrong <= fewest:
                best, fewest = layer.weights, wrong
            workspace.clock.check()
    return best[None]
