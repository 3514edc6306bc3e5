"""Proving a no: weights above 0 under which some lines of A add up to exactly 0.

No β can then be positive on all of them. Where such weights are unique up to a factor, no line is
superfluous, and there is at most one more line than β has entries. Those lines are a core.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import small_and_whole
from sepgpu.data.ranks import independent_columns, product, solve, to_flint
from sepgpu.proof.enclosure import SAFE_RANGE, SLACK
from sepgpu.proof.exact import Floats, Integers, gamma
from sepgpu.proof.lines import Lines

_QUICK_EXACTLY = 60  # lines, up to which an exact solve takes no time


class Core(Struct, frozen=True, eq=False, gc=False):
    """A proved core's lines, heaviest first, and about the weights that cancel them."""

    rows: Index
    winners: Index
    rivals: Index
    weights: Floats


def prove(lines: Lines) -> Core | None:
    """The proof, if these lines are a core."""
    return prove_many([lines])[0]


def prove_many(candidates: Sequence[Lines]) -> list[Core | None]:
    """The same for many. Square systems of a size are enclosed together, others solved exactly."""
    proofs = _prove_full_cores(candidates)
    unproved = []
    by_size: dict[int, dict[int, Floats]] = defaultdict(dict)
    for k, lines in enumerate(candidates):
        if proofs[k] is not None or not 2 <= len(lines) <= lines.width + 1:
            continue
        equations = _equations(lines)
        if len(equations) == len(lines) - 1:
            by_size[len(lines)][k] = equations
        if len(equations) >= len(lines) - 1:
            unproved.append(k)
    for systems in by_size.values():
        for k, weights in zip(systems, _enclose(np.array([*systems.values()])), strict=True):
            (proofs[k],) = _ordered(candidates[k], weights[None])
    for k in unproved:
        if proofs[k] is None and (exact := exact_weights(candidates[k].integers()[1])) is not None:
            (proofs[k],) = _ordered(candidates[k], (exact / sum(exact)).astype(np.float64)[None])
    return proofs


def _prove_full_cores(candidates: Sequence[Lines]) -> list[Core | None]:
    """Most cores have one more line than β has entries, so their equations are square as given."""
    proofs: list[Core | None] = [None] * len(candidates)
    full = [k for k, lines in enumerate(candidates) if len(lines) == lines.width + 1]
    if len(full) < 2 or (together := Lines.joined([candidates[k] for k in full])) is None:
        return proofs
    entries, block = together.floats()
    if len(entries) == together.width:
        weights = _enclose(block.reshape(len(full), -1, together.width).mT)
        for k, core in zip(full, _ordered(together, weights), strict=True):
            proofs[k] = core
    return proofs


def _ordered(lines: Lines, weights: Floats) -> list[Core | None]:
    """The cores, whose `lines` follow one another, from `weights`, (cores, m). NaN is no proof."""
    rows, winners, rivals = (
        a.reshape(weights.shape) for a in (lines.rows, lines.winners, lines.rivals)
    )
    order = np.lexsort((rivals, rows, -weights))
    arrays = [np.take_along_axis(array, order, 1) for array in (rows, winners, rivals, weights)]
    for array in arrays:
        array.flags.writeable = False
    unproved = np.isnan(weights.sum(axis=1)).tolist()
    return [None if no else Core(*own) for no, *own in zip(unproved, *arrays, strict=True)]


def _equations(lines: Lines) -> Floats:
    """Aᵀ, less equations that others imply: weights that cancel these cancel the lines."""
    entries, block = lines.floats()
    if lines.planes > 1 and lines.winners.all() and lines.rivals.all():
        # No line has score 0, so each one's planes add up to 0, and the last plane follows.
        planes = entries // (lines.matrix.shape[1] + 1)
        entries, block = entries[planes < planes[-1]], block[:, planes < planes[-1]]
    if block.shape[1] >= len(lines) and lines.matrix.values.dtype.kind in "iu":
        return _distinct_directions(block.T)
    if block.shape[1] >= len(lines) > _QUICK_EXACTLY and not lines.matrix.long:
        decimal = np.append(lines.matrix.decimal, False)[entries % (lines.matrix.shape[1] + 1)]
        return _without_plain_dependence(block.T, decimal)
    return block.T


def _without_plain_dependence(equations: Floats, decimal: NDArray[np.bool_]) -> Floats:
    """Without copies, and without whole equations that follow from other whole ones.

    Indicators and repeated columns would otherwise cost an exact solve in all the long fractions.
    """
    is_whole = small_and_whole(equations).all(axis=1)
    copies = {(equations[j].tobytes(), decimal[j]): j for j in np.flatnonzero(~is_whole).tolist()}
    kept = np.flatnonzero(is_whole)
    if 0 < len(kept) <= len(copies):
        integers = equations[kept].astype(np.int64).astype(object)
        if len(chosen := independent_columns(integers.T)) == to_flint(integers).rank():
            kept = kept[chosen]
    return equations[[*kept, *copies.values()]]


def _distinct_directions(equations: Floats) -> Floats:
    """Without the integer equations that are a multiple of another, and so hold when it does."""
    by_support = defaultdict(list)
    for j, support in enumerate(np.packbits(equations != 0, axis=1)):
        by_support[support.tobytes()].append(j)
    kept = []
    for alike in by_support.values():
        if len(alike) > 1:
            integers = equations[alike].astype(np.int64)
            primitive = integers // np.gcd.reduce(integers, axis=1, keepdims=True)
            alike = [*{row.tobytes(): j for j, row in zip(alike, primitive, strict=True)}.values()]
        kept += alike
    return equations[kept]


def _enclose(equations: Floats) -> Floats:
    """Prove in float64 that each stack of m - 1 equations has one solution (1, x), with x > 0.

    With R near the inverse of the square part M, and x̂ near x, the error e = x - x̂ satisfies
    e = R·r + (I - R·M)·e for the residual r. If |R·r| + |I - R·M|·x̂ < x̂, then M is regular and
    |e| < x̂. Returns about each solution, scaled to add up to 1, or NaN where that is not shown.
    """
    count, size, _ = equations.shape
    sizes = np.abs(equations)
    safe = _in_range(sizes, where=sizes != 0)
    with np.errstate(all="ignore"):  # whatever is not safe is discarded
        scales = np.ldexp(1.0, -np.frexp(sizes.max(axis=2, keepdims=True))[1])
        square, right = equations[:, :, 1:] * scales, -equations[:, :, :1] * scales
        try:
            inverse = np.linalg.inv(square)
        except np.linalg.LinAlgError:
            if count == 1:
                return np.full((1, size + 1), np.nan)
            return np.vstack([_enclose(one[None]) for one in equations])
        x = inverse @ right
        x += inverse @ (right - square @ x)
        residual = np.abs(right - square @ x)
        defect = inverse @ square
        np.einsum("bii->bi", defect)[:] -= 1
        for array in (inverse, square, defect):
            np.abs(array, out=array)
        # The terms in gamma cover the rounding of the data, of the residual and of R·M.
        residual += gamma(size) * (np.abs(right) + 2 * (square @ x))
        error = inverse @ residual + defect @ x
        safe &= _in_range(x) & (inverse.max(axis=(1, 2)) < SAFE_RANGE)
        proved = safe & (1.01 * error + SLACK < x).all(axis=(1, 2))
        weights = np.column_stack([np.where(proved, 1, np.nan), x[:, :, 0]])
        return weights / weights.sum(axis=1, keepdims=True)


def _in_range(stack: Floats, where: Any = True) -> NDArray[np.bool_]:
    """Whether each matrix's entries are all positive, and neither tiny nor huge."""
    least = stack.min(axis=(1, 2), where=where, initial=np.inf)
    return (least > 1 / SAFE_RANGE) & (stack.max(axis=(1, 2)) < SAFE_RANGE)


def exact_weights(lines: Integers) -> Integers | None:
    """Whole weights that cancel the integer `lines`, (m, d); None unless they are a core."""
    if len(lines) < 2:
        return None
    chosen = independent_columns(lines[1:])
    if len(chosen) < len(lines) - 1:
        return None
    square = lines[:, chosen].T
    tops, bottom = solve(square[:, 1:], -square[:, :1])
    found = np.array([bottom, *tops[:, 0]], object)
    return None if min(found) <= 0 or product(found[None], lines).any() else found
