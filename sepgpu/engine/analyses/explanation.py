"""Complete separation, quasi-complete separation or overlap: which rows are separated, proved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from sepgpu.data.dataset import Dataset
from sepgpu.documents.envelope import Natural
from sepgpu.documents.words import plural, some
from sepgpu.engine.analyses.analysis import Analysis, Setting, listed_rows, shown_names
from sepgpu.engine.findings import Finding
from sepgpu.engine.runtime.clock import Phase, Reason, Stopped
from sepgpu.proof.claims.separation import Extent, Separation
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import whole

if TYPE_CHECKING:
    from sepgpu.engine.system import System
    from sepgpu.engine.workspace import Workspace

INSTANT_ENTRIES = 50_000  # of a table that is explained unasked,
INSTANT_COLUMNS = 50  # and its most columns
MOST_COLUMNS = 8  # named in a sentence

NOT_YET_SAFE = (
    "Not separable does not mean that logistic regression is safe: some rows may still be "
    "separated, which makes a coefficient infinite. --explain finds out."
)
_ALONE = {"pair": "these two classes alone", "rest": "this class against the rest alone"}


class Explanation(Analysis):
    option = "explain"
    help = "Complete, quasi-complete or no separation, and its cause. [default: if instant]"
    default = None

    class Fields(Struct, kw_only=True):
        separation: Extent | None = None
        separated_rows: list[Natural] | None = None
        separated_names: list[str] | None = None
        separating_columns: list[str] | None = None

    def is_instant(self, finding: Finding, workspace: Workspace) -> bool:
        """A bare no on a small table of two classes would read as if a regression were safe."""
        data = workspace.dataset.split(finding.problem.split)
        rows, columns = data.matrix.shape
        small = rows * columns <= INSTANT_ENTRIES and columns <= INSTANT_COLUMNS
        return small and len(data.classes) == 2 and isinstance(finding.evidence, Core)

    def select(self, findings: list[Finding], workspace: Workspace) -> Sequence[bool]:
        return [finding.section(Separation) is None for finding in findings]

    def compute(self, system: System, finding: Finding, workspace: Workspace) -> Iterator[Any]:
        from sepgpu.engine.analyses.separating import columns, lines

        evidence = finding.evidence
        assert evidence is not None
        if isinstance(evidence, Core):
            partition = lines.partition(system, evidence, workspace)
        else:
            none_tied = np.zeros(len(system), bool), (), np.zeros(0, np.intp)
            partition = lines.Partition(whole(evidence.weights), *none_tied)
        weights = partition.weights
        if not partition.tied.all():
            weights = columns.on_few_columns(system, partition, workspace)
        with workspace.clock.phase(Phase.PROVE):
            proved = Separation.prove(system.lines, weights, partition.cancelling)
        if proved is None:
            raise Stopped(Reason.REFUSED)
        yield proved

    def fields(self, finding: Finding, data: Dataset) -> Fields | None:
        if (found := finding.section(Separation)) is None:
            return None
        return self.Fields(
            separation=found.extent,
            separated_rows=data.source_rows(found.rows),
            separated_names=shown_names(data, found.rows),
            separating_columns=[data.column_name(j) for j in found.columns(data).tolist()],
        )

    def lead(self, entry: Any) -> str | None:
        return "quasi-complete separation" if entry.separation is Extent.QUASI else None

    def describe(self, entry: Any, setting: Setting) -> Iterator[str]:
        if entry.separation is None:
            return
        if entry.constant:
            yield "Complete separation: the label is constant, so a logistic intercept is infinite."
            return
        alone = _ALONE.get(setting.kind) if _has_larger_model(setting.classes) else None
        if entry.classes and len(entry.classes) < len(setting.classes):
            alone = "these classes alone"
        model = "a logistic regression" if setting.kind in _ALONE else "this model"
        if alone:
            model += f" of {alone}"
        if entry.separation is Extent.OVERLAP:
            yield _overlap(entry, model)
        else:
            where = f" in {model}" if alone or setting.kind not in _ALONE else ""
            yield _separation(entry, where, two_sided=setting.kind in _ALONE)
            if not alone:
                yield "Other coefficients may be infinite too: `sepgpu model` lists them all."
        if alone:
            yield (
                f"That holds for {alone}: a multinomial, ordinal or Poisson model of the whole "
                "outcome may differ. `sepgpu model` checks those."
            )


def _has_larger_model(classes: Sequence[str]) -> bool:
    """Whether the outcome has more than two classes, or looks like a count."""
    counts = all(label.isdecimal() for label in classes) and "0" in classes and "1" not in classes
    return len(classes) > 2 or counts


def _overlap(entry: Any, model: str) -> str:
    if entry.nearly_separated_rows:
        return "In the numbers exactly as given, no row is separated."
    given = ", in the numbers as given" if entry.nearly_separated_rows is None else ""
    return (
        "Overlap: no change of the coefficients fits one row better without fitting another "
        f"worse, so {model} has finite maximum-likelihood estimates{given}."
    )


def _separation(entry: Any, where: str, two_sided: bool) -> str:
    columns, rows = entry.separating_columns or [], entry.separated_rows or []
    complete = entry.separation is Extent.COMPLETE
    count = "all " * complete + plural(len(rows), "row")
    if not complete and not two_sided:
        count += " from at least one other class"
    coefficient = "coefficient" if where else "logistic coefficient"
    if not columns:
        cause = f"the model separates {count}, so some {coefficient} is infinite{where}."
    elif len(columns) == 1:
        cause = f"{columns[0]} separates {count}; its {coefficient} is infinite{where}."
    else:
        who = some(columns, MOST_COLUMNS)
        if len(columns) > MOST_COLUMNS:
            who = f"{len(columns):,} columns ({who})"
        cause = f"{who} together separate {count}; their {coefficient}s are infinite{where}."
    if complete:
        return f"Complete separation: {cause}"
    listed = listed_rows(rows, entry.separated_names)
    return f"Quasi-complete separation: {cause} Separated rows: {listed}."
