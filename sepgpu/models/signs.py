"""Which signs a coefficient takes among the separating directions, decided exactly.

Those directions are a cone. Any sign that occurs in it also occurs in its interior, where all the
separated constraints are strict. So each sign is one more strict line, and one question for the
engine's exact methods. They answer with a direction or a core, which goes into the certificate.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Index
from sepgpu.engine import methods
from sepgpu.engine.system import Excerpt
from sepgpu.engine.working_set import WorkingSet
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels.peeling import peel
from sepgpu.proof.cores import exact_weights
from sepgpu.proof.exact import Floats, Integers, whole
from sepgpu.proof.models.constraints import Constraints, Mask
from sepgpu.proof.models.elimination import Form
from sepgpu.proof.models.finiteness import Finiteness
from sepgpu.proof.models.signs import BothSigns, Cone, OneSign, Proof, value_in

SMALL_ENTRIES = 64  # of a question whose answer is kept: a factor's levels repeat the same few


class _Answer(NamedTuple):
    """Either `weights` that are positive on some lines, or the positions of a `core` of them."""

    weights: Integers | None
    core: list[int]


def possible(
    constraints: Constraints, strict: Mask, ranks: Finiteness, workspace: Workspace
) -> Iterator[tuple[int, Proof]]:
    """Each entry of β that is not finite, with the proof of the signs that it can have."""
    if not ranks.not_finite:
        return
    cone = Cone(constraints, strict, ranks.directions, workspace.clock.check)
    positions, lines = list(cone.lines), list(cone.lines.values())
    targets = [cone.coefficient(j) for j in ranks.not_finite]
    answers: dict[Any, _Answer] = {}
    for kept, own in _independent_parts(lines, targets):
        own_lines = {positions[k]: lines[k] for k in kept}
        part = _Part(own_lines, [targets[k] for k in own], workspace, answers)
        for place, k in enumerate(own):
            yield ranks.not_finite[k], part.prove(place)


def _signs_of(forms: Sequence[Form]) -> Any:
    """Their signs, as a sparse matrix over the entries that they use."""
    from scipy.sparse import csr_array

    used, columns = np.unique([j for form in forms for j in form], return_inverse=True)
    signs = np.array([1 if e > 0 else -1 for form in forms for e in form.values()], np.int8)
    ends = np.cumsum([0, *map(len, forms)])
    return csr_array((signs, columns, ends), (len(forms), len(used)))


def _binding(lines: Any, targets: Any) -> Index:
    """The lines that matter to the targets, both given by their signs.

    An entry of β that no target uses, and that has one sign, can make its lines positive alone.
    """
    from scipy.sparse import vstack

    left, _ = peel(vstack([lines, targets, -targets], format="csr"))
    return np.flatnonzero(left[: lines.shape[0]])


def _independent_parts(
    lines: list[Form], targets: list[Form]
) -> Iterator[tuple[list[int], list[int]]]:
    """The positions of lines, and of targets, that share no entry of β with the others."""
    from scipy.sparse import block_array
    from scipy.sparse.csgraph import connected_components

    signs = _signs_of(lines + targets)
    kept = _binding(signs[: len(lines)], signs[len(lines) :])
    signs = signs[np.append(kept, np.arange(len(lines), signs.shape[0]))]
    _, parts = connected_components(block_array([[None, signs], [signs.T, None]]), directed=False)
    lines_in, targets_in = defaultdict(list), defaultdict(list)
    for k, part in zip(kept.tolist(), parts.tolist(), strict=False):
        lines_in[part].append(k)
    for k, part in enumerate(parts[len(kept) : signs.shape[0]].tolist()):
        targets_in[part].append(k)
    return ((lines_in[part], own) for part, own in targets_in.items())


class _Relevance:
    """Which lines matter to each of some targets."""

    def __init__(self, lines: list[Form], targets: list[Form]) -> None:
        self._lines, self._targets = lines, targets
        if len(targets) == 1:
            return
        uses = Counter(j for target in targets for j in target)
        self._shared = {j: 1 for j, count in uses.items() if count > 1}
        signs = _signs_of([*lines, *targets, self._shared])
        self._line_signs, self._target_signs = signs[: len(lines)], signs[len(lines) :]
        self._common = _binding(self._line_signs, self._target_signs[-1:]).tolist()
        self._holding = defaultdict(list)
        for k, line in enumerate(lines):
            for j in line:
                self._holding[j].append(k)

    def of(self, place: int) -> list[int]:
        """The positions of the lines for one target."""
        if len(self._targets) == 1:
            return list(range(len(self._lines)))
        # As a rule, a level's own entry meets no other level's in a line. That saves a peeling.
        own = self._targets[place].keys() - self._shared.keys()
        touched = {k for j in own for k in self._holding[j]}
        if all(j in own or j in self._shared for k in touched for j in self._lines[k]):
            return sorted(touched.union(self._common))
        return _binding(self._line_signs, self._target_signs[[place]]).tolist()


class _Part:
    """Lines that can all be positive at once, and a direction for each sign shown so far.

    The lines are given by their positions among the model's constraints.
    """

    def __init__(
        self,
        lines: dict[int, Form],
        targets: list[Form],
        workspace: Workspace,
        answers: dict[Any, _Answer],
    ) -> None:
        self._positions, self._lines, self._targets = list(lines), list(lines.values()), targets
        self._workspace, self._answers = workspace, answers
        self._seen: list[dict[int, Form]] = [{} for _ in targets]
        self._written: tuple[list[int], list[int], Integers] | None = None
        self._relevance = _Relevance(self._lines, targets)

    def prove(self, place: int) -> Proof:
        """The signs that one target can have."""
        seen, target = self._seen[place], self._targets[place]
        for sign in (1, -1):
            if sign in seen:
                continue
            self._workspace.clock.check()
            kept, columns, lines = self._lines_for(place)
            wanted = np.array([[sign * target.get(j, 0) for j in columns]], object)
            weights, core = self._answer(np.vstack([wanted, lines]))
            if weights is None:  # the other lines have no core, so this one holds the wanted line
                return OneSign(-sign, sorted(self._positions[kept[k - 1]] for k in core if k))
            self._note(dict(zip(columns, weights, strict=True)), place)
        return BothSigns(seen[1], seen[-1])

    def _lines_for(self, place: int) -> tuple[list[int], list[int], Integers]:
        """The lines and the entries of β that matter to one target, and those lines written out."""
        kept = self._relevance.of(place)
        lines = [self._lines[k] for k in kept]
        columns = sorted(set(self._targets[place]).union(*lines))
        if self._written is None or self._written[:2] != (kept, columns):
            require_memory(60 * len(lines) * len(columns), "the signs of these coefficients")
            block = np.array([[line.get(j, 0) for j in columns] for line in lines], object)
            self._written = kept, columns, block.reshape(len(lines), len(columns))
        return self._written

    def _answer(self, lines: Integers) -> _Answer:
        if lines.size > SMALL_ENTRIES:
            return _positive_on(lines, self._workspace)
        key = lines.shape, *lines.ravel()
        if key not in self._answers:
            self._answers[key] = _positive_on(lines, self._workspace)
        return self._answers[key]

    def _note(self, direction: Form, first: int) -> None:
        """A direction shows a sign of any target within its entries, whatever the others are."""
        coming = slice(first, first + 2 * len(direction))  # more would seldom repay the look
        for target, seen in zip(self._targets[coming], self._seen[coming], strict=True):
            if value := value_in(direction, target):
                seen.setdefault(1 if value > 0 else -1, direction)


@dataclass
class _Judge:
    """Accepts only what holds exactly of the integer `lines`."""

    lines: Integers
    weights: Integers | None = None
    core: Index | None = None

    def accepts_weights(self, weights: NDArray[Any]) -> bool:
        if (self.lines @ weights > 0).all():
            self.weights = weights
        return self.weights is not None

    def accepts_core(self, positions: Index, weights: Floats | None) -> bool:
        if exact_weights(self.lines[positions]) is not None:
            self.core = positions
        return self.core is not None


def _positive_on(lines: Integers, workspace: Workspace) -> _Answer:
    """Weights that are positive on all these lines, or a core that shows that there are none."""
    working = WorkingSet.spread(np.arange(len(lines)), lines.shape[1])
    while True:
        judge = _Judge(lines[working.positions])
        trial = methods.Trial(Excerpt(judge.lines), judge)
        methods.zoom([trial], workspace, as_is_first=True)
        if not trial.over:
            methods.wolfe([trial], workspace)
        if judge.weights is None:
            assert judge.core is not None  # Wolfe's algorithm always finds one or the other
            return _Answer(None, working.positions[judge.core].tolist())
        margins = lines @ judge.weights
        ranks = np.argsort(np.argsort(margins))  # the margins may be beyond the range of floats
        if not working.admit(ranks - np.count_nonzero(margins <= 0) + 1.0):
            return _Answer(whole(judge.weights), [])
