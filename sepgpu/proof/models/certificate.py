"""A model's certificate. docs/models.md describes it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from sepgpu.data.regression import Specification
from sepgpu.proof import certificate, verification
from sepgpu.proof.certificate import FORMAT, Provenance
from sepgpu.proof.claims.separation import Extent, Separation
from sepgpu.proof.cores import Core
from sepgpu.proof.models import finiteness
from sepgpu.proof.models.constraints import Constraints
from sepgpu.proof.models.finiteness import Finiteness
from sepgpu.proof.notation import Refused, parsed
from sepgpu.proof.planes import Plane
from sepgpu.proof.verification import Verified

KIND = "model"


class Named(Struct, frozen=True, forbid_unknown_fields=True):
    level: str | None
    term: str


class ModelCertificate(Struct, kw_only=True, forbid_unknown_fields=True):
    """`constraints` is the certificate of the problem that the model is posed as.

    The lists of coefficients are null where there was no time to find them.
    """

    format: int
    kind: str
    data: Provenance
    model: Specification
    separation: Extent
    separated_rows: list[int]
    aliased: list[Named] | None
    not_finite: list[Named] | None
    constraints: dict[str, Any]


def is_for_model(document: Any) -> bool:
    """Whether some JSON says that it is a model's certificate."""
    return isinstance(document, dict) and document.get("kind") == KIND


def file_name(constraints: Constraints) -> str:
    """Other data, or another model, gets another name."""
    family = constraints.regression.outcome.family
    return f"{KIND}-{family}-{constraints.posed.dataset.fingerprint[:12]}.json"


def write(
    constraints: Constraints,
    evidence: Plane | Core,
    separation: Separation,
    ranks: Finiteness | None,
) -> dict[str, Any]:
    """A certificate, as a new dictionary of what JSON holds."""
    regression, (dataset, problem, _) = constraints.regression, constraints.posed
    reading = dict(regression.reading)
    document = ModelCertificate(
        format=FORMAT,
        kind=KIND,
        data=Provenance(name=regression.name, fingerprint=dataset.fingerprint, reading=reading),
        model=regression.specification,
        separation=separation.extent,
        separated_rows=constraints.source_rows(separation.rows),
        aliased=None if ranks is None else _named(constraints, ranks.aliased),
        not_finite=None if ranks is None else _named(constraints, ranks.not_finite),
        constraints=certificate.write(dataset, problem, evidence, [separation]),
    )
    return msgspec.json.decode(msgspec.json.encode(document))


def read(document: Any) -> ModelCertificate:
    """What a certificate says. Raises `Refused` if it is malformed."""
    claimed: ModelCertificate = parsed(document, ModelCertificate)
    if claimed.format != FORMAT:
        raise Refused(f"it has format {claimed.format}, which needs another release of sepgpu")
    return claimed


def check(constraints: Constraints, claimed: ModelCertificate) -> Verified:
    """What is proved of the posed problem. Raises `Refused` unless all that is claimed holds."""
    dataset, problem, _ = constraints.posed
    if claimed.data.fingerprint != dataset.fingerprint:
        raise Refused("it was made for other data, or another model: the fingerprints differ")
    if claimed.model.family is not constraints.regression.outcome.family:
        raise Refused("it does not name its family")
    (proof,) = verification.verify(dataset, [claimed.constraints])
    if isinstance(proof, Refused):
        raise proof
    separation = next((claim for claim in proof.claims if isinstance(claim, Separation)), None)
    if proof.problem != problem or separation is None:
        raise Refused("it proves something else than the model's separated rows")
    rows = constraints.source_rows(separation.rows)
    if claimed.separation is not separation.extent or claimed.separated_rows != rows:
        raise Refused("it does not prove its separated rows")
    if claimed.aliased is not None or claimed.not_finite is not None:
        found = finiteness.of(constraints, constraints.strict(separation))
        if claimed.aliased != _named(constraints, found.aliased):
            raise Refused("its list of aliased coefficients is wrong")
        if claimed.not_finite != _named(constraints, found.not_finite):
            raise Refused("its list of coefficients that are not finite is wrong")
    return proof


def _named(constraints: Constraints, entries: Iterable[int]) -> list[Named]:
    return [Named(*constraints.names[j]) for j in entries]
