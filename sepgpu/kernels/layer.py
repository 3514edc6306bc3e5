"""The search for one linear layer: Newton's method on the squared hinge loss of all its lines.

The lines are never written out. One product of the rows with the planes gives every score, and a
line's margin is the difference of two. Conjugate gradients find each step from the rows that have a
line which falls short. Arrays of shape (scores, n) hold one number for each rival of each row.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import hinge, lapack
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.batch import PADDING, Singles
from sepgpu.kernels.layer_rows import DenseRows, Rows

CONJUGATE_STEPS = 10
PLAIN_CONJUGATE_STEPS = 25  # with only a diagonal to precondition them
WHITENED_COLUMNS = 2100  # beyond this, a Gram matrix costs more than it saves
GRAM_ROWS = 24  # for each column: enough to whiten by
CURVATURE_ROWS = 12_000  # beyond these and two for each weight, a sample shows the curvature

Preconditioner = Callable[[Singles], Singles]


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
        roots = np.ones(len(self.winners), np.float32) if roots is None else roots
        with np.errstate(all="ignore"):  # a step that overflows is not followed
            direction = self._direction(roots, thorough)
        if not np.abs(direction).sum() < tol.LARGEST_STEP:
            return
        change = _leads(self.rows.scores(direction), self.winners)
        # No other line can fall short within four times the step.
        rivals, rows = np.nonzero(self.margins + 4 * np.minimum(change, 0) < 1)
        shortfalls = (1 - self.margins[rivals, rows]) * roots[rows]
        slopes = change[rivals, rows] * roots[rows]
        pull = np.array(self.ridge * np.vdot(self.planes, direction), np.float32)
        stiffness = np.array(self.ridge * np.vdot(direction, direction), np.float32)
        length = np.minimum(hinge.step_length(shortfalls, slopes, pull, stiffness), 4)
        self.planes += length * direction
        change *= length
        self.margins += change
        left = np.maximum(shortfalls - length * slopes, 0)
        self.former_loss, self.loss = self.loss, float(left @ left)

    def _direction(self, roots: Singles, thorough: bool) -> Singles:
        cautious = thorough and not self.converged
        short = np.flatnonzero(self.margins.min(axis=0) < (steer.NEAR_MARGIN if cautious else 1))
        if not len(short):
            return -self.planes
        rows, winners = self.rows.only(short), self.winners[short]
        shortfalls = 1 - self.margins.take(short, axis=1)
        costs: Singles = np.where(shortfalls > 0, np.square(roots[short]), np.float32(0))
        ridge = np.float32(self.ridge)
        gradient = rows.sums(_shares(costs * shortfalls, winners))
        gradient -= ridge * self.planes
        if cautious:  # else a step overshoots along whatever no short line holds back
            near = (shortfalls <= 0) & (shortfalls > 1 - steer.NEAR_MARGIN)
            costs[near] = steer.NEAR_CURVATURE * np.exp(shortfalls[near])
        stride = len(short) // max(CURVATURE_ROWS, 2 * self.planes.size)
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
        narrow = self.planes.shape[1] <= WHITENED_COLUMNS
        if isinstance(rows, DenseRows) and narrow and precondition is None:
            precondition = _whitening(rows, degrees, ridge)
        if precondition is not None:
            return _conjugate_gradients(hessian, gradient, precondition, CONJUGATE_STEPS)
        # The square root tempers Jacobi's scaling, which would favour the rarest columns.
        diagonal = np.sqrt(rows.squares(degrees) + ridge)
        return _conjugate_gradients(
            hessian, gradient, lambda residual: residual / diagonal, PLAIN_CONJUGATE_STEPS
        )


def _leads(scores: Singles, winners: Index) -> Singles:
    """By how much each row's winner leads each score. This overwrites `scores`."""
    return np.subtract(scores[winners, np.arange(len(winners))], scores, out=scores)


def _shares(weights: Singles, winners: Index) -> Singles:
    """Each row's share in each plane of the lines' weighted sum. This overwrites `weights`."""
    totals = weights.sum(axis=0)
    np.negative(weights, out=weights)
    weights[winners, np.arange(len(winners))] = totals
    return weights


def _whitening(rows: DenseRows, degrees: Singles, ridge: np.float32) -> Preconditioner | None:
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


def _factored(matrix: Singles, ridge: np.float32) -> Preconditioner | None:
    """Solves with `matrix` + ridge·I, which is overwritten. None if float32 cannot factor it."""
    size = len(matrix)
    diagonal = np.einsum("ii->i", matrix)
    diagonal += steer.LAYER_DAMPING * diagonal + ridge
    if lapack.cholesky(matrix[None])[0]:
        return None
    return lambda right: lapack.cho_solve_many(matrix, right.reshape(-1, size)).reshape(right.shape)


def _conjugate_gradients(
    multiply: Callable[[Singles], Singles], right: Singles, precondition: Preconditioner, most: int
) -> Singles:
    """SciPy's would stop by the plain residual, which the largest few columns dominate."""
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    size = first_size = np.vdot(residual, direction)
    for _ in range(most):
        if not size > steer.RESIDUAL**2 * first_size:
            break
        product = multiply(direction)
        length = size / np.vdot(direction, product)
        solution += length * direction
        residual -= length * product
        preconditioned = precondition(residual)
        former, size = size, np.vdot(residual, preconditioned)
        direction = preconditioned + size / former * direction
    return solution
