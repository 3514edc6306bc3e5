"""Checking certificates against data. Nothing in a certificate is trusted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import NDArray

from sepgpu.data import changes, former_labels
from sepgpu.data.dataset import Dataset
from sepgpu.proof import cores, planes
from sepgpu.proof.certificate import FORMAT, LATEST_FORMAT, Heading, No, Yes
from sepgpu.proof.claims import CLAIMS
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.cores import Core
from sepgpu.proof.kinds import KINDS
from sepgpu.proof.named_lines import read_lines
from sepgpu.proof.notation import Refused, parsed, read_weights
from sepgpu.proof.planes import Plane
from sepgpu.proof.problem import Problem

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or a pool's


@dataclass(frozen=True)
class Verified:
    """What a certificate proves."""

    problem: Problem
    evidence: Plane | Core
    claims: tuple[Claim, ...]


@dataclass(frozen=True)
class _Unchecked:
    """A yes, of which all but the separating `weights` is checked."""

    problem: Problem
    weights: NDArray[Any]
    claims: tuple[Claim, ...]


def verify(
    dataset: Dataset, documents: Sequence[Any], each: Mapper = map
) -> list[Verified | Refused]:
    """What each certificate's JSON proves, or why it is refused."""
    outcomes = list(each(partial(_guarded, dataset), documents))
    by_split: dict[str | None, list[int]] = {}
    for k, outcome in enumerate(outcomes):
        if isinstance(outcome, _Unchecked):
            by_split.setdefault(outcome.problem.split, []).append(k)

    def check_together(positions: list[int]) -> None:
        waiting = [outcomes[k] for k in positions]
        problems = [one.problem for one in waiting]
        proofs = planes.prove_many(dataset, problems, [one.weights for one in waiting])
        for k, one, plane in zip(positions, waiting, proofs, strict=True):
            wrong = Refused("its weights get a row wrong")
            outcomes[k] = Verified(one.problem, plane, one.claims) if plane else wrong

    list(each(check_together, by_split.values()))
    return outcomes


def _guarded(dataset: Dataset, document: Any) -> Verified | _Unchecked | Refused:
    try:
        return _check(dataset, document)
    except Refused as refusal:
        return refusal


def _check(dataset: Dataset, document: Any) -> Verified | _Unchecked:
    problem = problem_of(dataset, read_heading(document))
    data, certificate = dataset.split(problem.split), parsed(document, Yes | No)
    schemas = (type(certificate), *(claim.Fields for claim in CLAIMS))
    checked = {"verdict"}.union(*(schema.__struct_fields__ for schema in schemas))
    if unchecked := document.keys() - checked:
        name = min(map(ascii, unchecked))[:60]
        raise Refused(f"it has a field, {name}, that nothing in it proves")
    claims = tuple(
        claim.read(parsed(document, claim.Fields), data, problem)
        for claim in CLAIMS
        if document.keys() & claim.Fields.__struct_fields__
    )
    if certificate.format != max((claim.format for claim in claims), default=FORMAT):
        raise Refused(f"what it holds is not of format {certificate.format}")
    if isinstance(certificate, Yes):
        return _Unchecked(
            problem, read_weights(certificate.w, certificate.b, data, problem), claims
        )
    lines = read_lines(certificate.rows, certificate.rivals, data, problem)
    if (core := cores.prove(lines)) is None:
        raise Refused("its rows can be separated, or one of them is superfluous")
    return Verified(problem, core, claims)


def read_heading(document: Any) -> Heading:
    """What a certificate says that it is about."""
    if not isinstance(document, dict):
        raise Refused("it is not a JSON object")
    if type(version := document.get("format")) is int and not FORMAT <= version <= LATEST_FORMAT:
        raise Refused(f"it has format {version}, which needs another release of sepgpu")
    heading: Heading = parsed(document, Heading)
    heading.data.require_known_reading()
    return heading


def problem_of(dataset: Dataset, heading: Heading) -> Problem:
    """The problem that a heading names, provided that it was made for these very rows."""
    # Rows that come without splits are told by their fingerprint alone.
    split = heading.split if dataset.splits else None
    if split is not None and split not in dataset.splits:
        raise Refused(f"the data has no split {split!r}")
    data = dataset.split(split)
    if not former_labels.same_data(data, heading.data.fingerprint):
        if change := former_labels.misreading(data, heading.data.fingerprint):
            raise Refused(change)
        for other in dataset.splits:
            if dataset.split(other).fingerprint == heading.data.fingerprint:
                named = f"the {split} split" if split else "all rows"
                raise Refused(f"it names {named}, but was made for the {other} split's rows alone")
        raise misfit("it was made for other data: the fingerprints differ", heading.data.name)
    _check_columns(heading.data.columns, data)
    kinds = (kind for kind in KINDS if kind.kind == heading.kind_name and kind.suits(data))
    problems = (kind.named(data, split, heading.names) for kind in kinds)
    if (problem := next(filter(None, problems), None)) is None:
        raise Refused("it names no problem on the data's classes")
    comparisons = problem.comparisons(data)
    winners = {winner for _, winner, _ in comparisons}
    posed = len(winners) > 1 or problem.only_side(data)
    if not posed or not all(data.counts[code] for code, _, _ in comparisons):
        raise Refused("one of its classes has no rows")
    return problem


def misfit(reason: str, file_name: str) -> Refused:
    """Refuses a certificate that does not fit the data. Its format does not tell its release."""
    supposing = "If the data is the same, and an earlier release made the certificate"
    return Refused(f"{reason}. {supposing}, then {changes.advice(file_name)}")


def _check_columns(claimed: Sequence[str] | None, data: Dataset) -> None:
    """Weights are read by their columns' names, so where both sides have names, they must agree."""
    if claimed is None:
        return
    if len(claimed) != data.matrix.shape[1]:
        raise Refused("it does not name one column for each of the data's")
    if data.columns is None or tuple(claimed) == data.columns:
        return
    for j, (theirs, ours) in enumerate(zip(claimed, data.columns, strict=True)):
        unnamed = {f"column {j}", f"Unnamed: {j}"}
        if theirs != ours and ours not in unnamed and theirs not in unnamed:
            raise Refused(f"it calls column {j} {theirs[:60]!r}, and the data calls it {ours!r}")
