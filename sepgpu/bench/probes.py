"""`LinearProbe` and `--suspects` beside their peers: `python -m sepgpu.bench.probes FILE...`.

Each file is a source of `sepgpu probe`. cleanlab takes part if it is installed. Every peer is run
on the features as they are and on standardised ones, and is credited with its better result and
its shorter time. Its folds get a process for each core, with one BLAS thread each: more threads
slow scikit-learn's L-BFGS down several times over.
"""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_predict, cross_val_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from sepgpu import api
from sepgpu.data.options import ReadingOptions
from sepgpu.kernels.device import cores
from sepgpu.probes.estimator import LinearProbe
from sepgpu.probes.sources import listed

FLIPPED = 0.01
SEEDS = (101, 102, 103)  # of the flips, whose counts are added up


class Measured(NamedTuple):
    """How well a method did, where more is better, and how long it took."""

    merit: float
    seconds: float


def _timed(method: Callable[[Any], float], versions: Sequence[Any]) -> Measured:
    merits, times = [], []
    for X in versions:
        start = perf_counter()
        merits.append(method(X))
        times.append(perf_counter() - start)
    return Measured(max(merits), min(times))


def _peer(method: Callable[[Any], float], X: Any) -> Measured:
    with threadpool_limits(1):
        return _timed(method, [X, StandardScaler().fit_transform(X)])


def accuracies(X: Any, y: Any) -> dict[str, Measured]:
    """Each classifier's accuracy, in percent, on three held-out fifths of the rows."""
    splits = StratifiedShuffleSplit(len(SEEDS), test_size=0.2, random_state=SEEDS[0])

    def accuracy(classifier: Any, X: Any) -> float:
        return 100 * cross_val_score(classifier, X, y, cv=splits).mean()

    return {
        "LinearProbe": _timed(partial(accuracy, LinearProbe()), [X]),
        "LogisticRegressionCV": _peer(partial(accuracy, LogisticRegressionCV(n_jobs=cores())), X),
    }


def flips_found(X: Any, y: Any) -> dict[str, Measured]:
    """How many flipped labels each method puts first, when it may name as many as were flipped."""
    count, classes = round(FLIPPED * len(y)), y.max() + 1
    cases = []
    for seed in SEEDS:
        rng, labels = np.random.default_rng(seed), y.copy()
        flipped = rng.choice(len(y), count, replace=False)
        labels[flipped] = (y[flipped] + rng.integers(1, classes, count)) % classes
        cases.append((labels, flipped))

    def found(rank: Callable[[Any, Any], Any], X: Any) -> float:
        return sum(np.isin(rank(X, labels)[:count], flipped).sum() for labels, flipped in cases)

    def ours(X: Any, labels: Any) -> list[int]:
        return [suspect.row for suspect in api.find_suspects(X, labels, count)]

    peers = {"logistic": _by_logistic} | (
        {"cleanlab": _by_cleanlab} if find_spec("cleanlab") else {}
    )
    measured = {"suspects": _timed(partial(found, ours), [X])}
    return measured | {name: _peer(partial(found, peer), X) for name, peer in peers.items()}


def _beliefs(X: Any, labels: Any) -> Any:
    return cross_val_predict(
        LogisticRegression(), X, labels, method="predict_proba", n_jobs=cores()
    )


def _by_logistic(X: Any, labels: Any) -> Any:
    return np.argsort(_beliefs(X, labels)[np.arange(len(labels)), labels])


def _by_cleanlab(X: Any, labels: Any) -> Any:
    from cleanlab.filter import find_label_issues

    beliefs = _beliefs(X, labels)
    return find_label_issues(labels, beliefs, return_indices_ranked_by="self_confidence", n_jobs=1)


def lines(sources: Sequence[str]) -> Iterator[str]:
    """Two lines for each set of features."""
    for features in listed(sources, (), ReadingOptions()):
        data = features.read()
        X = data.matrix.dense().astype(np.float32)
        for measure in (accuracies, flips_found):
            results = measure(X, data.codes).items()
            figures = (
                f"{name} {merit:.4g} in {seconds:.2f} s" for name, (merit, seconds) in results
            )
            yield f"{features.name}: {'; '.join(figures)}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers stop at their default number of steps, and say so
    for line in lines(sys.argv[1:]):
        print(line, flush=True)
