"""One section of a result: when it is wanted, how it is computed, and how it is told."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from msgspec import Struct

from sepgpu.documents.words import some

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.data.matrix import Index
    from sepgpu.engine.findings import Finding
    from sepgpu.engine.system import System
    from sepgpu.engine.workspace import Workspace

MOST_LISTED = 15  # rows in a sentence


class Setting(NamedTuple):
    """What a sentence may need to know: the problem's `kind`, and all the data's `classes`."""

    kind: str
    classes: Sequence[str]


@dataclass(frozen=True)
class Note:
    """A section that is one sentence among a result's `notes`."""

    text: str


class Analysis(ABC):
    """The command line and the API take its `option` from here, and the results their `Fields`.

    A section that is a `Claim` also goes into the certificate, and `verify` checks it.
    """

    option: ClassVar[str | None] = None  # the keyword that asks for it; None if it always runs
    help: ClassVar[str] = ""
    default: ClassVar[bool | None] = False  # None: it runs unasked wherever it `is_instant`

    class Fields(Struct, kw_only=True):
        """What it adds to a problem in the JSON results. Each field has a default of None."""

    @abstractmethod
    def select(self, findings: list[Finding], workspace: Workspace) -> Sequence[bool]:
        """Which decided findings it has something to add to."""

    @abstractmethod
    def compute(self, system: System, finding: Finding, workspace: Workspace) -> Iterator[Any]:
        """Yield its section, if it has one. If it is stopped, the last one yielded stands."""

    def batches(self, findings: list[Finding], workspace: Workspace) -> Iterable[list[Finding]]:
        """The lists that `compute_all` should get: by default, one finding each."""
        return ([finding] for finding in findings)

    def compute_all(
        self, findings: list[Finding], workspace: Workspace
    ) -> Iterator[tuple[int, Any]]:
        """What `compute` yields for each, with its position. Override it to share work."""
        for k, finding in enumerate(findings):
            for section in self.compute(workspace.system(finding.problem), finding, workspace):
                yield k, section

    def is_instant(self, finding: Finding, workspace: Workspace) -> bool:
        """Whether it should run unasked."""
        return False

    def is_final(self, section: Any) -> bool:
        """False for a section of its own that more time would improve."""
        return True

    def fields(self, finding: Finding, data: Dataset) -> Struct | None:
        """Its `Fields` for a finding that has its section. `data` is the split's."""
        return None

    def lead(self, entry: Any) -> str | None:
        """A few words on a problem in the JSON results, if they matter more than its verdict."""
        return None

    def describe(self, entry: Any, setting: Setting) -> Iterator[str]:
        """Sentences about a problem in the JSON results, from the `Fields` that it has."""
        yield from ()


def shown_names(data: Dataset, rows: Index) -> list[str] | None:
    """The names of as many rows as a sentence lists, if the data has names."""
    return data.names_of(rows[:MOST_LISTED]) or None


def listed_rows(rows: Sequence[int], names: Sequence[str] | None) -> str:
    named = [f'{row} "{name}"' for row, name in zip(rows, names or (), strict=False)]
    return some([*named, *rows[len(named) :]], MOST_LISTED)
