"""Ordinary data sets of awkward shapes: categorical, sparse or wide, with overlapping classes."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray


def _coin(rng: Generator, log_odds: NDArray[Any]) -> NDArray[Any]:
    return (rng.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))).astype(int)


def _named(prefix: str, codes: NDArray[Any]) -> NDArray[Any]:
    return np.char.add(prefix, codes.astype(str))


def _table(columns: dict[str, Any]) -> Any:
    from pandas import DataFrame

    return DataFrame(columns)


def survey(rng: Generator, scale: float) -> tuple[Any, Any]:
    """50,000 rows: 22 numeric columns, and 8 categorical ones with rare levels."""
    n = int(50_000 * scale)
    table: dict[str, Any] = {f"x{j}": rng.normal(50, 15, n).round(2) for j in range(12)}
    table |= {f"count{j}": rng.poisson(3, n) for j in range(6)}
    table |= {f"money{j}": rng.lognormal(8, 1.5, n).round(2) for j in range(4)}
    log_odds = (table["x0"] - 50) / 15 + 0.3 * (table["count0"] - 3) - 1.5
    for j, levels in enumerate([2, 3, 5, 8, 12, 20, 50, 100]):
        shares = 1 / np.arange(1, levels + 1) ** 2
        codes = rng.choice(levels, n, p=shares / shares.sum())
        table[f"group{j}"] = _named("L", codes)
        log_odds += rng.normal(0, 0.5, levels)[codes]
    return _table(table), _coin(rng, log_odds)


def ratings(rng: Generator, scale: float) -> tuple[Any, Any]:
    """30,000 rows: 2,000 users, 1,000 items and two numeric columns."""
    n, users = int(30_000 * scale), int(2_000 * scale)
    user, item = rng.integers(0, users, n), rng.integers(0, users // 2, n)
    y = _coin(rng, rng.normal(size=users)[user] + rng.normal(size=users)[item])
    numeric = {"age": rng.integers(18, 80, n), "price": rng.lognormal(3, 1, n).round(2)}
    return _table({"user": _named("u", user), "item": _named("i", item), **numeric}), y


def panel(rng: Generator, scale: float) -> tuple[Any, Any]:
    """3,000 persons in 5 years."""
    persons = int(3_000 * scale)
    person, year = np.divmod(np.arange(5 * persons), 5)
    x, z = rng.normal(size=(2, 5 * persons)).round(3)
    y = _coin(rng, rng.normal(size=persons)[person] + 0.5 * x)
    return _table({"person": _named("p", person), "year": _named("t", year), "x": x, "z": z}), y


def trade(rng: Generator, scale: float) -> tuple[Any, Any]:
    """Counts between 100 countries in 10 years, with three-way effects.

    As a Poisson model requires, each row with a count above 0 is there under both labels.
    """
    countries, years = int(100 * scale**0.5), 10
    i, j, t = np.indices((countries, countries, years)).reshape(3, -1)
    pair, size = i * countries + j, rng.normal(-1, 1.5, countries)
    treaty = (t >= rng.integers(0, 4 * years, countries**2)[pair]).astype(int)
    log_means = size[i] + size[j] + rng.normal(size=countries**2)[pair] + 0.3 * treaty
    counts = rng.poisson(np.exp(log_means))
    effects = {"exporter": i * years + t, "importer": j * years + t, "pair": pair}
    table = {name: _named(name[0], codes) for name, codes in effects.items()} | {"treaty": treaty}
    every, traded = np.flatnonzero(i != j), np.flatnonzero((i != j) & (counts > 0))
    rows = np.append(every, traded)
    labels = np.repeat([0, 1], [len(every), len(traded)])
    return _table({name: column[rows] for name, column in table.items()}), labels


def text(rng: Generator, scale: float) -> tuple[Any, Any]:
    """20,000 sparse documents of 12 words from 5,000, with noisy labels."""
    from scipy.sparse import csr_matrix, diags
    from sklearn.preprocessing import normalize

    n, words = int(20_000 * scale), int(5_000 * scale)
    shares = 1 / np.arange(1, words + 1)
    chosen = rng.choice(words, 12 * n, p=shares / shares.sum())
    X = csr_matrix((np.ones(12 * n), (np.arange(12 * n) // 12, chosen)), shape=(n, words))
    X = normalize(X @ diags(np.log(np.arange(2, words + 2))))
    return X, _coin(rng, 3 * X @ rng.normal(size=words))


def embeddings(rng: Generator, scale: float) -> tuple[Any, Any]:
    """4,000 float32 rows of length 1 in 768 columns."""
    from sklearn.preprocessing import normalize

    n, d = int(4_000 * scale), 768
    y = rng.integers(0, 2, n)
    X = rng.normal(size=(n, d)) / np.sqrt(np.arange(1, d + 1))
    X[:, :8] += 0.1 * (2 * y[:, None] - 1)
    return normalize(X @ np.linalg.qr(rng.normal(size=(d, d)))[0]).astype(np.float32), y
