"""A change of columns under which what rounding left of a dependence is as large as the rest."""

from typing import NamedTuple

import numpy as np

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import HostArray
from sepgpu.kernels.elimination import dependence


class Conditioned(NamedTuple):
    """`lines` are the given ones times `basis`, or those themselves if that is None."""

    lines: HostArray
    basis: HostArray | None

    def lift(self, weights: HostArray) -> HostArray:
        return weights if self.basis is None else self.basis @ weights


def conditioned(lines: HostArray) -> Conditioned:
    """Replace each nearly dependent column by its magnified residual on the others.

    A Gram matrix squares such a residual, and so loses it. Lines that are far fewer than their
    columns are first written in terms of their own span.
    """
    count, width = lines.shape
    axes = None
    if count < width:
        axes, triangle = np.linalg.qr(lines.T)
        # Among dependent lines, rounding leaves a direction that would seem to separate them.
        real = np.abs(triangle).max(axis=1) > tol.DEPENDENT * np.abs(triangle).max()
        axes, lines = axes[:, real], triangle[real].T
    units = 1 / (np.sqrt(np.einsum("ij,ij->j", lines, lines)) + tol.TINY)
    scaled = lines * units
    kept, dependent, factors = dependence(scaled, scaled.T @ scaled, tol.NEARLY_DEPENDENT)
    residuals = scaled[:, dependent] - scaled[:, kept] @ factors
    sizes = np.linalg.norm(residuals, axis=0)
    if not (sizes > tol.DEPENDENT).any():
        return Conditioned(lines, axes)
    real = np.flatnonzero(sizes > tol.DEPENDENT)
    basis = np.zeros((len(units), len(kept) + len(real)))
    basis[kept, np.arange(len(kept))] = 1
    basis[dependent[real], len(kept) + np.arange(len(real))] = 1 / sizes[real]
    basis[kept, len(kept) :] = -factors[:, real] / sizes[real]
    basis *= units[:, None] * np.sqrt(count)
    return Conditioned(lines @ basis, basis if axes is None else axes @ basis)
