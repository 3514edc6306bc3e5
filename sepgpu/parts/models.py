"""Models that complete an image: encode the given part, map scores to scores, decode pixels.

They hold NumPy arrays only, so they pickle, and they learn from the training rows alone.
"""

from __future__ import annotations

import importlib.util
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.errors import InputError
from sepgpu.parts import packing
from sepgpu.parts.fitting import Fitted
from sepgpu.parts.kernels import kernel_pca
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.canonical import canonical_pairs
from sepgpu.parts.kernels.eigen import block_size
from sepgpu.parts.kernels.scope import program
from sepgpu.parts.schema import MethodScore

METHODS = ("linear", "kernel-pca", "umap", "mlp")
LANDMARKS = 512
NEIGHBOURS = 15
CHUNK_ROWS = 128
VALIDATE_ONE_IN, VALIDATION_ROWS = 7, 1024
FEWEST_TO_CORRELATE = 3

Floats = NDArray[np.float64]
Map = Callable[[Floats], Floats]

_canonical_pairs = program()(canonical_pairs)


@dataclass(frozen=True, eq=False)
class Model:
    """The maps work on (x - `centre`) * `scale`, on each part's varying `columns`.

    Encoders give uncorrelated scores of unit variance. `weights`, (2, k pairs, k), turn those
    into canonical variates.
    """

    first: NDArray[np.bool_]
    centre: Floats
    scale: float
    mean: Floats
    columns: tuple[Index, ...]
    encoders: tuple[Map, ...]
    link: Map
    decoder: Map
    correlations: Floats
    weights: Floats

    def variates(self, images: NDArray[Any]) -> Floats:
        """Both parts' canonical variates, (2, n, k)."""
        return np.stack([self._scores(images, side) @ self.weights[side].T for side in (0, 1)])

    def complete(self, images: NDArray[Any]) -> Floats:
        """The images, (n, d), with the second part predicted from the first."""
        whole, own = np.where(self.first, images, self.centre), self.columns[1]
        whole[:, own] += self.decoder(self.link(self._scores(images, 0))) / self.scale
        return whole

    def r2(self, images: NDArray[Any]) -> float:
        """1 - squared error / squared error of the training mean, over the second part."""
        error, baseline = (
            np.sum(((images - guess)[:, ~self.first] * self.scale) ** 2)
            for guess in (self.complete(images), self.mean)
        )
        if not baseline:
            raise InputError("the predicted parts all equal the training mean: R² is undefined")
        return float(1 - error / baseline)

    def _scores(self, images: NDArray[Any], side: int) -> Floats:
        own = self.columns[side]
        return self.encoders[side]((images[:, own] - self.centre[own]) * self.scale)


def available() -> tuple[str, ...]:
    return tuple(name for name in METHODS if name != "umap" or importlib.util.find_spec("umap"))


def require(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
    if method not in available():
        raise InputError("the method umap needs umap-learn: pip install umap-learn")


def build(method: str, fitted: Fitted, rows: int, seed: int) -> Model:
    """Fit `method` to the training rows, padded to `rows` so that classes share their programs."""
    model = linear(fitted)
    if method == "linear":
        return model
    group, k, random = fitted.group, fitted.k, np.random.default_rng(seed)
    pixels = np.empty((group.trained, len(group.live)))
    group.fill(pixels, slice(group.trained))
    parts = [pixels.take(own, axis=1) for own in group.columns(fitted.cut)]
    if method == "mlp":
        given, wanted = (encode(part) for encode, part in zip(model.encoders, parts, strict=True))
        cross, variances = fitted.training.cross[:k, :k], fitted.training.variances[1, :k]
        return replace(model, link=_network(given, wanted, cross, variances, rows, random))

    width = int(max(model.first.sum(), (~model.first).sum()))  # the same for every class
    encoders, scores = zip(
        *(
            _umap(part, k, seed) if method == "umap" else _kernel_pca(part, k, rows, width, random)
            for part in parts
        ),
        strict=True,
    )
    cross = scores[0].T @ scores[1] / group.trained
    correlations, weights = jax.device_get(_canonical_pairs(cross))
    return replace(
        model,
        encoders=encoders,
        link=partial(_affine, 0.0, cross, 0.0),
        # Neither embedding has an inverse, so decode by least squares, which is what PCA's is.
        decoder=partial(_affine, 0.0, scores[1].T @ parts[1] / group.trained, parts[1].mean(0)),
        correlations=correlations,
        weights=weights,
    )


def linear(fitted: Fitted) -> Model:
    """PCA and least squares, as already fitted to the training rows."""
    group, k, fit = fitted.group, fitted.k, fitted.training
    sides, spreads = group.columns(fitted.cut), np.sqrt(fit.variances[:, :k, None])
    centre = group.matrix.dense(group.rows[:1])[0].astype(float)
    centre[group.live] = group.centre
    return Model(
        first=fitted.cut.first.ravel(),
        centre=centre,
        scale=group.scale,
        mean=centre + fitted.in_pixels(fit.mean) / group.scale,
        columns=tuple(group.live[own] for own in sides),
        encoders=tuple(
            partial(_affine, fit.mean[own], (fit.components[:, own] / spread).T, 0.0)
            for own, spread in zip(sides, spreads, strict=True)
        ),
        link=partial(_affine, 0.0, fit.cross[:k, :k], 0.0),
        decoder=partial(_affine, 0.0, fit.components[:, sides[1]] * spreads[1], fit.mean[sides[1]]),
        correlations=fit.correlations[-1, :k],
        weights=fit.weights[-1, :, :k, :k],
    )


def score(model: Model, fitted: Fitted) -> MethodScore:
    """Pixel R² and the first canonical correlation, on the held-out rows."""
    group = fitted.group
    images = group.matrix.dense(group.rows[group.trained :])
    variates = model.variates(images)[..., 0]
    variates -= variates.mean(1, keepdims=True)
    moments = (variates @ variates.T)[None, [0, 1, 0], [0, 1, 1]]
    return MethodScore(model.r2(images), correlations(moments, len(images))[0])


def correlations(moments: Floats, rows: int) -> list[float | None]:
    """From (m, 3) centred sums of squares and products; `None` where one means nothing."""
    return [
        max(-1.0, min(1.0, ab / (aa * bb) ** 0.5))
        if rows >= FEWEST_TO_CORRELATE and min(aa, bb) > tol.CONSTANT_VARIATE * rows
        else None
        for aa, bb, ab in moments.tolist()
    ]


def _affine(mean: Any, slopes: Floats, offset: Any, rows: Floats) -> Floats:
    return (rows - mean) @ slopes + offset


def _chunked(function: Any, parameters: Any, inputs: int, rows: Floats) -> Floats:
    """Apply a compiled function to equal chunks of rows, padded to `inputs` columns."""
    parameters = jax.device_put(parameters)
    chunks = _pad(rows, -(-len(rows) // CHUNK_ROWS) * CHUNK_ROWS, inputs)
    results = [function(parameters, chunk) for chunk in chunks.reshape(-1, CHUNK_ROWS, inputs)]
    return np.concatenate(jax.device_get(results), dtype=float)[: len(rows)]


def _pad(array: Floats, rows: int, columns: int) -> Floats:
    return np.pad(array, ((0, rows - len(array)), (0, columns - array.shape[1])))


def _kernel_pca(
    part: Floats, k: int, rows: int, width: int, random: np.random.Generator
) -> tuple[Map, Floats]:
    chosen = np.resize(random.permutation(len(part)), min(rows, LANDMARKS))  # repeats do no harm
    start = packing.starting_vectors(min(block_size(k), len(chosen)), len(chosen), float)
    weights = (np.arange(rows) < len(part)) / len(part)
    found = kernel_pca.fit(_pad(part, rows, width), weights, chosen, start, k)
    encode = partial(_chunked, kernel_pca.evaluate, jax.device_get(found), width)
    return encode, encode(part)


def _umap(part: Floats, k: int, seed: int) -> tuple[Map, Floats]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ImportWarning)  # about its optional TensorFlow variant
        from umap import UMAP

    neighbours = min(NEIGHBOURS, len(part) - 1)
    reducer = UMAP(neighbours, k, init="pca", random_state=seed, n_jobs=1)
    if "compatibility_layout" in reducer.get_params():  # releases that have two layouts ask which
        reducer.set_params(compatibility_layout=True)
    # UMAP magnifies rounding, so its input must not depend on the units that the class was given.
    unit = partial(np.multiply, 1 / np.abs(part).max())
    embedding = reducer.fit_transform(unit(part)).astype(float)
    mean = embedding.mean(0)
    _, sizes, axes = np.linalg.svd((embedding - mean) / len(part) ** 0.5, full_matrices=False)
    whiten = partial(_affine, mean, axes.T / sizes, 0.0)
    return partial(_chain, (unit, reducer.transform, whiten)), whiten(embedding)


def _chain(maps: tuple[Map, ...], rows: Floats) -> Floats:
    for step in maps:
        rows = step(rows)
    return rows


def _network(
    given: Floats, wanted: Floats, cross: Floats, variances: Floats, rows: int, random: Any
) -> Map:
    """The linear map, plus a network that learns what it misses."""
    from sepgpu.parts.kernels import network

    order, k = random.permutation(len(given)), len(cross)
    checks, learn = np.split(order, [np.clip(len(order) // VALIDATE_ONE_IN, 1, VALIDATION_ROWS)])
    layers = network.train(
        network.initial(k, random),
        *(_pad(array, rows, k).astype(np.float32) for array in (given, wanted - given @ cross)),
        (variances / variances.sum()).astype(np.float32),  # so that the loss is the pixels' error
        random.choice(learn, (network.ROUNDS, network.STEPS, network.BATCH)),
        np.resize(checks, VALIDATION_ROWS),
    )
    return partial(_corrected, cross, jax.device_get(layers))


def _corrected(cross: Floats, layers: Any, rows: Floats) -> Floats:
    from sepgpu.parts.kernels import network

    return rows @ cross + _chunked(network.evaluate, layers, len(cross), rows)
