"""Rows (x, 1) in search units and float32, as the search for a linear layer multiplies them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels.backend import Backend, DeviceArray, Singles


@dataclass(frozen=True)
class DenseRows:
    """`block`, (n, columns), is on the `backend`'s device."""

    backend: Backend
    block: DeviceArray

    def only(self, which: Index) -> DenseRows:
        """Some of the rows, given in order."""
        if len(which) == self.block.shape[0]:
            return self
        return DenseRows(self.backend, self.backend.take(self.block, which))

    def scores(self, planes: Singles) -> Singles:
        """The products of `planes`, (p, columns), with the rows, as (p, n)."""
        return self.backend.get(self.backend.scores(self.backend.put(planes), self.block))

    def sums(self, shares: Singles) -> Singles:
        """The rows added up under each of `shares`, (p, n), as (p, columns)."""
        return self.backend.get(self.backend.put(shares) @ self.block)

    def squares(self, shares: Singles) -> Singles:
        """The diagonal of `gram`, for each of `shares`, (p, n)."""
        return DenseRows(self.backend, self.block * self.block).sums(shares)

    def gram(self, shares: Singles) -> Singles:
        """Σ share·x·xᵀ, for `shares`, (n,), that are not negative."""
        used = np.flatnonzero(shares)
        scaled = self.only(used).block * self.backend.put(np.sqrt(shares[used])[:, None])
        return self.backend.get(scaled.T @ scaled)


@dataclass(frozen=True)
class SparseRows:
    """The same on the host, for a CSR `block` that is too wide for a Gram matrix."""

    block: Any

    def only(self, which: Index) -> SparseRows:
        """Some of the rows, given in order."""
        return SparseRows(self.block[which])

    def scores(self, planes: Singles) -> Singles:
        """The products of `planes`, (p, columns), with the rows, as (p, n)."""
        return np.ascontiguousarray((self.block @ planes.T).T)

    def sums(self, shares: Singles) -> Singles:
        """The rows added up under each of `shares`, (p, n), as (p, columns)."""
        return np.ascontiguousarray(shares @ self.block)

    def squares(self, shares: Singles) -> Singles:
        """The sums of the rows' squared entries, under each of `shares`, (p, n)."""
        return SparseRows(self.block.power(2)).sums(shares)


Rows = DenseRows | SparseRows
