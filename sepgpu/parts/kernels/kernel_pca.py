"""Kernel PCA with a Gaussian kernel, on landmarks (Nyström), so that its cost is linear in n."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from sepgpu.parts.kernels import eigen
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.canonical import signs, whitening
from sepgpu.parts.kernels.linear import gram
from sepgpu.parts.kernels.scope import program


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
def fit(rows: Array, weights: Array, chosen: Array, start: Array, k: int) -> KernelMap:
    """The map to k standardised scores, with the rows `chosen` as landmarks.

    `weights`, (n,), sum to 1 and are 0 on padding. With every row a landmark, this is exact.
    """
    # gamma is 1 / the mean squared distance between two rows.
    gamma = 0.5 / jnp.sum(weights @ (rows - weights @ rows) ** 2)
    kernel = _kernel(rows, rows[chosen], gamma)
    factor = jnp.linalg.cholesky(kernel[chosen] + tol.JITTER * jnp.eye(len(chosen)))
    mean = weights @ kernel
    # The features factor⁻¹ kernel have the kernel's inner products, within the landmarks' span.
    covariance = gram((kernel - mean) * jnp.sqrt(weights)[:, None])
    for _ in range(2):
        covariance = solve_triangular(factor, covariance, lower=True).T
    values, vectors, _ = eigen.leading(lambda v: v @ covariance, start, k, tol.EIGEN_ERROR, float)
    axes = vectors[:k] * signs(vectors[:k]) * whitening(values[:k], tol.KERNEL_RANK_FLOOR)[:, None]
    coefficients = solve_triangular(factor, axes.T, lower=True, trans="T")
    return KernelMap(rows[chosen], gamma, coefficients, -mean @ coefficients)


def _kernel(rows: Array, landmarks: Array, gamma: Array) -> Array:
    squares = jnp.sum(rows**2, 1)[:, None] + jnp.sum(landmarks**2, 1) - 2 * rows @ landmarks.T
    return jnp.exp(-gamma * jnp.maximum(squares, 0))
