"""What a run found, as its caller sees it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn, overload

import msgspec

from sepgpu.data.dataset import Dataset
from sepgpu.documents.usage import Usage
from sepgpu.engine.analyses import ANALYSES
from sepgpu.engine.analyses.analysis import Note
from sepgpu.engine.analyses.rounding import only_by_rounding
from sepgpu.engine.chance import chance
from sepgpu.engine.findings import RULINGS, Finding, Verdict
from sepgpu.engine.held_out import OnTest, on_test
from sepgpu.engine.posing import code_of
from sepgpu.engine.runtime.clock import Reason
from sepgpu.errors import InputError
from sepgpu.proof import certificate
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.claims.margin import Widest
from sepgpu.proof.cores import Core
from sepgpu.proof.planes import Plane, unit_plane

if TYPE_CHECKING:
    import pandas as pd

    from sepgpu.probes.schema import Suspects

UNFINISHED = "the verdict is proved, but the work after it is unfinished: "
CONSTANT = (
    "{} row{} has this label, so the intercept alone separates it, with w = 0. That says nothing "
    "about the columns, and there is no margin to measure."
)
_ANALYSED = {name: a for a in ANALYSES for name in a.Fields.__struct_fields__}


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Result:
    """The answer to one problem. Compare `verdict`; a result has no truth value.

    Each field that an analysis adds to the JSON results is an attribute too, or None without it.
    """

    dataset: Dataset
    finding: Finding
    suspects: Suspects | None = None  # from `check`, if they were asked for

    def __bool__(self) -> NoReturn:
        raise TypeError("a result may be undecided, so it has no truth value: compare .verdict")

    def __repr__(self) -> str:
        fields = SimpleNamespace(**dict.fromkeys(_ANALYSED))
        for analysis in ANALYSES:
            if own := analysis.fields(self.finding, self.dataset.split(self.split)):
                vars(fields).update(msgspec.structs.asdict(own))
        leads = filter(None, (analysis.lead(fields) for analysis in ANALYSES))
        return f"<Result {self.title}: {'; '.join([*leads, self.verdict])}>"

    def __getattr__(self, name: str) -> Any:
        if name not in _ANALYSED:
            raise AttributeError(f"a result has no attribute {name!r}")
        fields = _ANALYSED[name].fields(self.finding, self.dataset.split(self.split))
        return fields and msgspec.to_builtins(getattr(fields, name))

    def __dir__(self) -> list[str]:
        return [*dir(type(self)), *_ANALYSED]

    @property
    def verdict(self) -> Verdict:
        """Separable, not separable or undecided."""
        return self.finding.verdict

    @property
    def certificate(self) -> dict[str, Any] | None:
        """The proof, as a fresh JSON-ready dictionary; None if undecided."""
        finding = self.finding
        if finding.evidence is None:
            return None
        claims = [section for section in finding.sections if isinstance(section, Claim)]
        return certificate.write(self.dataset, finding.problem, finding.evidence, claims)

    @property
    def kind(self) -> str:
        """The kind of problem: "pair", "rest" or "softmax"."""
        return self.finding.problem.kind

    @property
    def split(self) -> str | None:
        """The split whose rows the problem is on; None for all rows."""
        return self.finding.problem.split

    @property
    def positive(self) -> str | None:
        """The label of the positive class; None for a softmax."""
        return self.finding.problem.names(self.dataset).positive

    @property
    def negative(self) -> str | None:
        """The label of a pair's negative class; otherwise None."""
        return self.finding.problem.names(self.dataset).negative

    @property
    def title(self) -> str:
        """The problem in a few words, such as "a vs b"."""
        return self.finding.problem.title(self.dataset)

    @property
    def constant(self) -> bool:
        """Whether every row is on one side, as for a tag that all rows carry, or none."""
        return self._only_side != 0

    @property
    def _only_side(self) -> int:
        return self.finding.problem.only_side(self.dataset.split(self.split))

    @property
    def stage(self) -> str | None:
        """The stage of the search that settled it; None if undecided."""
        return None if self.finding.evidence is None else self.finding.stage

    @property
    def referee(self) -> str | None:
        """The status that Clarabel gave; None where it was not asked."""
        return self.finding.ruling

    @property
    def seconds(self) -> float:
        """Its own work, and its share of its batches'."""
        return self.finding.seconds

    @property
    def stopped_by(self) -> Reason | None:
        """What ended the work on it early, if anything did."""
        return self.finding.stop.reason if self.finding.stop else None

    @property
    def reason(self) -> str | None:
        """Why it is undecided, or why the work after the verdict is unfinished, in words."""
        if (stop := self.finding.stop) is None:
            return None
        return str(stop) if self.finding.evidence is None else f"{UNFINISHED}{stop}"

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on Clarabel's dissent, on the data's rounding, and on a constant label."""
        status, sections = self.finding.ruling, self.finding.sections
        notes = tuple(section.text for section in sections if isinstance(section, Note))
        if side := self._only_side:
            known = " where it is known" * (self.positive in self.dataset.unknown)
            notes = (CONSTANT.format("Every" if side > 0 else "No", known), *notes)
        if status is None or RULINGS.get(status) == self.verdict:
            return notes
        how = "contradicts the proof" if status in RULINGS else "is no ruling"
        return f"Clarabel's status, {status}, {how}, so the proof decides.", *notes

    @property
    def hyperplane(self) -> tuple[list[float], float] | None:
        """`w`, of length 1, and `b`, rounded to floats; the widest if that was asked for.

        For a `constant` label, `w` is 0 and `b` is 1 or -1.
        """
        plane, widest = self.finding.evidence, self.finding.section(Widest)
        if not isinstance(plane, Plane) or self.positive is None:
            return None
        if side := self._only_side:
            return [0.0] * self.dataset.matrix.shape[1], float(side)
        return unit_plane(widest.plane if widest else plane.weights)

    @property
    def core_rows(self) -> list[int] | None:
        """For a no: rows that cannot be separated even on their own, heaviest first."""
        if not isinstance(core := self.finding.evidence, Core):
            return None
        return list(dict.fromkeys(self.dataset.source_rows(core.rows)))

    @property
    def core_weights(self) -> list[float] | None:
        """For a no: about the weight of each of `core_rows`. They add up to 1.

        So weighted, the two sides have the same mean. A softmax's row has the sum over its rivals.
        """
        if not isinstance(core := self.finding.evidence, Core):
            return None
        totals: dict[int, float] = {}
        for row, weight in zip(core.rows.tolist(), core.weights.tolist(), strict=True):
            totals[row] = totals.get(row, 0.0) + weight
        return list(totals.values())

    @property
    def chance(self) -> float | None:
        """For a yes: about how likely random labels, in these class sizes, are to give one too."""
        if not isinstance(self.finding.evidence, Plane) or self.constant:
            return None
        problem = self.finding.problem
        return chance(self.dataset.split(problem.split), problem)

    @property
    def margin(self) -> tuple[float, float] | None:
        """With `max_margin`: proved lower and upper bounds on the widest margin."""
        widest = self.finding.section(Widest)
        return (widest.lower, widest.upper) if widest else None

    @property
    def support_rows(self) -> list[int] | None:
        """With `max_margin`: the rows that fix the widest hyperplane."""
        widest = self.finding.section(Widest)
        return self.dataset.source_rows(widest.rows) if widest else None

    @property
    def test(self) -> OnTest | None:
        """For a yes on the training split: its plane's `rows`, `errors` and `accuracy` on test."""
        return on_test(self.dataset, [self.finding])[0]

    @property
    def support_weights(self) -> list[float] | None:
        """With `max_margin`: the weight of each of `support_rows`. Each side's add up to 1.

        So weighted, the two sides' means are the nearest points of their hulls.
        """
        if (widest := self.finding.section(Widest)) is None:
            return None
        data = self.dataset.split(self.split)
        side_of = {code: winner for code, winner, _ in self.finding.problem.comparisons(data)}
        sides = [side_of[code] for code in data.codes[widest.rows].tolist()]
        weighted = list(zip(sides, map(Fraction, widest.weights), strict=True))
        totals = [sum(weight for side, weight in weighted if side == own) for own in (0, 1)]
        return [float(weight / totals[side]) for side, weight in weighted]

    def to_frame(self) -> pd.DataFrame:
        """A pandas frame of one row."""
        return _as_frame([self])

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, na_rep="")


@dataclass(frozen=True, eq=False, repr=False)
class Results(Sequence[Result]):
    """Results in the order of their problems. `results["a", "b"]` finds one by its classes."""

    dataset: Dataset
    results: tuple[Result, ...]
    usage: Usage
    referee: str
    seconds: float
    phases: Mapping[str, float]
    notices: tuple[str, ...] = ()
    interrupted: bool = False
    suspects: Suspects | None = None

    @property
    def device(self) -> str:
        """What did the work: the CPU, a GPU, or both, with their shares."""
        return self.usage.name

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __bool__(self) -> NoReturn:
        raise TypeError("results may be undecided, so they have no truth value: compare .verdict")

    @overload
    def __getitem__(self, key: int | tuple[Any, Any]) -> Result: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Result]: ...
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return self.results[key]
        labels = self.results[0].finding.problem.labels(self.dataset)
        known = {name: code for code, name in enumerate(labels)}
        with suppress(InputError):
            wanted = {None if name is None else labels[code_of(name, known, "")] for name in key}
            for result in self.results:
                if {result.positive, result.negative} == wanted:
                    return result
        raise KeyError(key)

    def __repr__(self) -> str:
        verdicts = [result.verdict for result in self.results]
        counts = ", ".join(f"{verdicts.count(v)} {v}" for v in sorted(set(verdicts), reverse=True))
        rounded = sum(bool(only_by_rounding(result.finding)) for result in self.results)
        counts += f"; {rounded} separable only by rounding" * bool(rounded)
        return f"<Results for {self.dataset.name}: {counts}>"

    def to_frame(self) -> pd.DataFrame:
        """A pandas frame with one row for each problem."""
        return _as_frame(self.results)

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, na_rep="", max_rows=200)


def _optional_cell(result: Result, name: str) -> Any:
    """None for what is empty. A removal is shown as its two bounds, as a margin is."""
    value = getattr(result, name)
    if name == "removal" and value:
        return value["lower"], value["upper"]
    return value if value == 0 and value is not False else value or None


def _as_frame(results: Iterable[Result]) -> pd.DataFrame:
    """A row for each result, with the optional columns that any of them fills."""
    import pandas as pd

    always = ["split", "positive", "negative", "verdict", "referee", "seconds"]
    optional = ["reason", "separation", "separating_columns", "nearly_separated_rows"]
    optional += ["only_by_rounding", "margin", "chance", "removal", "notes"]
    rows = [
        [getattr(result, name) for name in always]
        + [_optional_cell(result, name) for name in optional]
        for result in results
    ]
    frame = pd.DataFrame(rows, columns=always + optional)
    frame["verdict"] = [str(verdict) for verdict in frame["verdict"]]
    return frame.drop(columns=[name for name in optional if frame[name].isna().all()])
