"""Checking certificates against data. Nothing in a certificate is trusted."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.matrix import Index
from sepgpu.engine.separability.certificate import FORMAT
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.proof import core, margin, plane, separation
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.engine.separability.results import Core, Finding, Plane, Separation, Widest
from sepgpu.engine.separability.workers import threads
from sepgpu.kernels.device import cores

AT_ONCE = 4096
_NUMBER = re.compile(r"([+-]?)(0[xX][0-9a-fA-F]+|[0-9]+)(?:/(0[xX][0-9a-fA-F]+|[0-9]+))?")
_SHORT_INTEGERS = re.compile(r"-?[0-9]{1,15}(?:,-?[0-9]{1,15})*")


class Refused(Exception):
    """Why a certificate proves nothing about this data."""


def verify(
    dataset: Dataset, certificates: Sequence[Any], fetch: Callable[[Any], Any] = lambda given: given
) -> list[Finding | Refused]:
    """What each certificate proves, or why it is refused. `fetch` gives a certificate's JSON."""
    outcomes: list[Finding | Refused] = []
    with threads(cores() if len(certificates) > 1 else 1) as pool:
        for start in range(0, len(certificates), AT_ONCE):
            documents = [fetch(given) for given in certificates[start : start + AT_ONCE]]
            outcomes += _verify(dataset, documents, pool.map if pool else map)
    return outcomes


def _verify(dataset: Dataset, documents: list[Any], each: Callable[..., Any]) -> list[Any]:
    outcomes = list(each(partial(_guarded, dataset), documents))
    # The planes of one split are multiplied out together.
    groups: dict[Any, list[int]] = {}
    for k, outcome in enumerate(outcomes):
        if isinstance(outcome, Finding) and isinstance(outcome.evidence, Plane):
            kind = outcome.problem.split, outcome.problem.negative == REST
            groups.setdefault((*kind, outcome.evidence.weights.dtype), []).append(k)

    def check(group: list[int]) -> None:
        findings = [outcomes[k] for k in group]
        positive, negative = np.array([finding.problem[1:] for finding in findings]).T
        planes = np.array([finding.evidence.weights for finding in findings])
        gaps = plane.gaps(dataset.split(findings[0].problem.split), positive, negative, planes)
        for k, finding, gap in zip(group, findings, gaps.tolist(), strict=True):
            proved = replace(finding, evidence=Plane(finding.evidence.weights, tuple(gap)))
            outcomes[k] = proved if min(gap) > 0 else Refused("its hyperplane gets a row wrong")

    list(each(check, groups.values()))
    return outcomes


def _guarded(dataset: Dataset, document: Any) -> Finding | Refused:
    try:
        return _read(dataset, document)
    except Refused as refusal:
        return refusal


def _field(document: Any, name: str, *types: type | None) -> Any:
    value = document.get(name) if isinstance(document, dict) else ...
    if type(value) not in [type(None) if t is None else t for t in types]:
        raise Refused(f"its field {name!r} is missing or malformed")
    return value


def _read(dataset: Dataset, document: Any) -> Finding:
    """Check all but the separating plane, which is only parsed."""
    if not isinstance(document, dict):
        raise Refused("it is not a JSON object")
    if _field(document, "format", int) != FORMAT:
        raise Refused(f"it has format {document['format']}, which needs another release of sepgpu")
    named = _field(document, "split", str, None) if dataset.splits else None
    if named is not None and named not in dataset.splits:
        raise Refused(f"the data has no split {named!r}")
    # One that names no split may have been made from a split's rows alone.
    wanted = _field(_field(document, "data", dict), "fingerprint", str)
    for split in [named] if named else [None, *dataset.splits]:
        if (data := dataset.split(split)).fingerprint == wanted:
            break
    else:
        raise Refused("it was made for other data: the fingerprints differ")
    names = _field(document, "positive", str), _field(document, "negative", str, None)
    if names[0] == names[1] or not all(name is None or name in data.classes for name in names):
        raise Refused("it does not name two classes of the data")
    codes = [REST if name is None else data.classes.index(name) for name in names]
    sizes = [
        data.counts[code] if code != REST else len(data.codes) - data.counts[codes[0]]
        for code in codes
    ]
    if not all(sizes):
        raise Refused("one of its classes has no rows")
    problem, verdict = Problem(split, *codes), _field(document, "verdict", str)
    evidence: Plane | Core
    if verdict == "separable":
        evidence = Plane(_plane(document, data), (0.0, 0.0))
    elif verdict == "not_separable":
        rows, signs = _rows(_field(document, "rows", list), data, problem)
        if (weights := core.weights(data.matrix, rows, signs)) is None:
            raise Refused("its rows can be separated, or one of them is superfluous")
        evidence = Core.ordered(rows, weights)
    else:
        raise Refused(f"{verdict!r} is not a verdict that has a proof")
    explained = document.keys() & {"separation", "separated_rows", "separating", "cancelling"}
    return Finding(
        problem,
        0.0,
        evidence,
        separation=_separation(document, data, problem) if explained else None,
        widest=_widest(document["max_margin"], data, problem) if "max_margin" in document else None,
    )


def _separation(document: dict[str, Any], data: Dataset, problem: Problem) -> Separation:
    separated = _rows(_field(document, "separated_rows", list), data, problem)[0]
    weights = tuple(_numbers(_field(document, "cancelling", list)))
    found = Separation(
        np.sort(separated), whole(_plane(_field(document, "separating", dict), data)), weights
    )
    rows, signs = data.signed(*problem[1:])
    proved = separation.holds(
        data.matrix, rows, signs, np.isin(rows, separated), found.plane, weights
    )
    if not proved or _field(document, "separation", str) != found.kind:
        raise Refused("it does not prove its separated rows")
    return found


def _widest(document: Any, data: Dataset, problem: Problem) -> Widest:
    lower, upper = (_field(document, name, float, int) for name in ("lower", "upper"))
    support, signs = _rows(_field(document, "support_rows", list), data, problem)
    weights, widest = _numbers(_field(document, "weights", list)), whole(_plane(document, data))
    if (
        len(weights) != len(support)
        or not lower <= margin.lower_bound(data.matrix, *data.signed(*problem[1:]), widest)
        or not upper >= margin.upper_bound(data.matrix, support, signs, weights)
    ):
        raise Refused("it does not prove its bounds on the margin")
    return Widest(widest, support, tuple(weights), lower, upper)


def _rows(numbers: list[Any], data: Dataset, problem: Problem) -> tuple[Index, NDArray[np.int8]]:
    """Distinct rows of the problem's classes, and their signs."""
    known = data.row_numbers
    end = len(data.codes) if known is None else int(known[-1]) + 1
    if not all(type(n) is int and 0 <= n < end for n in numbers) or len(set(numbers)) < len(
        numbers
    ):
        raise Refused("its rows are not distinct rows of the data")
    rows = np.array(numbers, np.intp)
    if known is not None and (known[rows := np.searchsorted(known, rows)] != numbers).any():
        raise Refused("it names a row that was dropped")
    codes = data.codes[rows]
    if problem.negative != REST and not np.isin(codes, problem[1:]).all():
        raise Refused("it names a row of another class")
    return rows, np.where(codes == problem.positive, np.int8(1), np.int8(-1))


def _plane(document: Any, data: Dataset) -> NDArray[Any]:
    texts = [*_field(document, "w", list), _field(document, "b", str)]
    if len(texts) != data.matrix.shape[1] + 1:
        raise Refused("it does not have one weight for each column")
    joined = ",".join(text if type(text) is str else "" for text in texts)
    if joined.count(",") < len(texts) and _SHORT_INTEGERS.fullmatch(joined):
        return np.array(texts, np.float64)  # exact, and much quicker
    return whole(np.array(_numbers(texts), object))


def _numbers(texts: list[Any]) -> list[Any]:
    numbers: list[Any] = []
    for text in texts:
        match = _NUMBER.fullmatch(text) if type(text) is str else None
        if match is None or not (bottom := _integer(match[3] or "1")):
            raise Refused("a number is not a string that holds an integer or p/q")
        top = _integer(match[2]) * (-1 if match[1] == "-" else 1)
        numbers.append(top if bottom == 1 else Fraction(top, bottom))
    return numbers


def _integer(digits: str) -> int:
    # `int` refuses very long decimal strings, and `Decimal` does not.
    return int(digits, 16) if digits[1:2] in ("x", "X") else int(Decimal(digits))
