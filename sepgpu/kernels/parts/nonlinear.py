"""Kernel PCA and kernel regression on landmarks (Nyström), which cost O(n) in the rows.

Rows come padded, with `weights`, (n,), that sum to 1 and are 0 on the padding.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from sepgpu.kernels.parts import eigen
from sepgpu.kernels.parts.canonical import signs, whitening
from sepgpu.kernels.parts.scope import program

JITTER = 1e-8  # lets Cholesky factor the kernel of landmarks that repeat
RIDGE = 0.3  # on the summed squared error, for features of about unit length
RANK_FLOOR = 1e-7


class KernelMap(NamedTuple):
    """x ↦ exp(-gamma |x - landmarks|²) @ coefficients + offset."""

    landmarks: Array
    gamma: Array
    coefficients: Array
    offset: Array


@program()
def evaluate(mapping: KernelMap, rows: Array) -> Array:
    return _kernel(rows, mapping.landmarks, mapping.gamma) @ mapping.coefficients + mapping.offset


@program("k")
def kernel_pca(rows: Array, weights: Array, chosen: Array, start: Array, k: int) -> KernelMap:
    """The map to k standardised kernel principal scores, with the rows `chosen` as landmarks."""
    basis, factor, mean, features = _features(rows, weights, chosen)
    covariance = (features.T * weights) @ features
    values, vectors, _ = eigen.leading(lambda v: v @ covariance, start, k, 1e-6, float)
    axes = vectors[:k] * signs(vectors[:k]) * whitening(values[:k], RANK_FLOOR)[:, None]
    return _folded(basis, factor, axes.T, -axes @ mean)


@program()
def kernel_ridge(rows: Array, weights: Array, chosen: Array, targets: Array) -> KernelMap:
    """The map from `rows`, (n, k), to `targets`, (n, p)."""
    basis, factor, mean, features = _features(rows, weights, chosen)
    weighted = features.T * weights
    normal = weighted @ features + RIDGE * weights[0] * jnp.eye(len(chosen))
    slopes = jax.scipy.linalg.solve(normal, weighted @ targets, assume_a="pos")
    return _folded(basis, factor, slopes, weights @ targets - mean @ slopes)


def _kernel(rows: Array, landmarks: Array, gamma: Array) -> Array:
    squares = jnp.sum(rows**2, 1)[:, None] + jnp.sum(landmarks**2, 1) - 2 * rows @ landmarks.T
    return jnp.exp(-gamma * jnp.maximum(squares, 0))


def _features(
    rows: Array, weights: Array, chosen: Array
) -> tuple[tuple[Array, Array], Array, Array, Array]:
    """Centred features whose inner products are the kernel's, within the landmarks' span."""
    # gamma is 1 / the mean squared distance between two rows.
    gamma = 0.5 / jnp.sum(weights @ (rows - weights @ rows) ** 2)
    kernel = _kernel(rows, rows[chosen], gamma)
    factor = jnp.linalg.cholesky(kernel[chosen] + JITTER * jnp.eye(len(chosen)))
    features = solve_triangular(factor, kernel.T, lower=True).T
    mean = weights @ features
    return (rows[chosen], gamma), factor, mean, features - mean


def _folded(basis: tuple[Array, Array], factor: Array, slopes: Array, offset: Array) -> KernelMap:
    return KernelMap(*basis, solve_triangular(factor, slopes, lower=True, trans="T"), offset)
