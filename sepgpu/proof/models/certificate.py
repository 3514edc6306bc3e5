"""A model's certificate. docs/proofs.md describes it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from sepgpu.data import changes
from sepgpu.data.regression import REVISION, Specification
from sepgpu.proof import certificate, verification
from sepgpu.proof.certificate import Provenance
from sepgpu.proof.claims.separation import Extent, Separation
from sepgpu.proof.cores import Core
from sepgpu.proof.models import finiteness, signs
from sepgpu.proof.models.constraints import Constraints
from sepgpu.proof.models.finiteness import Finiteness
from sepgpu.proof.models.signs import Sign, Signs
from sepgpu.proof.notation import Refused, parsed
from sepgpu.proof.planes import Plane
from sepgpu.proof.verification import Verified

KIND = "model"
FIRST_FORMAT = 1
SIGNS_FORMAT = 3  # the first with `signs`. Only other kinds of certificate have format 2.
FORMAT = SIGNS_FORMAT  # the one that is written
FORMATS = (FIRST_FORMAT, SIGNS_FORMAT)
_LOGARITHM = re.compile(r"\blog(2|10|1p)?\s*\(")


class Named(Struct, frozen=True, forbid_unknown_fields=True):
    level: str | None
    term: str


class _Asked(Specification, frozen=True, forbid_unknown_fields=True):
    """A `Specification` with nothing beside it."""


class ModelCertificate(Struct, kw_only=True, forbid_unknown_fields=True):
    """`constraints` is the certificate of the problem that the model is posed as.

    The lists of coefficients and the `signs` are null where there was no time to find them.
    `signs` leaves out the coefficients that there was no time for.
    """

    format: int
    kind: str
    data: Provenance
    model: Specification
    separation: Extent
    separated_rows: list[int]
    aliased: list[Named] | None
    not_finite: list[Named] | None
    signs: Signs | UnsetType | None = UNSET
    constraints: dict[str, Any]

    @property
    def signed(self) -> list[Sign]:
        """The coefficients whose signs it gives."""
        return self.signs.coefficients if self.signs else []

    def misfit(self, reason: str) -> Refused:
        """Its refusal for not fitting the data. An earlier release's gets the likely cause."""
        if self.format == FORMAT:
            return Refused(reason)
        advice = changes.advice(self.data.name, self.model.formula)
        return Refused(f"{reason}. An earlier release made it. If the data is the same, {advice}")

    @property
    def has_rounded_logarithms(self) -> bool:
        """Whether it was made with each logarithm rounded by itself."""
        return self.model.revision == 1 and bool(_LOGARITHM.search(self.model.formula))

    def not_covered(self) -> str:
        """Sentences on what it leaves unproved, or nothing."""
        sentences = [self._signs_not_covered()]
        if terms := self.model.left_out:
            sentences.append(f"It leaves out {', '.join(terms)}, as aliased in floats.")
        if self.has_rounded_logarithms:
            sentences.append(
                "It is for logarithms rounded one by one, which can hide ties among rows. "
                "This release keeps those ties: run the model again."
            )
        return " ".join(filter(None, sentences))

    def _signs_not_covered(self) -> str:
        if self.not_finite is None:
            return "It does not cover the coefficients or their signs: run the model again."
        if not (lacking := len(self.not_finite) - len(self.signed)):
            return ""
        if self.format < SIGNS_FORMAT:
            return "It is of an earlier release, and does not cover the signs: run the model again."
        count = f"{lacking:,} of its {len(self.not_finite):,} coefficients that are not finite"
        return f"It does not cover the signs of {count}: run the model again."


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
    proofs: Mapping[int, signs.Proof],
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
        signs=None if ranks is None else signs.write(constraints, ranks, proofs),
        constraints=certificate.write(dataset, problem, evidence, [separation]),
    )
    return msgspec.json.decode(msgspec.json.encode(document))


def read(document: Any) -> ModelCertificate:
    """What a certificate says. Raises `Refused` if it is malformed."""
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version not in FORMATS:
        raise Refused(f"it has format {version}, which needs another release of sepgpu")
    claimed: ModelCertificate = parsed(document, ModelCertificate)
    if (claimed.signs is UNSET) != (claimed.format < SIGNS_FORMAT):
        raise Refused(f"what it holds is not of format {claimed.format}")
    parsed(document["model"], _Asked)
    claimed.data.require_known_reading()
    posed = verification.read_heading(claimed.constraints)
    if posed.data.reading or (claimed.data.columns, posed.data.columns, posed.split) != (None,) * 3:
        raise Refused("it says something of its data that nothing in it proves")
    return claimed


def verify(claimed: ModelCertificate, make: Callable[[Specification], Constraints]) -> None:
    """`check`, on the constraints that `make` reads from the data.

    A certificate with rounded logarithms must not owe its coefficients to that rounding.
    """
    constraints = make(claimed.model)
    proof = check(constraints, claimed)
    if claimed.has_rounded_logarithms:
        strict = constraints.strict(next(c for c in proof.claims if isinstance(c, Separation)))
        exact = make(msgspec.structs.replace(claimed.model, revision=REVISION))
        if finiteness.of(exact, strict)[:2] != finiteness.of(constraints, strict)[:2]:
            raise claimed.misfit("it rests on the rounding of its logarithms")


def check(constraints: Constraints, claimed: ModelCertificate) -> Verified:
    """What is proved of the posed problem. Raises `Refused` unless all that is claimed holds."""
    dataset, problem, _ = constraints.posed
    if claimed.data.fingerprint != dataset.fingerprint:
        raise claimed.misfit("it was made for other data or another model: the fingerprints differ")
    if claimed.model.family is not constraints.regression.outcome.family:
        raise claimed.misfit("it does not name its family")
    (proof,) = verification.verify(dataset, [claimed.constraints])
    if isinstance(proof, Refused):
        raise proof
    separation = next((claim for claim in proof.claims if isinstance(claim, Separation)), None)
    if proof.problem != problem or separation is None:
        raise Refused("it proves something else than the model's separated rows")
    rows = constraints.source_rows(separation.rows)
    if claimed.separation is not separation.extent or claimed.separated_rows != rows:
        raise Refused("it does not prove its separated rows")
    if claimed.aliased is not None or claimed.not_finite is not None or claimed.signs:
        strict = constraints.strict(separation)
        found = finiteness.of(constraints, strict)
        if claimed.aliased != _named(constraints, found.aliased):
            raise claimed.misfit("its list of aliased coefficients is wrong")
        if claimed.not_finite != _named(constraints, found.not_finite):
            raise claimed.misfit("its list of coefficients that are not finite is wrong")
        if claimed.signs:
            signs.check(constraints, strict, found, claimed.signs)
    return proof


def _named(constraints: Constraints, entries: Iterable[int]) -> list[Named]:
    return [Named(*constraints.names[j]) for j in entries]
