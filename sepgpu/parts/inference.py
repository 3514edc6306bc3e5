"""A bootstrap interval and a permutation test for the first canonical correlation."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.parts import packing
from sepgpu.parts.fitting import Fitted
from sepgpu.parts.kernels import resample
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.eigen import block_size

LEVEL = 0.95
FEWEST_RESAMPLES = 2


class Inference(NamedTuple):
    """`null_95` is the correlation that 95% of shuffles stay below."""

    interval: tuple[float, float]
    p_value: float
    null_95: float


def infer(
    fitted: Fitted, padding: packing.Padding, count: int, seed: int, platform: str
) -> Inference:
    """From `count` bootstrap samples and `count` permutations."""
    observed = float(fitted.whole.correlations[-1, 0])
    resampled, shuffled = replicates(fitted, padding, count, seed, platform)
    reaching = int(np.sum(shuffled >= observed - tol.SAME_CORRELATION))
    return Inference(
        interval=interval(observed, resampled, shuffled),
        p_value=(1 + reaching) / (1 + count),
        null_95=float(np.quantile(shuffled, LEVEL)),
    )


def interval(
    observed: float, resampled: NDArray[Any], shuffled: NDArray[Any]
) -> tuple[float, float]:
    """A normal interval on Fisher's z scale, widened by the bootstrap's estimate of the bias.

    CCA maximises, so it overestimates, and the resamples overestimate again: their percentiles
    lie too high. Near 0 no bootstrap sees all the bias, so the interval starts at 0 wherever the
    shuffles reach the observed value in more than 2.5% of cases.
    """
    z, *others = np.arctanh(np.minimum([observed, *resampled], tol.NEARLY_PERFECT))
    bias = np.mean(others) - z
    reach = NormalDist().inv_cdf((1 + LEVEL) / 2) * np.std(others, ddof=1)
    low, high = np.tanh([z - max(bias, 0) - reach, z - min(bias, 0) + reach])
    chance = observed <= np.quantile(shuffled, (1 + LEVEL) / 2)
    return 0.0 if chance else float(np.clip(low, 0, observed)), max(float(high), observed)


def draws(rows: int, count: int, seed: int) -> Iterator[tuple[Index, Index]]:
    """Yield `count` pairs: rows drawn with replacement, and a permutation of the rows."""
    random = np.random.default_rng([seed, rows])
    for _ in range(count):
        yield random.integers(rows, size=rows), random.permutation(rows)


def replicates(
    fitted: Fitted, padding: packing.Padding, count: int, seed: int, platform: str
) -> NDArray[np.float64]:
    """The first canonical correlation on each bootstrap sample and each shuffle, (2, count)."""
    group, k, variances = fitted.group, fitted.k, fitted.whole.variances
    delicate = variances[:, k - 1] < np.maximum(tol.STEEP * variances[:, 0], tol.FAINT)
    dtype = np.float64 if delicate.any() else np.float32
    n, rows, block = len(group.rows), padding.train + padding.test, block_size(k - 1)
    pixels = np.zeros((n, len(group.live)), dtype)
    group.fill(pixels)
    parts = packing.zeros((2, rows, padding.part), dtype)
    for part, own in zip(parts, group.columns(fitted.cut), strict=True):
        part[:n, : len(own)] = pixels.take(own, axis=1)
    start = packing.starting_vectors(block, min(rows, padding.part), dtype)
    sample = resample.prepare(parts, ((np.arange(rows) < n) / n).astype(dtype), start, k)

    size = packing.even_share(count, max(8, packing.BATCH_BYTES[platform] // (32 * block * rows)))
    drawn, results = draws(n, count + size, seed), []
    for _ in range(0, count, size):
        weights, orders = np.zeros((size, rows), dtype), np.full((size, rows), -1, np.int32)
        for i in range(size):
            chosen, orders[i, :n] = next(drawn)
            weights[i] = np.bincount(chosen, minlength=rows) / n
        results.append(jax.device_get(resample.replicate(sample, weights, orders)))
    return np.concatenate(results, axis=1, dtype=float)[:, :count]
