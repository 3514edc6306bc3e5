"""Settling one problem that the batched search left open, by ever stronger and slower methods.

Each method proposes a plane or a core for a working set of rows, and the checker judges it on the
whole problem. The last method is exact, so it ends in a proof.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine.separability import proposals
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.proof import core as core_proof
from sepgpu.engine.separability.proposals import Proposal
from sepgpu.engine.separability.results import Core, Plane
from sepgpu.engine.separability.sides import Sides
from sepgpu.kernels import core, newton, peel, sparse
from sepgpu.kernels.backend import Backend, Cpu, memory_errors

Method = Callable[[Index], Iterator[Proposal]]


def settle(
    sides: Sides, backend: Backend, clock: Clock, lead: newton.Lead | None = None
) -> Plane | Core:
    """Proved evidence, one way or the other. Raises `Stopped` when the time runs out."""
    with clock.phase("search"):
        if backend.kind != "cpu":
            with suppress(MemoryError), memory_errors():  # the host may have room
                return _Escalation(sides, backend, clock).run(lead)
            backend = Cpu()
        return _Escalation(sides, backend, clock).run(lead)


@dataclass
class _Escalation:
    sides: Sides
    backend: Backend
    clock: Clock
    working: Index = field(init=False)  # the positions that the methods work on

    def run(self, lead: newton.Lead | None) -> Plane | Core:
        sides = self.sides
        found: Plane | Core | None
        self.clock.check()
        if lead is not None:
            self.working = np.searchsorted(sides.rows, lead.rows)
            short = self.working[lead.shortfalls > 0]
            if (
                lead.conflict
                and len(short) > 1
                and (found := self._shrink(short, lead.shortfalls[lead.shortfalls > 0]))
            ):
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
        found = found or self._until_stuck(self._in_integers)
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
                    if conflict := self._prove_core(proposal):
                        return conflict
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
        count = min(2 * int(np.sum(margins <= 0)) + most // 4, most)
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
        return None if weights is None else Core.ordered(rows, weights)

    def _shrink(self, positions: Index, weights: NDArray[Any]) -> Core | None:
        with self.clock.phase("shrink"):
            found = core.shrink(self.sides.floats(positions)[1], weights.astype(np.float64))
        return None if found is None else self._prove_core(positions[found])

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

    def _in_floats(self, positions: Index, restore: Callable[..., Any]) -> Iterator[Proposal]:
        if not len(positions):
            yield "plane", restore(np.zeros(self.sides.matrix.shape[1] + 1))
            return
        columns, signed = self.sides.floats(positions)
        for kind, found in proposals.in_floats(signed, self.backend, self.clock):
            plane = kind == "plane"
            yield kind, restore(self.sides.widen(columns, found)) if plane else positions[found]

    def _in_integers(self, positions: Index) -> Iterator[Proposal]:
        signed, to_plane = self.sides.integers(positions)
        for kind, found in proposals.in_integers(signed, self.backend, self.clock):
            yield kind, to_plane(found) if kind == "plane" else positions[found]
