"""The JSON document of `sepgpu model`. docs/models.md describes each field."""

from enum import StrEnum

from msgspec import Struct

from sepgpu.data.regression import Family
from sepgpu.documents.envelope import Envelope, Natural, expect
from sepgpu.engine.runtime.clock import Reason
from sepgpu.proof.claims.separation import Extent

MOST_NAMES = 2000  # saved beside a list of rows


class Estimate(StrEnum):
    """What becomes of a coefficient as the likelihood nears its supremum."""

    FINITE = "finite"
    PLUS = "+inf"
    MINUS = "-inf"
    EITHER = "either"
    IN_DOUBT = "in_doubt"  # it would diverge but for the data's rounding
    ALIASED = "aliased"
    UNDECIDED = "undecided"  # the work was stopped

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def is_infinite(self) -> bool:
        return self in (Estimate.PLUS, Estimate.MINUS, Estimate.EITHER)


class Coefficient(Struct, frozen=True, gc=False):
    """`level` is the outcome's, where each level has its own coefficients."""

    level: str | None
    term: str
    estimate: Estimate


class Model(Struct, kw_only=True):
    """A model and what was found. What the work did not reach is null, and `reason` says why."""

    formula: str
    family: Family
    weights: str | None
    levels: list[str]  # of the outcome, in order; none for counts
    rows: Natural  # that take part: complete, and with a weight
    fixed_effects: Natural
    separation: Extent | None
    separated_rows: list[Natural] | None
    separated_names: list[str] | None  # of the first MOST_NAMES, if the rows have names
    partly_separated_rows: list[Natural] | None  # those of them with a constraint that is tied
    nearly_separated_rows: list[Natural] | None
    nearly_separated_names: list[str] | None = None
    only_by_rounding: bool | None = None  # whether a separation needs a computation's noise
    coefficients: list[Coefficient]
    in_doubt: Natural | None = None  # how many are; null in results that name none of them
    referee: str | None
    certificate: str | None
    notes: list[str]
    reason: str | None
    stopped_by: Reason | None


class ModelDocument(Envelope, kw_only=True):
    referee: str
    interrupted: bool
    model: Model


def require_consistent(document: ModelDocument) -> None:
    """Refuse saved results whose fields disagree."""
    model = document.model
    rows = model.separated_rows
    expect((rows is None) == (model.separation is None), "rows", "$.model.separated_rows")
    is_overlap = model.separation in (None, Extent.OVERLAP)
    expect(is_overlap != bool(rows), "the separated rows", "$.model.separated_rows")
    for field, names, named in (
        ("separated_names", model.separated_names, rows),
        ("nearly_separated_names", model.nearly_separated_names, model.nearly_separated_rows),
    ):
        expect(len(names or ()) <= len(named or ()), "a row for each name", f"$.model.{field}")
