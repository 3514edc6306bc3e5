"""What the stages of one run share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, TypeVar

from sepgpu.data.dataset import Dataset
from sepgpu.engine.findings import WeightedLines
from sepgpu.engine.reductions.scaling import Scaling
from sepgpu.engine.runtime.clock import Clock, Phase
from sepgpu.engine.runtime.devices import Devices
from sepgpu.engine.settings import Settings
from sepgpu.engine.system import System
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

    def subsystem(self, problem: Problem, some: WeightedLines) -> System | None:
        """Some of a problem's lines, or None if it does not have them."""
        lines = Lines.named(self.dataset.split(problem.split), problem, some.rows, some.rivals)
        return None if lines is None else System(lines, self.scaling)
