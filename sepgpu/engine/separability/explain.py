"""Complete separation, quasi-complete separation or overlap: which rows are separated, proved.

Every valid plane is 0 on a core, and so on all rows in its span. Projecting that span out leaves
a smaller problem, which is either separable or has a core of its own.
"""

from fractions import Fraction
from math import floor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine.separability import twins
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.columns import fewest_columns
from sepgpu.engine.separability.projection import Projection, decide
from sepgpu.engine.separability.proof import separation as separation_proof
from sepgpu.engine.separability.proof.core import exact_weights
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.engine.separability.proof.plane import approximate
from sepgpu.engine.separability.results import Core, Plane, Separation
from sepgpu.engine.separability.sides import Sides
from sepgpu.errors import InputError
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
            raise InputError("its explanation failed the checker")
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
        outside = np.count_nonzero(projection.rows, axis=1) > 0
        levels.append((projection, tied, outside, alive[projection.basis]))
        signed, alive = projection.rows[outside], alive[outside]
        if not len(signed):
            plane = np.zeros(signed.shape[1], object)
            break
        plane, cancelling = decide(signed, backend, clock)
        if cancelling is None:
            break
        tied = np.zeros(len(signed), object)
        tied[plane] = cancelling
    weights = np.zeros(len(signed), object)
    for projection, tied, outside, _ in reversed(levels):
        clock.check()
        plane, weights = projection.lift(plane), _absorb(projection, tied, outside, weights)
    full = np.zeros(everything.shape[1], object)
    full[columns] = plane
    return to_plane(full), weights, np.concatenate([level[-1] for level in levels])


def _absorb(
    projection: Projection, tied: Integers, outside: NDArray[np.bool_], deeper: Integers
) -> Integers:
    """Extend weights that cancel after the projection to weights that cancel before it."""
    weights = (tied == 0).astype(int).astype(object)
    weights[outside] = deeper
    weights[projection.basis] = projection.cancel(weights)
    lacking = max(-Fraction(weights[i]) / tied[i] for i in projection.basis.tolist())
    return weights + tied * (max(floor(lacking), 0) + 1)


def _restore(sides: Sides, plane: Integers, values: Any, rounds: list[peel.Round]) -> Integers:
    """Add the peeled columns, which are 0 on all the rows that `plane` was made for."""
    (near,), (shift,) = approximate(plane[None])
    restored = peel.restore(near, values, sides.signs, rounds, sides.scaling.scale)
    if not np.isfinite(restored).all():
        raise InputError("its explanation needed weights beyond the range of float64")
    plane = plane.copy()
    for j in np.flatnonzero(restored != near).tolist():
        plane[j] = Fraction(restored[j]) * 2**shift
    return whole(plane)
