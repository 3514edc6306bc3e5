"""The leading eigenpairs of a batch of covariances, by Chebyshev-filtered subspace iteration."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from sepgpu.parts.kernels import orthonormal
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.scope import each

SPARE_VECTORS = 8  # carried beyond those wanted: the gap to the last one sets the speed
HIGHEST_DEGREE = 24
MOST_STEPS = 60

Operator = Callable[[Array], Array]


class Eigenpairs(NamedTuple):
    """`values`, (..., b), descend, and `vectors`, (..., b, p), are orthonormal rows.

    `errors`, (..., wanted), estimate each vector's angle to the span of the true leading b.
    """

    values: Array
    vectors: Array
    errors: Array


def block_size(wanted: int) -> int:
    return (wanted + wanted // 4 + SPARE_VECTORS + 3) // 4 * 4


def leading(apply: Operator, start: Array, wanted: int, tolerance: float, dtype: Any) -> Eigenpairs:
    """Iterate from `start`, (..., b, p), until the first `wanted` vectors are within `tolerance`.

    `apply` multiplies rows by positive semi-definite matrices, with the rounding of `dtype`.
    """
    epsilon, tiny = float(jnp.finfo(dtype).eps), float(jnp.finfo(dtype).tiny) ** 0.5

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        count, degree, edge, vectors, products, *_ = state
        # The Chebyshev polynomial stays within ±1 on [0, edge] and grows fastest beyond it.
        slope = 2 / edge[..., None]

        def recur(_: int, terms: tuple[Array, Array]) -> tuple[Array, Array]:
            before, last = terms
            return last, 2 * (slope * apply(last) - last) - before

        _, filtered = lax.fori_loop(1, degree, recur, (vectors, slope * products - vectors))
        basis = orthonormal.basis(filtered)
        products = apply(basis)
        values, turn = each(partial(jnp.linalg.eigh, symmetrize_input=False), basis @ products.mT)
        values, turn = values[..., ::-1], turn.mT[..., ::-1, :]
        vectors, products = turn @ basis, turn @ products

        top, sought = jnp.maximum(values[..., :1], tiny), values[..., :wanted]
        # The edge keeps below the wanted values even where they tie with all the spare ones.
        edge = jnp.minimum(values[..., -1:], tol.FILTER_EDGE * sought[..., -1:])
        edge = jnp.maximum(edge, epsilon * top)
        gaps = jnp.maximum(sought - edge, epsilon * top)
        residuals = jnp.linalg.norm(products - values[..., None] * vectors, axis=-1)[..., :wanted]
        shortfall = residuals / jnp.maximum(tolerance * gaps, 8 * epsilon * top)
        # A degree multiplies a direction by about exp(arccosh(2 value / edge - 1)). Take as many
        # as the slowest vector needs, but too few for the first direction to drown the last.
        growth = jnp.arccosh(1 + 2 * gaps / edge)
        needed = jnp.max(jnp.log(2 * shortfall) / growth)
        safe = -jnp.log(epsilon) / jnp.max(growth)
        degree = jnp.clip(jnp.minimum(jnp.ceil(needed), safe), 1, HIGHEST_DEGREE).astype(int)
        degree = jnp.where(jnp.max(shortfall) > 1, degree, 0)
        return count + 1, degree, edge, vectors, products, values, residuals / gaps

    # With products of zero, the first filter only negates the start.
    ones = jnp.ones(start.shape[:-1], start.dtype)
    count = jnp.zeros((), int)
    state: Any = (count, count + 1, ones[..., :1], start, 0 * start, ones, ones[..., :wanted])
    *_, vectors, _, values, errors = lax.while_loop(
        lambda state: (state[1] > 0) & (state[0] < MOST_STEPS), step, state
    )
    return Eigenpairs(values, vectors, errors)


def weighted_covariance(parts: Array, weights: Array) -> Operator:
    """The covariances of `parts`, (s, n, p), under each row of `weights`, (f, n), never formed.

    The operator takes (s, f, b, p). A row of weights sums to 1.
    """

    def apply(vectors: Array) -> Array:
        scores = centred_scores(parts, weights, vectors) * weights[:, None]
        return jnp.einsum("sfbn,snp->sfbp", scores, parts).astype(vectors.dtype)

    return apply


def centred_scores(parts: Array, weights: Array, vectors: Array) -> Array:
    """The rows' scores on `vectors`, (s, f, b, p), less their weighted means: (s, f, b, n)."""
    scores = jnp.einsum("sfbp,snp->sfbn", vectors.astype(parts.dtype), parts)
    return scores - jnp.sum(scores * weights[:, None], axis=-1, keepdims=True)
