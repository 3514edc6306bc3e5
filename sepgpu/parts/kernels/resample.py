"""The first canonical correlation, on bootstrap samples and with the parts' pairing shuffled."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from sepgpu.parts.kernels import eigen
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.canonical import whitening
from sepgpu.parts.kernels.scope import each, program


class Sample(NamedTuple):
    """Both parts, (2, n, p), vectors to iterate from, (2, b, p), and standard scores, (2, k, n)."""

    parts: Array
    start: Array
    scores: Array


@program("k")
def prepare(parts: Array, weights: Array, start: Array, k: int) -> Sample:
    """Fit the sample itself, whose rows have `weights`, (n,), from `start`, (b, min(n, p))."""
    if parts.shape[2] > parts.shape[1]:
        # PCA depends only on the rows' inner products, and n coordinates reproduce those.
        values, vectors = each(jnp.linalg.eigh, parts @ parts.mT)
        parts = vectors * jnp.sqrt(jnp.maximum(values, 0))[:, None]
    start = jnp.broadcast_to(start, (2, *start.shape))
    vectors, scores = _refit(parts, weights[None], start, k, tol.START_ERROR)
    return Sample(parts, vectors[:, 0], scores[:, 0])


@program()
def replicate(sample: Sample, weights: Array, orders: Array) -> Array:
    """Correlations, (2, r), under r bootstrap `weights` and r `orders` of the rows, both (r, n).

    Shuffling a part's rows leaves its PCA as it is, so there only the CCA is fitted again.
    """
    _, scores = _refit(
        sample.parts, weights, sample.start, sample.scores.shape[1], tol.RESAMPLE_ERROR
    )
    resampled = (scores[0] * weights[:, None]) @ scores[1].mT
    real = orders >= 0
    shuffled = sample.scores[0] @ (sample.scores[1].T[orders] * real[..., None])
    cross = jnp.stack([resampled, shuffled / real[0].sum(dtype=shuffled.dtype)])
    return each(jnp.linalg.svdvals, cross)[..., 0]


def _refit(
    parts: Array, weights: Array, start: Array, k: int, tolerance: float
) -> tuple[Array, Array]:
    start = jnp.broadcast_to(start[:, None], (2, len(weights), *start.shape[1:]))
    apply = eigen.weighted_covariance(parts, weights)
    values, vectors, _ = eigen.leading(apply, start, k, tolerance, parts.dtype)
    # A resample can lose a direction that few images carry. It then has fewer components.
    scale = whitening(
        values[..., :k], tol.RESAMPLE_RANK_EPSILONS * float(jnp.finfo(parts.dtype).eps)
    )
    return vectors, eigen.centred_scores(parts, weights, vectors[..., :k, :]) * scale[..., None]
