"""The widest separating hyperplane, which halves the shortest line between the classes' hulls."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lstsq, qr
from scipy.optimize import nnls

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import as_integers
from sepgpu.engine.separability.clock import Clock, Stopped
from sepgpu.engine.separability.proof import margin as margin_proof
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.engine.separability.results import Plane, Widest
from sepgpu.engine.separability.sides import Sides
from sepgpu.kernels import rational
from sepgpu.kernels import tolerances as tol

EXACT_SUPPORT = 100  # the most support rows for which loose bounds are closed exactly
CENTRINGS = 3

Answer = tuple[NDArray[Any], Index, list[Any]]  # a plane, and the support's positions and weights


def widest(sides: Sides, evidence: Plane, clock: Clock) -> Widest:
    """The best plane and bounds. If the time runs out they are proved still, but far apart."""
    matrix, rows, signs = sides.matrix, sides.rows, sides.signs
    plane, lower = evidence.weights, margin_proof.lower_bound(matrix, rows, signs, evidence.weights)
    support, weights, upper = np.zeros(0, np.intp), list[Any](), np.inf
    with suppress(Stopped):
        for found, positions, shares in _answers(sides, plane, clock):
            if (bound := margin_proof.lower_bound(matrix, rows, signs, found)) >= lower:
                plane, lower = found, bound
            bound = margin_proof.upper_bound(matrix, rows[positions], signs[positions], shares)
            if bound <= upper:
                support, weights, upper = positions, shares, bound
            if upper - lower <= tol.TIGHT_MARGIN * lower or len(support) > EXACT_SUPPORT:
                break
    if upper == np.inf:
        raise Stopped("the margin is beyond the range of float64")
    order = np.argsort(support)
    return Widest(
        whole(plane), rows[support[order]], tuple(weights[k] for k in order), lower, upper
    )


def _answers(sides: Sides, plane: NDArray[Any], clock: Clock) -> Iterator[Answer]:
    """The nearest two rows; then the answer in floats; then the exact one."""
    size = min(sides.matrix.shape[1] + 16, 1024)
    nearest = np.argsort(sides.margins(plane))
    plus, minus = (nearest[sides.signs[nearest] == sign][: size // 2] for sign in (1, -1))
    working, likely = np.append(plus, minus), np.array([plus[0], minus[0]])
    yield plane, likely, [1, 1]
    for method in (_in_floats, _exactly):
        while found := method(sides, np.append(likely, np.setdiff1d(working, likely)), clock):
            likely, margins = found[1], sides.margins(found[0])
            limit = margins[working].min() * tol.NEARLY_NEAREST
            margins[working] = np.inf
            nearer = np.argsort(margins)[: min(size, np.count_nonzero(margins < limit))]
            if not len(nearer):
                yield found
                break
            working = np.append(working, nearer)


def _in_floats(sides: Sides, working: Index, clock: Clock) -> Answer | None:
    """Non-negative least squares finds the support, and the plane is then fitted through it."""
    columns, stored = sides.matrix.touched(sides.rows[working])
    signs = sides.signs[working]
    origin = stored[0].astype(np.float64)
    unit = np.ldexp(0.5, int(np.frexp(np.abs(stored / 2 - origin / 2).max(initial=0))[1]))
    points = stored / unit - origin / unit
    reduced = qr(points.T, mode="economic")[1].T if len(points) < len(columns) else points
    # Each class's weights are pulled towards a sum of 1. Seen from the midpoint of the nearest
    # points, both sums miss by the same factor, which does no harm.
    member, centre = np.equal.outer([1, -1], signs), reduced.mean(axis=0)
    pull = np.linalg.norm(reduced - centre, axis=1).max() * 8
    for _ in range(CENTRINGS):
        clock.check()
        system = np.vstack([((reduced - centre) * signs[:, None]).T, pull * member])
        try:
            weights = nnls(system, np.append(0 * centre, [pull, pull]), maxiter=20 * len(signs))[0]
        except RuntimeError:
            return None
        sums = member @ weights
        if not sums.all():
            return None
        weights /= sums @ member
        centre = weights @ reduced / 2
        if abs(sums[0] - sums[1]) < tol.TIGHT_MARGIN * (2 - sums.sum()):
            break
    support = np.flatnonzero(weights)
    first, others = support[0], support[1:]
    w = lstsq(points[others] - points[first], signs[others] - float(signs[first]))[0]
    if not w.any():
        return None
    # The bias is exact, since the origin may be far from the plane.
    offset = sum(Fraction(a) * Fraction(b) for a, b in zip(w, stored[first].tolist(), strict=True))
    plane = np.array([*map(Fraction, w), int(signs[first]) * Fraction(unit) - offset], object)
    return (
        sides.widen(columns, whole(plane)),
        working[support],
        list(map(Fraction, weights[support])),
    )


def _exactly(sides: Sides, working: Index, clock: Clock) -> Answer:
    """Wolfe's algorithm, started from the first rows of `working`."""
    columns, integers, units = sides.exact(working)
    factors, unit = as_integers(np.array(units, object))
    signs = sides.signs[working]
    points = integers * np.array(factors, object) * signs.astype(object)[:, None]
    mixture, w = rational.nearest_point(points, signs.tolist(), range(len(signs)), clock.check)
    support = np.array(list(mixture))
    plus, minus = (points[support[signs[support] == sign][0]] @ w for sign in (1, -1))
    plane = whole(np.array([*w, (minus - plus) * unit / 2], object))
    weights = [Fraction(int(weight.p), int(weight.q)) for weight in mixture.values()]
    return sides.widen(columns, plane), working[support], weights
