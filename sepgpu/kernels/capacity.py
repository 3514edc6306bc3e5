"""How likely random labels are to be separable, on rows in general position.

The lines A·β > 0 have a solution when the space of scores that the rows span meets the cone of
scores that are right. Project random scores onto that cone: they meet about when the constraints
that bind are fewer than the space has dimensions (Amelunxen, Lotz, McCoy and Tropp, "Living on the
edge"). That count is nearly normal. For two equal classes it is binomial, which is Cover's theorem.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import erfc, exp, log, pi, sqrt

import numpy as np

DRAWS = 200_000  # of single scores, for a softmax
BIAS_WORTH = 0.7  # in dimensions: a fitted bias helps less than a column does
NEGLIGIBLE = 5e-4
BIASES = (0, 0.2, 0.3, 0.45, 0.6, 0.8)  # tried for each class, times the logarithm of its size


def _tail(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def _density(z: float) -> float:
    return exp(-z * z / 2) / sqrt(2 * pi)


@lru_cache(1 << 17)
def two_sided(positives: int, negatives: int, rank: int) -> float:
    """The chance for sides of these sizes, where the rows (x, 1) have this rank."""
    if rank >= positives + negatives or not (positives and negatives):
        return 1.0
    if rank < 2:
        return 0.0
    few, many = sorted((positives, negatives))
    bias = _balancing_bias(round(log(many / few), 2))
    binding = many * _tail(bias) + few * _tail(-bias)
    # The bias is fitted too, so a row moves the count through it as well as by its own binding.
    through_bias, variance = _density(bias) * (few - many) / binding, 0.0
    for count, b, sign in ((many, bias, 1), (few, -bias, -1)):
        share, mean = _tail(b), _density(b) - b * _tail(b)
        square = share - b * mean
        variance += count * (share * (1 - share) + through_bias**2 * (square - mean**2))
        variance += count * 2 * sign * through_bias * mean * (1 - share)
    return _below(rank - 1 + BIAS_WORTH, binding, variance)


@lru_cache(1 << 12)
def _balancing_bias(log_ratio: float) -> float:
    """The b at which the larger side's normal scores pass b by as much as the smaller's pass -b."""
    bias, ratio = 0.0, exp(log_ratio)
    for _ in range(40):
        excess = _density(bias) - bias * _tail(bias)
        bias += ((ratio - 1) * excess - bias) / (ratio * _tail(bias) + _tail(-bias))
    return bias


def _below(limit: float, mean: float, variance: float) -> float:
    return _tail((mean - limit) / sqrt(max(variance, 1e-9)))


def softmax(sizes: Sequence[int], rank: int) -> float:
    """The chance for one layer over classes of these sizes, where the rows have this rank.

    It must separate the largest few classes on their own too, which may be the harder part.
    """
    sizes = sorted(sizes, reverse=True)
    chance, count = two_sided(sizes[0], sizes[1], rank), len(sizes)
    while count > 2 and chance >= NEGLIGIBLE:
        rows, room = sum(sizes[:count]), (count - 1) * (rank - 1 + BIAS_WORTH)
        # On average about ln(count) of a row's lines bind, so far fewer rows are plainly fine.
        if rows > rank and 3 * log(count) * rows > room:
            chance = min(chance, _below(room, *_binding(tuple(sizes[:count]))))
        count = count * 3 // 4
    return chance


@lru_cache(64)
def _binding(sizes: tuple[int, ...]) -> tuple[float, float]:
    """The mean and the variance of the count of binding lines, by simulation."""
    classes = len(sizes)
    each = -(-DRAWS // classes**2)
    winners = np.repeat(np.arange(classes), each)
    rows = np.repeat(sizes, each) / each  # that each draw stands for
    noise = np.random.default_rng(0).standard_normal((len(winners), classes))
    outcomes = []
    for strength in BIASES if len(set(sizes)) > 1 else (0,):
        distances, counts = _projected(noise + strength * np.log(sizes), winners)
        by_class = counts.reshape(classes, each)
        spread = by_class.var(axis=1) @ sizes if each > 8 else counts.var() * sum(sizes)
        outcomes.append((float(distances @ rows), float(spread)))
        if outcomes[-1] > min(outcomes):
            break
    return min(outcomes)  # the mean squared distance is the mean count, and varies less with biases


def _projected(scores: np.ndarray, winners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Level each row's winner with the rivals above it: the squared distances, and those counts."""
    places = np.arange(len(scores)), winners
    own = scores[places]
    scores[places] = -np.inf
    rivals = -np.sort(-scores, axis=1)[:, :-1]
    levels = (own[:, None] + np.cumsum(rivals, axis=1)) / np.arange(2, scores.shape[1] + 1)
    level = np.maximum(levels.max(axis=1), own)
    above = np.maximum(rivals - level[:, None], 0)
    return np.square(above).sum(axis=1) + np.square(level - own), np.count_nonzero(above, axis=1)
