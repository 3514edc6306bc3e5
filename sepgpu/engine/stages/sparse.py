"""The searches that keep the lines sparse. Only a part in conflict is ever made dense."""

from __future__ import annotations

from typing import Any

import numpy as np

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index
from sepgpu.data.numbers import small_and_whole
from sepgpu.engine.findings import Finding
from sepgpu.engine.reductions.peeling import Peeling
from sepgpu.engine.runtime.clock import Clock, Phase
from sepgpu.engine.span import Changed, changed_columns
from sepgpu.engine.stages.one_by_one import Attempt, OneByOne
from sepgpu.engine.working_set import FEWEST_ADDED, WorkingSet, covering
from sepgpu.kernels import completion, shrinking, sparse_search, subtables
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.centre import centre
from sepgpu.kernels.peeling import peel
from sepgpu.proof.exact import Floats

MOST_FILLED = 0.05  # of a dense table's entries, for a few columns to hold whole rows,
LONGEST_ROWS = 40  # and the most in an average row
FEWEST_COLUMNS = 100  # with fewer, the dense searches are quick anyway
SAMPLED_LINES = 100  # for each column, at most, among which the parts are sought
LP_ENTRIES = 10_000  # of the largest part that HiGHS gets
LP_LINES = 6  # for each of that part's columns, at most
LP_GROWTH = 1.4  # in columns, from one part to the next
MOST_TRIED = 2048  # of a system's worst lines, for a conflict among them,
MOST_TRIED_SPARSE = 256  # and where its rare columns can be dropped instead
FIRST_NARROWING = 3  # the step from which a conflict is believed
PARTS_TRIED = 8
LINES_PER_COLUMN = 1.8  # with fewer dense ones, the rounding itself is likely to separate them
ZOOM_COLUMNS = 20  # up to which an exact change of all the columns is quick
MAX_CLEANINGS = 4
FEW_DOUBTFUL = 20  # lines that a conflict can spare
DENSE_BYTES = 48  # for each entry that is shrunk


class Subtable(OneByOne):
    """A core among the busiest columns, such as a few levels of each factor, found by HiGHS."""

    name = "subtable"

    def needed(self) -> bool:
        matrix = self.workspace.dataset.matrix
        if matrix.shape[1] < FEWEST_COLUMNS:
            return False
        sample = matrix.values[:: max(1, matrix.shape[0] // 64)]
        filled = (sample.nnz if matrix.sparse else np.count_nonzero(sample)) / sample.shape[0]
        thin = matrix.sparse or filled <= MOST_FILLED * matrix.shape[1]
        return bool(thin and filled <= LONGEST_ROWS)

    def search(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            if len(attempt.system) > attempt.system.lines.width:  # fewer seldom conflict
                self._climb(attempt)

    def _climb(self, attempt: Attempt) -> None:
        clock, system, tried = self.workspace.clock, attempt.system, 0
        size = min(len(system), SAMPLED_LINES * system.lines.width)
        sample = np.sort(np.random.default_rng(0).choice(len(system), size, replace=False))
        lines = system.only(sample).sparse(scaled=True)
        for positions, width in reversed(list(subtables.nested(lines))):
            if len(positions) <= width or width < LP_GROWTH * tried:
                continue
            clock.check()
            some, tried = positions[:: -(-len(positions) // (LP_LINES * width))], width
            attempt.offered, part = sample[some], lines[some]
            if part.nnz > LP_ENTRIES:
                return
            if (found := subtables.vertex(part, clock.left())) is None:
                continue
            if attempt.accepts_core(*found):
                return
            # A column such as a computed total cancels with the others only up to its rounding.
            changed = changed_columns(system.only(attempt.offered), clock.check)
            found = subtables.vertex(changed.lines, clock.left())
            if found is not None and attempt.accepts_core(*found):
                return


class Conjugate(OneByOne):
    """Newton's method on all the lines, kept sparse, with a look for a conflict among the worst."""

    name = "conjugate"

    def suits(self, finding: Finding) -> bool:
        sparse = self.workspace.dataset.matrix.sparse or finding.problem.planes > 1
        return sparse and finding.guess is None

    def search(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            peeling = Peeling(attempt.system)
            if peeling.left.any():
                _Descent(attempt, peeling, self.workspace.clock).run()
            else:
                attempt.accepts_weights(peeling.lift(np.zeros(attempt.system.lines.width)))


class Magnify(OneByOne):
    """A core where columns are dependent but for rounding, as the shares of a total are."""

    name = "magnify"

    def suits(self, finding: Finding) -> bool:
        matrix = self.workspace.dataset.matrix
        if finding.guess is None or matrix.shape[1] <= ZOOM_COLUMNS:
            return False
        if matrix.sparse:
            return True
        system = self.workspace.system(finding.problem)
        return len(system) > LINES_PER_COLUMN * system.lines.width

    def search(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            assert attempt.working is not None
            attempt.offered = np.sort(attempt.working.positions)
            self._magnify(attempt)

    def _magnify(self, attempt: Attempt) -> None:
        check = self.workspace.clock.check
        lines = attempt.system.only(attempt.offered).sparse(scaled=True)
        changed = None
        for _ in range(MAX_CLEANINGS):
            found = centre(lines, tol.FIRST_FAR, check)
            if not len(found.tied):
                return
            attempt.offered = attempt.offered[found.tied]
            if changed and len(found.tied) == lines.shape[0]:
                self._offer_core(attempt, changed, found.weights)
                return
            changed = changed_columns(attempt.system.only(attempt.offered), check, solving=False)
            lines = changed.lines

    def _offer_core(self, attempt: Attempt, changed: Changed, cancelling: Floats) -> None:
        """A core in floats; or else that core, with the lines that cancel its rounding."""
        lines = changed.lines.toarray()
        found = shrinking.shrink(lines, cancelling)
        if found is None or attempt.accepts_core(*found):
            return
        core, weights = found
        left_over = changed.left_over(attempt.system.only(attempt.offered[core]), weights)
        if len(missing := completion.missing_lines(lines, core, left_over)):
            attempt.accepts_core(np.append(core, missing), None)


class _Descent:
    """One attempt's search on the `lines` that peeling left. Each `finds` may end it."""

    def __init__(self, attempt: Attempt, peeling: Peeling, clock: Clock) -> None:
        self.attempt, self.peeling, self.clock = attempt, peeling, clock
        self.system, self.positions = peeling.apply(), np.flatnonzero(peeling.left)
        self.lines = self.system.sparse(scaled=True)

    def run(self) -> None:
        sparse = self.system.lines.matrix.sparse
        most, narrowed = MOST_TRIED_SPARSE if sparse else MOST_TRIED, not sparse
        for step, iterate in enumerate(sparse_search.iterates(self.lines)):
            self.clock.check()
            margins, short = iterate.margins, int(np.count_nonzero(iterate.margins < 1))
            if margins.min() > 0:
                if self._finds_plane(iterate.weights):
                    return
                continue
            tried = min(32 << (step // 2), most, short)  # twice as many every other step
            worst = np.sort(WorkingSet.worst(margins, tried).positions)
            worst = worst[peel(self.lines[worst])[0]]
            core = self._shrunk(worst, self.lines[worst], 1 - margins[worst])
            if core is not None and self.attempt.accepts_core(*core):
                return
            if step >= FIRST_NARROWING and iterate.in_conflict and not narrowed:
                narrowed = True
                if self._finds_narrow_core(iterate):
                    return
        if sparse and self._finds_either_at_centre():
            return
        worst = WorkingSet.worst(margins, max(short, FEWEST_ADDED)).positions
        self.attempt.guess = self.system.weighted(worst, 1 - margins[worst])

    def _finds_plane(self, weights: Floats) -> bool:
        return self.attempt.accepts_weights(self.peeling.lift(self.system.scaling.lift(weights)))

    def _shrunk(self, some: Index, lines: Any, weights: Floats) -> shrinking.Cancelling | None:
        if not len(some):
            return None
        self.attempt.offered = self.positions[some]
        with self.clock.phase(Phase.SHRINK):
            used = np.flatnonzero(np.bincount(lines.indices))
            require_memory(DENSE_BYTES * len(some) * len(used), "shrinking these rows to a core")
            return shrinking.shrink(lines[:, used].toarray(), weights)

    def _finds_narrow_core(self, iterate: sparse_search.Iterate) -> bool:
        """Try the parts that a conflict needs most, narrowest first."""
        parts = list(subtables.narrowing(self.lines, iterate, self.clock.check))
        return any(self._finds_core_at_centre(part) for part in parts[::-1][:PARTS_TRIED])

    def _finds_core_at_centre(self, some: Index) -> bool:
        """The same for one part.

        Fractions such as tf-idf make rare columns dependent but for rounding. Floats take such a
        column for cancelled when the others are, and the checker does not, so its lines must go.
        A busy column of that kind is magnified instead.
        """
        some = some[covering(self.lines[some])]
        fractional = ~small_and_whole(self.system.only(some).sparse().data)
        if np.count_nonzero(fractional) > len(fractional) / 2:
            some = some[~subtables.alike(self.lines[some])]
        for cleaning in range(MAX_CLEANINGS):
            lines = self.lines[some]
            if cleaning and len(some):
                lines = changed_columns(self.system.only(some), self.clock.check).lines
            found = centre(lines, tol.FIRST_FAR, self.clock.check)
            some, lines = some[found.tied], lines[found.tied]
            if (core := self._shrunk(some, lines, found.weights)) is None:
                return False
            doubtful = self._nearly_dependent(some[core[0]])
            if 0 < len(doubtful) <= FEW_DOUBTFUL:
                some = np.setdiff1d(some, doubtful)
            elif cleaning or not len(doubtful):
                return self.attempt.accepts_core(*core)
        return False

    def _nearly_dependent(self, core: Index) -> Index:
        """A core's lines in the rarest column of each dependence that holds only in floats."""
        lines = self.lines[core]
        counts = np.bincount(lines.indices, minlength=lines.shape[1])
        if np.count_nonzero(counts) < len(core):
            return core[:0]
        small = changed_columns(self.system.only(core), self.clock.check).small
        rarest = [entries[counts[entries].argmin()] for entries, _ in small]
        return core[np.diff(lines[:, rarest].indptr) > 0]

    def _finds_either_at_centre(self) -> bool:
        """A slower method, which is surer on a thin gap or a slight conflict."""
        found = centre(self.lines, tol.FIRST_FAR * tol.FARTHER, self.clock.check)
        if len(found.tied):
            return self._finds_core_at_centre(found.tied)
        return self._finds_plane(found.direction)
