"""Rows that are separated but for the rounding that a computation left in the data.

Standardising, PCA or a spline basis moves tied rows a hair to either side of the plane that holds
them, so that exactly, nothing is separated. This looks for such a plane in floats. It informs the
user, and never changes a verdict.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.data.noise import SINGLE
from sepgpu.documents.envelope import Natural
from sepgpu.documents.words import plural
from sepgpu.engine.analyses.analysis import Analysis, Setting, listed_rows, shown_names
from sepgpu.engine.findings import Finding
from sepgpu.proof.claims.separation import Extent, Separation
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats
from sepgpu.proof.overlap import Overlap

if TYPE_CHECKING:
    from sepgpu.engine.runtime.clock import Clock
    from sepgpu.engine.system import System
    from sepgpu.engine.workspace import Workspace


@dataclass(frozen=True, eq=False)
class NearlySeparated:
    """The positions of such `lines`, and those of their `rows` that are not separated exactly."""

    lines: Index
    rows: Index


def nearly_separated(
    system: System, finding: Finding, noise: Floats, clock: Clock
) -> NearlySeparated | None:
    """Under this `noise` in each column of A, in search units. None if that is unsure."""
    from sepgpu.engine.analyses.separating import nearly

    separation, core = finding.section(Separation), finding.evidence
    assert separation is not None
    if separation.extent is Extent.COMPLETE or not noise.any():
        return NearlySeparated(np.zeros(0, np.intp), np.zeros(0, np.intp))
    assert isinstance(core, Core)
    tied = system if separation.tied.all() else system.only(separation.tied)
    overlap = separation.cancelling if isinstance(separation.cancelling, Overlap) else None
    if (found := nearly.separated(tied, core, overlap, noise, clock)) is None:
        return None
    rows = np.setdiff1d(tied.lines.rows[found], separation.rows)
    return NearlySeparated(np.flatnonzero(separation.tied)[found], rows)


class NearSeparation(Analysis):
    class Fields(Struct, kw_only=True):
        nearly_separated_rows: list[Natural] | None = None
        nearly_separated_names: list[str] | None = None

    def select(self, findings: list[Finding], workspace: Workspace) -> Sequence[bool]:
        return [finding.section(Separation) is not None for finding in findings]

    def compute(self, system: System, finding: Finding, workspace: Workspace) -> Iterator[Any]:
        # The rounding of a 16-bit float is too coarse to tell from a narrow overlap.
        if found := nearly_separated(system, finding, system.noise(SINGLE), workspace.clock):
            yield found

    def fields(self, finding: Finding, data: Dataset) -> Fields | None:
        if (found := finding.section(NearlySeparated)) is None:
            return None
        return self.Fields(
            nearly_separated_rows=data.source_rows(found.rows),
            nearly_separated_names=shown_names(data, found.rows),
        )

    def lead(self, entry: Any) -> str | None:
        hidden = entry.nearly_separated_rows and entry.separation is Extent.OVERLAP
        return "quasi-complete separation, but for rounding" if hidden else None

    def describe(self, entry: Any, setting: Setting) -> Iterator[str]:
        if rows := entry.nearly_separated_rows:
            more = "more " * (entry.separation is Extent.QUASI)
            yield (
                f"But for rounding, {plural(len(rows), more + 'row')} would be separated: "
                f"{listed_rows(rows, entry.nearly_separated_names)}. Only the last digits, which a "
                "computation such as standardising or PCA leaves, make them overlap the others. "
                "Treat them as separated: a fit's coefficients will grow until it stops. Check the "
                "columns as they were before that computation to see which ones do it."
            )
