"""Writing certificates. docs/proofs.md describes the format."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

from numpy.typing import NDArray

from sepgpu.data.dataset import REST
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.engine.separability.results import Plane, Result

FORMAT = 1
_DECIMAL_BITS = 2000  # Python refuses to read very long decimal integers


def build(result: Result) -> dict[str, Any]:
    finding, data = result.finding, result.dataset.split(result.split)
    document: dict[str, Any] = {
        "format": FORMAT,
        "data": {"name": data.name, "fingerprint": data.fingerprint},
        "split": result.split,
        "positive": result.positive,
        "negative": result.negative,
        "verdict": result.verdict.value,
    }
    if data.columns:
        document["data"]["columns"] = list(data.columns)
    if data.reading:
        document["data"]["reading"] = deepcopy(data.reading)
    if isinstance(finding.evidence, Plane):
        document |= _plane(finding.evidence.weights)
    else:
        document["rows"] = result.core_rows
    if separation := finding.separation:
        document |= {
            "separation": separation.kind,
            "separated_rows": result.separated_rows,
            "separating": _plane(separation.plane),
            "cancelling": _numbers(separation.weights),
        }
    if widest := finding.widest:
        document["max_margin"] = {
            "lower": widest.lower,
            "upper": widest.upper,
            **_plane(widest.plane),
            "support_rows": result.support_rows,
            "weights": _numbers(widest.weights),
        }
    return document


def _plane(weights: NDArray[Any]) -> dict[str, Any]:
    *w, b = map(_integer, whole(weights))
    return {"w": w, "b": b}


def _integer(value: int) -> str:
    return str(value) if value.bit_length() < _DECIMAL_BITS else hex(value)


def _numbers(values: Sequence[Any]) -> list[str]:
    return [
        _integer(v.numerator) + ("" if v.denominator == 1 else f"/{_integer(v.denominator)}")
        for v in values
    ]


def file_name(classes: tuple[str, ...], problem: Problem) -> str:
    """A name that is safe and unique on any file system, whatever the labels."""
    words = _words(classes)
    parts = [problem.split] if problem.split else []
    parts += [
        words[problem.positive],
        "rest" if problem.negative == REST else words[problem.negative],
    ]
    return "-".join(parts) + ".json"


@lru_cache(4)
def _words(classes: tuple[str, ...]) -> list[str]:
    words = [re.sub(r"[\W]+", "_", name)[:24] for name in classes]
    uses = Counter(word.casefold() for word in (*words, "rest", ""))
    return [w if uses[w.casefold()] == 1 else f"{w}+{code}" for code, w in enumerate(words)]
