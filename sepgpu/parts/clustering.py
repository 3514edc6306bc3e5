"""Sort one class's images into styles, by k-means on their leading principal components."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sepgpu.data.matrix import Index, chunks
from sepgpu.parts.packing import Group

COMPONENTS = 20  # of whole images; they hold most of a digit's variance
STARTS = 10  # of k-means, which keeps the best
MOST_SAMPLED, MOST_VALUES = 2000, 1 << 26  # images and pixels that PCA and the silhouette see


class Clustering(NamedTuple):
    """Each image's style, from 0 for the commonest, and how `typical` of that style it is.

    That is the cosine between the ways in which it and its style depart from the class's mean.
    `silhouette` is near 1 for styles that stand apart, near 0 for slices of one continuum, and
    None where the images make only one style.
    """

    styles: Index
    typical: NDArray[np.float64]
    silhouette: float | None


def cluster(group: Group, count: int, seed: int) -> Clustering:
    """At most `count` styles: fewer only where there are fewer distinct images."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import normalize

    random = np.random.default_rng(seed)
    most = int(np.clip(MOST_VALUES // len(group.live), 10 * COMPONENTS, MOST_SAMPLED))
    sample = np.sort(random.permutation(len(group.rows))[:most])
    state = int(random.integers(2**32))
    means = KMeans(min(count, len(group.rows)), n_init=STARTS, random_state=state)
    # Threads would only slow problems this small. The warning is of duplicate images.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        scores = _scores(group, sample, state)
        labels = means.fit_predict(scores)
    centres = means.cluster_centers_[labels]
    typical = np.sum(normalize(scores) * normalize(centres), axis=1)
    commonest_first = np.argsort(-np.bincount(labels), kind="stable")
    silhouette = None
    if 1 < len(np.unique(labels[sample])) < len(sample):
        silhouette = float(silhouette_score(scores[sample], labels[sample]))
    return Clustering(np.argsort(commonest_first)[labels], typical, silhouette)


def _scores(group: Group, sample: Index, state: int) -> NDArray[np.float64]:
    """Every image's centred scores, (n, components), on the principal components of a sample."""
    from sklearn.utils.extmath import randomized_svd

    def pixels(rows: Index | slice) -> NDArray[np.float64]:
        block = np.empty((len(group.rows[rows]), len(group.live)))
        group.fill(block, rows)
        return block

    centred = pixels(sample)
    centred -= centred.mean(0)
    components = randomized_svd(centred, min(COMPONENTS, *centred.shape), random_state=state)[2]
    parts = chunks(len(group.rows), len(group.live))
    scores = np.concatenate([pixels(part) @ components.T for part in parts])
    return scores - scores.mean(0)
