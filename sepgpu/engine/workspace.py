"""What the stages of one run share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from sepgpu.data.dataset import Dataset
from sepgpu.engine.findings import WeightedLines
from sepgpu.engine.reductions.scaling import Scaling
from sepgpu.engine.runtime.clock import Clock, Phase
from sepgpu.engine.runtime.devices import Devices
from sepgpu.engine.settings import Settings
from sepgpu.engine.system import System
from sepgpu.proof.exact import Floats
from sepgpu.proof.lines import Lines
from sepgpu.proof.problem import Comparisons, Problem

Made = TypeVar("Made")


def covering(problems: Iterable[Problem]) -> str | None:
    """The one split that the problems are on, or None, for all rows."""
    splits = {problem.split for problem in problems}
    return splits.pop() if len(splits) == 1 else None


@dataclass
class Workspace:
    """The run has `problems` problems, all within the split `scope`. `exits` close when it ends."""

    dataset: Dataset
    scope: str | None
    problems: int
    settings: Settings
    clock: Clock
    devices: Devices
    workers: int = 1
    exits: ExitStack = field(default_factory=ExitStack)
    _made: dict[Any, Any] = field(default_factory=dict)
    _making: Any = field(default_factory=RLock)

    def once(self, key: Any, make: Callable[[], Made]) -> Made:
        """Something that is made on first use, by one thread, and kept for the run."""
        if key not in self._made:
            with self.clock.phase(Phase.PREPARE), self._making:
                if key not in self._made:
                    self._made[key] = make()
        return self._made[key]

    @property
    def scaling(self) -> Scaling:
        return self.once(Scaling, lambda: Scaling.of(self.dataset.split(self.scope).matrix))

    def system(self, problem: Problem) -> System:
        return System(Lines.of(self.dataset.split(problem.split), problem), self.scaling)

    def in_floats(self, problems: Sequence[Problem], each: Sequence[WeightedLines]) -> list[Floats]:
        """Some lines of each problem, in search units. Dense two-sided ones go together."""
        split = problems[0].split
        data, sizes = self.dataset.split(split), [len(some.rows) for some in each]
        alike = all(problem.planes == 1 and problem.split == split for problem in problems)
        if not alike or data.matrix.sparse or len(problems) == 1:
            return list(map(self._own_floats, problems, each))
        rows = np.concatenate([some.rows for some in each])
        rivals = np.concatenate([some.rivals for some in each])
        asked = Comparisons.of(self.dataset, problems)
        keys = (asked.owners * len(data.classes) + asked.groups) * 2 + asked.rivals
        owners = np.repeat(np.arange(len(problems)), sizes)
        if not np.isin((owners * len(data.classes) + data.codes[rows]) * 2 + rivals, keys).all():
            raise ValueError("a search named a line that its problem does not have")
        together = System(Lines(data.matrix, 1, rows, 1 - rivals, rivals), self.scaling)
        blocks = np.split(together.in_floats().lines, np.cumsum(sizes)[:-1])
        return [block if (used := block.any(axis=0)).all() else block[:, used] for block in blocks]

    def _own_floats(self, problem: Problem, some: WeightedLines) -> Floats:
        if (system := self.subsystem(problem, some)) is None:
            raise ValueError("a search named a line that its problem does not have")
        return system.in_floats().lines

    def subsystem(self, problem: Problem, some: WeightedLines) -> System | None:
        """Some of a problem's lines, or None if it does not have them."""
        lines = Lines.named(self.dataset.split(problem.split), problem, some.rows, some.rivals)
        return None if lines is None else System(lines, self.scaling)
