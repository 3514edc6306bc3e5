"""The widest separating hyperplane, which halves the shortest line between the two sides' hulls."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import Struct

from sepgpu.data import long_calls
from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.data.numbers import as_integers
from sepgpu.documents.envelope import Finite, Natural
from sepgpu.engine.analyses.analysis import Analysis, Setting, listed_rows, shown_names
from sepgpu.engine.findings import Finding
from sepgpu.engine.runtime.clock import Clock, Reason, Stopped
from sepgpu.kernels import tolerances as tol
from sepgpu.proof.claims.margin import Widest, lower_bound, upper_bound
from sepgpu.proof.exact import Floats, Integers, whole
from sepgpu.proof.planes import Plane, unit_plane

if TYPE_CHECKING:
    from sepgpu.engine.system import System
    from sepgpu.engine.workspace import Workspace

EXACT_SUPPORT = 100  # the most support rows for which loose bounds are closed exactly
FEW_SUPPORT = 300  # rows: where there can be more, least squares is too slow to try first
MOST_COPIED = 1 << 26  # entries of dense rows that are all searched at once
MOST_DENSE = 2000  # support rows, beyond which loose bounds on sparse data are left as they are
WEIGHT_BITS = 40
CENTRINGS = 3
PULL = 8  # on each side's weights towards a sum of 1, in radii of the rows


class WidestPlane(Struct, omit_defaults=True):
    """Proved bounds on the widest margin, and its hyperplane, rounded, with `w` of length 1."""

    lower: Finite
    upper: Finite
    support_rows: list[Natural]
    w: list[Finite] | None = None
    b: Finite | None = None
    support_names: list[str] | None = None


class _Candidate(NamedTuple):
    """A plane, and the positions and weights of its support. After a `last`, floats are spent."""

    plane: Integers
    support: Index
    weights: list[Any]
    last: bool = True


class Margin(Analysis):
    option = "max_margin"
    help = "Find the widest separating hyperplane."

    class Fields(Struct, kw_only=True):
        max_margin: WidestPlane | None = None

    def select(self, findings: list[Finding], workspace: Workspace) -> Sequence[bool]:
        return [
            isinstance(finding.evidence, Plane)
            and finding.problem.names(workspace.dataset).positive is not None
            and not finding.problem.only_side(workspace.dataset.split(finding.problem.split))
            and finding.section(Widest) is None
            for finding in findings
        ]

    def is_final(self, section: Any) -> bool:
        return not isinstance(section, Widest) or _tight(section.lower, section.upper)

    def compute(self, system: System, finding: Finding, workspace: Workspace) -> Iterator[Widest]:
        """Ever closer bounds, each proved."""
        assert isinstance(finding.evidence, Plane)
        lines, plane = system.lines, whole(finding.evidence.weights)
        lower, upper, closest = 0.0, math.inf, None
        for candidate in _candidates(system, plane, workspace.clock):
            if (bound := lower_bound(lines, candidate.plane)) >= lower and bound > 0:
                plane, lower = candidate.plane, bound
            if (bound := upper_bound(lines.only(candidate.support), candidate.weights)) < upper:
                closest, upper = candidate, bound
            if closest is not None:
                order = np.argsort(closest.support)
                weights = tuple(closest.weights[k] for k in order)
                yield Widest(plane, lines.rows[closest.support[order]], weights, lower, upper)
                if _tight(lower, upper) or (candidate.last and len(order) > EXACT_SUPPORT):
                    return
        if closest is None:
            raise Stopped(Reason.FLOAT_RANGE)

    def fields(self, finding: Finding, data: Dataset) -> Fields | None:
        if (found := finding.section(Widest)) is None:
            return None
        rows, plane = data.source_rows(found.rows), unit_plane(found.plane)
        names = shown_names(data, found.rows)
        return self.Fields(max_margin=WidestPlane(found.lower, found.upper, rows, *plane, names))

    def describe(self, entry: Any, setting: Setting) -> Iterator[str]:
        if widest := entry.max_margin:
            rows = listed_rows(widest.support_rows, widest.support_names)
            bounds = f"The widest margin is between {widest.lower!r} and {widest.upper!r}"
            if entry.reason:
                yield f"{bounds}. The search for it is unfinished, and so far rests on rows {rows}."
            elif not _tight(widest.lower, widest.upper):
                yield (
                    f"{bounds}, in the columns' own units. Floats could not narrow that, so the "
                    f"plane may not be the widest, nor its support these rows: {rows}. Columns of "
                    "like size, centred near 0, usually help."
                )
            else:
                yield f"{bounds}, in the columns' own units. Support rows: {rows}."


def _tight(lower: float, upper: float) -> bool:
    return upper - lower <= max(tol.TIGHT_MARGIN * lower, 2 * math.ulp(0))


def _candidates(system: System, plane: Integers, clock: Clock) -> Iterator[_Candidate]:
    """The nearest two rows; then the answer in floats, by two methods; then the exact one."""
    from sepgpu.engine.working_set import WIDEST, WorkingSet

    each = min(system.lines.width + 15, WIDEST) // 2
    nearest = np.argsort(system.margins(plane))
    positive, negative = (nearest[system.lines.signs[nearest] == y][:each] for y in (1, -1))
    working = WorkingSet(np.append(positive, negative))
    likely = np.array([positive[0], negative[0]])
    yield _Candidate(plane, likely, [1, 1])
    fits = system.lines.matrix.sparse or len(system) * system.lines.width <= MOST_COPIED
    if fits and min(len(system), system.lines.width) > FEW_SUPPORT:
        yield from _by_multipliers(system, clock)
    for method in (_in_floats, _exactly):
        while True:
            positions = np.append(likely, np.setdiff1d(working.positions, likely))
            if (found := method(system.only(positions), clock)) is None:
                break
            likely, margins = positions[found.support], system.margins(found.plane)
            if not working.admit(margins, margins[working.positions].min() * tol.NEARLY_NEAREST):
                yield found._replace(support=likely)
                break


def _by_multipliers(system: System, clock: Clock) -> Iterator[_Candidate]:
    """The best estimate that the method of multipliers reaches, also where it is stopped."""
    from sepgpu.kernels import widest

    matrix, signs = system.lines.matrix, system.lines.signs
    if matrix.sparse:
        columns = np.arange(matrix.shape[1])
        estimates = widest.of_sparse(system.sparse(), signs, clock.check)
    else:
        columns, stored = matrix.touched(system.lines.rows)
        estimates = widest.of_dense(stored.astype(np.float64), signs, clock.check)
    # Dense rounds are cheap by then, and the last ones drop the rows that are only nearly nearest.
    goal = tol.TIGHT_MARGIN / 2 if matrix.sparse else tol.SHARP_MARGIN
    best, stopped = None, None
    try:
        with np.errstate(all="ignore"):  # what overflows is never the best
            for found in estimates:
                if found.gap < (best.gap if best else 1) and np.isfinite(found.plane).all():
                    best = found
                if best and best.gap < goal:
                    break
    except Stopped as error:
        stopped = error
    if best is not None:
        support = np.flatnonzero(best.weights)
        weights = whole(np.ceil(np.ldexp(best.weights[support] / best.weights.max(), WEIGHT_BITS)))
        plane = _widened(system, columns, best.plane)
        last = matrix.sparse and len(support) > MOST_DENSE
        yield _Candidate(plane, support, weights.tolist(), last)
    if stopped is not None:
        raise stopped


def _in_floats(system: System, clock: Clock) -> _Candidate | None:
    """Non-negative least squares finds the support, and the plane is then fitted through it."""
    from scipy.linalg import lstsq

    columns, stored = system.lines.matrix.touched(system.lines.rows)
    signs, origin = system.lines.signs, stored[0].astype(np.float64)
    unit = np.ldexp(0.5, int(np.frexp(np.abs(stored / 2 - origin / 2).max(initial=0))[1]))
    with np.errstate(all="ignore"):
        points = stored / unit - origin / unit
    if not np.isfinite(points).all() or (weights := _nearest_means(points, signs, clock)) is None:
        return None
    support = np.flatnonzero(weights)
    first, others = support[0], support[1:]
    w = lstsq(points[others] - points[first], signs[others] - float(signs[first]))[0]
    if not w.any() or not np.isfinite(w).all():
        return None
    # The bias is exact, since the origin may be far from the plane.
    offset = sum(Fraction(a) * Fraction(b) for a, b in zip(w, stored[first].tolist(), strict=True))
    bias = int(signs[first]) * Fraction(unit) - offset
    plane = _widened(system, columns, np.array([*map(Fraction, w), bias], object))
    return _Candidate(plane, support, list(map(Fraction, weights[support])))


def _nearest_means(points: Floats, signs: Index, clock: Clock) -> Floats | None:
    """Weights that add up to 1 on each side, under which the two sides' means are nearest."""
    from scipy.optimize import nnls

    from sepgpu.engine.methods import nnls_steps

    if len(points) < points.shape[1]:
        points = np.asarray(np.linalg.qr(points.T, mode="r")).T
    # Each side's weights are pulled towards a sum of 1. Seen from the midpoint of the nearest
    # points, both sums miss by the same factor, which does no harm.
    member, centre = np.equal.outer([1, -1], signs), points.mean(axis=0)
    pull = np.linalg.norm(points - centre, axis=1).max() * PULL
    for _ in range(CENTRINGS):
        clock.check()
        equations = np.vstack([((points - centre) * signs[:, None]).T, pull * member])
        target = np.append(np.zeros_like(centre), [pull, pull])
        try:
            solve = partial(nnls, maxiter=20 * len(signs))
            weights = long_calls.call(nnls_steps(equations), solve, equations, target)[0]
        except RuntimeError:
            return None
        sums = member @ weights
        if not sums.all():
            return None
        weights /= sums @ member
        centre = weights @ points / 2
        if abs(sums[0] - sums[1]) < tol.TIGHT_MARGIN * (2 - sums.sum()):
            break
    return weights


def _exactly(system: System, clock: Clock) -> _Candidate:
    """Wolfe's algorithm, started from the first lines."""
    from sepgpu.kernels import rational

    entries, lines, units = system.lines.integers()
    factors, unit = as_integers(np.array(units[:-1], object))
    points, signs = lines[:, :-1] * np.array(factors, object), system.lines.signs
    mixture, w = rational.nearest_point(points, signs.tolist(), range(len(signs)), clock.check)
    support = np.array(list(mixture))
    positive, negative = (points[support[signs[support] == y][0]] @ w for y in (1, -1))
    bias = (negative - positive) * unit / 2
    plane = _widened(system, entries[:-1], np.array([*w, bias], object))
    weights = [Fraction(int(weight.p), int(weight.q)) for weight in mixture.values()]
    return _Candidate(plane, support, weights)


def _widened(system: System, columns: Index, plane: Any) -> Integers:
    """A plane on all columns, from its exact weights on some and its bias."""
    from sepgpu.engine.reductions.columns import Columns

    return Columns(np.append(columns, [-1]), system.lines.width).lift(whole(plane))
