"""Orthonormal bases for a batch of blocks of vectors."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.scope import each, on_cpu

# A shifted pass lifts a small singular value by 1 / sqrt(shift), which is about a million. So
# three bring one that is only rounding error near enough to 1 for a plain pass to finish.
SHIFTED_PASSES = 3


def basis(rows: Array) -> Array:
    """Orthonormal rows, (..., b, p), of which the first j span the first j of `rows`.

    Where `rows` lack rank, arbitrary directions fill the basis.
    """
    if on_cpu():
        return each(lambda block: jnp.linalg.qr(block.mT)[0].mT, rows)
    return by_cholesky(rows)  # CUDA's QR takes tall matrices one at a time


def by_cholesky(rows: Array) -> Array:
    """`basis` by shifted Cholesky-QR, in float64, whose every step takes the whole batch."""
    count, length = rows.shape[-2:]
    epsilon = np.finfo(float).eps
    block = rows.astype(float)
    largest = jnp.abs(block).max(-1, keepdims=True)
    block = block / jnp.where(largest > 0, largest, 1)
    # Noise at the level of rounding gives rank to rows that repeat, or are zero.
    noise = np.random.default_rng(1).standard_normal((count, length))
    block = block + tol.BASIS_NOISE_EPSILONS * epsilon * noise
    block = block / jnp.linalg.norm(block, axis=-1, keepdims=True)
    # The shift outweighs the rounding of a Gram matrix of unit rows, so that Cholesky succeeds.
    shift = tol.BASIS_SHIFT_EPSILONS * epsilon * count
    for diagonal in (*[shift] * SHIFTED_PASSES, 0):
        gram = block @ block.mT + diagonal * jnp.eye(count)
        block = solve_triangular(jnp.linalg.cholesky(gram), block, lower=True)
    return block.astype(rows.dtype)
