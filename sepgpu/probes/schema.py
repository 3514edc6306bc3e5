"""Suspects, and the JSON document of `probe`. docs/probing.md describes each field."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from sepgpu.documents.envelope import Duration, Envelope, Finite, Natural

if TYPE_CHECKING:
    import pandas as pd

Share = Annotated[float, Meta(ge=0, le=1)]
Record = TypeVar("Record", bound=Struct)


class Answer(StrEnum):
    """A verdict, or a yes that the features' rounding alone could give."""

    SEPARABLE = "separable"
    NOT_SEPARABLE = "not_separable"
    UNDECIDED = "undecided"
    ONLY_BY_ROUNDING = "only_by_rounding"

    def __repr__(self) -> str:
        return repr(self.value)


class Suspect(Struct, frozen=True, omit_defaults=True):
    """A row whose `label` may be wrong. A higher `score` is more doubt; it is no probability."""

    row: Natural
    label: str
    suggested: str
    score: Share
    name: str | None = None
    split: str | None = None


class Probe(Struct, frozen=True, omit_defaults=True):
    """One set of features. The verdicts are on its `rows`: the `split`'s, or all if that is None.

    `accuracy` is on `test_rows` rows that the classifier did not see, and `baseline` is that of
    always naming the commonest class. `plane_accuracy` is the mean over the separable pairs of
    their proved planes' accuracy on the test split. A pair that is separable only by rounding is
    counted in `rounding_pairs`, and in nothing else.
    """

    name: str
    rows: Natural
    columns: Natural
    pairs: Annotated[int, Meta(ge=1)]
    separable_pairs: Natural
    shuffled_separable_pairs: Natural
    softmax: Answer
    margin: Finite | None
    accuracy: Share | None
    baseline: Share | None
    test_rows: Natural
    split: str | None
    fingerprint: str
    seconds: Duration
    rounding_pairs: Natural | None = None
    shuffled_rounding_pairs: Natural = 0
    plane_accuracy: Share | None = None
    undecided_pairs: Natural = 0
    shuffled_undecided_pairs: Natural = 0
    unfinished_margins: Natural = 0

    @property
    def unfitted(self) -> bool:
        """Whether the time ran out before the classifier was fitted."""
        return self.accuracy is None and self.test_rows > 0

    @property
    def finished(self) -> bool:
        """Whether every question was settled."""
        open_pairs = self.undecided_pairs + self.shuffled_undecided_pairs + self.unfinished_margins
        return not (open_pairs or self.unfitted) and self.softmax is not Answer.UNDECIDED


class ProbeDocument(Envelope, kw_only=True):
    """`data` describes the first of the `results`, and has the notices of all."""

    results: Annotated[list[Probe], Meta(min_length=1)]
    seed: Natural
    interrupted: bool = False


class _Records(tuple[Record, ...]):
    def to_frame(self) -> pd.DataFrame:
        """A pandas frame with one row for each, and the fields that any of them has."""
        import pandas as pd

        return pd.DataFrame(msgspec.to_builtins(list(self)))

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, na_rep="", max_rows=200)


class Suspects(_Records[Suspect]):
    """The likeliest label errors, likeliest first. They are an estimate."""


class Probes(_Records[Probe]):
    """One `Probe` for each set of features, in the order given."""

    def named(self, name: str) -> Probe:
        """The one with this name."""
        return {probe.name: probe for probe in self}[name]
