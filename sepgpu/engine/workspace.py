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
from sepgpu.proof.problem import Problem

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

    def named(
        self, problems: Sequence[Problem], each: Sequence[WeightedLines]
    ) -> list[Lines | None]:
        """Some lines of each problem, or None where it does not have them."""
        rows, rivals = [some.rows for some in each], [some.rivals for some in each]
        return Lines.named(self.dataset, problems, rows, rivals)

    def in_floats(self, problems: Sequence[Problem], each: Sequence[WeightedLines]) -> list[Floats]:
        """Some lines of each problem, in search units. Dense two-sided ones go together."""
        named = [lines for lines in self.named(problems, each) if lines is not None]
        if len(named) < len(problems):
            raise ValueError("a search named a line that its problem does not have")
        if (together := Lines.joined(named)) is None:
            return [System(lines, self.scaling).in_floats().lines for lines in named]
        written, ends = (
            System(together, self.scaling).in_floats().lines,
            np.cumsum([*map(len, named)]),
        )
        blocks = [
            written[end - len(lines) : end] for lines, end in zip(named, ends.tolist(), strict=True)
        ]
        if written.all():
            return blocks
        return [block[:, block.any(axis=0)] for block in blocks]
