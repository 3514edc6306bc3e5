"""Settling one problem that the batched search left open, by ever stronger and slower methods.

Each method proposes a plane or a core for a working set of rows, and the checker judges it on the
whole problem. The last method is exact, so it ends in a proof.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.proof import core as core_proof
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.engine.separability.results import Core, Plane
from sepgpu.engine.separability.sides import Sides
from sepgpu.kernels import core, interior, newton, peel, sparse
from sepgpu.kernels.backend import Backend, Cpu

MAX_ZOOMS = 8
WORTH_THE_DEVICE = 100_000  # entries of a working set

Proposal = tuple[str, NDArray[Any]]  # "plane" and its weights, or "core" and its positions
Method = Callable[[Index], Iterator[Proposal]]


def settle(sides: Sides, backend: Backend, clock: Clock, lead: newton.Lead | None = None) -> Plane | Core:
    """Proved evidence, one way or the other. Raises `Stopped` when the time runs out."""
    with clock.phase("search"):
        return _Escalation(sides, backend, clock).run(lead)


@dataclass
class _Escalation:
    sides: Sides
    backend: Backend
    clock: Clock

    def run(self, lead: newton.Lead | None) -> Plane | Core:
        sides = self.sides
        self.clock.check()
        if lead is not None:
            self.working = np.searchsorted(sides.rows, lead.rows)
            short = self.working[lead.shortfalls > 0]
            if lead.conflict and (found := self._shrink(short, lead.shortfalls[lead.shortfalls > 0])):
                return found
        values = sides.stored()
        left, rounds = peel.peel(values, sides.signs)

        def restore(plane: NDArray[Any]) -> NDArray[Any]:
            plane = sides.scaling.planes(plane)
            return peel.restore(plane, values, sides.signs, rounds, sides.scaling.scale)

        if lead is None:
            self.working = self._spread(np.flatnonzero(left if left.any() else ~left))
            if sides.matrix.sparse and left.any() and (found := self._sparse(left, restore)):
                return found
        found = self._until_stuck(lambda rows: self._in_floats(rows[left[rows]], restore))
        found = found or self._until_stuck(self._zoomed) or self._until_stuck(self._exactly)
        assert found is not None, "the exact method always ends in a proof"
        return found

    def _spread(self, positions: Index) -> Index:
        size = newton.working_size(min(self.sides.matrix.shape[1] + 1, 1024))
        return positions[:: -(-len(positions) // size)]

    def _until_stuck(self, method: Method) -> Plane | Core | None:
        """Apply a method, adding the rows that its planes get wrong, while that gives it more."""
        while True:
            for kind, proposal in method(self.working):
                if kind == "core":
                    if found := self._prove_core(proposal):
                        return found
                    continue
                found, margins = self._prove_plane(proposal)
                if found:
                    return found
                if (margins[self.working] > 0).all():
                    self._grow(margins)
                    break
            else:
                return None

    def _grow(self, margins: NDArray[np.float64]) -> None:
        """Add the worst rows: the wrong ones, and as many again of the nearly wrong."""
        margins[self.working] = np.inf
        most = max(len(self.working) // 2, 64)
        count = min(2 * np.count_nonzero(margins <= 0) + most // 4, most)
        count = min(count, len(margins) - len(self.working))
        self.working = np.append(self.working, np.argpartition(margins, count - 1)[:count])

    def _prove_plane(self, plane: NDArray[Any]) -> tuple[Plane | None, NDArray[np.float64]]:
        if plane.dtype != object and not np.isfinite(plane).all():
            return None, np.zeros(len(self.sides.rows))
        with self.clock.phase("prove"):
            margins = self.sides.margins(plane)
        if margins.min() <= 0:
            return None, margins
        plus, minus = (float(margins[self.sides.signs == sign].min()) for sign in (1, -1))
        return Plane(plane, (plus, minus)), margins

    def _prove_core(self, positions: Index) -> Core | None:
        rows, signs = self.sides.rows[positions], self.sides.signs[positions]
        with self.clock.phase("prove"):
            weights = core_proof.weights(self.sides.matrix, rows, signs)
        if weights is None:
            return None
        order = np.lexsort((rows, -weights))
        return Core(rows[order], weights[order])

    def _shrink(self, positions: Index, weights: NDArray[Any]) -> Core | None:
        for _, found in self._cores(positions, self.sides.floats(positions)[1], weights):
            return self._prove_core(found)
        return None

    def _cores(self, positions: Index, signed: NDArray[Any], weights: NDArray[Any]) -> list[Proposal]:
        with self.clock.phase("shrink"):
            found = core.shrink(signed, weights.astype(np.float64)) if len(positions) > 1 else None
        return [] if found is None else [("core", positions[found[0][np.argsort(-found[1])]])]

    def _sparse(self, left: NDArray[np.bool_], restore: Callable[..., Any]) -> Plane | Core | None:
        """Search without making rows dense, and look for a conflict among the worst few."""
        rest, positions = self.sides.only(left), np.flatnonzero(left)
        steps = sparse.iterates(rest.stored(), rest.signs, self.sides.scaling.scale)
        for step, (weights, margins) in enumerate(steps):
            self.clock.check()
            if margins.min() > 0 and (plane := self._prove_plane(restore(weights))[0]):
                return plane
            worst = np.argsort(margins)[: min(32 << step // 2, 2048, np.count_nonzero(margins < 1))]
            tried = rest.only(np.sort(worst))
            worst = np.sort(worst)[peel.peel(tried.stored(), tried.signs)[0]]
            if len(worst) and (found := self._shrink(positions[worst], 1 - margins[worst])):
                return found
        self.working = positions[np.argsort(margins)[: max(np.count_nonzero(margins < 1), 64)]]
        return None

    def _interior(self, positions: Index, signed: NDArray[np.float64]) -> Iterator[Proposal]:
        """The interior-point method's proposals. It leaves its last weights in `self.weights`."""
        backend = self.backend if signed.size >= WORTH_THE_DEVICE else Cpu()
        for iterate in interior.iterates(backend, signed):
            self.clock.check()
            self.weights = iterate.weights
            if iterate.plane is not None:
                yield "plane", iterate.plane
            elif (rows := iterate.conflict) is not None:
                yield from self._cores(positions[rows], signed[rows], iterate.weights[rows])

    def _in_floats(self, positions: Index, restore: Callable[..., Any]) -> Iterator[Proposal]:
        if not len(positions):
            yield "plane", restore(np.zeros(self.sides.matrix.shape[1] + 1))
            return
        columns, signed = self.sides.floats(positions)
        for kind, found in self._interior(positions, signed):
            yield kind, restore(self.sides.widen(columns, found)) if kind == "plane" else found

    def _integers(self, positions: Index) -> tuple[NDArray[np.object_], Callable[[Any], Any]]:
        """The rows on independent columns, and the map from weights on those to a plane."""
        from sepgpu.kernels import rational

        columns, signed, units = self.sides.integers(positions)
        chosen = (rational.independent_columns(np.roll(signed, 1, axis=1)) - 1) % len(units)

        def to_plane(weights: NDArray[np.object_]) -> NDArray[np.object_]:
            plane = np.zeros(len(units), object)
            plane[chosen] = [Fraction(w) / units[j] for w, j in zip(weights, chosen, strict=True)]
            return self.sides.widen(columns, whole(plane))

        return signed[:, chosen], to_plane

    def _zoomed(self, positions: Index) -> Iterator[Proposal]:
        """Change the columns exactly, so that what float64 could not resolve becomes large."""
        from sepgpu.kernels import rational

        signed, to_plane = self._integers(positions)
        floats, exponents = rational.to_floats(signed)
        changes, self.weights = [], np.ones(len(positions))
        for _ in range(MAX_ZOOMS):
            self.clock.check()
            changes.append(rational.zoom(floats, exponents, self.weights))
            signed = rational.product(signed, changes[-1])
            floats, exponents = rational.to_floats(signed)
            for kind, found in self._interior(positions, floats):
                if kind == "plane":
                    found = rational.from_floats(found[:, None], exponents)
                    for change in reversed(changes):
                        found = change @ found
                    found = to_plane(found[:, 0])
                yield kind, found

    def _exactly(self, positions: Index) -> Iterator[Proposal]:
        from sepgpu.kernels import rational

        signed, to_plane = self._integers(positions)
        start = np.argsort(-self.weights).tolist()
        weights, total = rational.nearest_point(signed, [0] * len(signed), start, self.clock.check)
        yield ("plane", to_plane(total)) if total.any() else ("core", positions[list(weights)])
