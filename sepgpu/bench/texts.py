"""Real text for benchmarks, with no download: lines of prose from sepgpu's own dependencies."""

import io
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu import files
from sepgpu.data import caches
from sepgpu.errors import InputError

PACKAGES = ("numpy", "scipy", "sklearn", "pandas", "matplotlib", "jax")
_PROSE = re.compile(r"^[ #]*((?:[A-Za-z][a-z'-]*[,.;:]? ){7,}[a-z]+\.?)$", re.MULTILINE)


def lines(classes: int, each: int) -> tuple[list[str], NDArray[np.intp]]:
    """Up to `each` distinct lines from each package, and the package that each came from."""
    texts, labels, seen = list[str](), list[int](), set[str]()
    for label, package in enumerate(PACKAGES[:classes]):
        spec = find_spec(package)
        assert spec is not None and spec.origin is not None
        sources = sorted(Path(spec.origin).parent.rglob("*.py"))
        found = sorted(
            {s for path in sources for s in _PROSE.findall(path.read_text("utf-8"))} - seen
        )
        seen.update(found)
        chosen = np.random.default_rng(0).permutation(len(found))[:each]
        texts += [found[k] for k in chosen]
        labels += [label] * len(chosen)
    return texts, np.array(labels)


def word_features(classes: int, each: int) -> tuple[Any, NDArray[np.intp]]:
    """Sparse TF-IDF weights of words and word pairs."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts, labels = lines(classes, each)
    return TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts), labels


def embeddings(model: str, classes: int, each: int) -> tuple[Any, NDArray[np.intp]]:
    """A sentence-transformers model's float32 embeddings, which are made once and then cached."""
    path = caches.own_cache() / f"{model}-{classes}x{each}.npz"
    if not path.exists():
        if caches.offline() or find_spec("sentence_transformers") is None:
            raise InputError("it needs `pip install sentence-transformers`, and a download")
        from sentence_transformers import SentenceTransformer

        texts, labels = lines(classes, each)
        X, buffer = (
            SentenceTransformer(f"sentence-transformers/{model}").encode(texts),
            io.BytesIO(),
        )
        np.savez(buffer, X=X, y=labels)
        files.write(path, buffer.getvalue())
    with np.load(path) as stored:
        return stored["X"], stored["y"]
