"""What sepgpu found, and the evidence for it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import isqrt
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.matrix import Index
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.proof.exact import whole

if TYPE_CHECKING:
    import pandas as pd


class Verdict(StrEnum):
    SEPARABLE = "separable"
    NOT_SEPARABLE = "not_separable"
    UNDECIDED = "undecided"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, eq=False, slots=True)
class Evidence:
    """Its arrays are read-only."""

    def __post_init__(self) -> None:
        for name in self.__dataclass_fields__:
            if isinstance(value := getattr(self, name), np.ndarray):
                value.flags.writeable = False


@dataclass(frozen=True, eq=False, slots=True)
class Plane(Evidence):
    """Separating `weights`, bias last, and about the lowest y·(w·x + b) on each side."""

    weights: NDArray[Any]
    gaps: tuple[float, float]


@dataclass(frozen=True, eq=False, slots=True)
class Core(Evidence):
    """Rows that cannot be separated, heaviest first, and about the weights that cancel them."""

    rows: Index
    weights: NDArray[np.float64]

    @classmethod
    def ordered(cls, rows: Index, weights: NDArray[np.float64]) -> Core:
        order = np.lexsort((rows, -weights))
        return cls(rows[order], weights[order])


@dataclass(frozen=True, eq=False, slots=True)
class Separation(Evidence):
    """`plane` is strict on `rows` and 0 on the problem's other rows, which `weights` cancel."""

    rows: Index
    plane: NDArray[Any]
    weights: tuple[Any, ...]

    @property
    def kind(self) -> str:
        return "overlap" if not len(self.rows) else "quasi" if self.weights else "complete"


@dataclass(frozen=True, eq=False, slots=True)
class Widest(Evidence):
    """`plane` has a margin of `lower` or more; `weights` on `rows` cap all margins at `upper`."""

    plane: NDArray[Any]
    rows: Index
    weights: tuple[Any, ...]
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, slots=True)
class Finding:
    """All that the engine learnt of one problem. It holds no data, so it travels lightly."""

    problem: Problem
    seconds: float
    evidence: Plane | Core | None = None
    referee: str | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()
    separation: Separation | None = None
    widest: Widest | None = None


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Result:
    """The answer to one problem. Compare `verdict`; a result has no truth value."""

    dataset: Dataset
    finding: Finding

    def __bool__(self) -> NoReturn:
        raise TypeError("a result may be undecided, so it has no truth value: compare .verdict")

    def __repr__(self) -> str:
        return f"<Result {self.title}: {self.verdict}>"

    @property
    def verdict(self) -> Verdict:
        if self.finding.evidence is None:
            return Verdict.UNDECIDED
        separable = isinstance(self.finding.evidence, Plane)
        return Verdict.SEPARABLE if separable else Verdict.NOT_SEPARABLE

    @property
    def certificate(self) -> dict[str, Any] | None:
        """The proof, as a fresh JSON-ready dictionary; None if undecided."""
        from sepgpu.engine.separability import certificate

        return None if self.finding.evidence is None else certificate.build(self)

    @property
    def split(self) -> str | None:
        return self.finding.problem.split

    @property
    def positive(self) -> str:
        return self.dataset.classes[self.finding.problem.positive]

    @property
    def negative(self) -> str | None:
        code = self.finding.problem.negative
        return None if code == REST else self.dataset.classes[code]

    @property
    def title(self) -> str:
        return f"{self.positive} vs {'the rest' if self.negative is None else self.negative}"

    @property
    def referee(self) -> str | None:
        return self.finding.referee

    @property
    def seconds(self) -> float:
        return self.finding.seconds

    @property
    def reason(self) -> str | None:
        return self.finding.reason

    @property
    def notes(self) -> tuple[str, ...]:
        return self.finding.notes

    @property
    def hyperplane(self) -> tuple[list[float], float] | None:
        """`w`, of length 1, and `b`, rounded to floats; the widest if that was asked for."""
        if not isinstance(found := self.finding.evidence, Plane):
            return None
        *w, b = whole(self.finding.widest.plane if self.finding.widest else found.weights)
        length = isqrt(sum(weight * weight for weight in w) << 128)
        return [(weight << 64) / length for weight in w], (b << 64) / length

    @property
    def core_rows(self) -> list[int] | None:
        core = self.finding.evidence
        return self.dataset.source_rows(core.rows) if isinstance(core, Core) else None

    @property
    def separation(self) -> str | None:
        return found.kind if (found := self.finding.separation) else None

    @property
    def separated_rows(self) -> list[int] | None:
        return self.dataset.source_rows(found.rows) if (found := self.finding.separation) else None

    @property
    def separating_columns(self) -> list[str] | None:
        if self.finding.separation is None:
            return None
        columns = np.flatnonzero(self.finding.separation.plane[:-1]).tolist()
        return [self.dataset.column_name(j) for j in columns]

    @property
    def margin(self) -> tuple[float, float] | None:
        return (found.lower, found.upper) if (found := self.finding.widest) else None

    @property
    def support_rows(self) -> list[int] | None:
        return self.dataset.source_rows(found.rows) if (found := self.finding.widest) else None

    def to_frame(self) -> pd.DataFrame:
        return as_frame([self])

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, na_rep="")


def as_frame(results: Iterable[Result]) -> pd.DataFrame:
    """A row for each result, with the optional columns that any of them fills."""
    import pandas as pd

    always = ["split", "positive", "negative", "verdict", "referee", "seconds"]
    optional = ["reason", "separation", "separating_columns", "margin", "notes"]
    rows = [
        [*(getattr(r, k) for k in always), *(getattr(r, k) or None for k in optional)]
        for r in results
    ]
    frame = pd.DataFrame(rows, columns=always + optional)
    frame["verdict"] = [str(verdict) for verdict in frame["verdict"]]
    return frame.drop(columns=[name for name in optional if frame[name].isna().all()])
