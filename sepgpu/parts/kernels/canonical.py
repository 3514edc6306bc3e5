"""Closed-form CCA, and the rule that fixes every sign."""

import jax
import jax.numpy as jnp
from jax import Array

from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.scope import each


def signs(vectors: Array) -> Array:
    """±1, (..., 1), that makes each vector's largest entry positive.

    Symmetric images give entries of equal size and opposite sign, between which rounding would
    choose. So the first entry within `SIGN_TIE` of the largest decides.
    """
    size = jnp.abs(vectors)
    first = jnp.argmax(size >= (1 - tol.SIGN_TIE) * size.max(-1, keepdims=True), -1, keepdims=True)
    return jnp.where(jnp.take_along_axis(vectors, first, -1) < 0, -1, 1).astype(vectors.dtype)


def whitening(variances: Array, floor: float) -> Array:
    """1 / standard deviation, or 0 for a component below `floor` times the first."""
    real = variances > floor * jnp.abs(variances[..., :1])
    return jnp.where(real, jax.lax.rsqrt(jnp.where(real, variances, 1)), 0)


def canonical_pairs(cross: Array) -> tuple[Array, Array]:
    """CCA of two sets of uncorrelated, standardised scores, from their correlations (..., k, k).

    Returns the canonical correlations, (..., k), and unit weights, (..., 2 parts, k pairs, k).
    """
    first, correlations, second = each(jnp.linalg.svd, cross)
    weights = jnp.stack([first.mT, second], axis=-3) * signs(first.mT)[..., None, :, :]
    return jnp.minimum(correlations, 1), weights
