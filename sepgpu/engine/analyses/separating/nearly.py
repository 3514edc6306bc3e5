"""The explanation's method in floats, with whatever lies within the data's noise counted as 0."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Matrix
from sepgpu.engine.system import System
from sepgpu.engine.working_set import WorkingSet
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels import interior
from sepgpu.kernels import tolerances as tol
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats

SAMPLE_ENTRIES = 1 << 20  # looked at, to tell how many digits each column was saved with
TYPED_DIGITS = 6  # a column with no more significant digits is taken as exact
SINGLE_DIGITS = 9  # one with no more may have been computed in float32
CONVERGED = 3  # signs of a conflict, each at a hundredth of the last duality gap

Mask = NDArray[np.bool_]


def noise(matrix: Matrix) -> Floats:
    """How far a computation may have moved each column's values, relative to their size; or 0."""
    rows, columns = matrix.shape
    if matrix.values.dtype.kind != "f":
        return np.zeros(columns)
    if matrix.sparse:
        values, places = matrix.values.data, matrix.values.indices
    else:
        values = matrix.values[:: max(1, rows // max(64, SAMPLE_ENTRIES // columns))]
        values = np.vstack([values, matrix.extremes.astype(values.dtype)])
        places = np.tile(np.arange(columns), len(values))
    values = values.ravel()
    fractional = values != np.rint(values)
    sizes, places = np.abs(values[fractional]).astype(np.float64), places[fractional]
    with np.errstate(all="ignore"):
        leading = np.nan_to_num(sizes / 10 ** np.floor(np.log10(sizes)), posinf=1)
        off_single = np.abs(sizes.astype(np.float32) / sizes - 1)
    digits = np.full(columns, 15)  # more make no difference, and floats could not tell
    for shown in range(14, TYPED_DIGITS - 1, -1):
        scaled = leading * 10.0 ** (shown - 1)
        longer = np.abs(scaled - np.rint(scaled)) > scaled * tol.SHOWN_DIGITS
        digits[np.bincount(places, longer, columns) == 0] = shown
    last_digit = 5 * 10.0**-digits + tol.SHOWN_DIGITS
    single = np.bincount(places, off_single > last_digit[places], columns) == 0
    saved = np.maximum(last_digit, tol.DOUBLE_NOISE)
    saved[single | (digits <= SINGLE_DIGITS)] = tol.SINGLE_NOISE
    return saved * (digits > TYPED_DIGITS)


def separated(system: System, core: Core, noise: Floats, workspace: Workspace) -> Mask:
    """Which lines some β makes clearly positive, while it is 0 on the others up to the `noise`."""
    lines, moved = _standardised(system, noise)
    tied = np.zeros(len(lines), bool)
    # A line that only noise brings into a core has a weight as small as that noise.
    heavy = core.weights > tol.ABOVE_NOISE**2 * moved.max() * core.weights.max()
    tied[system.positions(core.rows[heavy], core.rivals[heavy])] = True
    while True:
        for _ in range(2):  # the second time, with all the lines that the first found in the span
            workspace.clock.check()
            free = _flat_directions(lines[tied] / moved) / moved[:, None]
            tied |= np.abs(lines @ free).max(axis=1, initial=0) <= tol.ABOVE_NOISE
            if tied.all():
                return ~tied
        outside = np.flatnonzero(~tied)
        conflicting = _conflict(lines[outside] @ np.linalg.qr(free)[0], moved.max(), workspace)
        if not len(conflicting):
            return ~tied
        tied[outside[conflicting]] = True


def _standardised(system: System, noise: Floats) -> tuple[Floats, Floats]:
    """The lines with columns of spread 1 and no entry above 1, and the noise in each column."""
    matrix, size = system.lines.matrix, system.lines.matrix.shape[1] + 1
    columns, stored = matrix.touched(system.lines.rows)
    block = system.scaling.apply(columns, stored)
    spreads = block[:, :-1].std(axis=0)
    means = block[:, :-1].mean(axis=0)
    # Rounding is relative to a value's whole size, which centring hides.
    offsets = np.abs(means + system.scaling.shift[columns] * system.scaling.scale[columns])
    spreads = np.maximum(spreads, noise[columns] * offsets * tol.ABOVE_NOISE)
    spreads[spreads == 0] = 1
    block[:, :-1] -= means
    block[:, :-1] /= spreads
    moved = np.full(size, tol.NO_NOISE)
    moved[columns] += noise[columns] * (1 + offsets / spreads)
    entries, lines = system.lines.spread(columns, block)
    lines /= np.abs(lines).max(axis=1, keepdims=True)
    return lines, moved[entries % size]


def _flat_directions(lines: Floats) -> Floats:
    """Unit directions, as columns, along which lines whose noise is 1 are no more than noise."""
    count, width = lines.shape
    square = np.zeros((width, width))
    if count:
        square[: min(count, width)] = np.linalg.qr(lines, mode="r")
    _, sizes, directions = np.linalg.svd(square)
    return directions[sizes <= tol.WITHIN_NOISE * np.sqrt(count)].T


def _conflict(lines: Floats, noise: float, workspace: Workspace) -> NDArray[np.intp]:
    """Lines that cancel up to the noise, or none if a β that dwarfs no noise separates them all."""
    count, width = lines.shape
    working = WorkingSet.spread(np.arange(count), width)
    while True:
        some = lines[working.positions]
        # These lines cost nothing until an entry of β is so large that noise could serve it.
        fence = np.eye(width) * max(noise, tol.LEAST_FENCE) * tol.WITHIN_NOISE * np.sqrt(len(some))
        last = _converged(np.vstack([some, fence, -fence]), workspace)
        margins = lines @ last.weights
        if (margins[working.positions] <= tol.SOLID_MARGIN).any():
            duals = last.duals[: len(some)]
            return working.positions[duals >= tol.HEAVY_DUAL * duals.max()]
        if not working.admit(margins, tol.SOLID_MARGIN):
            return np.zeros(0, np.intp)


def _converged(lines: Floats, workspace: Workspace) -> interior.Iterate:
    seen: list[interior.Iterate] = []

    def see(_: int, iterate: interior.Iterate) -> bool:
        workspace.clock.check()
        seen.append(iterate)
        return sum(one.conflict for one in seen) >= CONVERGED

    interior.follow(workspace.devices.cpu, [lines], see)
    return seen[-1]
