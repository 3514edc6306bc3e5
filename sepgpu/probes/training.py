"""Softmax layers whose penalty is chosen by cross-validation, with all the fits in one batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sepgpu.data.matrix import Index, Matrix, chunks
from sepgpu.documents.usage import Usage
from sepgpu.engine.runtime import pools
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.runtime.devices import Devices, Job, work_of
from sepgpu.kernels.backend import Backend, HostArray
from sepgpu.kernels.device import cores
from sepgpu.probes.kernels import basis, descent
from sepgpu.probes.kernels import tolerances as tol
from sepgpu.probes.kernels.entropy import CrossEntropy

PENALTIES = np.geomspace(tol.STRONGEST_PENALTY, tol.WEAKEST_PENALTY, 9)
FIRST_TRIED = (3, 4, 5, 6)  # of those
FOLDS = 5
JUDGES, QUICK_JUDGES = 3000, 1000  # held-out rows that are enough to choose a penalty
MOST_STEPS = 500
MOST_TUNING_STEPS = 150
PATIENCE = 8  # steps before a penalty may be given up
BATCH_ENTRIES = 1 << 27  # float32s that one batch may hold on the host
WORTH_THREADS = 200_000  # entries of the data

Outcome = TypeVar("Outcome")


class Layer(NamedTuple):
    """One score for each class: `w`, (k, d), and `b`, (k,)."""

    w: HostArray
    b: HostArray

    def scores(self, values: Any) -> HostArray:
        """The scores, (n, k), of dense or sparse rows."""
        if not isinstance(values, np.ndarray):
            return values @ self.w.T + self.b
        return np.vstack([values[part] @ self.w.T for part in chunks(*values.shape)]) + self.b


@dataclass(frozen=True)
class Tuned:
    """Rows on a device, their `folds`, (n,), and the `penalty` that did best on held-out ones.

    `held_out_loss` is that penalty's, and `near` are weights close to its fit on all rows.
    """

    basis: basis.Basis
    entropy: CrossEntropy
    folds: Index
    penalty: float
    held_out_loss: float
    near: HostArray

    def layer(self) -> Layer:
        """The fit on all rows."""
        everything = np.ones((1, len(self.folds)))
        fits = descent.Descent(
            self.entropy, everything, np.array([self.penalty]), tol.CONVERGED, self.near
        )
        return Layer(*self.basis.lift(_finished(fits)[0]))

    def held_out_scores(self) -> HostArray:
        """Each row's scores, (n, k), from a fit that saw none of its fold."""
        scores = np.empty((len(self.folds), self.entropy.classes), np.float32)
        every_fold = np.unique(self.folds)
        size = _batch_size(self.entropy)
        for start in range(0, len(every_fold), size):
            batch = every_fold[start : start + size]
            penalties = np.full(len(batch), self.penalty)
            counted = self.folds != batch[:, None]
            fits = descent.Descent(self.entropy, counted, penalties, tol.ROUGHLY_CONVERGED)
            for fold, weights in zip(batch, _finished(fits), strict=True):
                rows = np.flatnonzero(self.folds == fold)
                scores[rows] = self.entropy.scores(weights, rows)
        return scores


def devices_for(
    choice: str, matrix: Matrix, classes: int, warn: Callable[[str], None] = lambda notice: None
) -> Devices:
    """The CPU, and the GPU if it is chosen or would pay. Sparse rows stay on the CPU."""
    rows, columns = matrix.shape
    job = Job(None) if matrix.sparse else Job(work_of(rows * classes, columns), rows * columns)
    return Devices(choice, job, warn)


def usage(devices: Devices) -> Usage:
    """Where the one fit on these devices ran."""
    on_gpu = int(devices.gpu_worked)
    return devices.usage()._replace(on_gpu=on_gpu, on_cpu=1 - on_gpu, fits=True)


def fit(
    devices: Devices, clock: Clock, matrix: Matrix, codes: Index, seed: int, folds: int = FOLDS
) -> Layer:
    """The layer for rows whose `codes`, (n,), count from 0 with none missing.

    Features may do better as they are or standardised. Where held-out rows cannot tell, the mean
    of the two layers is steadier than either.
    """

    def averaged(candidates: list[Tuned]) -> Layer:
        bar = tol.AS_GOOD * candidates[0].held_out_loss
        layers = [tuned.layer() for tuned in candidates if tuned.held_out_loss <= bar]
        return Layer(*(np.mean(part, axis=0) for part in zip(*layers, strict=True)))

    return with_tuned(
        averaged, devices, clock, matrix, codes, stratified(codes, folds, seed), thorough=True
    )


def probabilities(scores: HostArray) -> HostArray:
    """The softmax of each row of scores, (n, k), with none quite 0."""
    powers = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), tol.LOWEST_SCORE))
    return powers / powers.sum(axis=1, keepdims=True)


def stratified(codes: Index, count: int, seed: int) -> Index:
    """A fold, below `count`, for each row. Every class is spread evenly over the folds."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    folds = np.empty(len(codes), np.intp)
    folds[order] = np.arange(len(codes)) % count
    return folds


def with_tuned(
    use: Callable[[list[Tuned]], Outcome],
    devices: Devices,
    clock: Clock,
    matrix: Matrix,
    codes: Index,
    folds: Index,
    thorough: bool,
) -> Outcome:
    """Choose a penalty for each choice of units, and `use` the results, which come best first.

    `codes`, (n,), count from 0, and every one occurs. Unless `thorough`, fewer folds and units
    are tried. It raises `Stopped` when the clock stops.
    """
    classes, fold_count = int(codes.max()) + 1, int(folds.max()) + 1
    judges = JUDGES if thorough else QUICK_JUDGES
    judging = min(fold_count, ceil(judges * fold_count / len(codes)))
    workers = cores() if matrix.values.size >= WORTH_THREADS else 1

    def on_device(backend: Backend, turned: basis.Basis) -> CrossEntropy:
        if backend.on_host:
            return CrossEntropy(backend, turned.rows, codes, classes, workers, each, clock.check)
        return CrossEntropy(backend, turned.rows, codes, classes, check=clock.check)

    def work(backend: Backend) -> Outcome:
        units = basis.candidate_units(matrix, thorough)
        bases = [basis.of(backend, matrix.values, one) for one in units]
        with pools.blas_threads(1):
            tuned: list[Tuned] = []
            for turned in bases:
                likely = _around(tuned[0].penalty) if tuned else FIRST_TRIED
                tuned.append(_tune(turned, on_device(backend, turned), folds, judging, likely))
            return use(sorted(tuned, key=lambda one: one.held_out_loss))

    devices.wait(clock)
    with pools.mapper(workers) as each:
        return pools.in_time(clock, lambda: devices.run(work))


def _around(penalty: float) -> list[int]:
    """The places of the three penalties that are nearest to this one."""
    return sorted(np.argsort(np.abs(np.log(PENALTIES / penalty)))[:3].tolist())


def _tune(
    turned: basis.Basis, entropy: CrossEntropy, folds: Index, judging: int, likely: Sequence[int]
) -> Tuned:
    """Try the `likely` penalties on `judging` folds, and more while the best is at an end."""
    size = _batch_size(entropy)
    held_out = folds == np.arange(min(judging, size))[:, None]
    losses, near = np.full(len(PENALTIES), np.inf), np.zeros(0)
    untried, waiting = set(range(len(PENALTIES))), list(likely)
    while waiting:
        batch = waiting[: size // len(held_out)]
        losses[batch], weights = _race(entropy, held_out, PENALTIES[batch])
        untried.difference_update(batch)
        if (best := int(losses.argmin())) in batch:
            near = weights
        waiting = sorted(untried & {*waiting, best - 1, best + 1})
    return Tuned(turned, entropy, folds, _lowest_point(losses), float(losses.min()), near)


def _race(
    entropy: CrossEntropy, held_out: HostArray, penalties: HostArray
) -> tuple[HostArray, HostArray]:
    """Each penalty's loss on the `held_out` rows, (folds, n), and the best one's mean weights.

    Weak penalties converge slowest, so those that are already overfitting are given up.
    """
    count, folds = len(penalties), len(held_out)
    counted = np.tile(~held_out, (count, 1))
    fits = descent.Descent(entropy, counted, np.repeat(penalties, folds), tol.ROUGHLY_CONVERGED)
    fold, row = np.nonzero(held_out)
    losses = np.zeros(count)
    while len(fits.moving) and fits.steps < MOST_TUNING_STEPS:
        fits.advance()
        beliefs = np.exp(-fits.losses.reshape(count, folds, -1)[:, fold, row])
        losses = np.log((1 + tol.LEAST_BELIEF) / (beliefs + tol.LEAST_BELIEF)).mean(axis=1)
        if fits.steps >= PATIENCE:
            weaker = np.arange(count) > losses.argmin()
            hopeless = weaker & (losses > tol.HOPELESS * losses.min())
            fits.keep(~hopeless[fits.moving // folds])
    first = losses.argmin() * folds
    return losses, fits.weights[first : first + folds].mean(axis=0)


def _lowest_point(losses: HostArray) -> float:
    """The penalty at the foot of a parabola through the lowest loss and its two neighbours."""
    best = int(losses.argmin())
    if best in (0, len(losses) - 1):
        return float(PENALTIES[best])
    before, lowest, after = losses[best - 1 : best + 2]
    offset = (before - after) / (2 * (before - 2 * lowest + after))
    return float(PENALTIES[best] * (PENALTIES[1] / PENALTIES[0]) ** offset)


def _batch_size(entropy: CrossEntropy) -> int:
    each = descent.ARRAYS * entropy.classes * len(entropy.spreads) + 4 * len(entropy.codes)
    return max(1, BATCH_ENTRIES // each)


def _finished(fits: descent.Descent) -> HostArray:
    while len(fits.moving) and fits.steps < MOST_STEPS:
        fits.advance()
    return fits.weights
