"""Complete separation, quasi-complete separation or overlap: which rows are separated, proved.

Every valid plane is 0 on a core, and so on all rows in its span. Projecting that span out leaves
a smaller problem, which is either separable or has a core of its own.
"""

from fractions import Fraction
from math import floor
from typing import Any

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.engine.separability import twins
from sepgpu.engine.separability.clock import Clock, Stopped
from sepgpu.engine.separability.columns import fewest_columns
from sepgpu.engine.separability.projection import Projection
from sepgpu.engine.separability.proof import separation as separation_proof
from sepgpu.engine.separability.proof.core import exact_weights
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.engine.separability.proof.plane import approximate
from sepgpu.engine.separability.results import Core, Plane, Separation
from sepgpu.engine.separability.sides import Sides
from sepgpu.kernels import peel, rational
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.rational import Integers


def explain(sides: Sides, evidence: Plane | Core, backend: Backend, clock: Clock) -> Separation:
    weights = np.zeros(len(sides.rows), object)
    if isinstance(evidence, Plane):
        plane, spanning = whole(evidence.weights), np.zeros(0, np.intp)
    else:
        values = sides.stored()
        left, rounds = peel.peel(values, sides.signs)
        rest = sides.only(left)
        plane, weights[left], spanning = _split(rest, evidence, backend, clock)
        plane, spanning = _restore(sides, plane, values, rounds), np.flatnonzero(left)[spanning]
    separated = weights == 0
    if separated.any():
        plane = fewest_columns(sides, separated, spanning, plane, backend, clock)
    cancelling = tuple(weights[~separated])
    with clock.phase("prove"):
        if not separation_proof.holds(
            sides.matrix, sides.rows, sides.signs, separated, plane, cancelling
        ):
            raise Stopped("its explanation failed the checker")
    return Separation(sides.rows[separated], plane, cancelling)


def _split(
    sides: Sides, core: Core, backend: Backend, clock: Clock
) -> tuple[Integers, Integers, Index]:
    """The plane, the weights (0 on the separated rows), and positions that span the other rows."""
    everything, to_plane = sides.integers(np.arange(len(sides.rows)))
    columns = np.arange(everything.shape[1])
    if len(everything) < len(columns):
        columns = rational.independent_columns(everything)
    signed, alive = everything[:, columns], np.arange(len(everything))
    tied = np.zeros(len(signed), object)  # weights, 0 or above, that cancel the rows
    first = np.searchsorted(sides.rows, core.rows)
    tied[first] = exact_weights(signed[first])
    for group in twins.conflicting(sides.matrix, sides.rows, sides.signs):
        tied[[group[sides.signs[group].argmin()], group[sides.signs[group].argmax()]]] += 1
    levels = []
    while True:
        clock.check()
        projection = Projection(signed, np.flatnonzero(tied))
        outside, found, core_rows, projected = projection.beyond(backend, clock)
        cancelling = np.zeros(len(signed), object)
        if core_rows is not None:
            cancelling[core_rows] = found
            if projected is None:  # the span grows, in the same columns
                tied = whole(_absorb(projection, tied, cancelling))
                continue
        levels.append((projection, tied, outside, alive[projection.basis]))
        if projected is None:
            break
        signed, alive, tied = projected, alive[outside], cancelling[outside]
    weights = np.zeros(np.count_nonzero(outside), object)
    for projection, tied, outside, _ in reversed(levels):
        clock.check()
        deeper, weights = weights, (tied == 0).astype(int).astype(object)
        weights[outside] = deeper
        found, weights = projection.lift(found), _absorb(projection, tied, weights)
    plane = np.zeros(everything.shape[1], object)
    plane[columns] = found
    return to_plane(plane), weights, np.concatenate([level[-1] for level in levels])


def _absorb(projection: Projection, tied: Integers, weights: Integers) -> Integers:
    """Make weights that cancel after the projection cancel before it, with none of `tied` at 0."""
    weights = projection.cancel(weights)
    lacking = max(-Fraction(weights[i]) / tied[i] for i in projection.basis.tolist())
    return weights + tied * (max(floor(lacking), 0) + 1)


def _restore(sides: Sides, plane: Integers, values: Any, rounds: list[peel.Round]) -> Integers:
    """Add the peeled columns, which are 0 on all the rows that `plane` was made for."""
    (near,), (shift,) = approximate(plane[None])
    restored = peel.restore(near, values, sides.signs, rounds, sides.scaling.scale)
    if not np.isfinite(restored).all():
        raise Stopped("its explanation needed weights beyond the range of float64")
    plane = plane.copy()
    for j in np.flatnonzero(restored != near).tolist():
        plane[j] = Fraction(restored[j]) * 2**shift
    return whole(plane)
