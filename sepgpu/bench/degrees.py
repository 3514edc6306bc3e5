"""`python -m sepgpu.bench.degrees`: rows to remove and the softmax, beside scikit-learn."""

import warnings
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from sepgpu import api
from sepgpu.data.dataset import Dataset
from sepgpu.engine import referee
from sepgpu.engine.runtime import pools
from sepgpu.kernels.device import cores

Outcome = TypeVar("Outcome")
ITERATIONS = 1000
FIT_ITERATIONS = (50, 75, 100, 150, 200, 300, 500, 1000)


def _timed(action: Callable[[], Outcome]) -> tuple[Outcome, float]:
    start = perf_counter()
    return action(), perf_counter() - start


def _misclassified(X: Any, y: Any, iterations: int = ITERATIONS) -> int:
    """By unpenalised logistic regression, on pixels in float32 without the blank ones."""
    pixels = X[:, X.any(axis=0)].astype(np.float32) / 255
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=1e30, max_iter=iterations, tol=1e-7).fit(pixels, y)
    return int(np.count_nonzero(model.predict(pixels) != y))


def removal_on_iris() -> None:
    """Each class against the rest."""
    X, y = load_iris(return_X_y=True)
    for result in api.check_all(X, y, one_vs_rest=True, removal=True):
        if found := result.removal:
            print(f"iris, {result.title}: {found['upper']} rows, at least {found['lower']}")


def removal_on_pairs(train: Dataset) -> None:
    """Our time includes deciding all 45 pairs. The peer has a process for each core."""
    results, seconds = _timed(lambda: api.check_all(train.X, train.codes, removal=True))
    removals = [(result, result.removal) for result in results if result.removal]
    rows = [np.isin(train.codes, result.finding.problem.members) for result, _ in removals]
    images, labels = [train.X[own] for own in rows], [train.codes[own] for own in rows]
    with pools.processes(cores()) as pool:
        list(pool.map(partial(_misclassified, iterations=1), images, labels))  # for its imports
        theirs, their_seconds = _timed(lambda: list(pool.map(_misclassified, images, labels)))
    for (result, found), wrong in zip(removals, theirs, strict=True):
        print(f"{result.title}: {found['upper']} rows, at least {found['lower']}; peer {wrong}")
    ours = sum(found["upper"] for _, found in removals)
    print(f"in all: {ours} rows in {seconds:.1f} s; peer {sum(theirs)} in {their_seconds:.1f} s")


def softmax(mnist: Dataset) -> None:
    """The peer's time is that of its shortest run that fits the test set, on one core or all."""
    for split in ("test", "train"):
        data = mnist.split(split)
        result, seconds = _timed(partial(api.check, data.X, data.codes, softmax=True))
        print(f"softmax, {split}: {result.verdict.words}, proved in {seconds:.2f} s")
    test = mnist.split("test")
    for threads in sorted({1, cores()}):
        for iterations in FIT_ITERATIONS:
            with threadpool_limits(threads):
                wrong, seconds = _timed(partial(_misclassified, test.X, test.codes, iterations))
            if not wrong:
                break
        took = f"{iterations} iterations, in {seconds:.2f} s"
        print(f"peer, test, BLAS threads {threads}: {wrong} wrong after {took}")


def main() -> None:
    """Print each figure. Imports and loading are not timed."""
    referee.load()
    mnist = api.load("mnist")
    removal_on_iris()
    softmax(mnist)
    removal_on_pairs(mnist.split("train"))


if __name__ == "__main__":
    main()
