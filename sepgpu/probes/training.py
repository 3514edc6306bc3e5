"""Softmax layers whose penalty is chosen by cross-validation, with all the fits in one batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sepgpu.data.matrix import Index, Matrix, chunks
from sepgpu.engine.runtime import pools
from sepgpu.engine.runtime.devices import Devices
from sepgpu.kernels.backend import Backend, HostArray
from sepgpu.kernels.device import cores, validate
from sepgpu.probes.kernels import basis, descent
from sepgpu.probes.kernels import tolerances as tol
from sepgpu.probes.kernels.entropy import CrossEntropy

PENALTIES = np.geomspace(tol.STRONGEST_PENALTY, tol.WEAKEST_PENALTY, 9)
FOLDS = 5
JUDGES = 5000  # held-out rows that are enough to choose a penalty
MOST_STEPS = 500
MOST_TUNING_STEPS = 150
PATIENCE = 8  # steps before a penalty may be given up
BATCH_ENTRIES = 1 << 27  # float32s that one batch may hold on the host
WORTH_THREADS = 200_000  # entries of the data

Outcome = TypeVar("Outcome")


class Layer(NamedTuple):
    """One score for each class: `w`, (k, d), and `b`, (k,), fitted under `penalty`."""

    w: HostArray
    b: HostArray
    penalty: float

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
        return Layer(*self.basis.lift(_finished(fits)[0]), self.penalty)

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


@contextmanager
def devices_for(
    choice: str, matrix: Matrix, warn: Callable[[str], None] = lambda notice: None
) -> Iterator[Devices]:
    """The CPU, and the GPU if it is chosen or would pay."""
    validate(choice)
    with closing(Devices(choice, matrix.values.size, warn=warn)) as devices:
        yield devices


def fit(devices: Devices, matrix: Matrix, codes: Index, seed: int, folds: int = FOLDS) -> Layer:
    """The layer for rows whose `codes`, (n,), count from 0 with none missing."""
    return with_tuned(Tuned.layer, devices, matrix, codes, stratified(codes, folds, seed), JUDGES)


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
    use: Callable[[Tuned], Outcome],
    devices: Devices,
    matrix: Matrix,
    codes: Index,
    folds: Index,
    judges: int,
) -> Outcome:
    """Choose a penalty, on enough folds to hold out `judges` rows, and `use` the result.

    `codes`, (n,), count from 0, and every one occurs.
    """
    classes, fold_count = int(codes.max()) + 1, int(folds.max()) + 1
    judging = min(fold_count, ceil(judges * fold_count / len(codes)))
    workers = cores() if matrix.values.size >= WORTH_THREADS else 1

    def work(backend: Backend) -> Outcome:
        best = None
        for units in basis.candidate_units(matrix.extremes):
            turned = basis.of(backend, matrix.values, units)
            chosen = backend if isinstance(turned.rows, np.ndarray) else devices.cpu
            shares = workers if chosen.kind == "cpu" else 1
            threads = each if shares > 1 else map
            entropy = CrossEntropy(chosen, turned.rows, codes, classes, shares, threads)
            with pools.blas_threads(1):
                tuned = _tune(turned, entropy, folds, judging)
            if best is None or tuned.held_out_loss < best.held_out_loss:
                best = tuned
        assert best is not None
        with pools.blas_threads(1):
            return use(best)

    with pools.mapper(workers) as each:
        return devices.run(work)


def _tune(turned: basis.Basis, entropy: CrossEntropy, folds: Index, judging: int) -> Tuned:
    """Try every penalty on the first `judging` folds: at once, or strongest first if need be."""
    size = _batch_size(entropy)
    held_out = folds == np.arange(min(judging, size))[:, None]
    at_once = size // len(held_out)
    losses, near = np.zeros(0), np.zeros(0)
    for start in range(0, len(PENALTIES), at_once):
        latest, weights = _race(entropy, held_out, PENALTIES[start : start + at_once])
        losses = np.append(losses, latest)
        if losses.argmin() < start:
            break
        near = weights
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
