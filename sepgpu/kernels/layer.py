"""The search for one linear layer: Newton's method on the squared hinge loss of all its lines.

The lines are never written out. One product of the rows with the planes gives every score, and a
line's margin is the difference of two. Conjugate gradients find each step from the rows that have a
line which falls short. Arrays of shape (scores, n) hold one number for each rival of each row.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import conjugate, lapack, newton
from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Singles
from sepgpu.kernels.batch import PADDING
from sepgpu.kernels.cpu import CPU
from sepgpu.kernels.layer_rows import DenseRows, Rows

CONJUGATE_STEPS = 10
PLAIN_CONJUGATE_STEPS = 25  # with only a diagonal to precondition them
WHITENED_COLUMNS = 2100  # beyond this, a Gram matrix costs more than it saves
GRAM_ROWS = 24  # for each column: enough to whiten by
CURVATURE_ROWS = 12_000  # beyond these and two for each weight, a sample shows the curvature


class Layer:
    """`planes`, (scores, columns), and their `margins`. Row i must be won by score `winners[i]`."""

    def __init__(self, rows: Rows, winners: Index, scores: int) -> None:
        self.rows, self.winners = rows, winners
        count, columns = rows.block.shape
        sample = rows.only(np.arange(0, count, max(1, count // 256)))
        ones = np.ones((1, sample.block.shape[0]), np.float32)
        self.scale = float(sample.squares(ones).sum()) / ones.size
        self.ridge = steer.FIRST_RIDGE * self.scale
        self.planes = np.zeros((scores, columns), np.float32)
        self.margins = np.zeros((scores, count), np.float32)
        self.margins[winners, np.arange(count)] = PADDING  # no score is its own rival
        self.loss = self.former_loss = np.inf

    @property
    def weights(self) -> Singles:
        """β: the other planes, less that of score 0."""
        return (self.planes[1:] - self.planes[0]).ravel()

    def is_separated(self, rounding: Singles) -> bool:
        """Whether every margin is beyond float32's error, and the columns' own `rounding`."""
        reach = np.abs(self.planes) @ (rounding + np.float32(tol.FLOAT32_GAP))
        return bool(self.margins.min() > 2 * reach.max())

    @property
    def in_conflict(self) -> bool:
        """Whether the loss stays although the ridge no longer holds it up."""
        slight = self._penalty < steer.SLIGHT_PENALTY * self.loss
        return slight and self.former_loss < steer.SETTLED_LOSS * self.loss

    @property
    def converged(self) -> bool:
        """Whether the shortfalls of a conflict have come near to cancelling their lines."""
        slight = self._penalty < steer.NO_PENALTY * self.loss
        return slight and self.former_loss < steer.STEADY_LOSS * self.loss

    @property
    def _penalty(self) -> float:
        return self.ridge * float(np.vdot(self.planes, self.planes))

    def relax(self, least: float = steer.LEAST_RIDGE) -> None:
        """Shrink the ridge, down to `least` of a row's mean squared length."""
        self.ridge = max(self.ridge * steer.RIDGE_SHRINK, least * self.scale)

    def confusion(self) -> Singles:
        """The loss on the lines between each two scores, (scores, scores)."""
        rivals, rows = np.nonzero(self.margins < 1)
        scores = len(self.planes)
        losses = np.square(1 - self.margins[rivals, rows])
        totals = np.bincount(rivals * scores + self.winners[rows], losses, scores**2)
        one_way = totals.reshape(scores, scores).astype(np.float32)
        return one_way + one_way.T

    def advance(self, roots: Singles | None = None, thorough: bool = False) -> None:
        """One step. `roots`, (n,), are the square roots of the rows' costs.

        A `thorough` step factors the whole Hessian, which takes time in the cube of β's length.
        """
        lines = _LayerLines(self, roots, thorough)
        shortfalls = lines.costed(1 - self.margins)
        ridge = np.full((1, 1), self.ridge, np.float32)
        step = newton.step(CPU, lines, self.planes.reshape(1, -1), shortfalls, ridge)
        if newton.sound(step.size):
            self.planes = step.weights.reshape(self.planes.shape)
            lines.change *= step.length
            self.margins += lines.change
            self.former_loss, self.loss = self.loss, step.loss.item()


class _LayerLines:
    """A layer's lines as Newton's method takes them. `times` leaves its product in `change`."""

    change: Singles

    def __init__(self, layer: Layer, roots: Singles | None, thorough: bool) -> None:
        self.layer, self.roots, self.thorough = layer, roots, thorough

    def costed(self, values: Singles) -> Singles:
        """One number for each line, times the root of its cost, as (1, lines)."""
        return (values if self.roots is None else values * self.roots).reshape(1, -1)

    def times(self, weights: Singles) -> Singles:
        layer = self.layer
        self.change = _leads(layer.rows.scores(weights.reshape(layer.planes.shape)), layer.winners)
        return self.costed(self.change)

    def solve(self, shortfalls: Singles, weights: Singles, ridge: Singles) -> Singles:
        """The layer has all three, in its own shapes."""
        return self._direction(self.layer, self.thorough).reshape(1, -1)

    def _direction(self, layer: Layer, thorough: bool) -> Singles:
        cautious = thorough and not layer.converged
        short = np.flatnonzero(layer.margins.min(axis=0) < (steer.NEAR_MARGIN if cautious else 1))
        if not len(short):
            return -layer.planes
        rows, winners = layer.rows.only(short), layer.winners[short]
        shortfalls = 1 - layer.margins.take(short, axis=1)
        costs = (shortfalls > 0).astype(np.float32)
        if self.roots is not None:
            costs *= np.square(self.roots[short])
        ridge = np.float32(layer.ridge)
        gradient = rows.sums(_shares(costs * shortfalls, winners))
        gradient -= ridge * layer.planes
        if cautious:  # else a step overshoots along whatever no short line holds back
            near = (shortfalls <= 0) & (shortfalls > 1 - steer.NEAR_MARGIN)
            costs[near] = steer.NEAR_CURVATURE * np.exp(shortfalls[near])
        stride = len(short) // max(CURVATURE_ROWS, 2 * layer.planes.size)
        if stride > 1 and not thorough:
            rows = rows.only(np.arange(0, len(short), stride))
            winners, costs = winners[::stride], costs[:, ::stride] * np.float32(stride)

        def hessian(planes: Singles) -> Singles:
            leads = _leads(rows.scores(planes), winners)
            leads *= costs
            return rows.sums(_shares(leads, winners)) + ridge * planes

        degrees = np.abs(_shares(costs.copy(), winners))  # the cost of a row's lines at each score
        precondition = None
        if isinstance(rows, DenseRows) and thorough:
            precondition = _factored(_hessian(rows, winners, costs), ridge)
        narrow = layer.planes.shape[1] <= WHITENED_COLUMNS
        if isinstance(rows, DenseRows) and narrow and precondition is None:
            precondition = _whitening(rows, degrees, ridge)
        most = CONJUGATE_STEPS
        if precondition is None:
            # The square root tempers Jacobi's scaling, which would favour the rarest columns.
            precondition = conjugate.scaling((rows.squares(degrees) + ridge) ** -0.5)
            most = PLAIN_CONJUGATE_STEPS
        return conjugate.solve(hessian, gradient, precondition, steer.RESIDUAL, most)[0]


def _leads(scores: Singles, winners: Index) -> Singles:
    """By how much each row's winner leads each score. This overwrites `scores`."""
    return np.subtract(scores[winners, np.arange(len(winners))], scores, out=scores)


def _shares(weights: Singles, winners: Index) -> Singles:
    """Each row's share in each plane of the lines' weighted sum. This overwrites `weights`."""
    totals = weights.sum(axis=0)
    np.negative(weights, out=weights)
    weights[winners, np.arange(len(winners))] = totals
    return weights


def _whitening(rows: DenseRows, degrees: Singles, ridge: np.float32) -> conjugate.Operator | None:
    """One Gram matrix stands in for each plane's own, up to that plane's share of the lines."""
    count, columns = rows.block.shape
    stride = max(1, count // (GRAM_ROWS * columns))
    shares = np.zeros(count, np.float32)
    shares[::stride] = degrees[:, ::stride].mean(axis=0) * stride
    solve = _factored(rows.gram(shares), ridge)
    totals = degrees.sum(axis=1, keepdims=True)
    sizes = np.sqrt(totals / totals.mean() + np.float32(0.1))
    return None if solve is None else lambda residual: solve(residual) / sizes


def _hessian(rows: DenseRows, winners: Index, costs: Singles) -> Singles:
    """The upper triangle of the loss's Hessian: a Gram matrix for each two scores."""
    scores, columns = len(costs), rows.block.shape[1]
    blocks = np.zeros((scores, columns, scores, columns), np.float32)
    for a, b in combinations(range(scores), 2):
        shares = costs[a] * (winners == b) + costs[b] * (winners == a)
        if shares.any():
            gram = rows.gram(shares)
            blocks[a, :, a] += gram
            blocks[b, :, b] += gram
            blocks[a, :, b] = -gram
    return blocks.reshape(scores * columns, -1)


def _factored(matrix: Singles, ridge: np.float32) -> conjugate.Operator | None:
    """Solves with `matrix` + ridge·I, which is overwritten. None if float32 cannot factor it."""
    size = len(matrix)
    diagonal = np.einsum("ii->i", matrix)
    diagonal += steer.LAYER_DAMPING * diagonal + ridge
    if lapack.cholesky(matrix[None])[0]:
        return None
    return lambda right: lapack.cho_solve_many(matrix, right.reshape(-1, size)).reshape(right.shape)
