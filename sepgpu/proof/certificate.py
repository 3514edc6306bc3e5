"""The stored form of a proof. docs/proofs.md describes it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from sepgpu.data.dataset import Dataset
from sepgpu.data.options import ReadingOptions
from sepgpu.errors import InputError
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.cores import Core
from sepgpu.proof.notation import Refused, write_weights
from sepgpu.proof.planes import Plane
from sepgpu.proof.problem import Names, Problem

FORMAT = 1
LATEST_FORMAT = 2  # a certificate has this one only if a claim of its own needs it


class Provenance(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The data that a certificate was made for, and how it was read. `name` is only a reminder."""

    name: str = ""
    fingerprint: str
    columns: tuple[str, ...] | None = None
    reading: dict[str, str | bool | list[str]] = {}

    def require_known_reading(self) -> None:
        """Refuse an option that reading the data would pass over."""
        try:
            applied = ReadingOptions.from_record(self.reading).record()
        except InputError as error:
            raise Refused(f"its reading options are wrong: {error}") from None
        if unknown := self.reading.keys() - applied.keys():
            name = min(map(ascii, unknown))[:60]
            raise Refused(f"it has a reading option, {name}, that cannot be applied")


class Heading(Struct, kw_only=True, omit_defaults=True):
    """What every certificate begins with: its data and its problem.

    `kind` is left out for pairs and one-vs-rest, which `negative` tells apart.
    """

    format: int
    data: Provenance
    split: str | None
    kind: Annotated[str, Meta(min_length=1)] | None = None
    positive: str | None
    negative: str | None
    classes: tuple[str, ...] | None = None

    @property
    def names(self) -> Names:
        return Names(self.positive, self.negative, self.classes)

    @property
    def kind_name(self) -> str:
        if self.kind or self.classes:
            return self.kind or "softmax"
        return "rest" if self.negative is None else "pair"


class Yes(Heading, kw_only=True, tag_field="verdict", tag="separable"):
    w: list[str | list[str]]
    b: str | list[str]


class No(Heading, kw_only=True, tag_field="verdict", tag="not_separable"):
    """Where the problem names its `classes`, `rivals` has the one that each row must outscore."""

    rows: list[int]
    rivals: list[str] | None = None


def heading(dataset: Dataset, problem: Problem) -> Heading:
    data, names = dataset.split(problem.split), problem.names(dataset)
    provenance = Provenance(
        name=data.name,
        fingerprint=data.fingerprint,
        columns=data.columns or None,
        reading=dict(data.reading),
    )
    return Heading(
        format=FORMAT,
        data=provenance,
        split=problem.split or dataset.split_name,
        kind=problem.kind if names.classes else None,
        positive=names.positive,
        negative=names.negative,
        classes=names.classes,
    )


def write(
    dataset: Dataset, problem: Problem, evidence: Plane | Core, claims: Collection[Claim]
) -> dict[str, Any]:
    """A certificate, as a new dictionary of what JSON holds."""
    data, head = dataset.split(problem.split), heading(dataset, problem)
    shared = msgspec.structs.asdict(head)
    verdict: Yes | No
    if isinstance(evidence, Plane):
        weights = write_weights(evidence.weights, data, problem)
        verdict = Yes(w=weights.w, b=weights.b, **shared)
    else:
        rivals = [head.classes[k] for k in evidence.rivals.tolist()] if head.classes else None
        verdict = No(rows=data.source_rows(evidence.rows), rivals=rivals, **shared)
    document = {"format": FORMAT}
    for part in (verdict, *(claim.write(data, problem) for claim in claims)):
        document |= msgspec.json.decode(msgspec.json.encode(part))
    return document | {"format": max((claim.format for claim in claims), default=FORMAT)}


def file_name(dataset: Dataset, problem: Problem) -> str:
    """A name that is safe and unique on any file system, whatever the labels."""
    words = problem.file_words(_words(tuple(problem.labels(dataset))))
    return "-".join([problem.split, *words] if problem.split else words) + ".json"


@lru_cache(4)
def _words(labels: tuple[str, ...]) -> Sequence[str]:
    words = [re.sub(r"[\W]+", "_", label)[:24] for label in labels]
    uses = Counter(word.casefold() for word in (*words, "rest", ""))
    return [w if uses[w.casefold()] == 1 else f"{w}+{code}" for code, w in enumerate(words)]
