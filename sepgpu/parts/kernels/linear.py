"""PCA of each part, CCA between the parts and regression: one program for all classes and cuts.

Axes: n rows, w pixels, c cuts, s = 2c parts, p pixels of a part, f fits (on all rows, then on the
training rows alone), d components computed, b vectors iterated. Padding is zero.
"""

from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sepgpu.parts.kernels import eigen
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.canonical import canonical_pairs, signs, whitening
from sepgpu.parts.kernels.scope import program

Route = Literal["pixels", "images", "implicit"]


class PackedImages(NamedTuple):
    """One class, or several along a first axis.

    `train` and `test`, (n, w), are nearly centred, and `counts`, (2,), say how many rows are real.
    `pixels`, (s, p), lists each part's columns and `places`, (s, w), is its inverse. Both point
    at their last entry, which is padding, where they have nothing to name.
    """

    train: Array
    test: Array
    counts: Array
    pixels: Array
    places: Array


class Fit(NamedTuple):
    """Arrays with axes (c, f) first. The weights and `cross` refer to standardised scores."""

    mean: Array  # (w,)
    total: Array  # (2,) each part's variance
    variances: Array  # (2, d)
    spectrum: Array  # (2, k + 1) the first variances, and the one after them
    components: Array  # (k, w) both parts' components, joined
    cross: Array  # (d, d) correlations of the scores, which are also the regression's coefficients
    correlations: Array  # (sizes, d pairs) CCA on the first 1, 2, ... sweep components, then k
    weights: Array  # (sizes, 2, d pairs, d)
    error: Array  # () estimated error of the first k components


class Scores(NamedTuple):
    """How the training fit does on the test rows, with an axis c first."""

    squares: Array  # () the squared error of predicting the training mean
    gains: Array  # (sizes,) how much of it the regression removes
    moments: Array  # (sizes, d pairs, 3) the variates' two variances and their covariance


@program("k", "sweep", "route")
def fit(batch: PackedImages, start: Array, k: int, sweep: int, route: Route) -> tuple[Fit, Scores]:
    """Fit a batch of classes, iterating from `start`, (b, n or p as the route needs)."""
    one = partial(_fit, start=start, k=k, sweep=sweep, route=route)
    if len(batch.counts) > 1:
        return jax.vmap(one)(batch)
    # A loop under vmap copies its state at each step, which a batch of one can do without.
    return jax.tree.map(lambda a: a[None], one(jax.tree.map(lambda a: a[0], batch)))


def row_weights(batch: PackedImages) -> Array:
    """Each fit's weights on the training and test rows, (f, n). With no test rows, f is 1."""
    train = jnp.arange(len(batch.train)) < batch.counts[0]
    test = jnp.arange(len(batch.test)) < batch.counts[1]
    used = jnp.stack([jnp.append(train, test), jnp.append(train, test & False)])
    return (used / used.sum(-1, keepdims=True, dtype=float))[: 2 if len(test) else 1]


def split(batch: PackedImages) -> Array:
    """Each part's pixels on all rows, (s, n, p)."""

    def columns(own: Array) -> Array:
        return jnp.concatenate(
            [rows.take(own, 1, mode="clip") for rows in (batch.train, batch.test)]
        )

    return jax.lax.map(columns, batch.pixels)  # a part at a time, which spares two transposes


def gram(rows: Array) -> Array:
    """`rows.mT @ rows`. XLA has no symmetric product, so multiply only the upper panels."""
    length, width = rows.shape[-2:]
    if length < 1024 or width < 256:
        return rows.mT @ rows
    edges = [width * i // 64 * 16 for i in range(4)] + [width]
    panels = [rows[..., low:high] for low, high in pairwise(edges)]
    upper = {(i, j): panels[i].mT @ panels[j] for j in range(4) for i in range(j + 1)}
    return jnp.block(
        [[upper[i, j] if i <= j else upper[j, i].mT for j in range(4)] for i in range(4)]
    )


def _fit(batch: PackedImages, start: Array, k: int, sweep: int, route: Route) -> tuple[Fit, Scores]:
    depth = max(k, sweep)
    solve = _from_pixels if route == "pixels" else partial(_from_rows, route=route)
    pairs, components, mean, total, cross = solve(batch, start, depth)
    turn = signs(components)
    components, variances = components * turn, pairs.values[..., :depth]
    scale = whitening(variances, tol.RANK_FLOOR)
    unit = scale * turn[..., 0]
    cross = cross * unit[::2, ..., :, None] * unit[1::2, ..., None, :]
    kept = np.tri(depth)[[*range(max(sweep, 1)), k - 1]]
    nested = cross[..., None, :, :] * kept[:, :, None] * kept[:, None, :]
    correlations, weights = canonical_pairs(nested)

    gaps = variances[..., :k] - pairs.values[..., 1 : k + 1]
    noise = tol.GRAM_NOISE * jnp.finfo(batch.train.dtype).eps * variances[..., :1]
    error = jnp.maximum(pairs.errors[..., :k], noise / jnp.abs(gaps)).max(-1)

    def paired(array: Array) -> Array:
        return jnp.stack([array[::2], array[1::2]], axis=2)

    result = Fit(
        jnp.broadcast_to(mean, (len(cross), *mean.shape)),
        paired(total),
        paired(variances),
        paired(pairs.values[..., : k + 1]),
        components[::2, :, :k] + components[1::2, :, :k],
        cross,
        correlations,
        weights,
        jnp.maximum(error[::2], error[1::2]),
    )
    last = (array[:, -1] for array in (components, scale, variances, nested, weights))
    return result, _held_out(batch, mean[-1], *last)


def _from_pixels(
    batch: PackedImages, start: Array, depth: int
) -> tuple[eigen.Eigenpairs, Array, Array, Array, Array]:
    """Many small images: one Gram matrix of the pixels serves every cut and both fits."""

    def moments(rows: Array) -> tuple[Array, Array]:
        return (jnp.ones(len(rows), rows.dtype) @ rows).astype(float), gram(rows).astype(float)

    def by_fit(train: Array, test: Array) -> Array:
        both = (train + test) / batch.counts.sum()
        return jnp.stack([both, train / batch.counts[0]]) if len(batch.test) else both[None]

    mean, second = map(by_fit, moments(batch.train), moments(batch.test))
    covariance = second - mean[:, :, None] * mean[:, None, :]
    blocks = jax.vmap(lambda own: covariance[:, own[:, None], own])(batch.pixels)
    pairs = _leading(blocks, start, depth)
    components = _spread(pairs.vectors[..., :depth, :], batch)
    cross = jnp.einsum("cfiw,fwv->cfiv", components[::2], covariance) @ components[1::2].mT
    return pairs, components, mean, jnp.trace(blocks, axis1=-2, axis2=-1), cross


def _from_rows(
    batch: PackedImages, start: Array, depth: int, route: Route
) -> tuple[eigen.Eigenpairs, Array, Array, Array, Array]:
    """Large images: solve in the rows' dimension or, with many rows too, form no matrix at all."""
    parts, weights = split(batch), row_weights(batch)
    narrow, root = weights.astype(parts.dtype), jnp.sqrt(weights)[:, None]
    on_train, on_test = jnp.split(narrow, [len(batch.train)], axis=1)
    mean = (on_train @ batch.train + on_test @ batch.test).astype(float)
    squares = jnp.sum(parts**2, -1).astype(float) @ weights.T
    total = squares - jnp.sum(mean[:, batch.pixels] ** 2, -1).T
    if route == "images":
        inner = jax.lax.map(lambda part: gram(part.T), parts).astype(float)[:, None]
        inner -= weights[:, None] @ inner
        inner -= inner @ weights[..., None]
        pairs = _leading(inner * root * root.mT, start, depth)
        # Weighted rows combine into components. A centred combination needs no mean removed.
        mixes = pairs.vectors[..., :depth, :] * root
        vectors = jnp.einsum("sfdn,snp->sfdp", mixes.astype(parts.dtype), parts).astype(float)
        vectors *= whitening(pairs.values[..., :depth], tol.RANK_FLOOR)[..., None]
        scores = pairs.vectors[..., :depth, :] * jnp.abs(pairs.values[..., :depth, None]) ** 0.5
    else:
        start = jnp.broadcast_to(start, (len(parts), len(weights), *start.shape))
        apply = eigen.weighted_covariance(parts, narrow)
        pairs = eigen.leading(apply, start, depth, tol.EIGEN_ERROR, parts.dtype)
        vectors = pairs.vectors[..., :depth, :]
        scores = eigen.centred_scores(parts, narrow, vectors) * root
    return pairs, _spread(vectors, batch), mean, total, scores[::2] @ scores[1::2].mT


def _leading(matrices: Array, start: Array, depth: int) -> eigen.Eigenpairs:
    start = jnp.broadcast_to(start, matrices.shape[:-2] + start.shape)
    return eigen.leading(lambda rows: rows @ matrices, start, depth, tol.EIGEN_ERROR, float)


def _spread(vectors: Array, batch: PackedImages) -> Array:
    """Put each part's vectors, (s, f, d, p), in their pixels' columns: (s, f, d, w)."""
    inside = batch.places < vectors.shape[-1] - 1
    return (
        jax.vmap(lambda own, places: own[..., places])(vectors, batch.places)
        * inside[:, None, None]
    )


def _held_out(
    batch: PackedImages,
    mean: Array,
    components: Array,
    scale: Array,
    variances: Array,
    nested: Array,
    weights: Array,
) -> Scores:
    real = (jnp.arange(len(batch.test)) < batch.counts[1])[:, None]
    rows = (batch.test - mean.astype(batch.test.dtype)) * real
    squares = jnp.sum(rows**2, 0).astype(float)[batch.pixels[1::2]].sum(-1)
    scores = jnp.einsum("sdw,nw->sdn", components.astype(rows.dtype), rows) * scale[..., None]
    scores = scores.reshape(len(nested), 2, *scores.shape[1:])
    products = jnp.einsum("cain,cbjn->cabij", scores, scores)
    # The components are orthonormal, so errors in pixels follow from these moments of the scores.
    gains = nested * (2 * products[:, None, 0, 1] - products[:, None, 0, 0] @ nested)
    sums = scores.sum(-1)
    centred = products - jnp.einsum("cai,cbj->cabij", sums, sums) / jnp.maximum(batch.counts[1], 1)
    moments = [
        jnp.sum(weights[:, :, a] @ centred[:, None, a, b] * weights[:, :, b], -1)
        for a, b in ((0, 0), (1, 1), (0, 1))
    ]
    return Scores(
        squares, jnp.sum(gains * variances[1::2, None, None], (-2, -1)), jnp.stack(moments, -1)
    )
