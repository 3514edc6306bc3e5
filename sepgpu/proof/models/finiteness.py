"""Which coefficients are aliased, and which are finite. Both are questions of rank.

The separating directions span the β that are 0 on every constraint that cannot be strict. So a
coefficient is finite just where all such β are 0, once the aliased ones are left out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sepgpu.proof.models import elimination
from sepgpu.proof.models.constraints import Constraints, Mask
from sepgpu.proof.models.elimination import Solutions


class Finiteness(NamedTuple):
    """Entries of β, sorted. If any is `not_finite`, the `directions` are that span."""

    aliased: list[int]
    not_finite: list[int]
    directions: Solutions


def of(
    constraints: Constraints, strict: Mask, check: Callable[[], None] = lambda: None
) -> Finiteness:
    """`strict` says which constraints can be. `check` may raise, to stop the work."""
    matrix, named = constraints.integers, list(constraints.names)
    tied = elimination.solve(Solutions(), matrix, np.flatnonzero(~strict), named, check)
    loose = [j for j in named if tied.reduced({j: 1})]
    if not loose:
        return Finiteness([], [], tied)
    every = elimination.solve(tied.copy(), matrix, np.flatnonzero(strict), loose, check)
    # A column is a combination of earlier ones, and of fixed effects, if some β that is 0 on all
    # the constraints ends there.
    aliased = [j for j in reversed(loose) if every.require_zero({j: 1})]
    for j in aliased:
        tied.require_zero({j: 1})
    return Finiteness(aliased[::-1], [j for j in loose if tied.reduced({j: 1})], tied)
