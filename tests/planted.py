"""Tables whose answers are known by construction, and a checker that is not sepgpu's."""

import json
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

import sepgpu

_manual = {}
_page = (Path(__file__).parents[1] / "docs" / "proofs.md").read_text(encoding="utf-8")
exec(re.search(r"```python\n(.*?)```", _page, re.DOTALL)[1], _manual)
number, proves = _manual["number"], _manual["proves"]


def exact_rows(X):
    def column(values):
        short = X.dtype == np.float64 and all(float(f"{v:.15g}") == v for v in values)
        return [Fraction(repr(v) if short else v) for v in values]

    return list(zip(*(column(values) for values in X.T.tolist()), strict=True))


def assert_proved(X, y, result, verdict):
    """The verdict is as planted, and both checkers accept its certificate."""
    assert result.verdict == verdict
    certificate = json.loads(json.dumps(result.certificate))
    assert sepgpu.verify(X, y, certificate)
    assert proves(exact_rows(X), [str(label) for label in y], certificate)


def separable(rng, n, d, gap=0.1):
    """Floats with a slanted gap, which 2(d + 1) rows touch."""
    w = rng.normal(size=d)
    w /= np.linalg.norm(w)
    X, y = rng.normal(size=(n, d)), np.arange(n) % 2
    heights = gap + np.abs(rng.normal(size=n)) * (np.arange(n) >= 4 * (d + 1))
    return X + np.outer((2 * y - 1) * heights - X @ w, w), y


def overlapping(rng, n, d):
    """Integers in which one row is the mean of three rows of the other class."""
    X, y = 3 * rng.integers(-50, 50, (n, d)), np.arange(n) % 2
    X[y == 1, 0] += 600
    X[1] = X[[0, 2, 4]].sum(axis=0) // 3
    return X, y


def quasi(rng, n, d, separated):
    """Integers in which a slanted plane separates the first rows and holds the rest, in twins."""
    X, y = rng.integers(-9, 10, (n, d)), np.arange(n) % 2
    X[separated:, 0] = 0
    X[:separated, 0] = (2 * y[:separated] - 1) * rng.integers(1, 5, separated)
    X, y = np.vstack([X, X[separated:]]), np.append(y, 1 - y[separated:])
    mixing = np.eye(d, dtype=int) + np.triu(rng.integers(-2, 3, (d, d)), 1)
    return X @ mixing @ mixing.T + 7, y


def blobs(rng, classes, each, d, spread):
    y = np.repeat(np.arange(classes), each)
    return rng.normal(size=(classes, d))[y] + spread * rng.normal(size=(len(y), d)), y


def softmax_lines(X, y):
    """The dense lines of a softmax, with a plane for every class, and the row behind each."""
    classes, codes = np.unique(y, return_inverse=True)
    scores, ones = np.eye(len(classes)), np.c_[X, np.ones(len(X))]
    pairs = [(i, k) for i in range(len(X)) for k in range(len(classes)) if k != codes[i]]
    lines = [np.kron(scores[codes[i]] - scores[k], ones[i]) for i, k in pairs]
    return np.array(lines), np.array([i for i, _ in pairs])


def softmax_fits(X, y):
    lines, _ = softmax_lines(X, y)
    found = linprog(np.zeros(lines.shape[1]), -lines, -np.ones(len(lines)), bounds=(None, None))
    return found.status == 0


def strict_lines(lines):
    """Which small integer lines can be positive while none is negative, by one LP."""
    count, width = lines.shape
    bounds = [(None, None)] * width + [(0, 1)] * count
    costs = [0] * width + [-1] * count
    most = linprog(costs, np.c_[-lines, np.eye(count)], np.zeros(count), bounds=bounds)
    return most.x[width:] > 0.5
