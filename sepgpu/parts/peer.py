"""The parts analysis as one would write it with scikit-learn: the benchmark's peer.

`python -m sepgpu.parts.peer DATA.npz RESAMPLES` runs it as a whole process.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

Floats = NDArray[np.float64]


def analyse(
    images: NDArray[Any],
    classes: Mapping[str, NDArray[np.intp]],
    masks: Sequence[NDArray[np.bool_]],
    k: int = 5,
    resamples: int = 0,
    tight: bool = False,
) -> list[dict[str, Any]]:
    """One result for each mask and class, at the defaults or, as a reference, `tight`."""
    results = {}
    for label, rows in classes.items():
        own = images[rows] / 255
        for i, mask in enumerate(masks):
            parts = own.compress(mask.ravel(), axis=1), own.compress(~mask.ravel(), axis=1)
            results[i, label] = one(*parts, k, resamples, tight)
    return [results[i, label] for i in range(len(masks)) for label in classes]


def one(first: Floats, second: Floats, k: int, resamples: int, tight: bool) -> dict[str, Any]:
    def pca() -> Any:
        return PCA(k, svd_solver="full" if tight else "auto")

    def cca(pairs: int, a: Floats, b: Floats) -> tuple[Any, list[float]]:
        model = CCA(pairs, tol=1e-14, max_iter=100_000) if tight else CCA(pairs)
        u, v = model.fit(a, b).transform(a, b)
        return model, [float(np.corrcoef(u[:, j], v[:, j])[0, 1]) for j in range(pairs)]

    fits = pca(), pca()
    a, b = fits[0].fit_transform(first), fits[1].fit_transform(second)
    model, correlations = cca(k, a, b)
    n, given, wanted = len(first), pca(), pca()
    end = n - n // 10
    link = LinearRegression().fit(
        given.fit_transform(first[:end]), wanted.fit_transform(second[:end])
    )
    guess = wanted.inverse_transform(link.predict(given.transform(first[end:])))
    result = {
        "explained": [fit.explained_variance_ratio_.sum() for fit in fits],
        "correlations": correlations,
        "abs_weights": np.abs([model.x_weights_[:, 0], model.y_weights_[:, 0]]),
        "r2": 1 - np.sum((second[end:] - guess) ** 2) / np.sum((second[end:] - wanted.mean_) ** 2),
    }
    if resamples:
        # Only the first pair is fitted, and a shuffle reuses the PCA: no more than sepgpu does.
        random, resampled, shuffled = np.random.default_rng(0), [], []
        for _ in range(resamples):
            rows = random.integers(n, size=n)
            resampled += cca(
                1, pca().fit_transform(first[rows]), pca().fit_transform(second[rows])
            )[1]
            shuffled += cca(1, a, random.permutation(b))[1]
        result["interval"] = np.quantile(resampled, [0.025, 0.975])
        result["p_value"] = (1 + np.sum(np.array(shuffled) >= correlations[0])) / (1 + resamples)
    return result


def main(path: str, resamples: str) -> None:
    with np.load(path) as file:
        images, labels = file["X"], file["y"]
    down, across = np.indices(images.shape[1:])[:2]
    masks = down < images.shape[1] // 2, across < images.shape[2] // 2
    classes = {str(label): np.flatnonzero(labels == label) for label in np.unique(labels)}
    for result in analyse(images.reshape(len(images), -1), classes, masks, 5, int(resamples)):
        print(result["correlations"][0], result["r2"], result.get("interval"))


if __name__ == "__main__":
    main(*sys.argv[1:])
