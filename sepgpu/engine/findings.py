"""All that the engine has learnt of one problem. It holds no data, so it travels lightly."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, TypeVar

from msgspec import Struct
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine.runtime.clock import Stop
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats
from sepgpu.proof.planes import Plane
from sepgpu.proof.problem import Problem

Section = TypeVar("Section")


class Verdict(StrEnum):
    """The answer to a problem. Each member equals its value, as text."""

    SEPARABLE = "separable"
    NOT_SEPARABLE = "not_separable"
    UNDECIDED = "undecided"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def words(self) -> str:
        """The verdict in a sentence."""
        return self.replace("_", " ")


# Any other status of CVXPY's, such as `infeasible_inaccurate` or `user_limit`, is no ruling.
RULINGS = {"optimal": Verdict.SEPARABLE, "infeasible": Verdict.NOT_SEPARABLE}


class WeightedLines(Struct, frozen=True, eq=False, gc=False):
    """Lines, by row and rival, and how much each matters. They may about `cancel` so weighted."""

    rows: Index
    rivals: Index
    weights: Floats
    cancel: bool = False

    def only(self, positions: Index) -> WeightedLines:
        rows, rivals = self.rows[positions], self.rivals[positions]
        return WeightedLines(rows, rivals, self.weights[positions], self.cancel)


Proposal = NDArray[Any] | WeightedLines  # β, or a core


class Finding(Struct, frozen=True, eq=False, gc=False):
    """Stages never change a finding: they return a new one.

    A search that fails leaves its best `guess` for the next. One that succeeds names itself as the
    `stage`, and makes a `proposal`, which the checker turns into `evidence` and Clarabel's status
    on which is the `ruling`. Analyses add `sections`. `stop` says why the work ended early.
    `on_gpu` says where its latest search ran.
    """

    problem: Problem
    seconds: float = 0.0
    guess: WeightedLines | None = None
    stage: str | None = None
    proposal: Proposal | None = None
    evidence: Plane | Core | None = None
    ruling: str | None = None
    sections: tuple[Any, ...] = ()
    stop: Stop | None = None
    on_gpu: bool = False

    @property
    def verdict(self) -> Verdict:
        if self.evidence is None:
            return Verdict.UNDECIDED
        return Verdict.SEPARABLE if isinstance(self.evidence, Plane) else Verdict.NOT_SEPARABLE

    @property
    def core(self) -> WeightedLines:
        """The proposal, where that is known to be a core."""
        assert isinstance(self.proposal, WeightedLines)
        return self.proposal

    def section(self, kind: type[Section]) -> Section | None:
        return next((section for section in self.sections if isinstance(section, kind)), None)
