"""How far a no is from separable: the fewest rows to remove, between two proved bounds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from sepgpu.data.dataset import Dataset
from sepgpu.documents.envelope import Natural
from sepgpu.documents.words import plural
from sepgpu.engine.analyses.analysis import Analysis, Setting, listed_rows, shown_names
from sepgpu.engine.findings import Finding
from sepgpu.proof.claims.removal import Removal
from sepgpu.proof.cores import Core

if TYPE_CHECKING:
    from sepgpu.engine.system import System
    from sepgpu.engine.workspace import Workspace


class Removed(Struct, omit_defaults=True):
    """Without `rows`, `upper` in number, the problem is separable. None under `lower` will do.

    `emptied` is a class, if there is one, that `rows` hold all of.
    """

    rows: list[Natural]
    upper: Natural
    lower: Natural
    names: list[str] | None = None
    emptied: str | None = None


class RowsToRemove(Analysis):
    """Finding the very fewest is NP-hard, so a search finds few, and cores bound the rest."""

    option = "removal"
    help = "For each no: few rows whose removal makes it a yes, and a bound on the fewest."

    class Fields(Struct, kw_only=True):
        removal: Removed | None = None

    def select(self, findings: list[Finding], workspace: Workspace) -> Sequence[bool]:
        return [isinstance(f.evidence, Core) and f.section(Removal) is None for f in findings]

    def is_final(self, section: Any) -> bool:
        return not (isinstance(section, Removal) and section.unfinished)

    def batches(self, findings: list[Finding], workspace: Workspace) -> Iterable[list[Finding]]:
        from sepgpu.engine.analyses.removing import upper

        return upper.batches(findings, workspace)

    def compute(self, system: System, finding: Finding, workspace: Workspace) -> Iterator[Any]:
        return (section for _, section in self.compute_all([finding], workspace))

    def compute_all(
        self, findings: list[Finding], workspace: Workspace
    ) -> Iterator[tuple[int, Removal]]:
        """First every problem's rows, which stand if the time is up, and then the bounds."""
        from sepgpu.engine.analyses.removing import bounds, upper

        proposals = upper.propose([finding.problem for finding in findings], workspace)
        firsts = []
        for k, (finding, weights) in enumerate(zip(findings, proposals, strict=True)):
            assert isinstance(finding.evidence, Core)
            system = workspace.system(finding.problem)
            firsts.append(bounds.first(system, weights, finding.evidence))
            yield k, firsts[-1]
        for k, (finding, first) in enumerate(zip(findings, firsts, strict=True)):
            for closer in bounds.closer(workspace.system(finding.problem), first, workspace):
                yield k, closer

    def fields(self, finding: Finding, data: Dataset) -> Fields | None:
        if (found := finding.section(Removal)) is None:
            return None
        rows, names = data.source_rows(found.rows), shown_names(data, found.rows)
        emptied = _emptied(found, data)
        return self.Fields(removal=Removed(rows, found.upper, found.lower, names, emptied))

    def describe(self, entry: Any, setting: Setting) -> Iterator[str]:
        if not (removal := entry.removal):
            return
        least = "That is proved to be the fewest"
        if removal.lower < removal.upper:
            least = f"Fewer may do, but it is proved to take at least {removal.lower:,}"
        yield (
            f"Removing {plural(removal.upper, 'row')} leaves it separable: "
            f"{listed_rows(removal.rows, removal.names)}. {least}."
        )
        if removal.emptied is not None:
            yield f"Those rows include all of class {removal.emptied}."


def _emptied(found: Removal, data: Dataset) -> str | None:
    removed = np.bincount(data.codes[found.rows], minlength=len(data.classes))
    gone = np.flatnonzero((removed == data.counts) & (removed > 0))
    return data.classes[gone[0]] if len(gone) and not data.tags else None
